"""A warp's two matmuls for its 16 queries, on tensor cores or with fused multiply-adds.

As in the accumulator of `mma.sync`, a lane holds parts of rows `lane / 4` and `lane / 4 + 8`, and
the four lanes of a row take turns with runs of its columns.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.rewrite import Number, compute
from gpubuild_parallel.builders import Values, load, loop, store
from gpubuild_parallel.mapping.vectorization import element_of, load_vector

WARP, WARP_ROWS, ROW_LANES = 32, 16, 4
Fragment = list[Values]
"""A lane's elements of each of its two rows."""


@frozen
class Tiles:
    """The block's buffers in shared memory."""

    queries: ir.Value
    keys: ir.Value
    values: ir.Value
    depth: int
    """The channels, with their padding."""


class _Warp:
    run: int

    def __init__(self, tiles: Tiles, thread: Number) -> None:
        self._tiles, self._keys = tiles, tiles.keys.type.shape[0]
        self._lane, self._first = thread % WARP, thread // WARP * WARP_ROWS
        self.rows = [self._first + self._lane // ROW_LANES + half for half in (0, 8)]

    def key(self, number: int) -> Number:
        """Which of the tile's keys a lane's score with this number is for."""
        return self._place(number, 2)

    def column(self, number: int) -> Number:
        """The same for its sums."""
        return self._place(number, self.run)

    def _place(self, number: int, run: int) -> Number:
        return self._lane % ROW_LANES * run + (number // run * run * ROW_LANES + number % run)


class Mma(_Warp):
    run = 2

    def dots(self) -> Fragment:
        tiles, lane = self._tiles, self._lane
        sums = [rewrite.constant(0, ir.VectorType.get([2, 2], ir.F32Type.get()))] * (
            self._keys // 8
        )
        row, column = lane % 8 + lane // 16 * 8, lane // 8 % 2 * 8
        own, half = self._first + lane % 16, lane // 16 * 8
        for depth in range(0, tiles.depth, 16):
            left = _stack(_ldmatrix(tiles.queries, own, half + depth, False))
            for n in range(0, len(sums), 2):
                right = _ldmatrix(tiles.keys, row + n * 8, column + depth, False)
                sums[n : n + 2] = _mma_pair(left, right, sums[n : n + 2])
        return _fragment(sums)

    def keep(self, weights: Fragment) -> None:
        """Scores are laid out as the next matmul takes its left operand, so they stay in place."""
        half = self._tiles.values.type.element_type
        pairs = [_pairs(row) for row in weights]
        self._weights = [
            _stack([rewrite.cast("truncf", pairs[r][n + c], half) for c in (0, 1) for r in (0, 1)])
            for n in range(0, len(pairs[0]), 2)
        ]

    def accumulate(self, totals: Fragment) -> Fragment:
        sums = [_stack(both) for both in zip(*map(_pairs, totals), strict=True)]
        row, column = self._lane % 16, self._lane // 16 * 8
        for number, left in enumerate(self._weights):
            for n in range(0, len(sums), 2):
                right = _ldmatrix(self._tiles.values, row + number * 16, column + n * 8, True)
                sums[n : n + 2] = _mma_pair(left, right, sums[n : n + 2])
        return _fragment(sums)


class Fma(_Warp):
    run = 4

    def __init__(self, tiles: Tiles, thread: Number, weights: ir.Value) -> None:
        super().__init__(tiles, thread)
        self._weights = weights

    def dots(self) -> Fragment:
        tiles, keys = self._tiles, [self.key(n) for n in range(self._keys // ROW_LANES)]

        def multiply(depth: Number, sums: Values) -> Values:
            lefts = [self._run(tiles.queries, row, depth) for row in self.rows]
            rights = [self._run(tiles.keys, key, depth) for key in keys]
            for n in range(self.run):
                sums = _outer_product([x[n] for x in lefts], [y[n] for y in rights], sums)
            return sums

        zeros = [rewrite.constant(0, ir.F32Type.get())] * (2 * len(keys))
        return halves(loop(Number(0), Number(tiles.depth), Number(self.run), zeros, multiply))

    def keep(self, weights: Fragment) -> None:
        """A barrier must follow."""
        for row, own in zip(self.rows, weights, strict=True):
            for number, weight in enumerate(own):
                store(weight, self._weights, [row, self.key(number)])

    def accumulate(self, totals: Fragment) -> Fragment:
        columns = [self.column(n) for n in range(0, len(totals[0]), self.run)]

        def multiply(key: Number, sums: Values) -> Values:
            weights = [load(self._weights, [row, key]) for row in self.rows]
            values = [x for at in columns for x in self._run(self._tiles.values, key, at)]
            return _outer_product(weights, values, sums)

        flat = [*totals[0], *totals[1]]
        return halves(loop(Number(0), Number(self._keys), Number(1), flat, multiply))

    def _run(self, buffer: ir.Value, row: Number, column: Number) -> Values:
        vector = load_vector(buffer, [row.value, column.value], self.run)
        return [element_of(vector, n) for n in range(self.run)]


def halves(values: Values) -> Fragment:
    return [values[: len(values) // 2], values[len(values) // 2 :]]


def _outer_product(lefts: Values, rights: Values, sums: Values) -> Values:
    pairs = ((left, right) for left in lefts for right in rights)
    return [compute("math.fma", *pair, total) for pair, total in zip(pairs, sums, strict=True)]


def _ldmatrix(buffer: ir.Value, row: Number, column: Number, transposes: bool) -> Values:
    op = rewrite.create(
        "nvgpu.ldmatrix",
        [buffer, row.value, column.value],
        [ir.VectorType.get([4, 2], buffer.type.element_type)],
        transpose=ir.BoolAttr.get(transposes),
        numTiles="4 : i32",
    )
    return [_extract(op.result, n) for n in range(4)]


def _mma_pair(left: ir.Value, right: Values, sums: Values) -> Values:
    """For 16 columns."""
    operands = ([left, _stack(right[2 * n : 2 * n + 2]), sums[n]] for n in (0, 1))
    return [
        rewrite.create("nvgpu.mma.sync", each, [sums[0].type], mmaShape="[16, 8, 16]").result
        for each in operands
    ]


def _pairs(row: Values) -> Values:
    type = ir.VectorType.get([2], row[0].type)
    runs = (row[n : n + 2] for n in range(0, len(row), 2))
    return [rewrite.create("vector.from_elements", run, [type]).result for run in runs]


def _fragment(sums: Values) -> Fragment:
    rows = ([_extract(each, row) for each in sums] for row in (0, 1))
    return [[element_of(pair, n) for pair in row for n in (0, 1)] for row in rows]


def _extract(matrix: ir.Value, row: int) -> ir.Value:
    type, at = ir.VectorType.get([2], matrix.type.element_type), ir.DenseI64ArrayAttr.get([row])
    return rewrite.create("vector.extract", [matrix], [type], static_position=at).result


def _stack(rows: Sequence[ir.Value]) -> ir.Value:
    type = ir.VectorType.get([len(rows), 2], rows[0].type.element_type)
    whole = rewrite.create("ub.poison", (), [type]).result
    for number, row in enumerate(rows):
        at = ir.DenseI64ArrayAttr.get([number])
        whole = rewrite.create("vector.insert", [row, whole], [type], static_position=at).result
    return whole
