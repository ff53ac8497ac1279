"""A block's threads copy an operand's tile to shared memory, with zeros past the edges.

A tile keeps the order of the operand's memory, so that a copy moves 16 bytes wherever they are
side by side and aligned. Each thread finds out once whether its own are. If not, it gathers them.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.rewrite import Flag, Number, all_of, compare, compute
from gpubuild_matmul.configuration.choice import NARROWEST_COPY, WIDEST_ACCESS, Plan
from gpubuild_matmul.indices import word_of
from gpubuild_matmul.recognition.accesses import Flat, load_vector, pack, store_vector
from gpubuild_matmul.recognition.matmul import Factor, Group
from gpubuild_matmul.tiling.access_patterns import Walk
from gpubuild_matmul.tiling.loop_hints import COLD, UNROLLED, hinted_loop

TOKEN = "!nvgpu.device.async.token"


@frozen
class Tile:
    factor: Factor
    side: Group
    """The product's rows or its columns."""
    length: int
    """How many of those it has."""
    runs_deep: bool
    """Whether `buffer` is side by depth, and not depth by side."""
    buffer: ir.Value

    def at(self, side: Number, depth: Number) -> list[Number]:
        return [side, depth] if self.runs_deep else [depth, side]


@frozen
class _Run:
    """Elements that are neighbours in a tile."""

    place: list[Number]
    offset: Number
    """Without the part that follows from `position`."""
    position: Number
    count: ir.Value | None
    """How many of them are inside the operand, as an `i32`. None if all are."""


class Copier:
    """One thread's share of one tile. It is made before the loop over the depth."""

    def __init__(
        self,
        tile: Tile,
        flat: Flat,
        depth: Group,
        plan: Plan,
        thread: Number,
        batch: dict[ir.Value, Number],
        corner: Number,
        held_at: Callable[[Number], Number],
    ) -> None:
        """The tile's row or column `n` holds the product's `corner + held_at(n)`."""
        self._tile, self._flat, self._plan, self._corner = tile, flat, plan, corner
        height, length = tile.buffer.type.shape
        size = tile.factor.access.element_size
        each = height * length // plan.threads
        width = min(WIDEST_ACCESS // size, each, length)
        if plan.is_async and len(tile.side.variables) == len(depth.variables) == 1:
            # Narrower copies still run in the background, which a gather does not.
            narrow = math.gcd(width, *(n.known or 0 for n in flat.steps.values() if n.known != 1))
            # A thread keeps an address for each, in the registers that its sums leave.
            most = 16 if plan.rows * plan.columns <= 64 * 64 else 8
            if narrow * size >= NARROWEST_COPY and each // narrow <= most:
                width = narrow
        self._width = width
        self._side, self._depth = Walk(tile.side, flat, tile.length), Walk(depth, flat, plan.depth)
        self._inner = self._depth if tile.runs_deep else self._side
        self._start, self._room = flat.offset(batch), self._side.room(corner)
        self._thread, self._held_at = thread, held_at
        self._share = height * length // (width * plan.threads)
        needs = [self._inner.is_in_runs(width), self._depth.keeps_alignment(width)]
        needs.append(plan.is_async or self._inner.ends_with_run(width))
        if all_of(needs) is not False:
            needs += [flat.is_aligned(self._offset(run), width) for run in self._runs(Number(0))]
        self._is_direct = all_of(needs)

    def copy(self, start: Number) -> bool:
        """The tile from this depth on. Returns whether some copies may be asynchronous."""

        def send() -> list[ir.Value]:
            for run in self._runs(start):
                self._send(run)
            return []

        def gather_one(number: ir.Value, _: list[ir.Value]) -> list[ir.Value]:
            run = self._run(Number(number), start, self._depth.room(start))
            store_vector(self._gather(run), self._tile.buffer, run.place)
            return []

        def gather() -> list[ir.Value]:
            steps = (step.known for step in self._flat.steps.values())
            is_rare = all(n is not None and (n == 1 or not n % self._width) for n in steps)
            hinted_loop(COLD if is_rare else UNROLLED, (0, self._share, 1), [], gather_one)
            return []

        if self._plan.is_async and self._is_direct is not False:
            rewrite.branch(self._is_direct, [], send, gather)
            return True
        runs = self._runs(start)
        vectors = rewrite.branch(
            self._is_direct,
            [ir.VectorType.get([self._width], self._flat.element)] * len(runs),
            lambda: [*map(self._load, runs)],
            lambda: [*map(self._gather, runs)],
        )
        for run, vector in zip(runs, vectors, strict=True):
            store_vector(vector, self._tile.buffer, run.place)
        return False

    def _runs(self, start: Number) -> list[_Run]:
        room = self._depth.room(start)
        return [self._run(Number(number), start, room) for number in range(self._share)]

    def _run(self, number: Number, start: Number, room: ir.Value | None) -> _Run:
        """Neighbouring threads take neighbouring runs."""
        in_row, threads = self._tile.buffer.type.shape[1] // self._width, self._plan.threads
        across = min(in_row, threads)
        row = self._thread // across + number // (in_row // across) * (threads // across)
        column = (self._thread % across + number % (in_row // across) * across) * self._width
        side, deep = (row, column) if self._tile.runs_deep else (column, row)
        side = self._held_at(side)
        if self._tile.runs_deep:
            offset, position = self._side.offset(self._corner + side), start + deep
            count = self._count(side, self._room, deep, room)
        else:
            offset, position = self._depth.offset(start + deep), self._corner + side
            count = self._count(deep, room, side, self._room)
        return _Run([row, column], self._start + offset, position, count)

    def _count(
        self, row: Number, rows: ir.Value | None, column: Number, columns: ir.Value | None
    ) -> ir.Value | None:
        count = None
        if columns is not None:
            count = compute("subi", columns, word_of(column))
            count = compute("minsi", compute("maxsi", count, 0), self._width)
        if rows is not None:
            count = word_of(Number(self._width)) if count is None else count
            count = rewrite.select(compare("slt", word_of(row), rows), count, 0)
        return count

    def _offset(self, run: _Run, step: int = 0) -> Number:
        return run.offset + self._inner.offset(run.position + step)

    def _send(self, run: _Run) -> None:
        index = ir.IndexType.get()
        counts = [] if run.count is None else [rewrite.cast("index_castui", run.count, index)]
        target = [self._tile.buffer, *(number.value for number in run.place)]
        op = rewrite.create(
            "nvgpu.device_async_copy",
            [*target, self._flat.row, self._offset(run).value, *counts],
            [ir.Type.parse(TOKEN)],
            dstElements=ir.IntegerAttr.get(index, self._width),
            operandSegmentSizes=[1, 2, 1, 1, len(counts)],
        )
        if self._width * self._tile.factor.access.element_size == WIDEST_ACCESS:
            op.attributes["bypassL1"] = ir.UnitAttr.get()

    def _load(self, run: _Run) -> ir.Value:
        type = ir.VectorType.get([self._width], self._flat.element)
        row, offset = self._flat.row, self._offset(run)
        return _or_zero(run, 0, type, lambda: load_vector(row, [offset], self._width))

    def _gather(self, run: _Run) -> ir.Value:
        return pack([self._read(run, step) for step in range(self._width)])

    def _read(self, run: _Run, step: int) -> ir.Value:
        row, offset = self._flat.row, self._offset(run, step)
        return _or_zero(run, step, self._flat.element, lambda: rewrite.load(row, [offset.folded]))


def _or_zero(run: _Run, step: int, type: ir.Type, load: Callable[[], ir.Value]) -> ir.Value:
    is_there: Flag = run.count is None or compare("sgt", run.count, step)
    return rewrite.branch(is_there, [type], lambda: [load()], lambda: [rewrite.constant(0, type)])[
        0
    ]
