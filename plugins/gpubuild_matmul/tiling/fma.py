"""Each thread multiplies a few rows by a few columns in its own registers."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Number
from gpubuild_matmul.configuration.choice import WARP, WIDEST_ACCESS, Plan
from gpubuild_matmul.recognition.accesses import load_vector, unpack
from gpubuild_matmul.tiling.copies import Tile
from gpubuild_matmul.tiling.epilogue import Share
from gpubuild_matmul.tiling.loop_hints import UNROLLED, hinted_loop

_QUARTER = 8  # the lanes whose 16-byte reads shared memory serves together


class _Side:
    """Threads take turns along a tile's side, each with a run of neighbours at a time."""

    def __init__(self, tile: Tile, count: int, run: int, thread: Number) -> None:
        self.tile, self.count, self.run, self.thread = tile, count, min(run, count), thread
        self.threads = tile.length // count

    def position(self, thread: Number, item: Number) -> Number:
        return (item // self.run * self.threads + thread) * self.run + item % self.run

    def held_at(self, place: Number) -> Number:
        """Rows that lanes read at once are neighbours in the tile, and so in different banks."""
        if not self.tile.runs_deep or self.run == 1:
            return place
        return self.position(place % self.threads, place // self.threads)

    def read(self, start: Number, depth: int, total: ir.Type) -> list[list[ir.Value]]:
        """The thread's factors, by depth and then by item."""

        def run(side: Number, deep: Number, count: int) -> list[ir.Value]:
            elements = unpack(load_vector(self.tile.buffer, self.tile.at(side, deep), count))
            return [self.tile.factor.convert(element, total) for element in elements]

        if self.tile.runs_deep:
            sides = (self.thread + item * self.threads for item in range(self.count))
            by_item = [run(side, start, depth) for side in sides]
            return [list(factors) for factors in zip(*by_item, strict=True)]
        firsts = [self.position(self.thread, Number(n)) for n in range(0, self.count, self.run)]
        return [
            [factor for first in firsts for factor in run(first, start + step, self.run)]
            for step in range(depth)
        ]


class Fma:
    def __init__(self, plan: Plan, left: Tile, right: Tile, total: ir.Type, thread: Number) -> None:
        self._plan, self._total = plan, total
        widest = max(tile.factor.access.element_size for tile in (left, right))
        self._run = min(4, WIDEST_ACCESS // widest)
        across = plan.columns // plan.part[1]
        lanes = min(across, _QUARTER)
        warp, warps = thread // WARP, across // lanes
        x = warp % warps * lanes + thread % lanes
        y = warp // warps * (WARP // lanes) + thread % WARP // lanes
        self._rows = _Side(left, plan.part[0], 1 if left.runs_deep else self._run, y)
        self._columns = _Side(right, plan.part[1], self._run, x)

    def row_at(self, place: Number) -> Number:
        return self._rows.held_at(place)

    def column_at(self, place: Number) -> Number:
        return self._columns.held_at(place)

    def zeros(self) -> list[ir.Value]:
        return [rewrite.constant(0, self._total)] * (self._rows.count * self._columns.count)

    def multiply(self, sums: list[ir.Value]) -> list[ir.Value]:
        def turn(start: ir.Value, sums: list[ir.Value]) -> list[ir.Value]:
            sides = self._rows, self._columns
            lefts, rights = (side.read(Number(start), self._run, self._total) for side in sides)
            for left, right in zip(lefts, rights, strict=True):
                pairs = ((a, b) for a in left for b in right)
                sums = [self._add(*pair, sum) for pair, sum in zip(pairs, sums, strict=True)]
            return sums

        bounds = 0, self._plan.depth, self._run
        # Only one block of this size fits a multiprocessor, so each warp must read ahead.
        if self._plan.reads_ahead and len(sums) == 64 and self._plan.depth <= 16:
            return hinted_loop(UNROLLED, bounds, sums, turn)
        return rewrite.loop(bounds, sums, turn)

    def _add(self, left: ir.Value, right: ir.Value, sum: ir.Value) -> ir.Value:
        if isinstance(self._total, ir.FloatType):
            return rewrite.compute("math.fma", left, right, sum)
        return rewrite.compute("addi", sum, rewrite.compute("muli", left, right))

    def share(self, sums: list[ir.Value]) -> Share:
        rows, columns = self._rows, self._columns
        return Share(
            sums,
            lambda item: rows.position(rows.thread, item),
            lambda item: columns.position(columns.thread, item),
            columns.count,
            columns.run,
        )
