"""The `fuse` step: the order in which the fusions run, around MLIR's elementwise fusion."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import Source, frozen, option, rewrite
from gpubuild.api.kernel import FUSABLE
from gpubuild_transform.fusion.fences import insert_fences, must_not_fuse, remove_fences
from gpubuild_transform.fusion.inlining import inline_tensor_functions
from gpubuild_transform.fusion.memory_effects import aliases_memrefs, can_move_reads
from gpubuild_transform.fusion.op_kinds import is_contraction, is_parallel, is_pure
from gpubuild_transform.types import is_sparse_op

_GENERIC = "linalg.generic"
_NAMED = frozenset(
    f"linalg.{name}"
    for name in (
        *("abs", "add", "broadcast", "ceil", "copy", "div", "div_unsigned", "elementwise", "erf"),
        *("exp", "floor", "log", "map", "max", "min", "mul", "negf", "powf", "reciprocal"),
        *("reduce", "round", "rsqrt", "select", "sqrt", "square", "sub", "tanh", "transpose"),
    )
)

_FUSE = "linalg-fuse-elementwise-ops"
_RESOLVE_SHAPES = "resolve-ranked-shaped-type-result-dims"  # a `tensor.dim` counts as a user


@frozen
class FusionOptions:
    fuse: bool = option(True, "Fuse elementwise ops with each other, and with matmuls.")


def fuse(source: Source, options: FusionOptions) -> None:
    """Fuse elementwise ops on tensors with each other, into reductions, and around matmuls."""
    module = source.module.operation
    if not options.fuse:
        return
    inline_tensor_functions(module)
    for function in rewrite.symbols_in(module).values():
        ops = rewrite.find(function) if function.name == "func.func" else []
        for op in ops:
            # Only the host can tell whether memrefs overlap, so `derive-kernels` does the rest.
            if op.name.startswith("linalg.") and not len(op.results) and is_contraction(op):
                FUSABLE.set(op)
        if any(map(rewrite.is_linalg_on_tensors, ops)):
            _fuse_in(function, source.keeps_order)


def _fuse_in(function: ir.Operation, keeps_order: bool) -> None:
    rewrite.run_passes(function, _RESOLVE_SHAPES, "canonicalize")
    for op in rewrite.find(function, *_NAMED):
        if rewrite.is_linalg_on_tensors(op) and not is_sparse_op(op):
            rewrite.generalize(op)
    ops = rewrite.find(function)
    if not keeps_order and _may_have_attention(ops) and can_move_reads(function, ops):
        from gpubuild_transform.fusion.attention.fusion import fuse_attention

        if fuse_attention(function):
            rewrite.run_passes(function, _RESOLVE_SHAPES, "canonicalize")
            ops = rewrite.find(function)
    gathers = any(op.name == "tensor.extract" for op in ops)
    if gathers and not aliases_memrefs(ops):
        from gpubuild_transform.fusion.scalar_sinking import sink_extracts

        sink_extracts(function)
        ops = rewrite.find(function)
    has_matmuls = any(rewrite.is_linalg_on_tensors(op) and is_contraction(op) for op in ops)
    if has_matmuls := has_matmuls and can_move_reads(function, ops):
        from gpubuild_transform.fusion import matmul, operand_producers

        matmul.fuse_prologues(function)
        rewrite.run_passes(function, _RESOLVE_SHAPES, "canonicalize")
    for op in reversed(rewrite.find(function, _GENERIC, "linalg.fill")):
        if rewrite.is_linalg_on_tensors(op) and _is_free_to_recompute(op):
            _clone_for_each_user(op)
    insert_fences(function)
    rewrite.run_passes(function, _FUSE)
    _erase_fused_producers(function)
    while True:  # Each round may free a producer of its last other user.
        rewrite.run_passes(function, _RESOLVE_SHAPES, _FUSE)
        if not _erase_fused_producers(function):
            break
    remove_fences(function)
    rewrite.run_passes(function, "canonicalize")
    if gathers and can_move_reads(function, rewrite.find(function)):
        from gpubuild_transform.fusion.gathers import fuse_into_gathers

        rewrite.run_passes(function, _RESOLVE_SHAPES, "canonicalize")
        fuse_into_gathers(function, operand_producers.pads_matmul if has_matmuls else None)
    if has_matmuls:
        rewrite.run_passes(function, _RESOLVE_SHAPES, "canonicalize")
        matmul.fuse_epilogues(function)
        operand_producers.fuse_operand_producers(function)
        rewrite.run_passes(function, _RESOLVE_SHAPES, "canonicalize")


def _may_have_attention(ops: list[ir.Operation]) -> bool:
    """Whether there is an `exp`, and reductions enough for a softmax and two matmuls."""
    if not any(op.name == "math.exp" for op in ops):
        return False
    linalg = filter(rewrite.is_linalg_on_tensors, ops)
    return sum(bool(rewrite.reduction_loops(op)) for op in linalg) >= 4


def _erase_fused_producers(function: ir.Operation) -> bool:
    """The pass leaves behind those with an assertion, which their consumer now makes too."""
    erased, pending = False, rewrite.find(function, _GENERIC)
    while pending:
        op = pending.pop()
        if not any(map(rewrite.users, op.results)) and is_pure(op):
            for _ in rewrite.find(op, _GENERIC)[:-1]:  # those in it come next, and go with it
                pending.pop()
            op.erase()
            erased = True
    return erased


def _is_free_to_recompute(op: ir.Operation) -> bool:
    """Whether `op` is a fill, a broadcast or a transpose."""
    return (
        len(op.results) == 1
        and len(op.operands) <= 2
        and len(rewrite.body_ops(op)) == 1
        and (op.name != _GENERIC or is_parallel(op))
        and not is_sparse_op(op)
    )


def _clone_for_each_user(op: ir.Operation) -> None:
    """A copy fuses away, or is the buffer that its user accumulates in."""
    uses = rewrite.uses_of(op.result)
    for user, index in uses if len(uses) > 1 else ():
        if rewrite.is_linalg_on_tensors(user) and user.block == op.block:
            is_output = index >= len(user.operands) - len(user.results)
            if is_output or (user.name == _GENERIC and not must_not_fuse(user)):
                # Only a fill can move: it reads no tensor that may have changed on the way.
                place = ir.InsertionPoint(user if op.name == "linalg.fill" else op)
                user.operands[index] = op.clone(ip=place).operation.result
