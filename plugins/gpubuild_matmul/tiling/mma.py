"""Each warp multiplies its subtile on tensor cores, 16 rows by 8 columns at a time.

The fragments are those of `mma.sync` and `ldmatrix` in the PTX manual: 8 rows of 16 bytes, of
which each lane holds 4.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Number, compute, select
from gpubuild_matmul.configuration.choice import WARP, Tiling
from gpubuild_matmul.tiling.copies import Tile
from gpubuild_matmul.tiling.epilogue import Fragment
from gpubuild_matmul.tiling.memory import elements_of, to_vector


class Mma:
    def __init__(
        self, tiling: Tiling, left: Tile, right: Tile, accumulator_type: ir.Type, thread: Number
    ) -> None:
        self._tiling, self._left, self._right = tiling, left, right
        self._type = ir.VectorType.get([2, 2], accumulator_type)
        self._is_tf32 = left.operand.access.element_size == 4
        self._half = 4 if self._is_tf32 else 8  # of the depth of one instruction
        self._lane, warp, across = (
            thread % WARP,
            thread // WARP,
            tiling.columns // tiling.subtile[1],
        )
        self._row, self._column = (
            warp // across * tiling.subtile[0],
            warp % across * tiling.subtile[1],
        )

    def row_at(self, place: Number) -> Number:
        return place

    def column_at(self, place: Number) -> Number:
        """A lane sums 2 of each 8 columns. If those are the tile's rows, it can have 4 in a run."""
        if not self._right.k_major:
            return place
        return place // 16 * 16 + place % 8 // 2 * 4 + place % 16 // 8 * 2 + place % 2

    def zeros(self) -> list[ir.Value]:
        height, width = self._tiling.subtile
        return [rewrite.constant(0, self._type)] * (height // 16 * (width // 8))

    def multiply(self, accumulators: list[ir.Value]) -> list[ir.Value]:
        height, width = self._tiling.subtile
        for depth in range(0, self._tiling.depth, 2 * self._half):
            lefts = [
                _stack(self._read(self._left, self._row + row, depth, side_first=True))
                for row in range(0, height, 16)
            ]
            rights = []
            for column in range(0, width, 16):
                four = self._read(self._right, self._column + column, depth, side_first=False)
                rights += [_stack(four[:2]), _stack(four[2:])]
            pairs = ((a, b) for a in lefts for b in rights)
            accumulators = [
                self._add(*pair, accumulator)
                for pair, accumulator in zip(pairs, accumulators, strict=True)
            ]
        return accumulators

    def _read(self, tile: Tile, side: Number, depth: int, side_first: bool) -> list[ir.Value]:
        """The four fragments of 16 rows or columns, in the order that the instruction takes."""
        lane = self._lane

        def corner(number: Number) -> tuple[Number, Number]:
            along, deep = (number % 2, number // 2) if side_first else (number // 2, number % 2)
            return side + along * 8, deep * self._half + depth

        if self._is_tf32 and not tile.k_major:  # `ldmatrix` transposes only 16 bits
            corners = (corner(Number(number)) for number in range(4))
            places = (tile.at(along + lane // 4, deep + lane % 4) for along, deep in corners)
            loads = (rewrite.load(tile.buffer, [n.folded for n in place]) for place in places)
            return [to_vector([_round_to_tf32(element)]) for element in loads]
        row, column = tile.at(*corner(lane // 8))
        fragments = rewrite.create(
            "nvgpu.ldmatrix",
            [tile.buffer, (row + lane % 8).value, column.value],
            [ir.VectorType.get([4, self._half // 4], tile.operand.access.element)],
            transpose=ir.BoolAttr.get(not tile.k_major),
            numTiles="4 : i32",
        )
        four = elements_of(fragments.result)
        return (
            [to_vector([_round_to_tf32(*elements_of(one))]) for one in four]
            if self._is_tf32
            else four
        )

    def _add(self, left: ir.Value, right: ir.Value, accumulator: ir.Value) -> ir.Value:
        shape = f"[16, 8, {2 * self._half}]"
        op = rewrite.create(
            "nvgpu.mma.sync", [left, right, accumulator], [self._type], mmaShape=shape
        )
        if self._is_tf32:
            op.attributes["tf32Enabled"] = ir.UnitAttr.get()
        return op.result

    def fragment(self, accumulators: list[ir.Value]) -> Fragment:
        lane, across = self._lane, self._tiling.subtile[1] // 8
        halves = [
            [elements_of(row) for row in elements_of(accumulator)] for accumulator in accumulators
        ]
        by_row = [
            value
            for first in range(0, len(halves), across)
            for half in range(2)
            for both in halves[first : first + across]
            for value in both[half]
        ]
        run = 4 if self._right.k_major else 2
        row, column = self._row + lane // 4, self._column + lane % 4 * run
        return Fragment(
            by_row,
            lambda item: row + item * 8,
            lambda item: column + item // run * (4 * run) + item % run,
            2 * across,
            run,
        )


def _stack(rows: Sequence[ir.Value]) -> ir.Value:
    type = ir.VectorType.get([len(rows), *rows[0].type.shape], rows[0].type.element_type)
    whole = rewrite.create("ub.poison", (), [type]).result
    for number, row in enumerate(rows):
        at = ir.DenseI64ArrayAttr.get([number])
        whole = rewrite.create("vector.insert", [row, whole], [type], static_position=at).result
    return whole


def _round_to_tf32(value: ir.Value) -> ir.Value:
    """Tensor cores drop the low 13 bits, which alone would pull every product towards zero."""
    bits = rewrite.cast("bitcast", value, ir.IntegerType.get_signless(32))
    rounded = rewrite.cast("bitcast", compute("addi", bits, 0x1000), value.type)
    return select(rewrite.compare("ord", value, value), rounded, float("nan"))
