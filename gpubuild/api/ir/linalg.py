"""Reading and creating linalg ops."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from mlir import ir

from gpubuild.api.ir.builders import before, create, replace_op
from gpubuild.api.ir.tensors import empty_like


def is_linalg_on_tensors(op: ir.Operation) -> bool:
    """Whether `op` is a named or generic linalg op that gives tensors."""
    return op.name.startswith("linalg.") and len(op.results) > 0 and len(op.regions) > 0


def indexing_maps(op: ir.Operation) -> list[ir.AffineMap]:
    """A map for each operand of a named or generic linalg op; none for an op of another kind."""
    # The public `mlir.dialects.linalg` has the same function, and takes ten times as long to load.
    from mlir._mlir_libs._mlirDialectsLinalg import get_indexing_maps

    return [map.value for map in get_indexing_maps(op) or ()]


def reduction_loops(op: ir.Operation) -> set[int]:
    """The numbers of the loops that a named or generic linalg op reduces."""
    if op.name == "linalg.generic":
        kinds = op.attributes["iterator_types"]
        return {loop for loop, kind in enumerate(kinds) if "reduction" in str(kind)}
    output = indexing_maps(op)[-1]
    kept = {index.position for index in output.results if isinstance(index, ir.AffineDimExpr)}
    return set(range(output.n_dims)) - kept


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


def loop_index(loop: int) -> ir.Value:
    """A `linalg.index`."""
    return create("linalg.index", (), [ir.IndexType.get()], dim=f"{loop} : i64").result


def map_elements(
    compute: Callable[..., ir.Value], tensors: Sequence[ir.Value], type: ir.Type
) -> ir.Value:
    """A tensor of `type`. `compute` makes each element from those of `tensors`, of one shape."""
    maps = [ir.AffineMap.get_identity(type.rank)] * (len(tensors) + 1)
    generic = create_generic(tensors, [empty_like(tensors[0], type)], maps)
    with ir.InsertionPoint(body := add_body(generic)):
        create("linalg.yield", [compute(*list(body.arguments)[:-1])])
    return generic.result


def generate(destination: ir.Value, element: Callable[[list[ir.Value]], ir.Value]) -> ir.Value:
    """A `linalg.generic` that overwrites a tensor. `element` computes one from its subscripts."""
    rank = destination.type.rank
    generic = create_generic([], [destination], [ir.AffineMap.get_identity(rank)])
    with ir.InsertionPoint(add_body(generic)):
        create("linalg.yield", [element([loop_index(loop) for loop in range(rank)])])
    return generic.result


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
    with before(op):
        generic = create_generic(operands[:first], operands[first:], maps, reduction_loops(op))
    op.regions[0].blocks[0].append_to(generic.regions[0])
    replace_op(op, list(generic.results))
    return generic
