"""Sizes, and positions in a group of dimensions."""

from __future__ import annotations

import math
from collections.abc import Sequence

from mlir import ir

from gpubuild.api.rewrite import Number, cast, compute


def word_of(number: Number) -> ir.Value:
    """As an `i32`, which takes half the registers."""
    return cast("index_cast", number.value, ir.IntegerType.get_signless(32))


def coordinates(position: Number, extents: Sequence[Number]) -> list[Number]:
    """Take a row-major position apart, in 32 bits where that is known to be enough."""
    sizes = [extent.known for extent in extents]
    is_small = all(sizes) and math.prod(size or 1 for size in sizes) < 2**31
    if len(extents) < 2 or not is_small or position.known is not None:
        found = []
        for extent in reversed(extents[1:]):
            found.append(position % extent)
            position //= extent
        return [position, *reversed(found)][: len(extents)]
    rest, words = word_of(position), []
    for size in reversed(sizes[1:]):
        words.append(compute("remui", rest, size))
        rest = compute("divui", rest, size)
    return [Number(cast("index_castui", w, ir.IndexType.get())) for w in (rest, *reversed(words))]
