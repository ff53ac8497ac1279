"""Reductions along one axis."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from mlir import ir

from gpubuild.api.rewrite import compare, compute, constant, loop_index, select
from gpubuild_transform.tosa import scalars, tensors
from gpubuild_transform.tosa.conversion import Op, Rule
from gpubuild_transform.tosa.ops.elementwise import extremum
from gpubuild_transform.tosa.tensors import Tensor, converted
from gpubuild_transform.types import signless


def reduce(
    tensor: Tensor, axis: int, start: ir.Value, body: Callable[..., ir.Value], *others: Tensor
) -> Tensor:
    """The result and `others` lack `axis`. `body` gets an element of each, and the accumulator."""
    loops = tensors.loops(tensor.rank)
    kept = [*loops[:axis], *loops[axis + 1 :]]
    accumulators = tensors.filled([*tensor.sizes[:axis], *tensor.sizes[axis + 1 :]], start)
    inputs = [(tensor, loops), *((other, kept) for other in others)]
    return tensors.generic(inputs, (accumulators, kept), tensor.rank, body)


def identity_of(op: Op, kind: str) -> ir.Value:
    """The identity of `max` or `min`. Where NaN is ignored it is NaN, the result of NaNs alone."""
    first = op.tensors[0]
    if first.is_float and op.has_case("nan_mode", "IGNORE"):
        return constant(math.nan, comparable(first).element)
    limit = scalars.limits(first.element, first.is_unsigned)[kind == "min"]
    return constant(limit, signless(comparable(first).element))


def comparable(tensor: Tensor) -> Tensor:
    """A float of 8 bits or fewer may have no infinity or NaN to start from."""
    is_small = tensor.is_float and tensor.element.width <= 8
    return converted(tensor, ir.F32Type.get()) if is_small else tensor


def _min_or_max(op: Op, kind: str) -> Tensor:
    combine = functools.partial(compute, extremum(op, kind))
    return reduce(comparable(op.tensors[0]), op["axis"].value, identity_of(op, kind), combine)


def _sum_or_product(op: Op, kind: str) -> Tensor:
    """Floats narrower than f32 accumulate in f32."""
    type = scalars.at_least_f32(op.element)

    def body(value: ir.Value, accumulator: ir.Value) -> ir.Value:
        return scalars.arithmetic(kind, scalars.convert(value, type), accumulator)

    return reduce(op.tensors[0], op["axis"].value, constant(kind == "mul", type), body)


def _logical(op: Op, kind: str) -> Tensor:
    if op.tensors[0].is_float:
        raise op.error(f"is not defined for {op.element}")
    start = constant(-(kind == "andi"), signless(op.element))
    return reduce(op.tensors[0], op["axis"].value, start, functools.partial(compute, kind))


def _keeping_axis(build: Callable[[Op, str], Tensor], kind: str) -> Rule:
    return lambda op: [
        tensors.with_unit_axis(converted(build(op, kind), op.element), op["axis"].value)
    ]


def _argmax(op: Op) -> list[Tensor]:
    """The first position of the maximum, so that both reductions may take any order."""
    tensor, axis, type = comparable(op.tensors[0]), op["axis"].value, signless(op.element)
    if not isinstance(type, ir.IntegerType):
        raise op.error(f"cannot give positions as {type}")
    last = constant(scalars.limits(type, op.element.is_unsigned)[1], type)

    def body(value: ir.Value, maximum: ir.Value, first: ir.Value) -> ir.Value:
        is_it = compare("oeq" if tensor.is_float else "eq", value, maximum)
        if tensor.is_float:
            are_nan = (compare("uno", each, each) for each in (value, maximum))
            is_it = compute("ori", is_it, compute("andi", *are_nan))
        here = scalars.convert(loop_index(axis), type)
        return compute("minui", select(is_it, here, last), first)

    return [reduce(tensor, axis, last, body, _min_or_max(op, "max"))]


RULES: dict[str, Rule] = {
    "argmax": _argmax,
    "reduce_all": _keeping_axis(_logical, "andi"),
    "reduce_any": _keeping_axis(_logical, "ori"),
    "reduce_max": _keeping_axis(_min_or_max, "max"),
    "reduce_min": _keeping_axis(_min_or_max, "min"),
    "reduce_product": _keeping_axis(_sum_or_product, "mul"),
    "reduce_sum": _keeping_axis(_sum_or_product, "add"),
}
