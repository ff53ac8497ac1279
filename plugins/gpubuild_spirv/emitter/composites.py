"""The ops that rearrange or reduce the scalars of a vector, an array or a struct."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence

from mlir import ir

from gpubuild_spirv.arithmetic import scalar_ops
from gpubuild_spirv.builder.layouts import Layout
from gpubuild_spirv.builder.scalars import Scalar, Scalars

Rule = Callable[..., Scalars]
"""Takes the op, the layout of its first operand, and the scalars of each operand."""


def broadcast_zip(operands: Sequence[Scalars]) -> Iterator[tuple[Scalar, ...]]:
    """A scalar of each operand at a time. An operand that is one scalar is broadcast."""
    for index in range(max(map(len, operands))):
        yield tuple(value[index % len(value)] for value in operands)


def _insert(op: ir.Operation, layout: Layout, whole: Scalars, part: Scalars) -> Scalars:
    result = list(whole)
    result[layout.span(op.attributes["position"])] = part
    return result


def _extract_element(_: ir.Operation, __: Layout, vector: Scalars, position: Scalars) -> Scalars:
    (index,), result = position, vector[0]
    if index.known is not None:
        return [vector[index.known % len(vector)]]
    for number, element in enumerate(vector[1:], 1):
        result = index.equals(number).select(element, result)
    return [result]


def _insert_element(
    _: ir.Operation, __: Layout, vector: Scalars, value: Scalars, position: Scalars
) -> Scalars:
    (index,), (new,) = position, value
    if index.known is not None:
        return [new if number == index.known else old for number, old in enumerate(vector)]
    return [index.equals(number).select(new, old) for number, old in enumerate(vector)]


def _shuffle(op: ir.Operation, _: Layout, first: Scalars, second: Scalars) -> Scalars:
    both = [*first, *second]
    return [both[index] for index in op.attributes["mask"]]


def _reduce(rule: scalar_ops.Rule, _: ir.Operation, __: Layout, *operands: Scalars) -> Scalars:
    """In order, from the start value if there is one."""
    return [functools.reduce(rule, (scalar for value in operands for scalar in value))]


def _masked_reduce(
    rule: scalar_ops.Rule, _: ir.Operation, __: Layout, *operands: Scalars
) -> Scalars:
    (total,), vector, mask, (length,) = operands
    for index, (element, is_on) in enumerate(zip(vector, mask, strict=True)):
        total = (is_on & (length > index)).select(rule(total, element), total)
    return [total]


def _add_with_carry(_: ir.Operation, __: Layout, left: Scalars, right: Scalars) -> Scalars:
    sums = [a + b for a, b in zip(left, right, strict=True)]
    return [*sums, *(total < a for total, a in zip(sums, left, strict=True))]


_REDUCTIONS = {
    **{n: scalar_ops.RULES[f"llvm.{n}"] for n in ("add", "mul", "and", "or", "xor")},
    **{n: scalar_ops.RULES[f"llvm.{n}"] for n in ("fadd", "fmul")},
    **{n: scalar_ops.INTRINSICS[n] for n in ("smax", "smin", "umax", "umin")},
    **{f"f{n}": scalar_ops.INTRINSICS[f"{n}num"] for n in ("max", "min")},
    **{f"f{n}": scalar_ops.INTRINSICS[n] for n in ("maximum", "minimum")},
}

RULES: dict[str, Rule] = {
    "llvm.extractvalue": lambda op, layout, whole: whole[layout.span(op.attributes["position"])],
    "llvm.insertvalue": _insert,
    "llvm.extractelement": _extract_element,
    "llvm.insertelement": _insert_element,
    "llvm.shufflevector": _shuffle,
    "llvm.intr.uadd.with.overflow": _add_with_carry,
    **{
        f"llvm.intr.{family}.reduce.{kind}": functools.partial(reduce, rule)
        for family, reduce in (("vector", _reduce), ("vp", _masked_reduce))
        for kind, rule in _REDUCTIONS.items()
    },
}
