"""The kinds of linalg op that fusion tells apart: elementwise ops and contractions."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.kernel import ATTENTION, FUSED_MATMUL
from gpubuild_transform.types import is_sparse_op

DIVISIONS = ("arith.div", "arith.rem", "arith.ceildiv", "arith.floordiv")


def is_parallel(generic: ir.Operation) -> bool:
    return not rewrite.reduction_loops(generic)


def is_pure(op: ir.Operation, *, may_fail: bool = True) -> bool:
    """Whether it has no effect, or with `may_fail` none but assertions."""
    effect = analysis.Effects().of(op)
    return not effect or (may_fail and effect is analysis.Effect.FAIL)


def is_elementwise(generic: ir.Operation) -> bool:
    """Whether it only computes each element of some dense tensors, and perhaps asserts."""
    is_fused = FUSED_MATMUL.is_on(generic) or ATTENTION.is_on(generic)
    if not len(generic.results) or is_fused or is_sparse_op(generic):
        return False
    outputs, ops = rewrite.indexing_maps(generic)[-len(generic.results) :], rewrite.find(generic)
    return (
        all(map.is_permutation for map in outputs)
        and is_pure(generic)
        and not any(op.name.startswith("linalg.") and len(op.regions) for op in ops[:-1])
    )


def is_contraction(op: ir.Operation) -> bool:
    """Whether a linalg op, named or generic, is a matmul or a convolution."""
    from mlir._mlir_libs._mlirDialectsLinalg import isa_contraction_op, isa_convolution_op

    if not len(op.regions) or not all(hasattr(value.type, "shape") for value in op.operands):
        return False
    is_generic = op.name == "linalg.generic"
    if len(op.operands) != 3 or (is_generic and is_parallel(op)):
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
