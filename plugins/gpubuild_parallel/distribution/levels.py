"""What the `mapping` of an `scf.forall` says, and the sizes of a launch that follow from it."""

from __future__ import annotations

import math
import re

from mlir import ir

from gpubuild.api import BuildError, rewrite
from gpubuild.api.kernel import gpu_index
from gpubuild.api.rewrite import Number, product
from gpubuild_parallel.loops.scf import Dimension, Loop

Sizes = tuple[int, ...]
"""Along x, y and z."""

WARP, MOST_THREADS = 32, 1024
THREADS = {"block": MOST_THREADS, "warpgroup": 4 * WARP, "warp": WARP, "thread": 1, "lane": 1}
"""The threads that take an iteration together. A block may have fewer."""

BLOCK_IDS = ("gpu.block_id", "gpu.global_id", "gpu.cluster_id", "gpu.cluster_block_id")
THREAD_IDS = ("gpu.thread_id", "gpu.global_id")
MATRIX_OPS = ("gpu.subgroup_mma_", "nvgpu.", "nvvm.")
_OPAQUE = ("rocdl.", "amdgpu.", "llvm.inline_asm", "llvm.call_intrinsic")
PER_LANE_OPS = (*THREAD_IDS, *MATRIX_OPS, "gpu.lane_id", "gpu.subgroup_id", *_OPAQUE)
"""Those that do something different in each lane, whatever their operands."""
LANE_OPS = (*PER_LANE_OPS, "gpu.shuffle", "gpu.rotate", "gpu.subgroup_", "gpu.all_reduce")
"""Those that mean something else if one thread runs them alone."""

_MAPPING = re.compile(rf"#gpu\.({'|'.join(THREADS)})<(\w+)>")
_USUAL_THREADS, _MOST_DEEP = 256, 64


def mapping_of(op: ir.Operation) -> list[tuple[str, str]]:
    """The level and axis of each dimension; none unless each has them."""
    if op.name != "scf.forall" or "mapping" not in op.attributes:
        return []
    found = _MAPPING.findall(str(op.attributes["mapping"]))
    return found if len(found) == len(op.attributes["staticStep"]) else []


def level_of(op: ir.Operation) -> str | None:
    """The widest that it names."""
    return max((level for level, _ in mapping_of(op)), key=THREADS.__getitem__, default=None)


def threads_of(loop: ir.Operation) -> int:
    return THREADS[level_of(loop) or ""]


def unmap(loop: ir.Operation) -> None:
    del loop.attributes["mapping"]


def loops_in(outer: ir.Operation) -> list[ir.Operation]:
    """The outermost mapped loops inside it."""
    ops = rewrite.child_ops(outer)
    return [loop for op in ops for loop in ([op] if level_of(op) else loops_in(op))]


def by_axis(loop: ir.Operation) -> list[tuple[str, Dimension]]:
    """Slowest first: z, y, x, and likewise down to linear_dim_0."""
    axes = zip((axis for _, axis in mapping_of(loop)), Loop(loop).dimensions, strict=True)
    return sorted(axes, key=lambda pair: pair[0], reverse=True)


def has_own_axes(loop: ir.Operation) -> bool:
    """Whether its dimensions each lie along another of x, y and z."""
    axes = [axis for _, axis in mapping_of(loop)]
    return len(set(axes) & set("xyz")) == len(axes)


def counts_of(loop: ir.Operation) -> list[Number]:
    """Emit its iterations along x, y and z. Those of linear dimensions all count along x."""
    counts = [(axis, dimension.count) for axis, dimension in by_axis(loop)]
    if has_own_axes(loop):
        return [dict(counts).get(axis, Number(1)) for axis in "xyz"]
    return [product(count for _, count in counts), Number(1), Number(1)]


def sizes_of(loop: ir.Operation) -> Sizes | None:
    """The same, if they are known."""
    if any(None in (d.lower.known, d.upper.known, d.step.known) for d in Loop(loop).dimensions):
        return None
    return tuple(count.known or 0 for count in counts_of(loop))


def block_for(loops: list[ir.Operation], multiple: int) -> Sizes:
    """The block of the largest of these loops, or as much of it as a block can be."""
    sizes, widths = [*map(sizes_of, loops)], [*map(threads_of, loops)]
    pairs = zip(sizes, widths, strict=True)
    wanted = [_USUAL_THREADS if each is None else math.prod(each) * width for each, width in pairs]
    threads, multiple = min(max([1, *wanted]), MOST_THREADS), max([multiple, *widths])
    if multiple > 1:
        # MLIR's rewrites for warps take `thread_id x` for the lane.
        return WARP, (threads + -threads % multiple) // WARP, 1
    fits = (each for each in sizes if each and math.prod(each) == threads and each[2] <= _MOST_DEEP)
    return next(fits, (threads, 1, 1))


def extents_of(level: str, known: Sizes | None) -> list[Number]:
    """Emit the size of the grid for the level `block`, and else that of the block."""
    name = "grid_dim" if level == "block" else "block_dim"
    return [Number(size) for size in known] if known else [gpu_index(name, axis) for axis in "xyz"]


def number_in(level: str, known: Sizes | None) -> Number:
    """Emit the number of this block or thread, with x counting fastest."""
    name, number = "block_id" if level == "block" else "thread_id", Number(0)
    for axis, extent in reversed(list(zip("xyz", extents_of(level, known), strict=True))):
        if extent.known != 1:
            number = number * extent + gpu_index(name, axis)
    return number


def demand(condition: rewrite.Flag, problem: str, help: str) -> None:
    """An error at the current location: now if that is known, and else when the kernel runs."""
    if condition is False:
        raise BuildError(problem, at=ir.Location.current, help=help)
    rewrite.require(condition, problem)
