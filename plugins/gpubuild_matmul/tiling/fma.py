"""Each thread multiplies a few rows by a few columns in its own registers."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Number
from gpubuild_matmul.configuration.choice import WARP, WIDEST_ACCESS, Tiling
from gpubuild_matmul.tiling.epilogue import Fragment
from gpubuild_matmul.tiling.loop_hints import COLD, UNROLLED, hinted_loop
from gpubuild_matmul.tiling.memory import elements_of, load_vector
from gpubuild_matmul.tiling.tiles import Tile

_QUARTER = 8  # the lanes whose 16-byte reads shared memory serves together


class _Side:
    """Threads alternate along a tile's side, each with a run of neighbours at a time."""

    def __init__(self, tile: Tile, count: int, run: int, thread: Number) -> None:
        self.tile, self.count, self.run, self.thread = tile, count, min(run, count), thread
        self.threads = tile.length // count

    def position(self, thread: Number, item: Number) -> Number:
        return (item // self.run * self.threads + thread) * self.run + item % self.run

    def held_at(self, place: Number) -> Number:
        """Rows that lanes read at once are neighbours in the tile, and so in different banks."""
        if not self.tile.k_major or self.run == 1:
            return place
        return self.position(place % self.threads, place // self.threads)

    def read(self, start: Number, depth: int, accumulator_type: ir.Type) -> list[list[ir.Value]]:
        """The thread's operands, by depth and then by item."""

        def run(side: Number, deep: Number, count: int) -> list[ir.Value]:
            elements = elements_of(load_vector(self.tile.buffer, self.tile.at(side, deep), count))
            return [
                self.tile.operand.conversion.apply(element, accumulator_type)
                for element in elements
            ]

        if self.tile.k_major:
            sides = (self.thread + item * self.threads for item in range(self.count))
            by_item = [run(side, start, depth) for side in sides]
            return [list(values) for values in zip(*by_item, strict=True)]
        firsts = [self.position(self.thread, Number(n)) for n in range(0, self.count, self.run)]
        return [
            [value for first in firsts for value in run(first, start + step, self.run)]
            for step in range(depth)
        ]


class Fma:
    def __init__(
        self, tiling: Tiling, left: Tile, right: Tile, accumulator_type: ir.Type, thread: Number
    ) -> None:
        self._tiling, self._accumulator_type = tiling, accumulator_type
        widest = max(tile.operand.access.element_size for tile in (left, right))
        self._run = min(4, WIDEST_ACCESS // widest)
        across = tiling.columns // tiling.subtile[1]
        lanes = min(across, _QUARTER)
        warp, warps = thread // WARP, across // lanes
        x = warp % warps * lanes + thread % lanes
        y = warp // warps * (WARP // lanes) + thread % WARP // lanes
        self._rows = _Side(left, tiling.subtile[0], 1 if left.k_major else self._run, y)
        self._columns = _Side(right, tiling.subtile[1], self._run, x)

    def row_at(self, place: Number) -> Number:
        return self._rows.held_at(place)

    def column_at(self, place: Number) -> Number:
        return self._columns.held_at(place)

    def zeros(self) -> list[ir.Value]:
        return [rewrite.constant(0, self._accumulator_type)] * (
            self._rows.count * self._columns.count
        )

    def multiply(self, accumulators: list[ir.Value], is_cold: bool) -> list[ir.Value]:
        def iteration(start: ir.Value, accumulators: list[ir.Value]) -> list[ir.Value]:
            sides = self._rows, self._columns
            lefts, rights = (
                side.read(Number(start), self._run, self._accumulator_type) for side in sides
            )
            for left, right in zip(lefts, rights, strict=True):
                pairs = ((a, b) for a in left for b in right)
                accumulators = [
                    self._add(*pair, accumulator)
                    for pair, accumulator in zip(pairs, accumulators, strict=True)
                ]
            return accumulators

        bounds = 0, self._tiling.depth, self._run
        if is_cold:
            return hinted_loop(COLD, bounds, accumulators, iteration)
        # Only one block of this size fits a multiprocessor, so each warp must read ahead.
        if self._tiling.unrolls and len(accumulators) == 64 and self._tiling.depth <= 16:
            return hinted_loop(UNROLLED, bounds, accumulators, iteration)
        return rewrite.loop(bounds, accumulators, iteration)

    def _add(self, left: ir.Value, right: ir.Value, accumulator: ir.Value) -> ir.Value:
        if isinstance(self._accumulator_type, ir.FloatType):
            return rewrite.compute("math.fma", left, right, accumulator)
        return rewrite.compute("addi", accumulator, rewrite.compute("muli", left, right))

    def fragment(self, accumulators: list[ir.Value]) -> Fragment:
        rows, columns = self._rows, self._columns
        return Fragment(
            accumulators,
            lambda item: rows.position(rows.thread, item),
            lambda item: columns.position(columns.thread, item),
            columns.count,
            columns.run,
        )
