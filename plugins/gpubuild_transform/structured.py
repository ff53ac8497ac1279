"""What fusion needs to know of linalg ops."""

from __future__ import annotations

from mlir import ir


def is_sparse(op: ir.Operation) -> bool:
    """Whether `op` takes or gives a sparse tensor."""
    types = (value.type for value in (*op.operands, *op.results))
    encodings = (type.encoding for type in types if isinstance(type, ir.RankedTensorType))
    return any(encoding is not None and "sparse_tensor" in str(encoding) for encoding in encodings)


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
