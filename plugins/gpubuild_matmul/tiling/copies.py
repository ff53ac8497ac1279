"""A block's threads copy an operand's tile to shared memory, with zeros past the edges
and in its padding.

A tile keeps the order of the operand's memory, so that a copy moves 16 bytes wherever they are
side by side and aligned. A block finds out once whether they are. If not, its threads gather them,
as they do NCHW images unless window and stride are 1.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.rewrite import Flag, Number, all_of, compare, compute, product
from gpubuild_matmul.configuration.choice import NARROWEST_COPY, WIDEST_ACCESS, Tiling
from gpubuild_matmul.indices import word_of
from gpubuild_matmul.recognition.accesses import Term
from gpubuild_matmul.recognition.matmul import Group, Point
from gpubuild_matmul.recognition.operands import Guard
from gpubuild_matmul.tiling.access_patterns import AccessPattern
from gpubuild_matmul.tiling.loop_hints import COLD, UNROLLED, hinted_loop
from gpubuild_matmul.tiling.memory import FlatAccess, load_vector, store_vector, to_vector
from gpubuild_matmul.tiling.tiles import Tile

TOKEN = "!nvgpu.device.async.token"


@frozen
class _Vector:
    """Elements that are neighbours in a tile."""

    place: list[Number]
    offset: Number
    """Without the part that follows from `position`."""
    position: Number
    """In the group along which they lie."""
    line: Number
    """The position in the other group."""
    count: ir.Value | None
    """How many of them are inside the operand, as an `i32`. None if all are."""


class TileCopy:
    """One thread's share of one tile. It is made before the loop over the depth."""

    def __init__(
        self,
        flat: FlatAccess,
        guards: Sequence[Guard],
        tile: Tile,
        depth: Group,
        tiling: Tiling,
        thread: Number,
        batch: Point,
        origin: Number,
        held_at: Callable[[Number], Number],
    ) -> None:
        """The tile's row or column `n` holds the matmul's `origin + held_at(n)`."""
        self._guards, self._batch = guards, batch
        self._groups = (tile.side, depth) if tile.k_major else (depth, tile.side)
        self._tile, self._flat, self._tiling, self._corner = tile, flat, tiling, origin
        height, length = tile.buffer.type.shape
        size = tile.operand.access.element_size
        each = height * length // tiling.threads
        width = min(WIDEST_ACCESS // size, each, length)
        if tiling.is_async and len(tile.side.dimensions) == len(depth.dimensions) == 1:
            # Narrower copies still run in the background, which a gather does not.
            narrow = math.gcd(width, *(n.known or 0 for n in flat.strides if n.known != 1))
            # A thread keeps an address for each, in the registers that its accumulators leave.
            most = 16 if tiling.rows * tiling.columns <= 64 * 64 else 8
            if narrow * size >= NARROWEST_COPY and each // narrow <= most:
                width = narrow
        self._width = width
        self._side, self._depth = (
            AccessPattern(tile.side, flat, tile.length),
            AccessPattern(depth, flat, tiling.depth),
        )
        self._inner = self._depth if tile.k_major else self._side
        self._start, self._remainder = flat.offset(batch), self._side.remainder(origin)
        self._thread, self._held_at = thread, held_at
        self._vectors_each = height * length // (width * tiling.threads)
        outer = self._side if tile.k_major else self._depth
        needs = [self._inner.is_contiguous(width), flat.is_aligned(self._start, width)]
        needs += [self._inner.keeps_alignment(width, True), outer.keeps_alignment(width, False)]
        needs.append(tiling.is_async or self._inner.ends_with_vector(width))
        if guards:  # A vector must lie wholly in the padding, or wholly outside.
            inner = self._groups[1]
            needs.append(not any(guard.uses(inner.dimensions[-1]) for guard in guards))
            needs.append(len(inner.extents) == 1 or inner.extents[-1].is_multiple_of(width))
        self.is_direct = all_of(needs)
        """Whether it can move whole vectors. All threads of the block agree on that."""

    def emit(self, start: Number, is_direct: Flag, is_whole: bool) -> bool:
        """The tile from this depth on, which `is_whole` if the depth is known not to end in it.

        Returns whether some copies may be asynchronous.
        """
        remainder = None if is_whole else self._depth.remainder(start)

        def copy_async() -> list[ir.Value]:
            for vector in self._vectors(start, remainder):
                self._copy_async(vector)
            return []

        def gather_one(number: ir.Value, _: list[ir.Value]) -> list[ir.Value]:
            vector = self._vector(Number(number), start, remainder)
            store_vector(self._gather(vector), self._tile.buffer, vector.place)
            return []

        def gather() -> list[ir.Value]:
            steps = (step.known for step in self._flat.strides)
            is_rare = all(n is not None and (n == 1 or not n % self._width) for n in steps)
            hinted_loop(COLD if is_rare else UNROLLED, (0, self._vectors_each, 1), [], gather_one)
            return []

        if self._tiling.is_async and is_direct is not False:
            rewrite.branch(is_direct, [], copy_async, gather)
            return True
        vectors = self._vectors(start, remainder)
        loaded = rewrite.branch(
            is_direct,
            [ir.VectorType.get([self._width], self._flat.element)] * len(vectors),
            lambda: [*map(self._load, vectors)],
            lambda: [*map(self._gather, vectors)],
        )
        for vector, value in zip(vectors, loaded, strict=True):
            store_vector(value, self._tile.buffer, vector.place)
        return False

    def _vectors(self, start: Number, remainder: ir.Value | None) -> list[_Vector]:
        return [
            self._vector(Number(number), start, remainder) for number in range(self._vectors_each)
        ]

    def _vector(self, number: Number, start: Number, remainder: ir.Value | None) -> _Vector:
        place = self._tile.place(self._thread, self._tiling.threads, number, self._width)
        side, deep = self._tile.at(*place)
        side = self._held_at(side)
        line, position = self._tile.at(self._corner + side, start + deep)
        if self._tile.k_major:
            offset = self._side.offset(line)
            count = self._count(side, self._remainder, deep, remainder)
        else:
            offset = self._depth.offset_from(start, deep)
            count = self._count(deep, remainder, side, self._remainder)
        return _Vector(place, self._start + offset, position, line, count)

    def _is_in_image(self, vector: _Vector, step: int) -> Flag:
        """Whether that element is no padding."""
        if not self._guards:
            return True
        outer, inner = self._groups
        point = self._batch | outer.at(vector.line) | inner.at(vector.position + step)

        def total(terms: list[Term]) -> Number:
            values = (
                product(map(Number, term.symbols))
                * (1 if term.dimension is None else point.get(term.dimension, 0))
                * term.factor
                for term in terms
            )
            return sum(values, Number(0))

        return all_of(total(g.left).compare(g.predicate, total(g.right)) for g in self._guards)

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

    def _offset(self, vector: _Vector, step: int = 0) -> Number:
        return vector.offset + self._inner.offset(vector.position + step)

    def _copy_async(self, vector: _Vector) -> None:
        index = ir.IndexType.get()
        count, is_in_image = vector.count, self._is_in_image(vector, 0)
        if is_in_image is False:
            count = word_of(Number(0))
        elif is_in_image is not True:
            whole = word_of(Number(self._width)) if count is None else count
            count = rewrite.select(is_in_image, whole, 0)
        counts = [] if count is None else [rewrite.cast("index_castui", count, index)]
        target = [self._tile.buffer, *(number.value for number in vector.place)]
        op = rewrite.create(
            "nvgpu.device_async_copy",
            [*target, self._flat.view, self._offset(vector).value, *counts],
            [ir.Type.parse(TOKEN)],
            dstElements=ir.IntegerAttr.get(index, self._width),
            operandSegmentSizes=[1, 2, 1, 1, len(counts)],
        )
        if self._width * self._tile.operand.access.element_size == WIDEST_ACCESS:
            op.attributes["bypassL1"] = ir.UnitAttr.get()

    def _load(self, vector: _Vector) -> ir.Value:
        type = ir.VectorType.get([self._width], self._flat.element)
        row, offset = self._flat.view, self._offset(vector)
        return self._or_zero(vector, 0, type, lambda: load_vector(row, [offset], self._width))

    def _gather(self, vector: _Vector) -> ir.Value:
        return to_vector([self._read(vector, step) for step in range(self._width)])

    def _read(self, vector: _Vector, step: int) -> ir.Value:
        row, offset = self._flat.view, self._offset(vector, step)
        return self._or_zero(
            vector, step, self._flat.element, lambda: rewrite.load(row, [offset.folded])
        )

    def _or_zero(
        self, vector: _Vector, step: int, type: ir.Type, load: Callable[[], ir.Value]
    ) -> ir.Value:
        is_there: Flag = vector.count is None or compare("sgt", vector.count, step)
        is_there = all_of([is_there, self._is_in_image(vector, step)])
        (value,) = rewrite.branch(
            is_there, [type], lambda: [load()], lambda: [rewrite.constant(0, type)]
        )
        return value
