"""SpMV and SpMM along the rows of CSR and COO.

Threads share out the entries and not the rows, so a row with half of the matrix in it costs no
more than its entries. A thread sums a run of entries, and adds to the output where a row ends.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild_sparse.builders.launches import (
    LANES,
    THREADS,
    exchange,
    for_each,
    launch,
    scratch,
    subgroup_size,
)
from gpubuild_sparse.builders.scalars import (
    Array,
    Number,
    Numbers,
    branch,
    choose,
    loop,
    number,
    when,
)
from gpubuild_sparse.formats.matrices import Matrix

# SpMV: the entries of a thread. An odd number keeps the threads in different banks.
_RUN = 5
# SpMM: the entries of a team, how many of them are loaded at once, and the columns of a lane.
_CHUNK, _BATCH, _COLUMNS = 128, 4, 4


@frozen
class _Rows:
    """Follows the rows through one share of the entries."""

    matrix: Matrix
    first: Number
    last: Number

    @classmethod
    def of(cls, matrix: Matrix, starts: Array | None, share: Number) -> _Rows:
        if starts is None:
            return cls(matrix, number(0), number(0))
        return cls(matrix, starts.load(share), starts.load(share + 1))

    def start(self, entry: Number, *, is_first: bool = False) -> list[Number]:
        """The row of `entry`, and where that ends."""
        if self.matrix.format == "coo":
            return [self.matrix.major_of(entry), entry]
        row = self.first if is_first else self.matrix.search(entry, self.first, self.last)
        return [row, self.matrix.positions.index(row + 1)]

    def advance(self, entry: Number, state: Numbers, out: Array, columns: Numbers) -> list[Number]:
        """Move `state`, which is a row, its end and its sums, on to `entry`."""
        (row, end, *sums), types = state, [each.type for each in state]
        found = self.matrix.major_of(entry) if self.matrix.format == "coo" else None

        def next_row() -> Numbers:
            _add(out, row, columns, sums)
            zeros = [number(0, out.element)] * len(sums)
            if found is not None:
                return [found, end, *zeros]
            near = [row + 1, self.matrix.positions.index(row + 2)]
            beyond = _Rows(self.matrix, row + 2, self.last)
            place = branch(entry < near[1], lambda: near, lambda: beyond.start(entry), types[:2])
            return [*place, *zeros]

        has_ended = end <= entry if found is None else found.differs(row)
        return branch(has_ended, next_row, lambda: state, types)


def multiply_vector(name: str, matrix: Matrix, vector: Array, out: Array) -> None:
    """A block loads a tile of products side by side, and then each thread sums a run of them."""
    tile, entries, type = THREADS * _RUN, matrix.entries, out.element
    with (
        _starts(name, matrix, tile) as starts,
        launch(name, entries.in_units_of(tile), (tile, type)) as thread,
    ):
        assert thread.shared is not None
        base, last = thread.block * tile, entries - 1
        rows = _Rows.of(matrix, starts, thread.block)
        slots = [thread.index + THREADS * step for step in range(_RUN)]
        # No load waits behind a branch: those past the end repeat the last entry, and count as 0.
        loaded = [(base + slot).at_most(last) for slot in slots]
        columns = [matrix.minor_of(entry) for entry in loaded]
        values = [_read(matrix.values, type, entry) for entry in loaded]
        factors = [_read(vector, type, column) for column in columns]
        run = thread.index * _RUN
        state = rows.start((base + run).at_most(last))
        for slot, value, factor in zip(slots, values, factors, strict=True):
            thread.shared.store(choose(base + slot <= last, value * factor, 0), slot)
        rewrite.create("gpu.barrier")

        state.append(thread.shared.load(run))
        for step in range(1, _RUN):
            state = rows.advance((base + run + step).at_most(last), state, out, ())
            state[2] += thread.shared.load(run + step)
        _add_together(out, state[0], state[2], thread.index)


def multiply_matrix(name: str, matrix: Matrix, dense: Array, out: Array) -> None:
    """A team of lanes takes a chunk of entries, and the lanes take neighbouring columns."""
    entries, width, type = matrix.entries, out.size(1), out.element
    shift = number(0)
    for bit in range(LANES.bit_length() - 1):
        shift = choose(number(_COLUMNS << bit) < width, number(bit + 1), shift)
    lanes = number(1).apply("shli", shift)
    strips, chunks = width.in_units_of(lanes * _COLUMNS), entries.in_units_of(_CHUNK)
    blocks = (chunks * strips * lanes).in_units_of(THREADS)
    with _starts(name, matrix, _CHUNK) as starts, launch(name, blocks) as thread:
        team, lane = thread.overall.apply("shrui", shift), thread.index & (lanes - 1)
        with when((chunk := team // strips) < chunks):
            left = (team - chunk * strips) * lanes * _COLUMNS + lane
            columns = [left + lanes * step for step in range(_COLUMNS)]
            inside = [column.at_most(width - 1) for column in columns]
            rows, begin = _Rows.of(matrix, starts, chunk), chunk * _CHUNK

            def take(count: int, first: Number, *carried: Number) -> Numbers:
                state, batch = list(carried), [first + step for step in range(count)]
                minors = [matrix.minor_of(entry) for entry in batch]
                values = [_read(matrix.values, type, entry) for entry in batch]
                lines = [[_read(dense, type, minor, at) for at in inside] for minor in minors]
                for entry, value, line in zip(batch, values, lines, strict=True):
                    state = rows.advance(entry, state, out, columns)
                    state[2:] = [
                        s.plus_product(value, factor)
                        for s, factor in zip(state[2:], line, strict=True)
                    ]
                return state

            end = (begin + _CHUNK).at_most(entries)
            whole = end - end % _BATCH
            state = [*rows.start(begin, is_first=True), *[number(0, type)] * _COLUMNS]
            state = loop((begin, whole, _BATCH), partial(take, _BATCH), state)
            state = loop((whole, end, 1), partial(take, 1), state)
            _add(out, state[0], columns, state[2:])


@contextmanager
def _starts(name: str, matrix: Matrix, share: int) -> Iterator[Array | None]:
    """The row in which each share of the entries starts, and then the last entry's."""
    if matrix.format == "coo":
        yield None
        return
    count = matrix.entries.in_units_of(share) + 1
    with scratch([count], ir.IndexType.get()) as starts:
        with for_each(f"{name}_split", count) as item:
            starts.store(matrix.major_of((item * share).at_most(matrix.entries - 1)), item)
        yield starts


def _read(array: Array, type: ir.Type, *indices: Number) -> Number:
    return array.load(*indices).to(type, signed=True)


def _add(out: Array, row: Number, columns: Numbers, sums: Numbers) -> None:
    if out.rank == 1:
        out.add_atomically(sums[0], row)
    for column, sum in zip(columns, sums, strict=False):
        with when(column < out.size(1)):
            out.add_atomically(sum, row, column)


def _add_together(out: Array, row: Number, sum: Number, lane: Number) -> None:
    """Lanes that end in one row hand their sums to one of them, so few queue at its element."""
    holds = lane.equals(lane)
    for bit in range(LANES.bit_length() - 1):
        distance = 1 << bit
        is_same, theirs = exchange(row, distance).equals(row), exchange(sum, distance)
        is_same &= number(distance) < subgroup_size()
        place = lane % (2 * distance)
        sum = choose(is_same & place.equals(0), sum + theirs, sum)
        holds = choose(is_same & place.equals(distance), number(0, holds.type), holds)
    with when(holds):
        out.add_atomically(sum, row)
