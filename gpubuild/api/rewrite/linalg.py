"""Reading and making linalg ops."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from mlir import ir

from gpubuild.api.rewrite.builders import before, create, replace_op
from gpubuild.api.rewrite.indices import index_value, size_of


def indexing_maps(op: ir.Operation) -> list[ir.AffineMap]:
    """A map for each operand of a named or generic linalg op; none for an op of another kind."""
    # The public `mlir.dialects.linalg` has the same function, and takes ten times as long to load.
    from mlir._mlir_libs._mlirDialectsLinalg import get_indexing_maps

    return [map.value for map in get_indexing_maps(op) or ()]


def create_generic(
    inputs: Sequence[ir.Value],
    outputs: Sequence[ir.Value],
    maps: Sequence[ir.AffineMap],
    reduced: Collection[int] = (),
) -> ir.Operation:
    """A `linalg.generic` with no block yet. `reduced` lists its reduction loops."""
    kinds = ("reduction" if loop in reduced else "parallel" for loop in range(maps[0].n_dims))
    return create(
        "linalg.generic",
        [*inputs, *outputs],
        [output.type for output in outputs if isinstance(output.type, ir.RankedTensorType)],
        regions=1,
        indexing_maps=ir.ArrayAttr.get([ir.AffineMapAttr.get(map) for map in maps]),
        iterator_types=f"[{', '.join(f'#linalg.iterator_type<{kind}>' for kind in kinds)}]",
        operandSegmentSizes=[len(inputs), len(outputs)],
    )


def add_body(op: ir.Operation) -> ir.Block:
    """Give a new linalg op its block, which takes an element of each operand."""
    types = (value.type for value in op.operands)
    shaped = ir.RankedTensorType | ir.MemRefType
    elements = (type.element_type if isinstance(type, shaped) else type for type in types)
    return op.regions[0].blocks.append(*elements)


def empty_like(tensor: ir.Value, type: ir.Type | None = None) -> ir.Value:
    """A `tensor.empty` with the sizes of `tensor`, and by default its type."""
    type = type or tensor.type
    axes = (axis for axis in range(type.rank) if type.is_dynamic_dim(axis))
    sizes = [index_value(size_of(tensor, axis)) for axis in axes]
    return create("tensor.empty", sizes, [type]).result


def filled(tensor: ir.Value, value: ir.Value) -> ir.Value:
    """The result of a `linalg.fill`."""
    op = create(
        "linalg.fill", [value, tensor], [tensor.type], regions=1, operandSegmentSizes=[1, 1]
    )
    with ir.InsertionPoint(body := add_body(op)):
        create("linalg.yield", [body.arguments[0]])
    return op.result


def generalize(op: ir.Operation) -> ir.Operation:
    """Replace a named linalg op on tensors by a `linalg.generic`, and return that."""
    if op.name == "linalg.generic":
        return op
    maps, operands, first = indexing_maps(op), list(op.operands), len(op.operands) - len(op.results)
    kept = {result.position for result in maps[-1].results if isinstance(result, ir.AffineDimExpr)}
    reduced = set(range(maps[0].n_dims)) - kept
    with before(op):
        generic = create_generic(operands[:first], operands[first:], maps, reduced)
    op.regions[0].blocks[0].append_to(generic.regions[0])
    replace_op(op, list(generic.results))
    return generic
