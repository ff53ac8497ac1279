"""Conversions between floats. Those of 16 bits use integers, as devices round them differently.

f16 and bf16 are computed in f32 and rounded after each op, on every device.
"""

from __future__ import annotations

from collections.abc import Callable

from gpubuild_spirv.builder.binary import Op
from gpubuild_spirv.builder.scalars import Scalar

_REBIAS = 127 - 15 << 23


def copy_sign(magnitude: Scalar, sign: Scalar) -> Scalar:
    """Not by merging bits under a mask, which lavapipe 22.3 can get wrong."""
    return (magnitude.bits ^ sign.bits).is_negative.select(-magnitude, magnitude)


def widen(value: Scalar) -> Scalar:
    """A float of 16 bits as an f32, and any other as it is."""
    if value.width > 16:
        return value
    bits = value.bits.resize(32)
    if value.type == "bf16":
        return (bits << 16).cast("f32")
    magnitude = bits & 0x7FFF
    subnormal = value.code.compute(Op.ConvertUToF, "f32", magnitude.id) * 2.0**-24
    large = (magnitude < 0x7C00).select((magnitude << 13) + _REBIAS, magnitude << 13 | 0x7F800000)
    return ((magnitude < 0x400).select(subnormal.bits, large) | (bits & 0x8000) << 16).cast("f32")


def _round_off(bits: Scalar, count: int) -> Scalar:
    return bits + (1 << count - 1) - 1 + (bits >> count & 1) >> count


def narrow(value: Scalar, type: str) -> Scalar:
    """The opposite of `widen`, to the nearest and then to even."""
    if value.type == type:
        return value
    bits, magnitude = value.bits, abs(value)
    if type == "bf16":
        return value.is_nan.select(bits >> 16 | 0x40, _round_off(bits, 16)).retyped(type)
    # Adding a half leaves a subnormal's bits at the low end of the sum.
    subnormal = (magnitude + 0.5).bits - 0x3F000000
    finite = (magnitude < 2.0**-14).select(subnormal, _round_off(magnitude.bits - _REBIAS, 13))
    result = value.is_nan.select(0x7E00, (magnitude < 65520.0).select(finite, 0x7C00))
    return (result | bits >> 16 & 0x8000).retyped(type)


def convert(value: Scalar, type: str) -> Scalar:
    value, code = widen(value), value.code
    if (value.type == "f64") == (type == "f64"):
        return narrow(value, type)
    result = code.compute(Op.FConvert, "f64" if type == "f64" else "f32", value.id)
    if result.type == type:
        return result
    # Rounding to odd first makes two roundings as good as one.
    back = abs(convert(result, "f64"))
    lower = (back > abs(value)).select(result.bits - 1, result.bits)
    return narrow(back.equals(abs(value)).select(lower, lower | 1).cast("f32"), type)


def via_f32(rule: Callable[..., Scalar]) -> Callable[..., Scalar]:
    """Let a rule for f32 and f64 take floats of 16 bits too."""
    return lambda *values: narrow(rule(*map(widen, values)), values[0].type)
