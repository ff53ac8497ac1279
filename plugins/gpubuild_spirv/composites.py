"""The ops that rearrange or reduce the scalars of a vector, an array or a struct."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence

from mlir import ir

from gpubuild_spirv import arithmetic
from gpubuild_spirv.layouts import Layout
from gpubuild_spirv.scalars import Row, Scalar

Rule = Callable[..., Row]
"""Takes the op, the layout of its first operand, and a row for each operand."""


def across(rows: Sequence[Row]) -> Iterator[tuple[Scalar, ...]]:
    """A scalar of each row at a time. A row of one goes with all of the others'."""
    for index in range(max(map(len, rows))):
        yield tuple(row[index % len(row)] for row in rows)


def _insert(op: ir.Operation, layout: Layout, whole: Row, part: Row) -> Row:
    result = list(whole)
    result[layout.span(list(op.attributes["position"]))] = part
    return result


def _extract_element(_: ir.Operation, __: Layout, vector: Row, position: Row) -> Row:
    (index,), result = position, vector[0]
    if index.known is not None:
        return [vector[index.known % len(vector)]]
    for number, element in enumerate(vector[1:], 1):
        result = index.equals(number).pick(element, result)
    return [result]


def _insert_element(_: ir.Operation, __: Layout, vector: Row, value: Row, position: Row) -> Row:
    (index,), (new,) = position, value
    if index.known is not None:
        return [new if number == index.known else old for number, old in enumerate(vector)]
    return [index.equals(number).pick(new, old) for number, old in enumerate(vector)]


def _shuffle(op: ir.Operation, _: Layout, first: Row, second: Row) -> Row:
    both = [*first, *second]
    return [both[index] for index in op.attributes["mask"]]


def _reduction(name: str) -> Rule:
    """In order, from the start value if there is one."""
    rule = arithmetic.INTRINSICS.get(name) or arithmetic.RULES[f"llvm.{name}"]
    return lambda _, __, *rows: [functools.reduce(rule, (s for row in rows for s in row))]


def _add_with_carry(_: ir.Operation, __: Layout, left: Row, right: Row) -> Row:
    sums = [a + b for a, b in zip(left, right, strict=True)]
    return [*sums, *(total < a for total, a in zip(sums, left, strict=True))]


_REDUCTIONS = {
    **{name: name for name in ("add", "mul", "and", "or", "xor", "fadd", "fmul")},
    **{name: name for name in ("smax", "smin", "umax", "umin")},
    "fmax": "maxnum",
    "fmin": "minnum",
    "fmaximum": "maximum",
    "fminimum": "minimum",
}

RULES: dict[str, Rule] = {
    "llvm.extractvalue": lambda op, layout, row: row[layout.span(list(op.attributes["position"]))],
    "llvm.insertvalue": _insert,
    "llvm.extractelement": _extract_element,
    "llvm.insertelement": _insert_element,
    "llvm.shufflevector": _shuffle,
    "llvm.intr.uadd.with.overflow": _add_with_carry,
    **{f"llvm.intr.vector.reduce.{kind}": _reduction(name) for kind, name in _REDUCTIONS.items()},
}
