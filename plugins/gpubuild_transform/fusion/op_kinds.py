"""What fusion needs to know of linalg ops."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import analysis, rewrite

PRODUCT = "gpubuild.product"
"""On a generic that `products` has made: the name of the op that it was."""
SLOW_OPS = ("arith.div", "arith.rem", "arith.ceildiv", "arith.floordiv")


def is_structured(op: ir.Operation) -> bool:
    """Whether `op` is a linalg op on tensors."""
    return op.name.startswith("linalg.") and len(op.results) > 0 and len(op.regions) > 0


def is_parallel(generic: ir.Operation) -> bool:
    return "reduction" not in str(generic.attributes["iterator_types"])


def is_sparse(op: ir.Operation) -> bool:
    """Whether `op` takes or gives a sparse tensor."""
    types = (value.type for value in (*op.operands, *op.results))
    encodings = (type.encoding for type in types if isinstance(type, ir.RankedTensorType))
    return any(encoding is not None and "sparse_tensor" in str(encoding) for encoding in encodings)


def only_computes(op: ir.Operation, *, may_fail: bool = True) -> bool:
    """Whether it has no effect, or with `may_fail` none but assertions."""
    effect = analysis.Effects().of(op)
    return not effect or (may_fail and effect is analysis.Effect.FAIL)


def is_elementwise(generic: ir.Operation) -> bool:
    """Whether it only computes each element of some dense tensors, and perhaps asserts."""
    if not len(generic.results) or PRODUCT in generic.attributes or is_sparse(generic):
        return False
    outputs, ops = rewrite.indexing_maps(generic)[-len(generic.results) :], rewrite.find(generic)
    return (
        all(map.is_permutation for map in outputs)
        and only_computes(generic)
        and not any(op.name.startswith("linalg.") and len(op.regions) for op in ops[:-1])
    )


def is_product(op: ir.Operation) -> bool:
    """Whether a linalg op is a matrix product or a convolution, or spells one."""
    from mlir._mlir_libs._mlirDialectsLinalg import isa_contraction_op, isa_convolution_op

    if not len(op.regions) or not all(hasattr(value.type, "shape") for value in op.operands):
        return False
    is_generic = op.name == "linalg.generic"
    if len(op.operands) != 3 or (
        is_generic and "reduction" not in str(op.attributes["iterator_types"])
    ):
        return False
    reuses = not is_generic or rereads(op, 0) or rereads(op, 1)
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
