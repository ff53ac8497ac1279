"""PTX's formats of floats, and exact rounding to them."""

import math
from fractions import Fraction

# The bits of the exponent and of the fraction.
FORMATS = {
    "f64": (11, 52),
    "f32": (8, 23),
    "tf32": (8, 10),
    "bf16": (8, 7),
    "f16": (5, 10),
    "e5m2": (5, 2),
    "e4m3": (4, 3),
}


def sign_bit(type):
    return 1 << sum(FORMATS[type])


def largest(type):
    """The bits of the largest finite number."""
    return 0x7E if type == "e4m3" else sign_bit(type) - (1 << FORMATS[type][1]) - 1


def decode(bits, type, flushes=False):
    exponent_bits, fraction_bits = FORMATS[type]
    size, sign = bits % sign_bit(type), -1.0 if bits & sign_bit(type) else 1.0
    if size > largest(type):
        return sign * math.inf if size == largest(type) + 1 and type != "e4m3" else math.nan
    exponent, fraction = divmod(size, 1 << fraction_bits)
    units = fraction + (1 << fraction_bits) if exponent else 0 if flushes else fraction
    return sign * math.ldexp(units, max(exponent, 1) + 1 - 2 ** (exponent_bits - 1) - fraction_bits)


def encode(value, type, rounding="rn", saturates=False, flushes=False):
    """`value` is a float, an int or a Fraction."""
    exponent_bits, fraction_bits = FORMATS[type]
    if value != value:
        return sign_bit(type) - 1
    is_negative = value < 0 or (value == 0 and math.copysign(1, value) < 0)
    sign = sign_bit(type) * is_negative
    if abs(value) == math.inf:
        return sign | largest(type) + (not saturates)
    top, bottom = abs(value).as_integer_ratio()
    lowest = 2 - 2 ** (exponent_bits - 1)
    exponent = max(((top << 1100) // bottom).bit_length() - 1101, lowest)
    shift = fraction_bits - exponent
    bottom <<= max(-shift, 0)
    units, rest = divmod(top << max(shift, 0), bottom)
    is_outward = rounding == ("rm" if is_negative else "rp")
    if rounding in ("rn", "rna"):
        units += 2 * rest + (rounding == "rna" or units % 2) > bottom
    else:
        units += is_outward and rest > 0
    size = (exponent - lowest << fraction_bits) + units
    if size > largest(type):
        size = largest(type) + ((is_outward or rounding in ("rn", "rna")) and not saturates)
    return sign if flushes and size >> fraction_bits == 0 else sign | size


def fused(a, b, c, rounding):
    """a b + c, exactly. An exact zero has the sign that IEEE 754 gives it."""
    if not all(map(math.isfinite, (a, b, c))):
        return c if math.isfinite(a) and math.isfinite(b) else a * b + c
    if total := Fraction(a) * Fraction(b) + Fraction(c):
        return total
    signs = math.copysign(1, a) * math.copysign(1, b), math.copysign(1, c)
    return 0.0 * (min(signs) if rounding == "rm" else max(signs))


def product(a, b):
    return Fraction(a) * Fraction(b) if a and b and math.isfinite(a) and math.isfinite(b) else a * b


def quotient(a, b):
    if b == 0:
        return a * math.copysign(math.inf, b)
    return Fraction(a) / Fraction(b) if a and math.isfinite(a) and math.isfinite(b) else a / b


def root(a):
    """Near enough that it rounds as the exact one does."""
    if not 0 < a < math.inf:
        return math.nan if a < 0 else a
    whole = math.isqrt(scaled := int(Fraction(a) * 4**700))
    return Fraction(2 * whole + (whole * whole != scaled), 2**701)
