"""Index arithmetic with Python's operators."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from mlir import ir

from gpubuild.api.ir.builders import create
from gpubuild.api.ir.indices import (
    Flag,
    Index,
    compare_indices,
    compute_index,
    index_value,
    offset_and_strides,
    size_of,
)
from gpubuild.api.ir.queries import constant_of
from gpubuild.api.ir.types import byte_size


class Number:
    """An `Index` with `+`, `-`, `*`, `//`, `%` and `|`. What is known at build time emits no op.

    Only one that is not negative may be divided.
    """

    def __init__(self, of: Number | Index) -> None:
        self._of: Index = of._of if isinstance(of, Number) else of
        self._known = self._of if isinstance(self._of, int) else constant_of(self._of)

    @property
    def known(self) -> int | None:
        """None unless it is a constant."""
        return self._known

    @property
    def folded(self) -> Index:
        """An `int` if it is known."""
        return self._of if self._known is None else self._known

    @property
    def value(self) -> ir.Value:
        """A new constant if it is known."""
        return index_value(self.folded)

    def __add__(self, other: Number | Index) -> Number:
        return self._apply("addi", other)

    def __sub__(self, other: Number | Index) -> Number:
        return self._apply("subi", other)

    def __mul__(self, other: Number | Index) -> Number:
        return self._apply("muli", other)

    def __floordiv__(self, other: Number | Index) -> Number:
        return self._apply("divui", other)

    def __mod__(self, other: Number | Index) -> Number:
        return Number(0) if Number(other).known == 1 else self._apply("remui", other)

    def __or__(self, other: Number | Index) -> Number:
        return self._apply("ori", other)

    def ceil_div(self, other: Number | Index) -> Number:
        """The quotient, rounded up."""
        return (self + (Number(other) - 1)) // other

    def is_multiple_of(self, other: Number | Index) -> Flag:
        """Whether it leaves no remainder."""
        return (self % other).equals(0)

    def at_least(self, other: Number | Index) -> Number:
        """The greater of the two."""
        return self._apply("maxsi", other)

    def at_most(self, other: Number | Index) -> Number:
        """The lesser of the two."""
        return self._apply("minsi", other)

    def below(self, other: Number | Index) -> Flag:
        """Whether it is less."""
        return self.compare("slt", other)

    def equals(self, other: Number | Index) -> Flag:
        """Whether the two are the same number."""
        return self.compare("eq", other)

    def compare(self, predicate: str, other: Number | Index) -> Flag:
        """By a predicate of `arith.cmpi`, such as `sge`."""
        return compare_indices(predicate, self.folded, Number(other).folded)

    def _apply(self, name: str, other: Number | Index) -> Number:
        return Number(compute_index(name, self.folded, Number(other).folded))


def product(factors: Iterable[Number]) -> Number:
    """It is 1 for no factors."""
    return math.prod(factors, start=Number(1))


def reach_of(sizes: Sequence[Number], strides: Sequence[Number]) -> tuple[Number, Number]:
    """From a strided view's lowest element to past its highest, in elements from its first."""
    low, high = Number(0), Number(1)
    for size, stride in zip(sizes, strides, strict=True):
        distance = (size - 1).at_least(0) * stride
        low, high = low + distance.at_most(0), high + distance.at_least(0)
    return low, high


def address_of(memref: ir.Value) -> Number:
    """A memref's aligned pointer, from which its offset counts."""
    name = "memref.extract_aligned_pointer_as_index"
    return Number(create(name, [memref], [ir.IndexType.get()]).result)


def address_span(memref: ir.Value) -> tuple[Number, Number]:
    """The lowest address of a strided memref's elements, and the one past the highest."""
    offset, strides = offset_and_strides(memref)
    sizes = [Number(size_of(memref, axis)) for axis in range(len(strides))]
    low, high = reach_of(sizes, [*map(Number, strides)])
    length = product([high - low, *(size.at_most(1) for size in sizes)])
    element = byte_size(memref.type.element_type) or 1
    first = address_of(memref) + (low + offset) * element
    return first, first + length * element
