"""TOSA's arithmetic on scalars. Integers are signless, so a flag says which are unsigned."""

from __future__ import annotations

import math

from mlir import ir

from gpubuild.api.rewrite import cast, compare, compute, constant, select
from gpubuild_transform.types import signless


def integer(width: int) -> ir.Type:
    return ir.IntegerType.get_signless(width)


def is_float(value: ir.Value) -> bool:
    return isinstance(value.type, ir.FloatType)


def at_least_f32(type: ir.Type) -> ir.Type:
    """The type that sums of `type` are made in."""
    is_narrow = isinstance(type, ir.FloatType) and type.width < 32
    return ir.F32Type.get() if is_narrow else signless(type)


def arithmetic(name: str, left: ir.Value, right: ir.Value) -> ir.Value:
    """`add`, `sub` or `mul`."""
    return compute(name + ("f" if is_float(left) else "i"), left, right)


def limits(type: ir.Type, is_unsigned: bool) -> tuple[float, float]:
    if isinstance(type, ir.FloatType):
        return -math.inf, math.inf
    lowest = 0 if is_unsigned else -(1 << type.width - 1)
    return lowest, lowest + (1 << type.width) - 1


def extremum(kind: str, type: ir.Type, is_unsigned: bool, ignores_nan: bool) -> str:
    """The op of `arith` for `max` or `min`."""
    if isinstance(type, ir.FloatType):
        return kind + ("numf" if ignores_nan else "imumf")
    return kind + ("ui" if is_unsigned else "si")


def convert(value: ir.Value, type: ir.Type, is_unsigned: bool = False) -> ir.Value:
    """Any conversion but that of a float to an integer. `is_unsigned` is said of `value`."""
    type, source = signless(type), getattr(value.type, "element_type", value.type)
    if source == type:
        return value
    if isinstance(source, ir.IndexType):
        value, source = cast("index_cast", value, integer(64)), integer(64)
    if not isinstance(type, ir.FloatType):
        extension = "extui" if is_unsigned else "extsi"
        return cast(extension if type.width > source.width else "trunci", value, type)
    if not isinstance(source, ir.FloatType):
        return cast("uitofp" if is_unsigned else "sitofp", value, type)
    if source.width == type.width:
        return cast("truncf", cast("extf", value, ir.F32Type.get()), type)
    return cast("extf" if type.width > source.width else "truncf", value, type)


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
