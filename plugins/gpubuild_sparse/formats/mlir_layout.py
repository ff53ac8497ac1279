"""A sparse tensor's arrays as MLIR lays them out, where that differs from the parts.

Under `batch` levels MLIR has a row for each batch. The parts have the rows end to end, as if the
levels were `dense`.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild_sparse.builders.buffers import new_buffer, tensor_of, zeros
from gpubuild_sparse.builders.scalars import Array, Scalar, Scalars, loop, scalar, select, values_of
from gpubuild_sparse.builders.tensors import array_type, copied, delinearize, sliced, volume
from gpubuild_sparse.formats.storage import Storage
from gpubuild_sparse.formats.tensor import SparseTensor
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


def outermost_positions(tensor: SparseTensor) -> ir.Value:
    """The positions of a compressed first level, which are not among the parts."""
    count, type = tensor.node_count(tensor.levels[0]), tensor.storage.position
    require_width(count + 1, type, "entries for posWidth")
    ends = values_of(scalar(0, type), count.to(type))
    pair = rewrite.create("tensor.from_elements", ends, [ir.RankedTensorType.get([2], type)])
    return rewrite.cast_tensor(pair.result, array_type(type))


def arrays_of(tensor: SparseTensor) -> list[ir.Value]:
    """An array for each of `fields_of`."""
    wanted = [part for _, _, part in fields_of(tensor.storage)]
    if depth := batch_depth(tensor.storage.type):
        return [by_batch(tensor, part or 0, depth) for part in wanted]
    return [outermost_positions(tensor) if p is None else tensor.parts[p] for p in wanted]


def as_printed(tensor: SparseTensor) -> SparseTensor:
    """MLIR has one more position in a loose level, and does not pad the groups of N:M."""
    parts = list(tensor.parts)
    if tensor.levels[-1].kept and tensor.storage.format != "2:4":
        parts[-2:] = [_where_nonzero(Array(part), tensor.values) for part in parts[-2:]]
    for part in (level.positions or 0 for level in tensor.levels if level.format == "loose"):
        parts[part] = _with_zero_after(tensor.array(part))
    return SparseTensor(tensor.storage, parts)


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


def by_batch(tensor: SparseTensor, part: int, depth: int) -> ir.Value:
    """One of the arrays with a row for each batch, and zeros where one is shorter than others."""
    rows = BatchRows(tensor, depth, *next(f for f in fields_of(tensor.storage) if f[2] == part))
    sizes = [*(tensor.level_size(axis) for axis in range(depth)), rows.width()]
    rows.write(out := zeros(sizes, tensor.array(part).element), sizes)
    shape = [*tensor.storage.type.shape[:depth], ir.ShapedType.get_dynamic_size()]
    return rewrite.cast_tensor(tensor_of(out), ir.RankedTensorType.get(shape, out.element))


@frozen
class BatchRows:
    """One of a tensor's arrays, as a row for each batch of its first `depth` levels."""

    tensor: SparseTensor
    depth: int
    kind: str
    level: int
    part: int | None

    def width(self) -> Scalar:
        def widest(batch: Scalar, width: Scalar) -> Scalars:
            first, end, _ = self._span(batch)
            return [width.apply("maxsi", end - first)]

        return loop((0, self._count(), 1), widest, [scalar(0)])[0]

    def write(self, out: Array, sizes: Scalars) -> None:
        tensor = self.tensor
        array = Array(outermost_positions(tensor)) if self.part is None else tensor.array(self.part)

        def write_row(batch: Scalar) -> None:
            first, end, base = self._span(batch)
            has_no_nodes = (first + 1).equals(end)

            def copy(at: Scalar) -> None:
                value = array.load(at)
                if base is not None:  # which is 0 for a row with no nodes, and one position
                    position = select(has_no_nodes, scalar(0), array.index(at) - base)
                    value = position.to(array.element)
                inner = delinearize(at - first, sizes[self.depth :])
                out.store(value, *delinearize(batch, sizes[: self.depth]), *inner)

            loop((first, end, 1), copy)

        loop((0, self._count(), 1), write_row)

    def _count(self) -> Scalar:
        return volume(map(self.tensor.level_size, range(self.depth)))

    def _span(self, batch: Scalar) -> tuple[Scalar, Scalar, Scalar | None]:
        """Where a batch's row starts and ends, and what its positions count from."""
        levels = self.tensor.levels
        if not self.depth:
            length = scalar(2) if self.part is None else self.tensor.array(self.part).size()
            return scalar(0), length, None
        first, end = batch, batch + 1
        for index in range(self.depth, len(levels) if self.kind == "val" else self.level + 1):
            parents = (first, end)
            first, end = self.tensor.descendants(index, first, end)
        if self.kind != "pos":
            stride = levels[self.level].stride if self.kind == "crd" else 1
            return first * stride, end * stride, None
        if levels[self.level].format == "loose":
            return parents[0] * 2, parents[1] * 2, first
        return parents[0], parents[1] + 1, first
