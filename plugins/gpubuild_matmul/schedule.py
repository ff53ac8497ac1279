"""Claiming a derived kernel that is a matmul, or saying why it is left to the general mapping."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import Target, rewrite
from gpubuild.api.kernel import DerivedKernel, Nest, Work
from gpubuild_matmul.configuration.choice import Tiling, choose_configuration, describe
from gpubuild_matmul.configuration.heuristics import tiling_conditions
from gpubuild_matmul.hopper.schedule import specialize
from gpubuild_matmul.options import MatmulOptions
from gpubuild_matmul.recognition.matmul import Matmul, multiplicands, read_matmul
from gpubuild_matmul.tiling.kernel import emit_tiled


def schedule(kernel: DerivedKernel, targets: Sequence[Target], options: MatmulOptions) -> None:
    if (matmul := read_matmul(kernel.op, kernel.work)) is None:
        return
    if isinstance(matmul, str):
        kernel.explain(f"untiled: {matmul}")
        return
    with rewrite.before(kernel.op):
        reason = _why_untiled(matmul, kernel.work, options)
    features, limits = targets[0].features, [target.limits for target in targets]
    is_small = kernel.work.variant in ("small", "split")
    if reason or not (chosen := choose_configuration(matmul, features, limits, options, is_small)):
        kernel.explain(f"untiled: {reason or 'the target allows no block as large as a tile'}")
        if kernel.work.role == "whole" and matmul.accumulator != matmul.element:
            _widen_accumulator(kernel.lower(), matmul.accumulator)
        return
    specialize(kernel, matmul, targets, options)
    kernel.explain(describe(chosen, matmul, features, options))
    kernel.claim(emit_tiled(kernel, matmul, Tiling(chosen, features), limits), chosen)


def _why_untiled(matmul: Matmul, work: Work, options: MatmulOptions) -> str | None:
    if not matmul.rows.dimensions or not matmul.columns.dimensions:
        return "no operand is used by both rows and columns, as in a matmul with a vector"
    if work.role not in ("whole", "parts") or not matmul.depth.dimensions or not matmul.depth.least:
        return "its sums are part of other work, or have at most one term"
    if matmul.is_checked:
        return "it checks assertions or bounds, or calls a function, while it sums"
    if options.matmul == "untiled":
        return "as asked"
    if options.matmul_tile:
        return None
    if work.variant == "thin":
        return "for the sizes that are too thin or too small to tile"
    conditions = tiling_conditions(matmul, work.group_size)
    return next((why for flag, why in conditions if flag is False), None)


def _widen_accumulator(nest: Nest, wide: ir.Type) -> None:
    """So that a matmul of halves is as exact untiled as tiled."""
    loops = nest.loops
    outer, inner, narrow = loops[0], loops[-1], loops[0].result.type
    accumulator, end = rewrite.body_arguments(inner)[1], rewrite.body_ops(inner)[-1]
    multiplied = multiplicands(accumulator, end.operands[0]) or ()
    with rewrite.before(outer):
        outer.operands[3] = rewrite.cast("extf", outer.operands[3], wide)
    for loop in loops:
        for value in (rewrite.body_arguments(loop)[1], loop.result):
            value.set_type(wide)
    step = end.operands[0].owner.operation
    with rewrite.before(end):
        left, right = (conversion.apply(source, wide) for source, conversion in multiplied)
        end.operands[0] = rewrite.compute("math.fma", left, right, accumulator)
    step.erase()
    with rewrite.after(outer):
        rounded = rewrite.cast("truncf", outer.result, narrow)
    outer.result.replace_all_uses_except(rounded, rounded.owner.operation)
