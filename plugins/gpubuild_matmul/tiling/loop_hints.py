"""Loops that say what LLVM should do with them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Index

COLD = "unroll = <disable = true>, licm = <disable = true>"
"""For one that seldom repeats. What LLVM hoisted would take the accumulators' registers."""
UNROLLED = "unroll = <full = true>"
"""For one that is a loop only to keep the IR small on its way there."""
BY_FOUR = "unroll = <count = 4 : i32>"
"""For one that waits for a load in each iteration, and is too long to unroll."""


def hinted_loop(
    hints: str,
    bounds: tuple[Index, Index, Index],
    initial: Sequence[ir.Value],
    body: Callable[[ir.Value, list[ir.Value]], Sequence[ir.Value]],
) -> list[ir.Value]:
    def iteration(index: ir.Value, carried: list[ir.Value]) -> Sequence[ir.Value]:
        annotation = ir.Attribute.parse(f"#llvm.loop_annotation<{hints}>")
        index.owner.owner.attributes["loop_annotation"] = annotation
        return body(index, carried)

    return rewrite.loop(bounds, initial, iteration)
