"""TOSA's arithmetic on scalars. Integers are signless, so a flag says which are unsigned."""

from __future__ import annotations

import math

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import cast, compare, compute, constant, select
from gpubuild_transform.types import signless


def integer(width: int) -> ir.Type:
    return ir.IntegerType.get_signless(width)


def at_least_f32(type: ir.Type) -> ir.Type:
    """The type that sums of `type` are made in."""
    is_narrow = isinstance(type, ir.FloatType) and type.width < 32
    return ir.F32Type.get() if is_narrow else signless(type)


def arithmetic(name: str, left: ir.Value, right: ir.Value) -> ir.Value:
    """`add`, `sub` or `mul`."""
    return compute(name + ("f" if isinstance(left.type, ir.FloatType) else "i"), left, right)


def limits(type: ir.Type, is_unsigned: bool) -> tuple[float, float]:
    if isinstance(type, ir.FloatType):
        return -math.inf, math.inf
    lowest = 0 if is_unsigned else -(1 << type.width - 1)
    return lowest, lowest + (1 << type.width) - 1


def convert(value: ir.Value, type: ir.Type, is_unsigned: bool = False) -> ir.Value:
    """Not for a float to an integer, which TOSA rounds. `is_unsigned` is said of `value`."""
    return rewrite.convert_number(value, signless(type), signed=not is_unsigned)


def round_to_integer(value: ir.Value, type: ir.Type) -> ir.Value:
    """To the nearest that `type` has, ties to even."""
    lowest, highest = limits(type, type.is_unsigned)
    rounded = compute("math.roundeven", convert(value, at_least_f32(value.type)))
    # A float may be unable to hold `highest`, but it holds the power of two that follows.
    is_large = compare("oge", rounded, highest + 1)
    inside = select(is_large, 0, compute("maxnumf", rounded, lowest))
    result = cast("fptoui" if type.is_unsigned else "fptosi", inside, signless(type))
    return select(is_large, highest, result)


def saturate(wide: ir.Value, type: ir.Type, is_unsigned: bool) -> ir.Value:
    """A signed integer, clipped to the range of a narrower one."""
    if type.width < wide.type.width:
        lowest, highest = limits(type, is_unsigned)
        wide = compute("minsi", compute("maxsi", wide, lowest), highest)
    return convert(wide, type)


def scale(value: ir.Value, multiplier: ir.Value, shift: ir.Value, twice: bool = False) -> ir.Value:
    """The rounded `value * multiplier / 2**shift` as an i64. `twice` is double rounding."""
    value, multiplier, shift = (convert(each, integer(64)) for each in (value, multiplier, shift))
    half = compute("shrui", compute("shli", 1, shift), 1)
    if twice:
        nudge = select(compare("sge", value, 0), constant(1 << 30, value.type), -1 << 30)
        half = select(compare("sgt", shift, 31), compute("addi", half, nudge), half)
    return compute("shrsi", compute("addi", compute("muli", value, multiplier), half), shift)


def to_index(value: ir.Value) -> ir.Value:
    return cast("index_cast", value, ir.IndexType.get())


def zero_of(type: ir.Type) -> ir.Value:
    return constant(0, signless(type))
