"""Indices and conditions. What is known at build time is an `int` or a `bool`, and emits no op."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from mlir import ir

from gpubuild.api.ir.arithmetic import compare, compute, select
from gpubuild.api.ir.builders import constant, create
from gpubuild.api.ir.types import is_memref

Index: TypeAlias = "int | ir.Value"
"""A number that is known at build time, or an `index` value."""
Flag: TypeAlias = "bool | ir.Value"
"""A condition that is known at build time, or an `i1` value."""

_FOLDS: dict[str, Callable[[int, int], int]] = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "divui": operator.floordiv,
    "floordivsi": operator.floordiv,
    "remui": operator.mod,
    "ori": operator.or_,
    "maxsi": max,
    "minsi": min,
}
_NEUTRAL = {"addi": 0, "subi": 0, "muli": 1, "divui": 1, "floordivsi": 1}


def index_value(index: Index) -> ir.Value:
    """The value, or a constant for the number."""
    return constant(index) if isinstance(index, int) else index


def compute_index(name: str, left: Index, right: Index) -> Index:
    """Like `compute` for two indices, but it folds the common ops, and drops `+ 0` and `* 1`."""
    if isinstance(left, int) and isinstance(right, int) and name in _FOLDS:
        return _FOLDS[name](left, right)
    commutes = name in ("addi", "muli")
    for one, other in ((right, left), (left, right))[: 2 if commutes else 1]:
        if isinstance(one, int) and one == _NEUTRAL.get(name):
            return other
        if isinstance(one, int) and one == 0 and name == "muli":
            return 0
    return compute(name, index_value(left), index_value(right))


def compare_indices(predicate: str, left: Index, right: Index) -> Flag:
    """Like `compare` for two indices, but it gives a `bool` for two numbers."""
    if not isinstance(left, int) or not isinstance(right, int):
        return compare(predicate, left, right)
    if predicate.startswith("u"):
        left, right = left % 2**64, right % 2**64
    return getattr(operator, predicate[-2:])(left, right)


def all_of(conditions: Iterable[Flag]) -> Flag:
    """Whether every condition holds."""
    return _join("andi", True, list(conditions))


def any_of(conditions: Iterable[Flag]) -> Flag:
    """Whether some condition holds."""
    return _join("ori", False, list(conditions))


def _join(name: str, neutral: bool, conditions: list[Flag]) -> Flag:
    if any(condition is (not neutral) for condition in conditions):
        return not neutral
    unknown = [condition for condition in conditions if condition is not neutral]
    return functools.reduce(functools.partial(compute, name), unknown) if unknown else neutral


def size_of(shaped: ir.Value, axis: int) -> Index:
    """The length of a ranked memref or tensor along an axis."""
    if not shaped.type.is_dynamic_dim(axis):
        return shaped.type.shape[axis]
    name = "memref.dim" if is_memref(shaped.type) else "tensor.dim"
    return create(name, [shaped, constant(axis)], [ir.IndexType.get()]).result


def offset_and_strides(memref: ir.Value) -> tuple[Index, list[Index]]:
    """The offset and strides of a strided memref, in elements."""
    type, unknown = memref.type, ir.ShapedType.get_dynamic_stride_or_offset()
    strides, offset = type.get_strides_and_offset()
    known = [offset, *strides]
    if unknown in known:
        base = ir.MemRefType.get([], type.element_type, memory_space=type.memory_space)
        results = [base, *[ir.IndexType.get()] * (1 + 2 * type.rank)]
        found = list(create("memref.extract_strided_metadata", [memref], results).results)
        dynamic = [found[1], *found[2 + type.rank :]]
        known = [value if n == unknown else n for n, value in zip(known, dynamic, strict=True)]
    return known[0], known[1:]


def collapsed_stride(sizes: Sequence[Index], strides: Sequence[Index]) -> Index:
    """The stride of axes that are collapsed into one: that of the innermost whose size is not 1."""
    found = strides[0]
    for size, stride in zip(sizes[1:], strides[1:], strict=True):
        is_unit = compare_indices("eq", size, 1)
        if isinstance(is_unit, bool):
            found = found if is_unit else stride
        else:
            found = select(is_unit, index_value(found), index_value(stride))
    return found


def static_entries(indices: Iterable[Index]) -> list[int]:
    """For a shape or an attribute such as `static_sizes`: each number, or "dynamic" for a value."""
    return [n if isinstance(n, int) else ir.ShapedType.get_dynamic_size() for n in indices]


def dynamic_entries(indices: Iterable[Index]) -> list[ir.Value]:
    """The operands that go with `static_entries`."""
    return [n for n in indices if not isinstance(n, int)]


def create_slice(
    name: str,
    sources: Sequence[ir.Value],
    results: Sequence[ir.Type],
    offsets: Sequence[Index],
    sizes: Sequence[Index],
    strides: Sequence[Index] | None = None,
) -> ir.Operation:
    """An op such as `tensor.extract_slice` or `memref.subview`. By default the strides are 1."""
    groups = (offsets, sizes, [1] * len(sizes) if strides is None else strides)
    dynamic = [dynamic_entries(group) for group in groups]
    static = [ir.DenseI64ArrayAttr.get(static_entries(group)) for group in groups]
    return create(
        name,
        [*sources, *(value for group in dynamic for value in group)],
        results,
        static_offsets=static[0],
        static_sizes=static[1],
        static_strides=static[2],
        operandSegmentSizes=[*[1] * len(sources), *map(len, dynamic)],
    )


def reinterpret(
    source: ir.Value, type: ir.Type, offset: Index, sizes: Sequence[Index], strides: Sequence[Index]
) -> ir.Value:
    """A view of `source`'s memory as `type`, which decides what is static."""
    unknown = ir.ShapedType.get_dynamic_stride_or_offset()

    def as_in(static: Sequence[int], given: Sequence[Index]) -> list[Index]:
        return [index_value(i) if n == unknown else n for n, i in zip(static, given, strict=True)]

    static_strides, static_offset = type.get_strides_and_offset()
    groups = map(as_in, ([static_offset], type.shape, static_strides), ([offset], sizes, strides))
    return create_slice("memref.reinterpret_cast", [source], [type], *groups).result


def load(shaped: ir.Value, indices: Iterable[Index] = ()) -> ir.Value:
    """An element of a memref or a tensor."""
    name = "memref.load" if is_memref(shaped.type) else "tensor.extract"
    return create(name, [shaped, *map(index_value, indices)], [shaped.type.element_type]).result


def store(value: ir.Value, memref: ir.Value, indices: Iterable[Index] = ()) -> None:
    """A `memref.store`."""
    create("memref.store", [value, memref, *map(index_value, indices)])
