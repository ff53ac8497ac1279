"""A matrix in one of the formats that have kernels and library calls, seen as it is stored.

Its *major* dimension is that of its outermost level: the rows of CSR, the columns of CSC. An
*entry* is a stored element, or a stored block.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import SparseLevel, frozen
from gpubuild_sparse.builders.scalars import Array, Number, Operand, branch, choose, number, repeat
from gpubuild_sparse.formats.parts import level_size
from gpubuild_sparse.formats.storage import Storage


@frozen
class Matrix:
    storage: Storage
    parts: Sequence[ir.Value]

    @property
    def format(self) -> str:
        return self.storage.about.format

    @property
    def sizes(self) -> tuple[Number, Number]:
        """Major, then minor."""
        major = self.storage.levels[0].dimension
        return Number(self.parts[major]), Number(self.parts[1 - major])

    @property
    def block(self) -> tuple[int, int]:
        major, block = self.storage.levels[0].dimension, self.storage.about.block
        return block[major], block[1 - major]

    @property
    def values(self) -> Array:
        return Array(self.parts[-1])

    @property
    def positions(self) -> Array:
        return self.array(self.storage.levels[1].positions)

    @property
    def entries(self) -> Number:
        return self.values.size() // (self.block[0] * self.block[1])

    def array(self, part: int | None) -> Array:
        assert part is not None
        return Array(self.parts[part])

    def major_of(self, entry: Number) -> Number:
        """In blocks, if it has them."""
        if self.format == "coo":
            return coordinate_of(self.parts, self.storage.levels[0], entry)
        if self.format == "2:4":
            return entry // (self.sizes[1] // 2)
        return self.search(entry, number(0), self.positions.size() - 2)

    def minor_of(self, entry: Number) -> Number:
        if self.format == "2:4":
            group = entry % (self.sizes[1] // 2) // 2
            return group * 4 + coordinate_of(self.parts, self.storage.levels[2], entry)
        return coordinate_of(self.parts, self.storage.levels[1], entry)

    def in_block(self, major: Operand, minor: Operand) -> Number:
        """Where an element is among the values of its block."""
        levels, (height, width) = self.storage.levels, self.block
        if self.format == "bsr" and levels[2].dimension != levels[0].dimension:
            return number(minor) * height + major
        return number(major) * width + minor

    def place_of(self, element: Number) -> tuple[Number, Number]:
        """The major and minor index of one of `values`."""
        if self.format != "bsr":
            return self.major_of(element), self.minor_of(element)
        levels, (height, width) = self.storage.levels, self.block
        entry, inside = element // (height * width), element % (height * width)
        if levels[2].dimension == levels[0].dimension:
            major, minor = inside // width, inside % width
        else:
            major, minor = inside % height, inside // height
        return self.major_of(entry) * height + major, self.minor_of(entry) * width + minor

    def search(self, entry: Number, first: Number, last: Number) -> Number:
        """The major index of `entry`, which is known to be from `first` to `last`."""
        return parent_of(self.positions, entry, first, last)


def indices_of(storage: Storage, parts: Sequence[ir.Value], at: Number) -> list[Number]:
    """The indices of a stored value, from its innermost level outwards."""
    indices = [number(0)] * storage.type.rank
    for index, level in reversed(list(enumerate(storage.levels))):
        if level.format == "dense":
            size = level_size(storage, parts, index)
            coordinate, at = at % size, at // size
        else:
            coordinate = coordinate_of(parts, level, at)
        if level.format == "structured":
            at //= level.kept
        elif level.positions is not None:
            positions = Array(parts[level.positions])
            at = parent_of(positions, at, number(0), positions.size() - 2)
        indices[level.dimension] += coordinate * level.divisor
    return indices


def can_visit(type: ir.Type) -> bool:
    """Whether each stored value is an entry, whose indices `indices_of` can find."""
    return all(level.format != "loose" for level in Storage.of(type).levels)


def key_of(level: SparseLevel, indices: Sequence[Number]) -> Number:
    """The coordinate in `level` of the element at `indices`."""
    index = indices[level.dimension]
    return index % level.modulus if level.modulus else index // level.divisor


def children_of(
    storage: Storage, parts: Sequence[ir.Value], depth: int, parent: Number
) -> tuple[Number, Number]:
    """Where the nodes of a level start and end that are below a node of the level before."""
    level = storage.levels[depth]
    if level.positions is not None:
        positions, at = Array(parts[level.positions]), parent * (1 + (level.format == "loose"))
        return positions.index(at), positions.index(at + 1)
    if level.format == "compressed":
        return number(0), Array(parts[level.coordinates or 0]).size() // level.stride
    each = 1 if level.format == "singleton" else level.kept or level_size(storage, parts, depth)
    return parent * each, (parent + 1) * each


def descendants_of(
    storage: Storage, parts: Sequence[ir.Value], depth: int, first: Number, end: Number
) -> list[Number]:
    """As `children_of`, for the parents from `first` to `end`."""

    def span() -> list[Number]:
        sides = [children_of(storage, parts, depth, at) for at in (first, end - 1)]
        return [sides[0][0], sides[1][1]]

    return branch(first < end, span, lambda: [number(0)] * 2, [first.type] * 2)


def parent_of(positions: Array, entry: Number, first: Number, last: Number) -> Number:
    """The last index from `first` to `last` whose position is at most `entry`."""

    def halve(low: Number, high: Number) -> list[Number]:
        middle = (low + high + 1) // 2
        has_begun = positions.index(middle) <= entry
        return [choose(has_begun, middle, low), choose(has_begun, high, middle - 1)]

    return repeat([first, last], lambda low, high: low < high, halve)[0]


def coordinate_of(parts: Sequence[ir.Value], level: SparseLevel, entry: Number) -> Number:
    assert level.coordinates is not None
    return Array(parts[level.coordinates]).index(entry * level.stride + level.offset)
