"""Arithmetic on `!tosa.shape` values, each of which becomes a list of indices."""

from __future__ import annotations

from collections.abc import Callable

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Index, Number, compute
from gpubuild_transform.tosa import scalars
from gpubuild_transform.tosa.conversion import Op, Rule, integers_of


def _power_of_two(n: Number) -> Number:
    return Number(compute("shli", 1, n.value) if n.known is None else 1 << min(max(n.known, 0), 62))


def _bit_length(n: Number) -> Number:
    if n.known is not None:
        return Number(n.known.bit_length())
    zeros = compute("math.ctlz", scalars.convert(n.value, scalars.integer(64)))
    return Number(scalars.to_index(compute("subi", 64, zeros)))


def _divisor(n: Number) -> Number:
    rewrite.require(n.compare("sgt", 0), "a shape can be divided only by a positive number")
    return n.at_least(1)


_ELEMENTWISE: dict[str, Callable[..., Number]] = {
    "add": lambda a, b: a + b,
    "div_ceil": lambda a, b: (a + b - 1) // _divisor(b),
    "div_floor": lambda a, b: a // _divisor(b),
    "exp2": _power_of_two,
    "log2_ceil": lambda a: _bit_length(a - 1),
    "log2_floor": lambda a: _bit_length(a) - 1,
    "max": Number.at_least,
    "min": Number.at_most,
    "mod": lambda a, b: a % _divisor(b),
    "mul": lambda a, b: a * b,
    "sub": lambda a, b: a - b,
}


def _map(function: Callable[..., Number]) -> Rule:
    return lambda op: [[function(*map(Number, ns)).folded for ns in zip(*op.shapes, strict=True)]]


def _slice(op: Op) -> list[list[Index]]:
    start, count = (tensor.splat for tensor in op.tensors)
    if start is None or count is None:
        raise op.error("needs a constant start and size")
    return [op.shapes[0][int(start) : int(start + count)]]


RULES: dict[str, Rule] = {
    **{f"{name}_shape": _map(function) for name, function in _ELEMENTWISE.items()},
    "concat_shape": lambda op: [[size for shape in op.shapes for size in shape]],
    "const_shape": lambda op: [[*integers_of(op["values"])]],
    "dim": lambda op: [[op.tensors[0].sizes[op["axis"].value]]],
    "slice_shape": _slice,
}
