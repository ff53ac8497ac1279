"""Index arithmetic with operators, and positions in a group of loops."""

from __future__ import annotations

import math
from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Flag, Index, cast, compare_indices, compute, compute_index


class Number:
    """What is known at build time emits no op. Only one that is not negative may be divided."""

    def __init__(self, of: Number | Index) -> None:
        self.index: Index = of.index if isinstance(of, Number) else of

    @property
    def known(self) -> int | None:
        return self.index if isinstance(self.index, int) else None

    @property
    def value(self) -> ir.Value:
        return rewrite.index_value(self.index)

    @property
    def word(self) -> ir.Value:
        """As an `i32`, which takes half the registers."""
        return cast("index_cast", self.value, ir.IntegerType.get_signless(32))

    def apply(self, name: str, other: Number | Index) -> Number:
        return Number(compute_index(name, self.index, Number(other).index))

    def __add__(self, other: Number | Index) -> Number:
        return self.apply("addi", other)

    def __sub__(self, other: Number | Index) -> Number:
        return self.apply("subi", other)

    def __mul__(self, other: Number | Index) -> Number:
        return self.apply("muli", other)

    def __floordiv__(self, other: Number | Index) -> Number:
        return self.apply("divui", other)

    def __mod__(self, other: Number | Index) -> Number:
        return Number(0) if Number(other).known == 1 else self.apply("remui", other)

    def test(self, predicate: str, other: Number | Index) -> Flag:
        return compare_indices(predicate, self.index, Number(other).index)

    def is_multiple_of(self, factor: int) -> Flag:
        return (self % factor).test("eq", 0)

    def tiles(self, size: int) -> Number:
        """How many tiles of this size cover it."""
        return (self + (size - 1)) // size


def product_of(numbers: Sequence[Number]) -> Number:
    return math.prod(numbers, start=Number(1))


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
    rest, words = position.word, []
    for size in reversed(sizes[1:]):
        words.append(compute("remui", rest, size))
        rest = compute("divui", rest, size)
    return [Number(cast("index_castui", w, ir.IndexType.get())) for w in (rest, *reversed(words))]
