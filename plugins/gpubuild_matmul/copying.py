"""A block's threads copy an operand's tile to shared memory, with zeros past the edges.

A tile keeps the order of the operand's memory, so that a copy moves 16 bytes wherever they are
side by side and aligned. Each thread finds out once whether its own are. If not, it gathers them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Flag, all_of
from gpubuild_matmul.accesses import Flat, load_vector, pack, store_vector
from gpubuild_matmul.numbers import Number, coordinates, either
from gpubuild_matmul.plans import WIDEST_ACCESS, Plan
from gpubuild_matmul.products import Factor, Group

TOKEN = "!nvgpu.device.async.token"


@dataclass(frozen=True)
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


class _Walk:
    """How an operand's offset follows from the position in a group."""

    def __init__(self, group: Group, flat: Flat, tile: int) -> None:
        self.size, self._group, self._is_covered = group.size(), group, group.is_covered_by(tile)
        self.extents: list[Number] = []
        self.steps: list[Number] = []
        for variable, extent in zip(group.variables, group.extents, strict=True):
            step = flat.steps[variable]
            reach = (step.known or 0) * (extent.known or 0)
            if reach and self.steps and self.steps[-1].known == reach:
                extent *= self.extents.pop()
                self.steps.pop()
            self.extents.append(extent)
            self.steps.append(step)

    def offset(self, position: Number) -> Number:
        pairs = zip(coordinates(position, self.extents), self.steps, strict=True)
        return sum((index * step for index, step in pairs), Number(0))

    def has(self, position: Number) -> Flag:
        return self._is_covered or position.test("slt", self.size)

    def is_in_runs(self, width: int) -> Flag:
        """Whether the elements from each multiple of `width` on lie side by side."""
        is_whole = len(self.extents) == 1 or self.extents[-1].is_multiple_of(width)
        return all_of([self.steps[-1].test("eq", 1), is_whole])

    def keeps_alignment(self, width: int) -> Flag:
        """Whether moving on by a tile moves by a multiple of `width`."""
        if len(self.steps) == 1:
            return True
        is_last_fine = self.steps[-1].is_multiple_of(width)
        is_last_fine = rewrite.any_of([is_last_fine, self.extents[-1].is_multiple_of(width)])
        return all_of([is_last_fine, *(step.is_multiple_of(width) for step in self.steps[:-1])])

    def ends_with_run(self, width: int) -> Flag:
        return self._group.is_covered_by(width) or self.size.is_multiple_of(width)

    def left_from(self, position: Number, width: int) -> Number:
        """How many of `width` elements there are."""
        if self._group.is_covered_by(width):
            return either(self.has(position), Number(width), 0)
        return (self.size - position).apply("maxsi", 0).apply("minsi", width)


@dataclass(frozen=True)
class _Run:
    """Elements that are neighbours in a tile."""

    place: list[Number]
    offset: Number
    """Without the part that follows from `position`."""
    is_inside: Flag
    position: Number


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
        position_of: Callable[[Number], Number],
    ) -> None:
        """`position_of` gives the product's row or column that each of the tile's holds."""
        self._tile, self._flat, self._plan = tile, flat, plan
        height, length = tile.buffer.type.shape
        size = tile.factor.access.element_size
        width = self._width = min(WIDEST_ACCESS // size, height * length // plan.threads, length)
        self._side, self._depth = (
            _Walk(tile.side, flat, tile.length),
            _Walk(depth, flat, plan.depth),
        )
        self._inner = self._depth if tile.runs_deep else self._side
        across = min(length // width, plan.threads)
        first, start = thread // across, flat.offset(batch)
        self._places = [
            [first + row, thread % across * width + column]
            for row in range(0, height, plan.threads // across)
            for column in range(0, length, across * width)
        ]
        self._sides = [position_of(place[not tile.runs_deep]) for place in self._places]
        self._starts = [
            start + self._side.offset(side) if tile.runs_deep else start for side in self._sides
        ]
        needs = [self._inner.is_in_runs(width), self._depth.keeps_alignment(width)]
        needs.append(plan.is_async or self._inner.ends_with_run(width))
        if all_of(needs) is not False:
            needs += [flat.is_aligned(self._offset(run), width) for run in self._runs(Number(0))]
        self._is_direct = all_of(needs)

    def copy(self, start: Number) -> bool:
        """The tile from this depth on. Returns whether some copies may be asynchronous."""
        runs = self._runs(start)

        def store(vectors: list[ir.Value]) -> list[ir.Value]:
            for run, vector in zip(runs, vectors, strict=True):
                store_vector(vector, self._tile.buffer, run.place)
            return []

        def gather() -> list[ir.Value]:
            return [self._gather(run) for run in runs]

        def send() -> list[ir.Value]:
            for run in runs:
                self._send(run)
            return []

        if self._plan.is_async and self._is_direct is not False:
            rewrite.branch(self._is_direct, [], send, lambda: store(gather()))
            return True
        types = [ir.VectorType.get([self._width], self._flat.element)] * len(runs)
        store(rewrite.branch(self._is_direct, types, lambda: [*map(self._load, runs)], gather))
        return False

    def _runs(self, start: Number) -> list[_Run]:
        runs = []
        for place, side, offset in zip(self._places, self._sides, self._starts, strict=True):
            if self._tile.runs_deep:
                runs.append(_Run(place, offset, self._side.has(side), start + place[1]))
            else:
                depth = start + place[0]
                offset += self._depth.offset(depth)
                runs.append(_Run(place, offset, self._depth.has(depth), side))
        return runs

    def _offset(self, run: _Run, step: int = 0) -> Number:
        return run.offset + self._inner.offset(run.position + step)

    def _send(self, run: _Run) -> None:
        count = either(run.is_inside, self._inner.left_from(run.position, self._width), 0)
        counts = [] if count.known == self._width else [count.value]
        target = [self._tile.buffer, *(index.value for index in run.place)]
        op = rewrite.create(
            "nvgpu.device_async_copy",
            [*target, self._flat.row, self._offset(run).value, *counts],
            [ir.Type.parse(TOKEN)],
            dstElements=ir.IntegerAttr.get(ir.IndexType.get(), self._width),
            operandSegmentSizes=[1, 2, 1, 1, len(counts)],
        )
        if self._width * self._tile.factor.access.element_size == WIDEST_ACCESS:
            op.attributes["bypassL1"] = ir.UnitAttr.get()

    def _load(self, run: _Run) -> ir.Value:
        type = ir.VectorType.get([self._width], self._flat.element)
        return rewrite.branch(
            all_of([run.is_inside, self._inner.has(run.position)]),
            [type],
            lambda: [load_vector(self._flat.row, [self._offset(run)], self._width)],
            lambda: [rewrite.constant(0, type)],
        )[0]

    def _gather(self, run: _Run) -> ir.Value:
        """With no branch, so that all its loads are in flight at once."""
        elements = []
        for step in range(self._width):
            is_there = all_of([run.is_inside, self._inner.has(run.position + step)])
            offset = either(is_there, self._offset(run, step), 0)
            element = rewrite.load(self._flat.row, [offset.index])
            elements.append(element if is_there is True else rewrite.select(is_there, element, 0))
        return pack(elements)
