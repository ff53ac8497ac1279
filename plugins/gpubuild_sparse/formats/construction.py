"""Constructing a tensor of any format on the host: sort its entries, and build each level."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.rewrite import is_sparse
from gpubuild_sparse.builders.buffers import new_buffer, tensor_of, zeros
from gpubuild_sparse.builders.scalars import (
    Array,
    Scalar,
    Scalars,
    boolean,
    branch,
    call_runtime,
    loop,
    require,
    scalar,
    select,
    values_of,
    when,
)
from gpubuild_sparse.builders.tensors import copied, sliced, volume
from gpubuild_sparse.formats.entries import Entries
from gpubuild_sparse.formats.parts import from_parts
from gpubuild_sparse.formats.storage import Storage
from gpubuild_sparse.formats.tensor import SparseTensor, key_of, size_of_level
from gpubuild_sparse.formats.validation import require_whole_blocks, require_widths

Merge = Callable[[Scalar, Scalar], Scalar]
"""From an earlier and a later value at one place to the one that is kept."""


def construct(
    entries: Entries, sizes: Scalars, type: ir.Type, merge: Merge | None = None
) -> ir.Value:
    """A tensor of `type`. With no `merge`, entries at one place add up unless it can hold both."""
    for axis, size in enumerate(sizes):
        require(scalar(0) <= size, "a size of the tensor is negative")
        if not type.is_dynamic_dim(axis):
            require(size.equals(type.shape[axis]), "the tensor does not have the size of its type")
    if not is_sparse(type):
        return rewrite.cast_tensor(_dense(entries, sizes, type.element_type), type)
    storage, parts = Storage.of(type), values_of(*sizes)
    require_whole_blocks(storage, sizes)
    merges = merge is not None or not storage.has_repeats or storage.levels[-1].unique
    is_unsorted = all(not level.ordered for level in storage.levels) and len(storage.segments) == 1
    keeps_order = is_unsorted and not (merges and entries.has_repeats)
    table = _Table.of(entries, storage, keeps_order=keeps_order)
    count, segments = scalar(1), {segment[0]: segment for segment in storage.segments}
    for index, level in enumerate(storage.levels):
        if level.format in ("dense", "structured"):
            size = size_of_level(level, sizes)
            table.descend(index, size)
            count = volume([size], start=count)
        elif index in segments:
            segment = segments[index]
            keeps_repeats = not merges and segment[-1] == len(storage.levels) - 1
            count, arrays = _compressed(table, storage, segment, count, keeps_repeats)
            parts += arrays
    values = table.values_by_position(count, merge or Scalar.__add__)
    parts += _structured(storage, values) if storage.levels[-1].kept else [tensor_of(values)]
    require_widths(SparseTensor(storage, parts))
    return from_parts(parts, type)


@frozen
class _Table:
    """A row for each entry."""

    count: Scalar
    keys: Array
    """Its coordinate in each level."""
    values: Array
    order: Array
    """The rows as they are to be stored. An entry is known by its index in this."""
    positions: Array
    """Of each entry in the level that was built last."""

    @classmethod
    def of(cls, entries: Entries, storage: Storage, *, keeps_order: bool) -> _Table:
        capacity = entries.count() if entries.most is None else entries.most
        index = ir.IndexType.get()
        keys = new_buffer([capacity, scalar(len(storage.levels))], index)
        values = new_buffer([capacity], storage.type.element_type)

        def add(indices: Scalars, value: Scalar, carried: Scalars) -> Scalars:
            (row,) = carried
            for column, level in enumerate(storage.levels):
                keys.store(key_of(level, indices), row, column)
            values.store(value, row)
            return [row + 1]

        (count,) = entries.visit(add, [scalar(0)])
        order = new_buffer([count], index)
        if keeps_order:
            loop((0, count, 1), lambda row: order.store(row, row))
        else:
            call_runtime("sortSparseTensorEntries", [keys, order], [])
        return cls(count, keys, values, order, zeros([count], index))

    def key(self, entry: Scalar, level: int) -> Scalar:
        return self.keys.load(self.order.load(entry), level)

    def descend(self, level: int, size: Scalar) -> None:
        """Move each entry's position on through a dense level."""

        def step(entry: Scalar) -> None:
            self.positions.store(self.positions.load(entry) * size + self.key(entry, level), entry)

        loop((0, self.count, 1), step)

    def values_by_position(self, count: Scalar, merge: Merge) -> Array:
        stored = zeros([count], self.values.element)

        def step(entry: Scalar, previous: Scalar) -> Scalars:
            at, value = self.positions.load(entry), self.values.load(self.order.load(entry))
            stored.store(select(at.equals(previous), merge(stored.load(at), value), value), at)
            return [at]

        loop((0, self.count, 1), step, [scalar(-1)])
        return stored


def _compressed(
    table: _Table, storage: Storage, segment: range, parents: Scalar, keeps_repeats: bool
) -> tuple[Scalar, list[ir.Value]]:
    """The number of nodes in the levels of `segment`, and their arrays."""
    levels, index = [storage.levels[each] for each in segment], ir.IndexType.get()
    strides = {level.coordinates: level.stride for level in levels}
    arrays = {
        part: new_buffer([table.count * stride], storage.coordinate)
        for part, stride in strides.items()
    }
    lengths = zeros([parents], index)

    def step(entry: Scalar, count: Scalar, previous: Scalar) -> Scalars:
        parent, before = table.positions.load(entry), select(entry.equals(0), entry, entry - 1)
        keys, is_new = [table.key(entry, each) for each in segment], [parent.differs(previous)]
        for each, key in zip(segment, keys, strict=True):
            is_new.append(is_new[-1] | key.differs(table.key(before, each)))
        for level, own in zip(levels[:-1], is_new[1:], strict=False):
            if level.unique:
                problem = "entries share a coordinate in a level that is not `nonunique`"
                require(own.equals(is_new[-1]), problem)
        adds = boolean(True) if keeps_repeats else is_new[-1]
        with when(adds):
            for level, key in zip(levels, keys, strict=True):
                at = count * level.stride + level.offset
                arrays[level.coordinates].store(key.to(storage.coordinate), at)
            lengths.store(lengths.load(parent) + 1, parent)
        count = select(adds, count + 1, count)
        table.positions.store(count - 1, entry)
        return [count, parent]

    count, _ = loop((0, table.count, 1), step, [scalar(0), scalar(-1)])
    parts = [
        copied(sliced(Array(tensor_of(array)), scalar(0), count * strides[part]).value)
        for part, array in arrays.items()
    ]
    if levels[0].positions is not None:
        parts.insert(0, _positions(lengths, storage.position, levels[0].format == "loose"))
    return count, parts


def _positions(lengths: Array, type: ir.Type, is_loose: bool) -> ir.Value:
    parents = lengths.size()
    positions = zeros([parents * 2 if is_loose else parents + 1], type)

    def step(parent: Scalar, start: Scalar) -> Scalars:
        at, end = parent * 2 if is_loose else parent, start + lengths.load(parent)
        positions.store(start.to(type), at)
        positions.store(end.to(type), at + 1)
        return [end]

    loop((0, parents, 1), step, [scalar(0)])
    return tensor_of(positions)


def _structured(storage: Storage, whole: Array) -> list[ir.Value]:
    """N:M arrays: the nonzeros of each group of `whole`, padded with its first zeros."""
    kept, size = storage.levels[-1].kept, storage.levels[-1].modulus or 1
    groups = whole.size() // size
    coordinates, values = (
        new_buffer([groups * kept], type) for type in (storage.coordinate, whole.element)
    )

    def compress(group: Scalar) -> None:
        def count(k: Scalar, spare: Scalar) -> Scalars:
            return [select(whole.load(group * size + k).is_nonzero(), spare - 1, spare)]

        def place(k: Scalar, at: Scalar, spare: Scalar) -> Scalars:
            value = whole.load(group * size + k)
            is_padding = value.is_nonzero().equals(0) & spare.differs(0)

            def keep() -> Scalars:
                coordinates.store(k.to(storage.coordinate), at)
                values.store(value, at)
                return [at + 1, select(is_padding, spare - 1, spare)]

            return branch(value.is_nonzero() | is_padding, keep, lambda: [at, spare], [at.type] * 2)

        (spare,) = loop((0, size, 1), count, [scalar(kept)])
        problem = f"a group of {size} elements has more than {kept} that are not zero"
        require(scalar(0) <= spare, f"{problem}, so the tensor is not {kept}:{size}")
        loop((0, size, 1), place, [group * kept, spare])

    loop((0, groups, 1), compress)
    return [tensor_of(coordinates), tensor_of(values)]


def _dense(entries: Entries, sizes: Scalars, element: ir.Type) -> ir.Value:
    dense = zeros(sizes, element)

    def put(indices: Scalars, value: Scalar, _: Scalars) -> Scalars:
        dense.store(dense.load(*indices) + value if entries.has_repeats else value, *indices)
        return []

    entries.visit(put, [])
    return tensor_of(dense)
