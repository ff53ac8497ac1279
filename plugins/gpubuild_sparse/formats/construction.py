"""From a stream of entries to a tensor of any format: sort them, and build each level in turn."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from gpubuild.api import frozen
from gpubuild_sparse.builders.scalars import (
    Array,
    Number,
    Numbers,
    bits,
    branch,
    call_runtime,
    choose,
    loop,
    number,
    require,
    values_of,
    when,
)
from gpubuild_sparse.builders.tensors import cast, copied, sliced
from gpubuild_sparse.formats.entries import Entries
from gpubuild_sparse.formats.matrices import key_of
from gpubuild_sparse.formats.parts import (
    joined,
    level_size,
    new_buffer,
    require_whole_blocks,
    require_widths,
    tensor_of,
)
from gpubuild_sparse.formats.storage import Storage, is_sparse

Merge = Callable[[Number, Number], Number]
"""From an earlier and a later value at one place to the one that is kept."""


def built(entries: Entries, sizes: Numbers, type: ir.Type, merge: Merge | None = None) -> ir.Value:
    """A tensor of `type`. With no `merge`, entries at one place add up unless it can hold both."""
    for axis, size in enumerate(sizes):
        require(number(0) <= size, "a size of the tensor is negative")
        if not type.is_dynamic_dim(axis):
            require(size.equals(type.shape[axis]), "the tensor does not have the size of its type")
    if not is_sparse(type):
        return cast(_dense(entries, sizes, type.element_type), type)
    storage, parts = Storage.of(type), values_of(*sizes)
    require_whole_blocks(storage, sizes)
    merges = merge is not None or not storage.has_repeats or storage.levels[-1].unique
    is_heap = all(not level.ordered for level in storage.levels) and len(storage.runs) == 1
    keeps_order = is_heap and not (merges and entries.has_repeats)
    table = _Table.of(entries, storage, keeps_order=keeps_order)
    count, runs = number(1), {run[0]: run for run in storage.runs}
    for index, level in enumerate(storage.levels):
        if level.format in ("dense", "structured"):
            size = level_size(storage, parts, index)
            table.descend(index, size)
            count = count.times_checked(size)
        elif index in runs:
            is_apart = not merges and runs[index][-1] == len(storage.levels) - 1
            count, arrays = _compressed(table, storage, runs[index], count, is_apart=is_apart)
            parts += arrays
    values = table.values_by_position(count, merge or Number.__add__)
    parts += _structured(storage, values) if storage.levels[-1].kept else [tensor_of(values)]
    require_widths(storage, parts)
    return joined(parts, type)


@frozen
class _Table:
    """A row for each entry."""

    count: Number
    keys: Array
    """Its coordinate in each level."""
    values: Array
    order: Array
    """The rows as they are to be stored. An entry is known by its index in this."""
    positions: Array
    """Of each entry in the level that was built last."""

    @classmethod
    def of(cls, entries: Entries, storage: Storage, *, keeps_order: bool) -> _Table:
        room, index = entries.count() if entries.most is None else entries.most, ir.IndexType.get()
        keys = new_buffer([room, number(len(storage.levels))], index)
        values = new_buffer([room], storage.type.element_type)

        def add(indices: Numbers, value: Number, carried: Numbers) -> Numbers:
            (row,) = carried
            for column, level in enumerate(storage.levels):
                keys.store(key_of(level, indices), row, column)
            values.store(value, row)
            return [row + 1]

        (count,) = entries.visit(add, [number(0)])
        order = new_buffer([count], index)
        if keeps_order:
            loop((0, count, 1), lambda row: order.store(row, row))
        else:
            call_runtime("sortSparseTensorEntries", [keys, order], [])
        return cls(count, keys, values, order, zeros([count], index))

    def key(self, entry: Number, level: int) -> Number:
        return self.keys.load(self.order.load(entry), level)

    def descend(self, level: int, size: Number) -> None:
        """Through a level that has every coordinate."""

        def step(entry: Number) -> None:
            self.positions.store(self.positions.load(entry) * size + self.key(entry, level), entry)

        loop((0, self.count, 1), step)

    def values_by_position(self, count: Number, merge: Merge) -> Array:
        stored = zeros([count], self.values.element)

        def step(entry: Number, previous: Number) -> Numbers:
            at, value = self.positions.load(entry), self.values.load(self.order.load(entry))
            stored.store(choose(at.equals(previous), merge(stored.load(at), value), value), at)
            return [at]

        loop((0, self.count, 1), step, [number(-1)])
        return stored


def _compressed(
    table: _Table, storage: Storage, run: range, parents: Number, *, is_apart: bool
) -> tuple[Number, list[ir.Value]]:
    """The number of nodes in the levels of `run`, and their arrays."""
    levels, index = [storage.levels[each] for each in run], ir.IndexType.get()
    strides = {level.coordinates: level.stride for level in levels}
    arrays = {
        part: new_buffer([table.count * stride], storage.coordinate)
        for part, stride in strides.items()
    }
    lengths = zeros([parents], index)

    def step(entry: Number, count: Number, previous: Number) -> Numbers:
        parent, before = table.positions.load(entry), choose(entry.equals(0), entry, entry - 1)
        keys, is_new = [table.key(entry, each) for each in run], [parent.differs(previous)]
        for each, key in zip(run, keys, strict=True):
            is_new.append(is_new[-1] | key.differs(table.key(before, each)))
        for level, own in zip(levels[:-1], is_new[1:], strict=False):
            if level.unique:
                problem = "entries share a coordinate in a level that is not `nonunique`"
                require(own.equals(is_new[-1]), problem)
        adds = number(1, bits(1)) if is_apart else is_new[-1]
        with when(adds):
            for level, key in zip(levels, keys, strict=True):
                at = count * level.stride + level.offset
                arrays[level.coordinates].store(key.to(storage.coordinate), at)
            lengths.store(lengths.load(parent) + 1, parent)
        count = choose(adds, count + 1, count)
        table.positions.store(count - 1, entry)
        return [count, parent]

    count, _ = loop((0, table.count, 1), step, [number(0), number(-1)])
    parts = [
        copied(sliced(Array(tensor_of(array)), number(0), count * strides[part]).value)
        for part, array in arrays.items()
    ]
    if levels[0].positions is not None:
        parts.insert(0, _positions(lengths, storage.position, levels[0].format == "loose"))
    return count, parts


def _positions(lengths: Array, type: ir.Type, is_loose: bool) -> ir.Value:
    parents = lengths.size()
    positions = zeros([parents * 2 if is_loose else parents + 1], type)

    def step(parent: Number, start: Number) -> Numbers:
        at, end = parent * 2 if is_loose else parent, start + lengths.load(parent)
        positions.store(start.to(type), at)
        positions.store(end.to(type), at + 1)
        return [end]

    loop((0, parents, 1), step, [number(0)])
    return tensor_of(positions)


def _structured(storage: Storage, whole: Array) -> list[ir.Value]:
    """Of each group of `whole` what is not zero, and as many of its first zeros as fill it up."""
    kept, size = storage.levels[-1].kept, storage.levels[-1].modulus or 1
    groups = whole.size() // size
    coordinates, values = (
        new_buffer([groups * kept], type) for type in (storage.coordinate, whole.element)
    )

    def compress(group: Number) -> None:
        def count(k: Number, room: Number) -> Numbers:
            return [choose(whole.load(group * size + k).is_nonzero(), room - 1, room)]

        def place(k: Number, at: Number, room: Number) -> Numbers:
            value = whole.load(group * size + k)
            is_padding = value.is_nonzero().equals(0) & room.differs(0)

            def keep() -> Numbers:
                coordinates.store(k.to(storage.coordinate), at)
                values.store(value, at)
                return [at + 1, choose(is_padding, room - 1, room)]

            return branch(value.is_nonzero() | is_padding, keep, lambda: [at, room], [at.type] * 2)

        (room,) = loop((0, size, 1), count, [number(kept)])
        problem = f"a group of {size} elements has more than {kept} that are not zero"
        require(number(0) <= room, f"{problem}, so the tensor is not {kept}:{size}")
        loop((0, size, 1), place, [group * kept, room])

    loop((0, groups, 1), compress)
    return [tensor_of(coordinates), tensor_of(values)]


def _dense(entries: Entries, sizes: Numbers, element: ir.Type) -> ir.Value:
    dense = zeros(sizes, element)

    def put(indices: Numbers, value: Number, _: Numbers) -> Numbers:
        dense.store(dense.load(*indices) + value if entries.has_repeats else value, *indices)
        return []

    entries.visit(put, [])
    return tensor_of(dense)


def zeros(sizes: Numbers, element: ir.Type) -> Array:
    """By loops, since a `linalg.fill` would be a kernel."""
    array = new_buffer(sizes, element)

    def clear(*indices: Number) -> None:
        if len(indices) == len(sizes):
            array.store(number(0, element), *indices)
        else:
            loop((0, sizes[len(indices)], 1), lambda at: clear(*indices, at))

    clear()
    return array
