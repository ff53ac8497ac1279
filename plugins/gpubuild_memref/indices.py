"""Index arithmetic that is done now where it can be, and emitted where it cannot."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from mlir import ir

from gpubuild.api import rewrite

Index = Any
"""An `int`; an `ir.Value`; or None, for a number in a type that is known only at run time."""


def value_of(index: Index) -> ir.Value:
    return rewrite.constant(index) if isinstance(index, int) else index


def folded(value: ir.Value) -> Index:
    known = rewrite.constant_of(value)
    return value if known is None else known


def is_number(index: Index, number: int) -> bool:
    return isinstance(index, int) and index == number


def _binary(name: str, fold: Callable[[int, int], int], left: Index, right: Index) -> Index:
    if isinstance(left, int) and isinstance(right, int):
        return fold(left, right)
    if left is None or right is None:
        return None
    operands = [value_of(left), value_of(right)]
    return rewrite.create(f"arith.{name}", operands, [ir.IndexType.get()]).result


def add(left: Index, right: Index) -> Index:
    if is_number(left, 0) or is_number(right, 0):
        return right if is_number(left, 0) else left
    return _binary("addi", operator.add, left, right)


def subtract(left: Index, right: Index) -> Index:
    return left if is_number(right, 0) else _binary("subi", operator.sub, left, right)


def multiply(left: Index, right: Index) -> Index:
    if is_number(left, 0) or is_number(right, 0):
        return 0
    if is_number(left, 1) or is_number(right, 1):
        return right if is_number(left, 1) else left
    return _binary("muli", operator.mul, left, right)


def divide(left: Index, right: Index, *, signed: bool = True) -> Index:
    """Rounds down."""
    return _binary("floordivsi" if signed else "divui", operator.floordiv, left, right)


def remainder(left: Index, right: Index, *, signed: bool = True) -> Index:
    if signed:
        return subtract(left, multiply(divide(left, right), right))
    return _binary("remui", operator.mod, left, right)


def larger(left: Index, right: Index) -> Index:
    return _binary("maxsi", max, left, right)


def smaller(left: Index, right: Index) -> Index:
    return _binary("minsi", min, left, right)


def total(terms: Iterable[Index]) -> Index:
    return functools.reduce(add, terms, 0)


def product(factors: Iterable[Index]) -> Index:
    return functools.reduce(multiply, factors, 1)


def row_major(sizes: Sequence[Index]) -> list[Index]:
    return [product(sizes[axis + 1 :]) for axis in range(len(sizes))]


_PREDICATES = {
    "eq": (0, operator.eq),
    "sle": (3, operator.le),
    "ult": (6, lambda left, right: left % 2**64 < right % 2**64),
}


def compare(predicate: str, left: Index, right: Index) -> Index:
    """A `bool`, or an `i1`."""
    number, fold = _PREDICATES[predicate]
    if isinstance(left, int) and isinstance(right, int):
        return fold(left, right)
    operands, bit = [value_of(left), value_of(right)], ir.IntegerType.get_signless(1)
    return rewrite.create("arith.cmpi", operands, [bit], predicate=f"{number} : i64").result


def all_of(conditions: Iterable[Index]) -> Index:
    return _join("arith.andi", True, list(conditions))


def any_of(conditions: Iterable[Index]) -> Index:
    return _join("arith.ori", False, list(conditions))


def _join(name: str, neutral: bool, conditions: list[Index]) -> Index:
    if any(condition is (not neutral) for condition in conditions):
        return not neutral
    open_ones = [condition for condition in conditions if condition is not neutral]
    if not open_ones:
        return neutral
    return functools.reduce(lambda a, b: rewrite.create(name, [a, b], [a.type]).result, open_ones)


def static(numbers: Iterable[int]) -> list[Index]:
    """A type's or an op's sizes, strides or offsets, with None for each dynamic one."""
    unknown = ir.ShapedType.get_dynamic_size()
    return [None if number == unknown else number for number in numbers]


def in_type(indices: Iterable[Index]) -> list[int]:
    unknown = ir.ShapedType.get_dynamic_size()
    return [index if isinstance(index, int) else unknown for index in indices]


def mixed(numbers: Iterable[int], dynamic: Iterable[ir.Value]) -> list[Index]:
    given = iter(dynamic)
    return [folded(next(given)) if number is None else number for number in static(numbers)]


def size_of(memref: ir.Value, axis: int) -> Index:
    if (known := static(memref.type.shape)[axis]) is not None:
        return known
    operands = [memref, rewrite.constant(axis)]
    return rewrite.create("memref.dim", operands, [ir.IndexType.get()]).result


def sizes_of(memref: ir.Value) -> list[Index]:
    return [size_of(memref, axis) for axis in range(memref.type.rank)]


def reinterpret(
    source: ir.Value, type: ir.Type, offset: Index, sizes: Sequence[Index], strides: Sequence[Index]
) -> ir.Value:
    """A view of `source`'s memory as `type`, which decides what is static."""
    static_strides, static_offset = type.get_strides_and_offset()
    numbers = ([static_offset], type.shape, static_strides)
    dynamic = [
        [value_of(index) for index, known in zip(group, static(part), strict=True) if known is None]
        for group, part in zip(([offset], sizes, strides), numbers, strict=True)
    ]
    return rewrite.create(
        "memref.reinterpret_cast",
        [source, *(value for group in dynamic for value in group)],
        [type],
        static_offsets=ir.DenseI64ArrayAttr.get(numbers[0]),
        static_sizes=ir.DenseI64ArrayAttr.get(numbers[1]),
        static_strides=ir.DenseI64ArrayAttr.get(numbers[2]),
        operandSegmentSizes=[1, *map(len, dynamic)],
    ).result


def metadata_of(memref: ir.Value) -> tuple[Index, list[Index]]:
    """A strided memref's offset and strides."""
    type = memref.type
    strides, offset = type.get_strides_and_offset()
    known = static([offset, *strides])
    if None in known:
        base = ir.MemRefType.get([], type.element_type, memory_space=type.memory_space)
        results = [base, *[ir.IndexType.get()] * (1 + 2 * type.rank)]
        found = list(rewrite.create("memref.extract_strided_metadata", [memref], results).results)
        dynamic = [found[1], *found[2 + type.rank :]]
        known = [value if n is None else n for n, value in zip(known, dynamic, strict=True)]
    return known[0], known[1:]
