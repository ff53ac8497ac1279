"""A sparse tensor of any format, and how to traverse its levels.

A *node* is one stored coordinate of a level.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from mlir import ir

from gpubuild.api import SparseLevel, frozen, rewrite
from gpubuild_sparse.builders.scalars import Array, Scalar, Scalars, branch, repeat, scalar, select
from gpubuild_sparse.builders.tensors import copied
from gpubuild_sparse.formats.parts import parts_of
from gpubuild_sparse.formats.storage import Storage


@frozen
class SparseTensor:
    storage: Storage
    parts: Sequence[ir.Value]

    @classmethod
    def of(cls, value: ir.Value) -> Self:
        return cls(Storage.of(value.type), parts_of(value))

    @property
    def levels(self) -> tuple[SparseLevel, ...]:
        return self.storage.levels

    @property
    def sizes(self) -> Scalars:
        return [*map(Scalar, self.parts[: self.storage.type.rank])]

    @property
    def values(self) -> Array:
        return Array(self.parts[-1])

    def array(self, part: int | None) -> Array:
        assert part is not None
        return Array(self.parts[part])

    def on_host(self) -> SparseTensor:
        """With copies of the arrays that may be in device memory, which the host cannot read."""

        def readable(part: ir.Value) -> ir.Value:
            is_copy = rewrite.defining_op(part, "bufferization.alloc_tensor") is not None
            return part if is_copy or isinstance(part.type, ir.IndexType) else copied(part)

        return SparseTensor(self.storage, [*map(readable, self.parts)])

    def level_size(self, depth: int) -> Scalar:
        return size_of_level(self.levels[depth], self.sizes)

    def node_count(self, level: SparseLevel) -> Scalar:
        return self.array(level.coordinates).size() // level.stride

    def coordinate(self, level: SparseLevel, node: Scalar) -> Scalar:
        return self.array(level.coordinates).index(node * level.stride + level.offset)

    def children(self, depth: int, parent: Scalar) -> tuple[Scalar, Scalar]:
        """Where the nodes of a level start and end that are below a node of the level before."""
        level = self.levels[depth]
        if level.positions is not None:
            positions, at = self.array(level.positions), parent * (1 + (level.format == "loose"))
            return positions.index(at), positions.index(at + 1)
        if level.format == "compressed":
            return scalar(0), self.node_count(level)
        each = 1 if level.format == "singleton" else level.kept or self.level_size(depth)
        return parent * each, (parent + 1) * each

    def descendants(self, depth: int, first: Scalar, end: Scalar) -> list[Scalar]:
        """As `children`, for the parents from `first` to `end`."""

        def span() -> Scalars:
            return [self.children(depth, first)[0], self.children(depth, end - 1)[1]]

        return branch(first < end, span, lambda: [scalar(0)] * 2, [first.type] * 2)

    def indices_of(self, at: Scalar) -> list[Scalar]:
        """The indices of a stored value, found from its innermost level outwards."""
        indices = [scalar(0)] * self.storage.type.rank
        for depth, level in reversed(list(enumerate(self.levels))):
            if level.format == "dense":
                size = self.level_size(depth)
                coordinate, at = at % size, at // size
            else:
                coordinate = self.coordinate(level, at)
            if level.format == "structured":
                at //= level.kept
            elif level.positions is not None:
                positions = self.array(level.positions)
                at = parent_of(positions, at, scalar(0), positions.size() - 2)
            indices[level.dimension] += coordinate * level.divisor
        return indices


def size_of_level(level: SparseLevel, sizes: Scalars) -> Scalar:
    return scalar(level.modulus) if level.modulus else sizes[level.dimension] // level.divisor


def stores_only_entries(type: ir.Type) -> bool:
    """Whether each stored value is an entry, whose indices `indices_of` can find."""
    return all(level.format != "loose" for level in Storage.of(type).levels)


def key_of(level: SparseLevel, indices: Sequence[Scalar]) -> Scalar:
    """The coordinate in `level` of the element at `indices`."""
    index = indices[level.dimension]
    return index % level.modulus if level.modulus else index // level.divisor


def parent_of(positions: Array, entry: Scalar, first: Scalar, last: Scalar) -> Scalar:
    """The last index from `first` to `last` whose position is at most `entry`."""

    def halve(low: Scalar, high: Scalar) -> list[Scalar]:
        middle = (low + high + 1) // 2
        has_begun = positions.index(middle) <= entry
        return [select(has_begun, middle, low), select(has_begun, high, middle - 1)]

    return repeat([first, last], lambda low, high: low < high, halve)[0]
