"""Slices, pads, reshapes and concatenation: each gives its operands' entries new indices."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.rewrite import body_ops
from gpubuild_sparse.builders.scalars import (
    Array,
    Scalar,
    Scalars,
    all_of,
    boolean,
    require,
    scalar,
    select,
)
from gpubuild_sparse.builders.tensors import copied, delinearize, is_zero, linearize, mixed, volume
from gpubuild_sparse.formats.entries import Entries, chained, nonzeros_of
from gpubuild_sparse.formats.parts import sizes_of

Moved = tuple[Entries, Scalars]
"""A result's entries and sizes."""


def can_move(op: ir.Operation) -> bool:
    if op.name == "tensor.pad":
        return is_zero(body_ops(op)[-1].operands[0])
    tensors = (value.type for value in (op.operands[0], *op.results)) if op.name in _MOVES else ()
    return op.name in _MOVES and all(isinstance(type, ir.RankedTensorType) for type in tensors)


def move(op: ir.Operation) -> Moved:
    return _MOVES[op.name](op)


@frozen
class Slice:
    """The offsets, sizes and strides of a slice op."""

    offsets: Scalars
    sizes: Scalars
    strides: Scalars

    @classmethod
    def of(cls, op: ir.Operation) -> Slice:
        groups, names = rewrite.operand_groups(op)[-3:], ("offsets", "sizes", "strides")
        return cls(*(mixed(op, f"static_{n}", each) for n, each in zip(names, groups, strict=True)))

    def require_inside(self, tensor: ir.Value) -> None:
        for axis, limit in enumerate(sizes_of(tensor)):
            first, size, stride = self.offsets[axis], self.sizes[axis], self.strides[axis]
            is_inside = first.is_below(limit) & (first + (size - 1) * stride).is_below(limit)
            is_inside &= (size - 1).is_below(limit) & (stride.differs(0) | size.equals(1))
            require(is_inside | size.equals(0), "the slice is out of the tensor's bounds")

    def contains(self, indices: Scalars) -> Scalar:
        answer = boolean(True)
        for axis, own in enumerate(self.to_slice(indices)):
            is_hit = (self.offsets[axis] + own * self.strides[axis]).equals(indices[axis])
            answer &= is_hit & own.is_below(self.sizes[axis])
        return answer

    def to_slice(self, indices: Scalars) -> list[Scalar]:
        return [
            (index - offset).apply("divsi", select(stride.differs(0), stride, 1))
            for index, offset, stride in zip(indices, self.offsets, self.strides, strict=True)
        ]

    def from_slice(self, indices: Scalars) -> list[Scalar]:
        triples = zip(indices, self.offsets, self.strides, strict=True)
        return [offset + index * stride for index, offset, stride in triples]


def kept_axes(op: ir.Operation, slice: ir.Type) -> list[int]:
    """The axes of the whole tensor that a rank-reducing slice keeps."""
    sizes = list(op.attributes["static_sizes"])
    kept: list[int] = []
    for axis, size in enumerate(sizes):
        left = slice.shape[len(kept) :]
        if left and (size != 1 or left[0] == 1 or len(left) == len(sizes) - axis):
            kept.append(axis)
    return kept


def _extract_slice(op: ir.Operation) -> Moved:
    source, bounds, kept = op.operands[0], Slice.of(op), kept_axes(op, op.result.type)
    bounds.require_inside(source)

    def place(indices: Scalars) -> Scalars:
        inside = bounds.to_slice(indices)
        return [inside[axis] for axis in kept]

    entries = nonzeros_of(source).where(lambda indices, _: bounds.contains(indices))
    return entries.moved(place), [bounds.sizes[axis] for axis in kept]


def _insert_slice(op: ir.Operation) -> Moved:
    (source, whole), bounds = list(op.operands)[:2], Slice.of(op)
    kept = kept_axes(op, source.type)
    bounds.require_inside(whole)
    for axis, size in zip(kept, sizes_of(source), strict=True):
        require(size.equals(bounds.sizes[axis]), "the inserted tensor is not of the slice's size")

    def place(indices: Scalars) -> Scalars:
        own = dict(zip(kept, indices, strict=True))
        return bounds.from_slice([own.get(axis) or scalar(0) for axis in range(whole.type.rank)])

    around = nonzeros_of(whole).where(lambda indices, _: bounds.contains(indices).equals(0))
    return chained([around, nonzeros_of(source).moved(place)]), sizes_of(whole)


def _pad(op: ir.Operation) -> Moved:
    (source,), *groups = rewrite.operand_groups(op)
    low, high = (mixed(op, f"static_{n}", g) for n, g in zip(("low", "high"), groups, strict=True))
    sizes = [sum(each, scalar(0)) for each in zip(low, sizes_of(source), high, strict=True)]

    def is_inside(indices: Scalars, _: Scalar) -> Scalar:  # padding that is negative cuts
        return all_of(map(Scalar.is_below, indices, sizes))

    shifted = nonzeros_of(source).moved(lambda indices: [*map(Scalar.__add__, indices, low)])
    return shifted.where(is_inside), sizes


def _concatenate(op: ir.Operation) -> Moved:
    axis = op.attributes["dim" if op.name == "tensor.concat" else "dimension"].value
    sizes, streams = sizes_of(op.operands[0]), []
    sizes[axis] = scalar(0)
    for value in op.operands:
        own = sizes_of(value)
        for other in set(range(len(own))) - {axis}:
            problem = f"the sizes of the operands of {op.name} do not agree"
            require(own[other].equals(sizes[other]), problem)
        streams.append(nonzeros_of(value).without_zeros().moved(_shift(axis, sizes[axis])))
        sizes[axis] += own[axis]
    return chained(streams), sizes


def _shift(axis: int, distance: Scalar) -> Callable[[Scalars], Scalars]:
    return lambda indices: [*indices[:axis], indices[axis] + distance, *indices[axis + 1 :]]


def _collapse(op: ir.Operation) -> Moved:
    old, groups = sizes_of(op.operands[0]), _groups(op)

    def place(indices: Scalars) -> Scalars:
        return [linearize([indices[n] for n in group], [old[n] for n in group]) for group in groups]

    sizes = [volume([old[axis] for axis in group]) for group in groups]
    return nonzeros_of(op.operands[0]).moved(place), sizes


def _expand(op: ir.Operation) -> Moved:
    source, *given = op.operands
    sizes = mixed(op, "static_output_shape", given)
    groups = [[sizes[axis] for axis in group] for group in _groups(op)]
    for group, size in zip(groups, sizes_of(source), strict=True):
        require(volume(group).equals(size), "the expanded sizes do not multiply to the old one")

    def place(indices: Scalars) -> Scalars:
        inner = [own for pair in zip(indices, groups, strict=True) for own in delinearize(*pair)]
        return inner or [scalar(0)] * len(sizes)

    return nonzeros_of(source).moved(place), sizes


def _reshape(op: ir.Operation) -> Moved:
    source, shape = op.operands[0], Array(copied(op.operands[1]))
    old, sizes = sizes_of(source), [shape.index(axis) for axis in range(op.result.type.rank)]
    require(volume(old).equals(volume(sizes)), "the reshape changes the number of elements")
    return nonzeros_of(source).moved(lambda at: delinearize(linearize(at, old), sizes)), sizes


def _groups(op: ir.Operation) -> list[list[int]]:
    return [[axis.value for axis in group] for group in op.attributes["reassociation"]]


_MOVES: dict[str, Callable[[ir.Operation], Moved]] = {
    "tensor.extract_slice": _extract_slice,
    "tensor.insert_slice": _insert_slice,
    "tensor.pad": _pad,
    "tensor.concat": _concatenate,
    "sparse_tensor.concatenate": _concatenate,
    "tensor.collapse_shape": _collapse,
    "tensor.expand_shape": _expand,
    "tensor.reshape": _reshape,
}
