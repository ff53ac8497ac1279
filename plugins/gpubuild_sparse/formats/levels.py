"""Traversing the levels of any format. A *node* is one stored coordinate of a level."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import SparseLevel
from gpubuild_sparse.builders.scalars import Array, Scalar, branch, repeat, scalar, select
from gpubuild_sparse.formats.storage import Storage


def level_size(storage: Storage, parts: Sequence[ir.Value], index: int) -> Scalar:
    level = storage.levels[index]
    if level.modulus:
        return scalar(level.modulus)
    return Scalar(parts[level.dimension]) // level.divisor


def node_count(parts: Sequence[ir.Value], level: SparseLevel) -> Scalar:
    """For a level that stores coordinates."""
    return Array(parts[level.coordinates or 0]).size() // level.stride


def indices_of(storage: Storage, parts: Sequence[ir.Value], at: Scalar) -> list[Scalar]:
    """The indices of a stored value, from its innermost level outwards."""
    indices = [scalar(0)] * storage.type.rank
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
            at = parent_of(positions, at, scalar(0), positions.size() - 2)
        indices[level.dimension] += coordinate * level.divisor
    return indices


def stores_only_entries(type: ir.Type) -> bool:
    """Whether each stored value is an entry, whose indices `indices_of` can find."""
    return all(level.format != "loose" for level in Storage.of(type).levels)


def key_of(level: SparseLevel, indices: Sequence[Scalar]) -> Scalar:
    """The coordinate in `level` of the element at `indices`."""
    index = indices[level.dimension]
    return index % level.modulus if level.modulus else index // level.divisor


def children_of(
    storage: Storage, parts: Sequence[ir.Value], depth: int, parent: Scalar
) -> tuple[Scalar, Scalar]:
    """Where the nodes of a level start and end that are below a node of the level before."""
    level = storage.levels[depth]
    if level.positions is not None:
        positions, at = Array(parts[level.positions]), parent * (1 + (level.format == "loose"))
        return positions.index(at), positions.index(at + 1)
    if level.format == "compressed":
        return scalar(0), node_count(parts, level)
    each = 1 if level.format == "singleton" else level.kept or level_size(storage, parts, depth)
    return parent * each, (parent + 1) * each


def descendants_of(
    storage: Storage, parts: Sequence[ir.Value], depth: int, first: Scalar, end: Scalar
) -> list[Scalar]:
    """As `children_of`, for the parents from `first` to `end`."""

    def span() -> list[Scalar]:
        sides = [children_of(storage, parts, depth, at) for at in (first, end - 1)]
        return [sides[0][0], sides[1][1]]

    return branch(first < end, span, lambda: [scalar(0)] * 2, [first.type] * 2)


def parent_of(positions: Array, entry: Scalar, first: Scalar, last: Scalar) -> Scalar:
    """The last index from `first` to `last` whose position is at most `entry`."""

    def halve(low: Scalar, high: Scalar) -> list[Scalar]:
        middle = (low + high + 1) // 2
        has_begun = positions.index(middle) <= entry
        return [select(has_begun, middle, low), select(has_begun, high, middle - 1)]

    return repeat([first, last], lambda low, high: low < high, halve)[0]


def coordinate_of(parts: Sequence[ir.Value], level: SparseLevel, entry: Scalar) -> Scalar:
    assert level.coordinates is not None
    return Array(parts[level.coordinates]).index(entry * level.stride + level.offset)
