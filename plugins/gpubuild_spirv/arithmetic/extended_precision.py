"""Arithmetic with more bits than an f64 has, for the functions whose range would use them up."""

from __future__ import annotations

import functools
import itertools
import math
from fractions import Fraction
from typing import NamedTuple

from gpubuild_spirv.builder.binary import Op
from gpubuild_spirv.builder.scalars import Scalar

_GREATEST_EXPONENT, _BIAS = 971, 1075  # of an f64 whose mantissa is taken for a whole number
_FRACTION = 190  # the bits behind the point in a product of 192, before which is the quadrant
_LIMB = 2**32 - 1


class DoubleDouble(NamedTuple):
    """The sum of two f64. It needs no `fma`, which Vulkan may round twice."""

    high: Scalar
    low: Scalar

    @classmethod
    def of(cls, number: Fraction, like: Scalar) -> DoubleDouble:
        return cls(like.like(float(number)), like.like(float(number - Fraction(float(number)))))

    @classmethod
    def sum(cls, a: Scalar, b: Scalar) -> DoubleDouble:
        total = a + b
        taken = total - a
        return cls(total, (a - (total - taken)) + (b - taken))

    @classmethod
    def product(cls, a: Scalar, b: Scalar) -> DoubleDouble:
        (a1, a2), (b1, b2), rounded = _halves(a), _halves(b), a * b
        return cls(rounded, a1 * b1 - rounded + a1 * b2 + a2 * b1 + a2 * b2)

    def plus(self, other: DoubleDouble) -> DoubleDouble:
        high, low = self.sum(self.high, other.high)
        return self.sum(high, low + (self.low + other.low))

    def times(self, other: DoubleDouble) -> DoubleDouble:
        high, low = self.product(self.high, other.high)
        return self.sum(high, low + (self.high * other.low + self.low * other.high))


def _halves(x: Scalar) -> tuple[Scalar, Scalar]:
    high = (x.bits + 2**26 & -(2**27)).cast(x.type)
    return high, x - high


def reduce_large_angle(x: Scalar) -> tuple[Scalar, Scalar]:
    """For an f64 from 2⁵⁰ up: the nearest multiple of π/2, modulo 4, and the remainder.

    This is Payne-Hanek range reduction. Of the bits of 2/π, only 192 matter for any one exponent.
    """
    mantissa, exponent = x.bits & 2**52 - 1 | 2**52, x.bits >> 52
    window = _window(x.bits.like(_GREATEST_EXPONENT + _BIAS) - exponent)
    limbs = [x.bits.like(0)] * 5 + [x.bits.like(2**29)]  # half a quadrant, to round
    for first, factor in enumerate((mantissa & _LIMB, mantissa >> 32)):
        carry = factor.like(0)
        for place in range(first, len(limbs)):
            total = factor * window[place - first] + limbs[place] + carry
            limbs[place], carry = total & _LIMB, total >> 32
    *lower, top = limbs
    fraction = x.like(0)
    for number, limb in enumerate([(top & 2**30 - 1) - 2**29, *lower[:0:-1]]):
        fraction += x.code.compute(Op.ConvertSToF, x.type, limb.id) * 2.0 ** (-30 - 32 * number)
    return top >> 30, fraction * (math.pi / 2)


def _window(shift: Scalar) -> list[Scalar]:
    """Six limbs of 32 bits from that far up in the bits of 2/π, the lowest first."""
    words = [shift.like(_two_by_pi() >> 64 * n & 2**64 - 1) for n in range(19)]
    for stage in (8, 4, 2, 1):
        is_taken = (shift & 64 * stage) > 0
        words = [is_taken.select(words[n + stage], words[n]) for n in range(len(words) - stage)]
    bits = shift & 63
    words = [low >> bits | high << 1 << (bits ^ 63) for low, high in itertools.pairwise(words)]
    return [limb for word in words for limb in (word & _LIMB, word >> 32)]


@functools.cache
def _two_by_pi() -> int:
    """As a whole number, by Machin's formula."""
    bits = _GREATEST_EXPONENT + _FRACTION
    one = 1 << bits + 64

    def arccot(x: int) -> int:
        return sum(one // x**n // n * (1 if n % 4 == 1 else -1) for n in range(1, bits, 2))

    return (2 * one << bits) // (16 * arccot(5) - 4 * arccot(239))
