"""What the `mapping` of an `scf.forall` says, and the sizes of a launch that follow from it."""

from __future__ import annotations

import math
import re

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Number
from gpubuild_parallel.loops import Dimension, Loop

Sizes = tuple[int, ...]
"""Along x, y and z."""

GROUPS = {"warp": 32, "warpgroup": 128}
"""The threads that take an iteration together."""

_MAPPING = re.compile(r"#gpu\.(\w+)<(\w+)>")
_MOST_THREADS, _USUAL_THREADS, _MOST_DEEP = 1024, 256, 64


def _mapping(op: ir.Operation) -> list[tuple[str, str]]:
    is_mapped = op.name == "scf.forall" and "mapping" in op.attributes
    return _MAPPING.findall(str(op.attributes["mapping"])) if is_mapped else []


def level_of(op: ir.Operation) -> str | None:
    return next((level for level, _ in _mapping(op)), None)


def by_axis(op: ir.Operation) -> dict[str, Dimension]:
    """Slowest first: z, y, x, and likewise down to linear_dim_0."""
    axes = zip((axis for _, axis in _mapping(op)), Loop(op).dimensions, strict=True)
    return dict(sorted(axes, key=lambda pair: pair[0], reverse=True))


def sizes_of(op: ir.Operation) -> Sizes | None:
    """Its iterations, if they are known. Those of linear dimensions all count along x."""
    counts = {}
    for axis, each in by_axis(op).items():
        if None in (each.lower.known, each.upper.known, each.step.known):
            return None
        counts[axis] = each.count.known or 0
    if counts.keys() <= set("xyz"):
        return tuple(counts.get(axis, 1) for axis in "xyz")
    return math.prod(counts.values()), 1, 1


def block_for(teams: list[ir.Operation]) -> Sizes:
    """The block of the largest of these loops, or as much of it as a block can be."""
    groups = [op for op in teams if level_of(op) in GROUPS]
    wanted = [
        _USUAL_THREADS if sizes is None else math.prod(sizes) * GROUPS.get(level_of(op) or "", 1)
        for op, sizes in zip(teams, map(sizes_of, teams), strict=True)
    ]
    threads = min(max([1, *wanted]), _MOST_THREADS)
    if groups:
        # MLIR's rewrites for warps take `thread_id x` for the lane.
        size, warp = max(GROUPS[level_of(op) or ""] for op in groups), GROUPS["warp"]
        return warp, (threads + -threads % size) // warp, 1
    fits = (s for s in map(sizes_of, teams) if s and math.prod(s) == threads and s[2] <= _MOST_DEEP)
    return next(fits, (threads, 1, 1))


def register(name: str, axis: str) -> Number:
    dimension = f"#gpu<dim {axis}>"
    op = rewrite.create(f"gpu.{name}", (), [ir.IndexType.get()], dimension=dimension)
    return Number(op.result)


def place_among(position: str, size: str, known: Sizes | None = None) -> tuple[Number, Number]:
    """The number of this thread or block, with x counting fastest, and how many there are."""
    number, count = Number(0), Number(1)
    for axis in reversed(range(3)):
        extent = register(size, "xyz"[axis]) if known is None else Number(known[axis])
        if extent.known != 1:
            number, count = number * extent + register(position, "xyz"[axis]), count * extent
    return number, count
