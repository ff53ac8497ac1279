"""A sparse tensor's arrays as MLIR lays them out, where that differs from the parts.

Under `batch` levels MLIR has a row for each batch. The parts have the rows end to end, as if the
levels were `dense`.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild_sparse.builders.buffers import new_buffer, tensor_of, zeros
from gpubuild_sparse.builders.scalars import Array, Scalar, Scalars, loop, scalar, select
from gpubuild_sparse.builders.tensors import array_type, copied, delinearize, sliced, volume
from gpubuild_sparse.formats.levels import descendants_of, level_size, node_count
from gpubuild_sparse.formats.storage import Storage
from gpubuild_sparse.formats.types import batch_depth
from gpubuild_sparse.formats.validation import require_width


def fields_of(storage: Storage) -> list[tuple[str, int, int | None]]:
    """The sparsifier's buffers in its order: the kind, level and part of each."""
    fields: list[tuple[str, int, int | None]] = []
    for index, level in enumerate(storage.levels):
        if level.format in ("compressed", "loose"):
            fields.append(("pos", index, level.positions))
        if level.coordinates is not None and not level.offset:
            fields.append(("crd", index, level.coordinates))
    return [*fields, ("val", 0, len(storage.about.parts) - 1)]


def outermost_positions(storage: Storage, parts: Sequence[ir.Value]) -> ir.Value:
    """The positions of a compressed first level, which are not among the parts."""
    count = node_count(parts, storage.levels[0])
    require_width(count + 1, storage.position, "entries for posWidth")
    ends = [each.to(storage.position).value for each in (scalar(0), count)]
    pair = rewrite.create(
        "tensor.from_elements", ends, [ir.RankedTensorType.get([2], storage.position)]
    )
    return rewrite.cast_tensor(pair.result, array_type(storage.position))


def arrays_of(storage: Storage, parts: Sequence[ir.Value]) -> list[ir.Value]:
    """An array for each of `fields_of`."""
    wanted, depth = [part for _, _, part in fields_of(storage)], batch_depth(storage.type)
    if depth:
        return [by_batch(storage, parts, part or 0, depth) for part in wanted]
    return [outermost_positions(storage, parts) if p is None else parts[p] for p in wanted]


def as_printed(storage: Storage, parts: Sequence[ir.Value]) -> list[ir.Value]:
    """MLIR has one more position in a loose level, and does not pad the groups of N:M."""
    printed = list(parts)
    if storage.levels[-1].kept and storage.format != "2:4":
        printed[-2:] = [_where_nonzero(Array(part), Array(parts[-1])) for part in parts[-2:]]
    for part in (level.positions or 0 for level in storage.levels if level.format == "loose"):
        printed[part] = _with_zero_after(Array(parts[part]))
    return printed


def _where_nonzero(array: Array, values: Array) -> ir.Value:
    kept = new_buffer([array.size()], array.element)

    def keep(at: Scalar, count: Scalar) -> Scalars:
        kept.store(array.load(at), count)
        return [select(values.load(at).is_nonzero(), count + 1, count)]

    (count,) = loop((0, array.size(), 1), keep, [scalar(0)])
    return copied(sliced(Array(tensor_of(kept)), scalar(0), count).value)


def _with_zero_after(array: Array) -> ir.Value:
    longer = zeros([array.size() + 1], array.element)
    loop((0, array.size(), 1), lambda at: longer.store(array.load(at), at))
    return tensor_of(longer)


def by_batch(storage: Storage, parts: Sequence[ir.Value], part: int, depth: int) -> ir.Value:
    """One of the arrays with a row for each batch, and zeros where one is shorter than others."""
    rows = BatchRows(storage, parts, depth, *next(f for f in fields_of(storage) if f[2] == part))
    sizes = [*(level_size(storage, parts, axis) for axis in range(depth)), rows.width()]
    rows.write(out := zeros(sizes, Array(parts[part]).element), sizes)
    shape = [*storage.type.shape[:depth], ir.ShapedType.get_dynamic_size()]
    return rewrite.cast_tensor(tensor_of(out), ir.RankedTensorType.get(shape, out.element))


@frozen
class BatchRows:
    """One of a tensor's arrays, as a row for each batch of its first `depth` levels."""

    storage: Storage
    parts: Sequence[ir.Value]
    depth: int
    kind: str
    level: int
    part: int | None

    def width(self) -> Scalar:
        def widest(batch: Scalar, width: Scalar) -> Scalars:
            first, end, _ = self._span(batch)
            return [width.apply("maxsi", end - first)]

        return loop((0, batch_count(self.storage, self.parts, self.depth), 1), widest, [scalar(0)])[
            0
        ]

    def write(self, out: Array, sizes: Scalars) -> None:
        storage, parts = self.storage, self.parts
        array = Array(
            outermost_positions(storage, parts) if self.part is None else parts[self.part]
        )

        def write_row(batch: Scalar) -> None:
            first, end, base = self._span(batch)
            has_no_nodes = (first + 1).equals(end)

            def copy(at: Scalar) -> None:
                value = array.load(at)
                if base is not None:  # which is 0 for a row with no nodes, and one position
                    value = select(has_no_nodes, scalar(0), array.index(at) - base).to(
                        array.element
                    )
                inner = delinearize(at - first, sizes[self.depth :])
                out.store(value, *delinearize(batch, sizes[: self.depth]), *inner)

            loop((first, end, 1), copy)

        loop((0, batch_count(storage, parts, self.depth), 1), write_row)

    def _span(self, batch: Scalar) -> tuple[Scalar, Scalar, Scalar | None]:
        """Where a batch's row starts and ends, and what its positions count from."""
        parts, levels = self.parts, self.storage.levels
        if not self.depth:
            length = scalar(2) if self.part is None else Array(parts[self.part]).size()
            return scalar(0), length, None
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


def batch_count(storage: Storage, parts: Sequence[ir.Value], depth: int) -> Scalar:
    return volume([level_size(storage, parts, level) for level in range(depth)])
