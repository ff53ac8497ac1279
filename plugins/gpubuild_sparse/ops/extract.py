"""`tensor.extract` from a sparse tensor."""

from __future__ import annotations

from gpubuild_sparse.builders.scalars import (
    Scalar,
    Scalars,
    branch,
    loop,
    repeat,
    require,
    scalar,
    select,
)
from gpubuild_sparse.formats.tensor import SparseTensor, key_of


def element_at(tensor: SparseTensor, indices: Scalars) -> Scalar:
    """By a binary search in each level that is ordered."""
    for index, size in zip(indices, tensor.sizes, strict=True):
        require(index.is_below(size), "the index is out of the tensor's bounds")
    storage, levels, values = tensor.storage, tensor.levels, tensor.values

    def descend(depth: int, parent: Scalar, total: Scalar) -> Scalar:
        if depth == len(levels):
            return total + values.load(parent) if storage.has_repeats else values.load(parent)
        level, (first, end) = levels[depth], tensor.children(depth, parent)
        key = key_of(level, indices)
        if level.format == "dense":
            return descend(depth + 1, first + key, total)

        def first_from(key: Scalar) -> Scalar:
            def halve(low: Scalar, high: Scalar) -> Scalars:
                middle = (low + high) // 2
                is_early = tensor.coordinate(level, middle) < key
                return [select(is_early, middle + 1, low), select(is_early, high, middle)]

            return repeat([first, end], lambda low, high: low < high, halve)[0]

        def step(at: Scalar, total: Scalar) -> Scalars:
            is_match = tensor.coordinate(level, at).equals(key)
            return branch(
                is_match, lambda: [descend(depth + 1, at, total)], lambda: [total], [total.type]
            )

        if level.ordered and level.format in ("compressed", "loose"):
            return loop((first_from(key), first_from(key + 1), 1), step, [total])[0]
        return loop((first, end, 1), step, [total])[0]

    return descend(0, scalar(0), scalar(0, values.element))
