"""Each warp multiplies its subtile on tensor cores, 16 rows by 8 columns at a time.

The fragments are those of `mma.sync` and `ldmatrix` in the PTX manual: 8 rows of 16 bytes, of
which each lane holds 4.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Number, compute, select
from gpubuild_matmul.configuration.choice import MMA_DEPTH, WARP, Tiling
from gpubuild_matmul.tiling.epilogue import Fragment
from gpubuild_matmul.tiling.loop_hints import COLD, UNROLLED, hinted_loop
from gpubuild_matmul.tiling.memory import elements_of, load_vector, to_vector
from gpubuild_matmul.tiling.tiles import Tile

_Pair = tuple[ir.Value, ir.Value]
_Registers = Sequence[Sequence[ir.Value]]


class _Side:
    """A warp's rows or columns of a tile, as fragments of 8 each."""

    def __init__(self, tile: Tile, first: Number, count: int, lane: Number) -> None:
        self.tile, self.first, self.count, self._lane = tile, first, count, lane
        self._size = tile.buffer.type.element_type.width // 8
        self._half = MMA_DEPTH // 2 // self._size
        self.is_interleaved = self._size == 1 and not tile.k_major
        """Whether fragment `n` has every `count // 8`th from `n` on, and not 8 neighbours."""

    def read(self, depth: Number, side_first: bool) -> list[_Pair]:
        """For each fragment, a lane's registers of the two halves of an instruction's depth."""
        if self.is_interleaved:
            return [*zip(self._bytes(depth), self._bytes(depth + self._half), strict=True)]
        pairs = []
        for side in range(0, self.count, 16):
            a, b, c, d = self._four(self.first + side, depth, side_first)
            pairs += [(a, c), (b, d)] if side_first else [(a, b), (c, d)]
        return pairs

    def _bytes(self, depth: Number) -> list[ir.Value]:
        """`ldmatrix` transposes only 16 bits, so a lane transposes 4 short rows by itself."""
        run, lane = self.count // 8, self._lane
        places = ([depth + lane % 4 * 4 + n, self.first + lane // 4 * run] for n in range(4))
        rows = [elements_of(load_vector(self.tile.buffer, place, run)) for place in places]
        return [to_vector(column) for column in zip(*rows, strict=True)]

    def _four(self, side: Number, depth: Number, side_first: bool) -> list[ir.Value]:
        """The registers for 16 rows or columns, in the order that the instruction takes."""
        tile, lane, is_tf32 = self.tile, self._lane, self._size == 4

        def corner(number: Number) -> tuple[Number, Number]:
            along, deep = (number % 2, number // 2) if side_first else (number // 2, number % 2)
            return side + along * 8, deep * self._half + depth

        if is_tf32 and not tile.k_major:
            corners = (corner(Number(number)) for number in range(4))
            places = (tile.at(along + lane // 4, deep + lane % 4) for along, deep in corners)
            loads = (rewrite.load(tile.buffer, [n.folded for n in place]) for place in places)
            return [to_vector([_round_to_tf32(element)]) for element in loads]
        row, column = tile.at(*corner(lane // 8))
        fragments = rewrite.create(
            "nvgpu.ldmatrix",
            [tile.buffer, (row + lane % 8).value, column.value],
            [ir.VectorType.get([4, self._half // 4], tile.buffer.type.element_type)],
            transpose=ir.BoolAttr.get(not tile.k_major),
            numTiles="4 : i32",
        )
        four = elements_of(fragments.result)
        return [to_vector([_round_to_tf32(*elements_of(one))]) for one in four] if is_tf32 else four


class Mma:
    def __init__(
        self, tiling: Tiling, left: Tile, right: Tile, accumulator_type: ir.Type, thread: Number
    ) -> None:
        self._tiling, self._accumulator_type = tiling, accumulator_type
        self._size = left.buffer.type.element_type.width // 8
        (height, width), self._lane, warp = tiling.subtile, thread % WARP, thread // WARP
        across = tiling.columns // width
        self._rows = _Side(left, warp // across * height, height, self._lane)
        self._columns = _Side(right, warp % across * width, width, self._lane)

    def row_at(self, place: Number) -> Number:
        return place

    def column_at(self, place: Number) -> Number:
        """A lane sums 2 of each 8 columns. If those are the tile's rows, it can have 4 in a run."""
        if not self._columns.tile.k_major:
            return place
        return place // 16 * 16 + place % 8 // 2 * 4 + place % 16 // 8 * 2 + place % 2

    def zeros(self) -> list[ir.Value]:
        count = self._rows.count // 16 * (self._columns.count // 8)
        if self._size == 1:
            return [rewrite.constant(0, self._accumulator_type)] * (4 * count)
        return [rewrite.constant(0, ir.VectorType.get([2, 2], self._accumulator_type))] * count

    def multiply(self, accumulators: list[ir.Value], is_cold: bool) -> list[ir.Value]:
        def iteration(depth: ir.Value, accumulators: list[ir.Value]) -> list[ir.Value]:
            rows = self._rows.read(Number(depth), side_first=True)
            lefts = [(a, c, b, d) for (a, b), (c, d) in zip(rows[::2], rows[1::2], strict=True)]
            rights = self._columns.read(Number(depth), side_first=False)
            add = self._add_bytes if self._size == 1 else self._add_floats
            return add(lefts, rights, accumulators)

        bounds = 0, self._tiling.depth, MMA_DEPTH // self._size
        return hinted_loop(COLD if is_cold else UNROLLED, bounds, accumulators, iteration)

    def _add_floats(
        self, lefts: _Registers, rights: _Registers, accumulators: list[ir.Value]
    ) -> list[ir.Value]:
        pairs, sums = itertools.product(map(_stack, lefts), map(_stack, rights)), []
        shape = f"[16, 8, {MMA_DEPTH // self._size}]"
        for pair, old in zip(pairs, accumulators, strict=True):
            op = rewrite.create("nvgpu.mma.sync", [*pair, old], [old.type], mmaShape=shape)
            if self._size == 4:
                op.attributes["tf32Enabled"] = ir.UnitAttr.get()
            sums.append(op.result)
        return sums

    def _add_bytes(
        self, lefts: _Registers, rights: _Registers, accumulators: list[ir.Value]
    ) -> list[ir.Value]:
        """`nvgpu.mma.sync` has no unsigned bytes, and saturates where `arith.addi` wraps."""
        word, sums = self._accumulator_type, []
        signs = [side.tile.operand.conversion.signedness for side in (self._rows, self._columns)]
        words = ([[*map(_as_word, each)] for each in side] for side in (lefts, rights))
        for number, (left, right) in enumerate(itertools.product(*words)):
            four = rewrite.create(
                "nvvm.mma.sync",
                [*left, *right, *accumulators[4 * number : 4 * number + 4]],
                [ir.Type.parse("!llvm.struct<(i32, i32, i32, i32)>")],
                operandSegmentSizes=[4, 2, 4],
                shape=f"#nvvm.shape<m = 16, n = 8, k = {MMA_DEPTH}>",
                multiplicandAPtxType=f"#nvvm.mma_type<{signs[0]}8>",
                multiplicandBPtxType=f"#nvvm.mma_type<{signs[1]}8>",
                intOverflowBehavior="#nvvm.mma_int_overflow<wrapped>",
                layoutA="#nvvm.mma_layout<row>",
                layoutB="#nvvm.mma_layout<col>",
            ).result
            for at in (ir.DenseI64ArrayAttr.get([n]) for n in range(4)):
                sums.append(rewrite.create("llvm.extractvalue", [four], [word], position=at).result)
        return sums

    def fragment(self, accumulators: list[ir.Value]) -> Fragment:
        rows, columns, lane = self._rows, self._columns, self._lane
        down, across = rows.count // 8, columns.count // 8
        if self._size > 1:
            halves = (half for four in accumulators for half in elements_of(four))
            accumulators = [value for half in halves for value in elements_of(half)]
        order = [(fragment, n) for fragment in range(across) for n in range(2)]
        run = 4 if columns.tile.k_major else 2
        if columns.is_interleaved:
            order, run = sorted(order, key=lambda pair: pair[1]), 2 * across
        by_row = [
            accumulators[4 * (row // 2 * across + fragment) + row % 2 * 2 + n]
            for row in range(down)
            for fragment, n in order
        ]
        gap, step = (down, 1) if rows.is_interleaved else (1, 8)
        row, column = rows.first + lane // 4 * gap, columns.first + lane % 4 * run
        return Fragment(
            by_row,
            lambda item: row + item * step,
            lambda item: column + item // run * (4 * run) + item % run,
            2 * across,
            min(run, 4),
        )


def _as_word(four: ir.Value) -> ir.Value:
    return rewrite.create("llvm.bitcast", [four], [ir.IntegerType.get_signless(32)]).result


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
