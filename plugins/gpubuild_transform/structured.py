"""Reading and making linalg ops."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite


def is_sparse(op: ir.Operation) -> bool:
    """Whether `op` takes or gives a sparse tensor."""
    types = (value.type for value in (*op.operands, *op.results))
    encodings = (type.encoding for type in types if isinstance(type, ir.RankedTensorType))
    return any(encoding is not None and "sparse_tensor" in str(encoding) for encoding in encodings)


def create_generic(
    inputs: Sequence[ir.Value],
    outputs: Sequence[ir.Value],
    maps: Sequence[ir.AffineMap],
    reduced: Sequence[int] = (),
) -> ir.Operation:
    """A `linalg.generic` on tensors, with no block yet. `reduced` lists its reduction loops."""
    kinds = ("reduction" if loop in reduced else "parallel" for loop in range(maps[0].n_dims))
    return rewrite.create(
        "linalg.generic",
        [*inputs, *outputs],
        [output.type for output in outputs],
        regions=1,
        indexing_maps=ir.ArrayAttr.get([ir.AffineMapAttr.get(map) for map in maps]),
        iterator_types=f"[{', '.join(f'#linalg.iterator_type<{kind}>' for kind in kinds)}]",
        operandSegmentSizes=[len(inputs), len(outputs)],
    )


def generalize(op: ir.Operation) -> None:
    """Replace a named elementwise op, broadcast, transpose or reduction by a `linalg.generic`."""
    # The public `mlir.dialects.linalg` has the same functions, and takes ten times as long to load.
    from mlir._mlir_libs._mlirDialectsLinalg import get_indexing_maps

    operands, first_output = list(op.operands), len(op.operands) - len(op.results)
    maps = [map.value for map in get_indexing_maps(op)]
    reduced = list(op.attributes["dimensions"]) if op.name == "linalg.reduce" else []
    with rewrite.before(op):
        generic = create_generic(operands[:first_output], operands[first_output:], maps, reduced)
    op.regions[0].blocks[0].append_to(generic.regions[0])
    rewrite.replace_op(op, list(generic.results))


def is_product(op: ir.Operation) -> bool:
    """Whether a `linalg.generic` spells a matrix product or a convolution."""
    from mlir._mlir_libs._mlirDialectsLinalg import isa_contraction_op, isa_convolution_op

    if len(op.operands) != 3 or "reduction" not in str(op.attributes["iterator_types"]):
        return False
    reuses = rereads(op, 0) or rereads(op, 1)
    return reuses and bool(isa_contraction_op(op) or isa_convolution_op(op))


def rereads(generic: ir.Operation, operand: int) -> bool:
    """Whether `generic` may read one element of this operand in several iterations."""
    maps = [map.value for map in generic.attributes["indexing_maps"]]
    loops = set(range(maps[operand].n_dims))
    for index, (map, value) in enumerate(zip(maps, generic.operands, strict=True)):
        for axis, result in enumerate(map.results):
            is_covered = index == operand or value.type.shape[axis] == 1
            if is_covered and isinstance(result, ir.AffineDimExpr):
                loops.discard(result.position)
    return bool(loops)
