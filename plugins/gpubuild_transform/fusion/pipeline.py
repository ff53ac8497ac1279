"""Fusion on tensors."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import Source, frozen, option, rewrite
from gpubuild_transform.fusion.fences import is_fixed, put_up_fences, take_down_fences
from gpubuild_transform.fusion.inlining import inline_tensor_functions
from gpubuild_transform.fusion.memory_effects import borrows, can_move_reads
from gpubuild_transform.fusion.op_kinds import (
    is_parallel,
    is_product,
    is_sparse,
    is_structured,
    only_computes,
)

_GENERIC = "linalg.generic"
_NAMED = frozenset(
    f"linalg.{name}"
    for name in (
        *("abs", "add", "broadcast", "ceil", "copy", "div", "div_unsigned", "elementwise", "erf"),
        *("exp", "floor", "log", "map", "max", "min", "mul", "negf", "powf", "reciprocal"),
        *("reduce", "round", "rsqrt", "select", "sqrt", "square", "sub", "tanh", "transpose"),
    )
)
_FUSABLE = "gpubuild.fusable"

_FUSE = "linalg-fuse-elementwise-ops"
_RESOLVE_SHAPES = "resolve-ranked-shaped-type-result-dims"  # a `tensor.dim` counts as a user


@frozen
class FusionOptions:
    fuse: bool = option(True, "Fuse elementwise ops with each other, and with products.")


def fuse(source: Source, options: FusionOptions) -> None:
    """Fuse elementwise chains on tensors, their ends into reductions, and both around products."""
    module = source.module.operation
    if not options.fuse:
        return
    inline_tensor_functions(module)
    for function in rewrite.symbols_in(module).values():
        ops = rewrite.find(function) if function.name == "func.func" else []
        for op in ops:
            # Only the host can tell whether memrefs overlap, so `derive-kernels` does the rest.
            if op.name.startswith("linalg.") and not len(op.results) and is_product(op):
                op.attributes[_FUSABLE] = ir.UnitAttr.get()
        if any(map(is_structured, ops)):
            _fuse_in(function)


def _fuse_in(function: ir.Operation) -> None:
    rewrite.run_passes(function, _RESOLVE_SHAPES, "canonicalize")
    for op in rewrite.find(function, *_NAMED):
        if is_structured(op) and not is_sparse(op):
            rewrite.generalize(op)
    ops = rewrite.find(function)
    gathers = any(op.name == "tensor.extract" for op in ops)
    if gathers and not borrows(ops):
        from gpubuild_transform.fusion.scalar_sinking import sink_extracts

        sink_extracts(function)
        ops = rewrite.find(function)
    has_products = any(is_structured(op) and is_product(op) for op in ops)
    if has_products := has_products and can_move_reads(function, ops):
        from gpubuild_transform.fusion import matmul

        matmul.absorb_operands(function)
        rewrite.run_passes(function, _RESOLVE_SHAPES, "canonicalize")
    for op in reversed(rewrite.find(function, _GENERIC, "linalg.fill")):
        if is_structured(op) and _only_moves(op):
            _give_each_user_its_own(op)
    put_up_fences(function)
    rewrite.run_passes(function, _FUSE)
    _erase_fused_producers(function)
    while True:  # Each round may free a producer of its last other user.
        rewrite.run_passes(function, _RESOLVE_SHAPES, _FUSE)
        if not _erase_fused_producers(function):
            break
    take_down_fences(function)
    rewrite.run_passes(function, "canonicalize")
    if gathers and can_move_reads(function, rewrite.find(function)):
        from gpubuild_transform.fusion.gathers import forward_elements

        rewrite.run_passes(function, _RESOLVE_SHAPES, "canonicalize")
        forward_elements(function)
    if has_products:
        rewrite.run_passes(function, _RESOLVE_SHAPES, "canonicalize")
        matmul.absorb_tails(function)
        rewrite.run_passes(function, _RESOLVE_SHAPES, "canonicalize")


def _erase_fused_producers(function: ir.Operation) -> bool:
    """The pass leaves behind those with an assertion, which their consumer now makes too."""
    erased = False
    for op in reversed(rewrite.find(function, _GENERIC)):
        if not any(map(rewrite.users, op.results)) and only_computes(op):
            op.erase()
            erased = True
    return erased


def _only_moves(op: ir.Operation) -> bool:
    """Whether `op` is a fill, a broadcast or a transpose."""
    return (
        len(op.results) == 1
        and len(op.operands) <= 2
        and len(op.regions[0].blocks[0].operations) == 1
        and (op.name != _GENERIC or is_parallel(op))
        and not is_sparse(op)
    )


def _give_each_user_its_own(op: ir.Operation) -> None:
    """A copy fuses away, or is the buffer that its user accumulates in."""
    uses = [(use.owner.operation, use.operand_number) for use in op.result.uses]
    for user, index in uses if len(uses) > 1 else ():
        if is_structured(user) and user.block == op.block:
            is_output = index >= len(user.operands) - len(user.results)
            if is_output or (user.name == _GENERIC and not is_fixed(user)):
                # Only a fill can move: it reads no tensor that may have changed on the way.
                place = ir.InsertionPoint(user if op.name == "linalg.fill" else op)
                user.operands[index] = op.clone(ip=place).operation.result
