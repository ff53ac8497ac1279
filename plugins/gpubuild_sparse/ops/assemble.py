"""A sparse tensor from and to the user's arrays: `assemble`, `disassemble`, `positions` and so on.

Under `batch` levels those arrays have a row for each batch. The parts have them end to end, as
if the levels were `dense`.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild_sparse.builders.scalars import (
    Array,
    Number,
    Numbers,
    branch,
    choose,
    loop,
    number,
    require,
)
from gpubuild_sparse.builders.tensors import cast, copied, flattened, sliced, unravelled, volume
from gpubuild_sparse.formats.construction import zeros
from gpubuild_sparse.formats.entries import readable
from gpubuild_sparse.formats.matrices import descendants_of
from gpubuild_sparse.formats.parts import (
    fields_of,
    joined,
    level_size,
    new_buffer,
    outermost_positions,
    parts_of,
    require_whole_blocks,
    require_width,
    sizes_of,
    tensor_of,
    writable,
)
from gpubuild_sparse.formats.storage import Storage, batch_depth
from gpubuild_sparse.formats.validation import validate, wait

_FROM_ZERO = "the positions must start at 0"


def assembled(op: ir.Operation, name: str) -> ir.Value:
    """Kernels check the arrays, since those are on the device or on their way there."""
    storage, sizes = Storage.of(op.result.type, op), [*map(number, op.result.type.shape)]
    parts, arrays = [size.value for size in sizes], [Array(flattened(v)) for v in op.operands]
    require_whole_blocks(storage, sizes)
    if depth := op.operands[len(op.operands) - 1].type.rank - 1:
        arrays = _end_to_end(storage, parts, arrays, depth)
    given, count = iter(arrays), number(1)
    for index, level in enumerate(storage.levels):
        if level.format in ("compressed", "loose"):
            length = count * 2 if level.format == "loose" else count + 1
            positions = _first(next(given), length, f"positions of level {index}")
            count = _last(positions)
            parts += [positions.value] if level.positions is not None else []
            if level.positions is None:
                require(_element(positions, number(0)).equals(0), _FROM_ZERO)
        elif level.format != "singleton":
            count *= level.kept or level_size(storage, parts, index)
        if level.coordinates is not None and not level.offset:
            what = f"coordinates of level {index}"
            parts.append(_first(next(given), count * level.stride, what).value)
    parts.append(_first(next(given), count, "values").value)
    validate(name, storage, parts)
    wait()
    return joined(parts, op.result.type)


def disassembled(op: ir.Operation) -> list[ir.Value]:
    tensor, *rooms = op.operands
    storage, parts = Storage.of(tensor.type), readable(parts_of(tensor))
    arrays, lengths, depth = [], [], rooms[-1].type.rank - 1
    types = list(op.results.types)[len(rooms) :]
    for field, room, type in zip(fields_of(storage), rooms, types, strict=True):
        rows, out = _Rows(storage, parts, depth, *field), writable(room)
        length, sizes = rows.width(), sizes_of(room)
        is_roomy = length <= volume(sizes[depth:])
        for axis in range(depth):
            is_roomy &= sizes[axis].equals(level_size(storage, parts, axis))
        require(
            is_roomy, "an array is too small for the sparse tensor that is disassembled into it"
        )
        rows.write(out, sizes)
        arrays.append(tensor_of(out))
        length = length.to(getattr(type, "element_type", type))
        if length.type != type:
            length = Number(rewrite.create("tensor.from_elements", [length.value], [type]).result)
        lengths.append(length.value)
    return [*arrays, *lengths]


def arrays_of(storage: Storage, parts: Sequence[ir.Value]) -> list[ir.Value]:
    """As MLIR has them."""
    wanted, depth = [part for _, _, part in fields_of(storage)], batch_depth(storage.type)
    if depth:
        return [by_batch(storage, parts, part or 0, depth) for part in wanted]
    return [outermost_positions(storage, parts) if p is None else parts[p] for p in wanted]


def as_printed(storage: Storage, parts: Sequence[ir.Value]) -> list[ir.Value]:
    """MLIR has one more position in a loose level, and does not pad the groups of N:M."""
    printed = list(parts)
    if storage.levels[-1].kept and storage.about.format != "2:4":
        printed[-2:] = [_where_nonzero(Array(part), Array(parts[-1])) for part in parts[-2:]]
    for part in (level.positions or 0 for level in storage.levels if level.format == "loose"):
        printed[part] = _with_zero_after(Array(parts[part]))
    return printed


def _where_nonzero(array: Array, values: Array) -> ir.Value:
    kept = new_buffer([array.size()], array.element)

    def keep(at: Number, count: Number) -> Numbers:
        kept.store(array.load(at), count)
        return [choose(values.load(at).is_nonzero(), count + 1, count)]

    (count,) = loop((0, array.size(), 1), keep, [number(0)])
    return copied(sliced(Array(tensor_of(kept)), number(0), count).value)


def _with_zero_after(array: Array) -> ir.Value:
    longer = zeros([array.size() + 1], array.element)
    loop((0, array.size(), 1), lambda at: longer.store(array.load(at), at))
    return tensor_of(longer)


def by_batch(storage: Storage, parts: Sequence[ir.Value], part: int, depth: int) -> ir.Value:
    """One of the arrays with a row for each batch, and zeros where one is shorter than others."""
    rows = _Rows(storage, parts, depth, *next(f for f in fields_of(storage) if f[2] == part))
    sizes = [*(level_size(storage, parts, axis) for axis in range(depth)), rows.width()]
    rows.write(out := zeros(sizes, Array(parts[part]).element), sizes)
    shape = [*storage.type.shape[:depth], ir.ShapedType.get_dynamic_size()]
    return cast(tensor_of(out), ir.RankedTensorType.get(shape, out.element))


@frozen
class _Rows:
    """One of a tensor's arrays, as a row for each batch of its first `depth` levels."""

    storage: Storage
    parts: Sequence[ir.Value]
    depth: int
    kind: str
    level: int
    part: int | None

    def width(self) -> Number:
        def widest(batch: Number, width: Number) -> Numbers:
            first, end, _ = self._span(batch)
            return [width.apply("maxsi", end - first)]

        return loop((0, _batches(self.storage, self.parts, self.depth), 1), widest, [number(0)])[0]

    def write(self, out: Array, sizes: Numbers) -> None:
        storage, parts = self.storage, self.parts
        array = Array(
            outermost_positions(storage, parts) if self.part is None else parts[self.part]
        )

        def write_row(batch: Number) -> None:
            first, end, base = self._span(batch)
            is_bare = (first + 1).equals(end)

            def copy(at: Number) -> None:
                value = array.load(at)
                if base is not None:  # which is 0 for a row with no nodes, and one position
                    value = choose(is_bare, number(0), array.index(at) - base).to(array.element)
                inner = unravelled(at - first, sizes[self.depth :])
                out.store(value, *unravelled(batch, sizes[: self.depth]), *inner)

            loop((first, end, 1), copy)

        loop((0, _batches(storage, parts, self.depth), 1), write_row)

    def _span(self, batch: Number) -> tuple[Number, Number, Number | None]:
        """Where a batch's row starts and ends, and what its positions count from."""
        parts, levels = self.parts, self.storage.levels
        if not self.depth:
            return (
                number(0),
                number(2) if self.part is None else Array(parts[self.part]).size(),
                None,
            )
        first, end = batch, batch + 1
        for index in range(self.depth, len(levels) if self.kind == "val" else self.level + 1):
            parents = (first, end)
            first, end = descendants_of(self.storage, parts, index, first, end)
        if self.kind != "pos":
            stride = levels[self.level].stride if self.kind == "crd" else 1
            return first * stride, end * stride, None
        if levels[self.level].format == "loose":
            return parents[0] * 2, parents[1] * 2, first
        return parents[0], parents[1] + 1, first


def _batches(storage: Storage, parts: Sequence[ir.Value], depth: int) -> Number:
    return volume([level_size(storage, parts, level) for level in range(depth)])


def _end_to_end(
    storage: Storage, parts: Sequence[ir.Value], arrays: Sequence[Array], depth: int
) -> list[Array]:
    """The used part of each row of each array. Positions count on from the batch before."""
    batches, given, joined_up = _batches(storage, parts, depth), iter(arrays), []
    counts = zeros([batches], batches.type)  # of each batch's nodes in the current level

    def scale(factor: Number) -> None:
        loop((0, batches, 1), lambda batch: counts.store(counts.load(batch) * factor, batch))

    def join(each: int, *, is_positions: bool = False, extra: int = 0) -> None:
        """A row has `each` elements for a node, and `extra` ones that the next row overwrites."""
        rows = Array(copied(next(given).value))
        width = rows.size() // batches.apply("maxsi", 1)
        out = zeros([rows.size() + extra], rows.element)

        def add_row(batch: Number, start: Number, base: Number) -> Numbers:
            length, row = counts.load(batch) * each + extra, batch * width
            require(length.is_below(width + 1), "the arrays of a batch are too short")

            def copy(k: Number, _: Number) -> Numbers:
                if not is_positions:
                    out.store(rows.load(row + k), start + k)
                    return [k]
                own = rows.index(row + k)
                if extra:
                    require(k.differs(0) | own.equals(0), _FROM_ZERO)
                out.store((own + base).to(out.element), start + k)
                return [own]

            (last,) = loop((0, length, 1), copy, [number(0)])
            if is_positions:
                counts.store(last, batch)
                require_width(base + last + 1, out.element, "entries for posWidth")
            return [start + length - extra, base + last]

        loop((0, batches, 1), add_row, [number(0)] * 2)
        joined_up.append(Array(tensor_of(out)))

    loop((0, batches, 1), lambda batch: counts.store(number(1), batch))
    for index, level in list(enumerate(storage.levels))[depth:]:
        if level.format in ("compressed", "loose"):
            is_loose = level.format == "loose"
            join(1 + is_loose, is_positions=True, extra=int(not is_loose))
        elif level.format != "singleton":
            scale(number(level.kept or level_size(storage, parts, index)))
        if level.coordinates is not None and not level.offset:
            join(level.stride)
    join(1)
    return joined_up


def _first(array: Array, count: Number, what: str) -> Array:
    """An array may have room to spare."""
    require(count.is_below(array.size() + 1), f"there are too few {what}")
    return sliced(array, number(0), count)


def _last(array: Array) -> Number:
    """0 if it has no elements."""
    size = array.size()
    (last,) = branch(
        size.equals(0), lambda: [size], lambda: [_element(array, size - 1)], [size.type]
    )
    return last


def _element(array: Array, at: Number) -> Number:
    """Through a copy, which the host can read even if the array is in device memory."""
    return Array(copied(sliced(array, at, number(1)).value)).index(0)
