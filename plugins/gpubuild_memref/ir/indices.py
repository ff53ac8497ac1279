"""Index arithmetic on values, on constants, and on the dynamic entries of types."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

from mlir import ir

from gpubuild.api import rewrite

Index = Any
"""An `int`; an `ir.Value`; or None, for a number in a type that is known only at run time."""


def folded(value: ir.Value) -> Index:
    known = rewrite.constant_of(value)
    return value if known is None else known


def _binary(name: str, left: Index, right: Index) -> Index:
    if left is None or right is None:
        other = right if left is None else left
        return 0 if name == "muli" and isinstance(other, int) and other == 0 else None
    return rewrite.compute_index(name, left, right)


def add(left: Index, right: Index) -> Index:
    return _binary("addi", left, right)


def subtract(left: Index, right: Index) -> Index:
    return _binary("subi", left, right)


def multiply(left: Index, right: Index) -> Index:
    return _binary("muli", left, right)


def divide(left: Index, right: Index, *, signed: bool = True) -> Index:
    """Rounds down."""
    return _binary("floordivsi" if signed else "divui", left, right)


def remainder(left: Index, right: Index, *, signed: bool = True) -> Index:
    if signed:
        return subtract(left, multiply(divide(left, right), right))
    return _binary("remui", left, right)


def maximum(left: Index, right: Index) -> Index:
    return _binary("maxsi", left, right)


def minimum(left: Index, right: Index) -> Index:
    return _binary("minsi", left, right)


def total(terms: Iterable[Index]) -> Index:
    return functools.reduce(add, terms, 0)


def product(factors: Iterable[Index]) -> Index:
    return functools.reduce(multiply, factors, 1)


def row_major(sizes: Sequence[Index]) -> list[Index]:
    return [product(sizes[axis + 1 :]) for axis in range(len(sizes))]


def static(numbers: Iterable[int]) -> list[Index]:
    """A type's or an op's sizes, strides or offsets, with None for each dynamic one."""
    unknown = ir.ShapedType.get_dynamic_size()
    return [None if number == unknown else number for number in numbers]


def mixed(numbers: Iterable[int], dynamic: Iterable[ir.Value]) -> list[Index]:
    given = iter(dynamic)
    return [folded(next(given)) if number is None else number for number in static(numbers)]


def sizes_of(memref: ir.Value) -> list[Index]:
    return [rewrite.size_of(memref, axis) for axis in range(memref.type.rank)]
