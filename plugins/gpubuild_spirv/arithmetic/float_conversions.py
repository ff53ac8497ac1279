"""Conversions between floats. Those of 16 bits use integers, as devices round them differently."""

from __future__ import annotations

from collections.abc import Callable

from gpubuild_spirv.builder.binary import Op
from gpubuild_spirv.builder.scalars import Scalar

_REBIAS = 127 - 15 << 23


def copy_sign(size: Scalar, sign: Scalar) -> Scalar:
    """Not by merging bits under a mask, which lavapipe 22.3 can get wrong."""
    return (size.bits ^ sign.bits).is_negative.pick(-size, size)


def widen(value: Scalar) -> Scalar:
    """A float of 16 bits as an f32, and any other as it is."""
    if value.width > 16:
        return value
    bits = value.bits.resize(32)
    if value.type == "bf16":
        return (bits << 16).cast("f32")
    size = bits & 0x7FFF
    tiny = value.code.compute(Op.ConvertUToF, "f32", size.id) * 2.0**-24
    large = (size < 0x7C00).pick((size << 13) + _REBIAS, size << 13 | 0x7F800000)
    return ((size < 0x400).pick(tiny.bits, large) | (bits & 0x8000) << 16).cast("f32")


def _round_off(bits: Scalar, count: int) -> Scalar:
    return bits + (1 << count - 1) - 1 + (bits >> count & 1) >> count


def narrow(value: Scalar, type: str) -> Scalar:
    """The opposite of `widen`, to the nearest and then to even."""
    if value.type == type:
        return value
    bits, size = value.bits, abs(value)
    if type == "bf16":
        return value.is_nan.pick(bits >> 16 | 0x40, _round_off(bits, 16)).named(type)
    # Adding a half leaves a subnormal's bits at the low end of the sum.
    tiny = (size + 0.5).bits - 0x3F000000
    finite = (size < 2.0**-14).pick(tiny, _round_off(size.bits - _REBIAS, 13))
    result = value.is_nan.pick(0x7E00, (size < 65520.0).pick(finite, 0x7C00))
    return (result | bits >> 16 & 0x8000).named(type)


def convert(value: Scalar, type: str) -> Scalar:
    value, code = widen(value), value.code
    if (value.type == "f64") == (type == "f64"):
        return narrow(value, type)
    result = code.compute(Op.FConvert, "f64" if type == "f64" else "f32", value.id)
    if result.type == type:
        return result
    # Rounding to odd first makes two roundings as good as one.
    back = abs(convert(result, "f64"))
    lower = (back > abs(value)).pick(result.bits - 1, result.bits)
    return narrow(back.equals(abs(value)).pick(lower, lower | 1).cast("f32"), type)


def through_single(rule: Callable[..., Scalar]) -> Callable[..., Scalar]:
    """Let a rule for f32 and f64 take floats of 16 bits too."""
    return lambda *values: narrow(rule(*map(widen, values)), values[0].type)
