"""SpMV and SpMM along the rows of CSR and COO, load-balanced by nonzero splitting.

Threads partition the entries and not the rows, so a row with half of the matrix in it costs no
more than its entries. A thread accumulates a run of entries, and adds to the output at a row's end.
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
    for_each,
    launch,
    scratch,
    shuffle_xor,
    subgroup_size,
)
from gpubuild_sparse.builders.scalars import (
    Array,
    Scalar,
    Scalars,
    boolean,
    branch,
    loop,
    scalar,
    select,
    when,
)
from gpubuild_sparse.formats.matrices import Matrix

# SpMV: the entries of a thread. An odd number keeps the threads in different banks.
_PER_THREAD = 5
# SpMM: the entries of a lane group, how many of them are loaded at once, and the columns of a lane.
_CHUNK, _BATCH, _COLUMNS = 128, 4, 4


@frozen
class _RowCursor:
    """Follows the rows through one partition of the entries."""

    matrix: Matrix
    first: Scalar
    last: Scalar

    @classmethod
    def of(cls, matrix: Matrix, starts: Array | None, partition: Scalar) -> _RowCursor:
        if starts is None:
            return cls(matrix, scalar(0), scalar(0))
        return cls(matrix, starts.load(partition), starts.load(partition + 1))

    def start(self, entry: Scalar, *, is_first: bool = False) -> list[Scalar]:
        """The row of `entry`, and where that ends."""
        if self.matrix.format == "coo":
            return [self.matrix.major_of(entry), entry]
        row = self.first if is_first else self.matrix.search(entry, self.first, self.last)
        return [row, self.matrix.positions.index(row + 1)]

    def advance(self, entry: Scalar, state: Scalars, out: Array, columns: Scalars) -> list[Scalar]:
        """Move `state`, which is a row, its end and its accumulators, on to `entry`."""
        (row, end, *accumulators), types = state, [each.type for each in state]
        found = self.matrix.major_of(entry) if self.matrix.format == "coo" else None

        def next_row() -> Scalars:
            _add(out, row, columns, accumulators)
            zeros = [scalar(0, out.element)] * len(accumulators)
            if found is not None:
                return [found, end, *zeros]
            near = [row + 1, self.matrix.positions.index(row + 2)]
            beyond = _RowCursor(self.matrix, row + 2, self.last)
            place = branch(entry < near[1], lambda: near, lambda: beyond.start(entry), types[:2])
            return [*place, *zeros]

        has_ended = end <= entry if found is None else found.differs(row)
        return branch(has_ended, next_row, lambda: state, types)


def spmv(name: str, matrix: Matrix, vector: Array, out: Array) -> None:
    """A block loads a tile of products, coalesced, and then each thread sums a run of them."""
    tile, entries, type = THREADS * _PER_THREAD, matrix.entries, out.element
    with (
        _partition_rows(name, matrix, tile) as starts,
        launch(name, entries.ceil_div(tile), (tile, type)) as thread,
    ):
        assert thread.shared is not None
        base, last = thread.block * tile, entries - 1
        rows = _RowCursor.of(matrix, starts, thread.block)
        slots = [thread.index + THREADS * step for step in range(_PER_THREAD)]
        # No load waits behind a branch: those past the end repeat the last entry, and count as 0.
        loaded = [(base + slot).at_most(last) for slot in slots]
        columns = [matrix.minor_of(entry) for entry in loaded]
        values = [_load_as(matrix.values, type, entry) for entry in loaded]
        operands = [_load_as(vector, type, column) for column in columns]
        run = thread.index * _PER_THREAD
        state = rows.start((base + run).at_most(last))
        for slot, value, operand in zip(slots, values, operands, strict=True):
            thread.shared.store(select(base + slot <= last, value * operand, 0), slot)
        rewrite.create("gpu.barrier")

        state.append(thread.shared.load(run))
        for step in range(1, _PER_THREAD):
            state = rows.advance((base + run + step).at_most(last), state, out, ())
            state[2] += thread.shared.load(run + step)
        _reduce_across_lanes(out, state[0], state[2], thread.index)


def spmm(name: str, matrix: Matrix, dense: Array, out: Array) -> None:
    """A group of lanes takes a chunk of entries, and the lanes take neighbouring columns."""
    entries, width, type = matrix.entries, out.size(1), out.element
    shift = scalar(0)
    for bit in range(LANES.bit_length() - 1):
        shift = select(scalar(_COLUMNS << bit) < width, scalar(bit + 1), shift)
    lanes = scalar(1).apply("shli", shift)
    strips, chunks = width.ceil_div(lanes * _COLUMNS), entries.ceil_div(_CHUNK)
    blocks = (chunks * strips * lanes).ceil_div(THREADS)
    with _partition_rows(name, matrix, _CHUNK) as starts, launch(name, blocks) as thread:
        group, lane = thread.global_id.apply("shrui", shift), thread.index & (lanes - 1)
        with when((chunk := group // strips) < chunks):
            left = (group - chunk * strips) * lanes * _COLUMNS + lane
            columns = [left + lanes * step for step in range(_COLUMNS)]
            inside = [column.at_most(width - 1) for column in columns]
            rows, begin = _RowCursor.of(matrix, starts, chunk), chunk * _CHUNK

            def consume(count: int, first: Scalar, *carried: Scalar) -> Scalars:
                state, batch = list(carried), [first + step for step in range(count)]
                minors = [matrix.minor_of(entry) for entry in batch]
                values = [_load_as(matrix.values, type, entry) for entry in batch]
                lines = [[_load_as(dense, type, minor, at) for at in inside] for minor in minors]
                for entry, value, line in zip(batch, values, lines, strict=True):
                    state = rows.advance(entry, state, out, columns)
                    state[2:] = [
                        s.fma(value, operand) for s, operand in zip(state[2:], line, strict=True)
                    ]
                return state

            end = (begin + _CHUNK).at_most(entries)
            whole = end - end % _BATCH
            state = [*rows.start(begin, is_first=True), *[scalar(0, type)] * _COLUMNS]
            state = loop((begin, whole, _BATCH), partial(consume, _BATCH), state)
            state = loop((whole, end, 1), partial(consume, 1), state)
            _add(out, state[0], columns, state[2:])


@contextmanager
def _partition_rows(name: str, matrix: Matrix, partition: int) -> Iterator[Array | None]:
    """The row in which each partition of the entries starts, and then the last entry's."""
    if matrix.format == "coo":
        yield None
        return
    count = matrix.entries.ceil_div(partition) + 1
    with scratch([count], ir.IndexType.get()) as starts:
        with for_each(f"{name}_split", count) as item:
            starts.store(matrix.major_of((item * partition).at_most(matrix.entries - 1)), item)
        yield starts


def _load_as(array: Array, type: ir.Type, *indices: Scalar) -> Scalar:
    return array.load(*indices).to(type, signed=True)


def _add(out: Array, row: Scalar, columns: Scalars, accumulators: Scalars) -> None:
    if out.rank == 1:
        out.add_atomically(accumulators[0], row)
    for column, sum in zip(columns, accumulators, strict=False):
        with when(column < out.size(1)):
            out.add_atomically(sum, row, column)


def _reduce_across_lanes(out: Array, row: Scalar, sum: Scalar, lane: Scalar) -> None:
    """A segmented reduction by row, so that few atomic adds contend for one element."""
    is_leader = boolean(True)
    for bit in range(LANES.bit_length() - 1):
        distance = 1 << bit
        is_same, theirs = shuffle_xor(row, distance).equals(row), shuffle_xor(sum, distance)
        is_same &= scalar(distance) < subgroup_size()
        place = lane % (2 * distance)
        sum = select(is_same & place.equals(0), sum + theirs, sum)
        is_leader = select(is_same & place.equals(distance), boolean(False), is_leader)
    with when(is_leader):
        out.add_atomically(sum, row)
