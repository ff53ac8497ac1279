"""The `math` functions, of f32 and f64.

OpenCL has them all. Vulkan's are for graphics: none takes an f64, and its sine may be wrong in the
fourth digit. So for Vulkan they are computed here, from series.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction

from gpubuild_spirv.arithmetic.extended_precision import DoubleDouble, reduce_large_angle
from gpubuild_spirv.arithmetic.float_conversions import convert, copy_sign
from gpubuild_spirv.builder.binary import Op
from gpubuild_spirv.builder.scalars import Scalar

_OPENCL = {
    "acos": 0, "acosh": 1, "asin": 3, "asinh": 4, "atan": 6, "atan2": 7, "atanh": 8,
    "cbrt": 11, "ceil": 12, "cos": 14, "cosh": 15, "erfc": 17, "erf": 18, "exp": 19,
    "exp2": 20, "expm1": 22, "floor": 25, "fma": 26, "remf": 29, "log": 37, "log2": 38,
    "log10": 39, "log1p": 40, "powf": 48, "roundeven": 53, "round": 55, "rsqrt": 56,
    "sin": 57, "sinh": 59, "sqrt": 61, "tan": 62, "tanh": 63, "trunc": 66,
}  # fmt: skip
_GLSL = {"roundeven": 2, "trunc": 3, "floor": 8, "ceil": 9, "sqrt": 31, "fma": 50}
NAMES = tuple(_OPENCL)

_LN2 = Fraction("0.693147180559945309417232121458176568")
_HALF_PI = Fraction("1.570796326794896619231321691639751442098584699687552910487")
_LARGE_ANGLE = 2.0**50


def evaluate(name: str, *values: Scalar) -> Scalar:
    code = values[0].code
    number = (_GLSL if code.module.is_shader else _OPENCL).get(name)
    if number is None:
        return _FORMULAS[name](*values)
    operands = (value.id for value in values)
    return code.compute(Op.ExtInst, values[0].type, code.module.library, number, *operands)


def _by_type(x: Scalar, single: int, double: int) -> int:
    return single if x.type == "f32" else double


def _series(x: Scalar, coefficients: Sequence[float]) -> Scalar:
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def _cody_waite(number: Fraction, bits: int, count: int) -> list[float]:
    """Floats that add up to it. All but the last are short, so that their products are exact."""
    pieces = []
    for index in range(1, count):
        pieces.append(math.floor(number * 2 ** (bits * index)) / 2 ** (bits * index))
        number -= Fraction(pieces[-1])
    return [*pieces, float(number)]


def _at_most(x: Scalar, most: float) -> Scalar:
    return (x > most).select(most, x)


def _clamp(x: Scalar, most: float) -> Scalar:
    return (x < -most).select(-most, _at_most(x, most))


def _sqrt(x: Scalar) -> Scalar:
    return evaluate("sqrt", x)


def _to_integer(x: Scalar) -> Scalar:
    return x.code.compute(Op.ConvertFToS, x.bits.type, x.id)


def _scale(x: Scalar, exponent: Scalar) -> Scalar:
    """Times a power of two, which may itself be out of range."""
    whole = _to_integer(exponent)
    half = whole.apply(Op.ShiftRightArithmetic, 1)
    for part in (half, whole - half):
        x *= (part + _by_type(x, 127, 1023) << _by_type(x, 23, 52)).cast(x.type)
    return x


def _small_expm1(x: Scalar) -> Scalar:
    return x + x * x * _series(x, [1 / math.factorial(n) for n in range(2, _by_type(x, 9, 15))])


def _split_exp(x: Scalar) -> tuple[Scalar, Scalar]:
    """`k` and `f`, where e to the `x` is 2 to the `k` times 1 + `f`."""
    x = _clamp(x, _by_type(x, 110, 800))
    k = evaluate("floor", x * (1 / math.log(2)) + 0.5)
    high, low = _cody_waite(_LN2, _by_type(x, 14, 38), 2)
    return k, _small_expm1(x - k * high - k * low)


def _exp(x: Scalar) -> Scalar:
    k, f = _split_exp(x)
    return _scale(f + 1, k)


def _exp2(x: Scalar) -> Scalar:
    x = _clamp(x, _by_type(x, 160, 1100))
    k = evaluate("floor", x + 0.5)
    return _scale(_small_expm1((x - k) * math.log(2)) + 1, k)


def _expm1(x: Scalar) -> Scalar:
    k, f = _split_exp(x)
    power = _scale(x.like(1), k)
    return copy_sign((k > 60).select(_scale(f + 1, k), power * f + (power - 1)), x)


def _split_exponent(x: Scalar) -> tuple[Scalar, Scalar]:
    """`k` and `f`, where `x` is 2 to the `k` times 1 + `f`, and `f` is small."""
    digits, is_tiny = _by_type(x, 23, 52), x < 2.0**-100
    bits = is_tiny.select(x * 2.0**64, x).bits
    whole = (bits - x.like(math.sqrt(0.5)).bits).apply(Op.ShiftRightArithmetic, digits)
    f = (bits - (whole << digits)).cast(x.type) - 1
    k = x.code.compute(Op.ConvertSToF, x.type, whole.id)
    return is_tiny.select(k - 64, k), f


def _split_log(x: Scalar) -> tuple[Scalar, Scalar]:
    """That `k`, and the logarithm of 1 + `f`."""
    k, f = _split_exponent(x)
    s = f / (f + 2)
    rest = s * s * _series(s * s, [2 / (2 * n + 3) for n in range(_by_type(x, 5, 11))])
    special = x.equals(0).select(-math.inf, (x < 0).select(math.nan, x))
    is_plain = (x > 0) & (x < math.inf)
    return k, is_plain.select(f - s * (f - rest), special)


def _log(x: Scalar) -> Scalar:
    k, rest = _split_log(x)
    high, low = _cody_waite(_LN2, _by_type(x, 14, 38), 2)
    return k * high + (rest + k * low)


def _log2(x: Scalar) -> Scalar:
    k, rest = _split_log(x)
    return k + rest * (1 / math.log(2))


def _log1p(x: Scalar) -> Scalar:
    total = x + 1
    lost = ((total > 0) & (total < 2.0**60)).select((x - (total - 1)) / total, 0)
    return copy_sign(_log(total) + lost, (x < -1).select(1, x))


def _precise_log2(x: Scalar) -> DoubleDouble:
    """Of a positive f64. A power magnifies its error up to a thousand times."""
    k, f = _split_exponent(x)
    zero, below = x.like(0), DoubleDouble.sum(f, x.like(2))
    first = f / below.high
    near = below.times(DoubleDouble(first, zero))
    s = DoubleDouble(first, (f - near.high - near.low) / below.high)
    square = s.times(s)
    rest = square.high * _series(square.high, [1 / (2 * n + 5) for n in range(11)])
    series = DoubleDouble.of(Fraction(1, 3), x).plus(DoubleDouble(rest, zero))
    half = s.plus(s.times(square).times(series))
    return DoubleDouble(k, zero).plus(half.times(DoubleDouble.of(2 / _LN2, x)))


def _pow(x: Scalar, y: Scalar) -> Scalar:
    """In f64, which has bits to spare for the logarithm of an f32."""
    type, x, y = x.type, convert(x, "f64"), convert(y, "f64")
    k, rest = _split_log(abs(x))
    # The whole part of the exponent is kept apart, so that powers of two come out exact.
    if type == "f64":
        high, low = _precise_log2(abs(x)).times(DoubleDouble(y, y.like(0)))
    else:
        high, low = k * y, rest * (1 / math.log(2)) * y
    whole = evaluate("trunc", _clamp(high, 4000))
    fraction = (high - whole) + low
    more = evaluate("floor", fraction + 0.5)
    size = _scale(_small_expm1((fraction - more) * math.log(2)) + 1, _clamp(whole + more, 1100))
    rough = (k + rest * (1 / math.log(2))) * y
    size = (rough > 1100).select(math.inf, (rough < -1100).select(0, size))
    is_whole = evaluate("floor", y).equals(y)
    is_odd = is_whole & ~evaluate("floor", y * 0.5).equals(y * 0.5)
    size = abs(x).equals(1).select(y.is_nan.select(y, 1), size)
    result = ((x < 0) & (x > -math.inf) & ~is_whole | x.is_nan).select(math.nan, size)
    result = is_odd.select(copy_sign(result, x), result)
    return convert((y.equals(0) | x.equals(1)).select(1, result), type)


def _reduce_angle(x: Scalar) -> tuple[Scalar, Scalar]:
    """The nearest multiple of π/2, whose two lowest bits are the quadrant, and the remainder."""

    def near() -> tuple[Scalar, Scalar]:
        k = evaluate("floor", x * (2 / math.pi) + 0.5)
        high = evaluate("trunc", k * 2.0**-26) * 2.0**26
        low, r = k - high, x
        for piece in _cody_waite(_HALF_PI, 25, 5):
            r = r - high * piece - low * piece
        return _to_integer(low), x.equals(0).select(x, r)

    def far() -> tuple[Scalar, Scalar]:
        quadrant, r = reduce_large_angle(abs(x))
        r = (abs(x) < math.inf).select(r, math.nan)
        return x.is_negative.select(0 - quadrant, quadrant), x.is_negative.select(-r, r)

    quadrant, r = x.code.branch(abs(x) < _LARGE_ANGLE, near, far, ["i64", "f64"])
    return quadrant, r


def _sine(quadrant: Scalar, r: Scalar, more: int = 0) -> Scalar:
    """Of a reduced angle plus `more` times π/2."""
    square, quadrant = r * r, quadrant + more
    sine = r * _series(square, [(-1) ** n / math.factorial(2 * n + 1) for n in range(10)])
    cosine = _series(square, [(-1) ** n / math.factorial(2 * n) for n in range(10)])
    value = quadrant.resize(1).select(cosine, sine)
    return (quadrant >> 1).resize(1).select(-value, value)


def _tangent(x: Scalar) -> Scalar:
    reduced = _reduce_angle(x)
    return _sine(*reduced) / _sine(*reduced, 1)


def _atan2(y: Scalar, x: Scalar) -> Scalar:
    a, b = abs(y), abs(x)
    is_steep = a > b
    t = a.equals(b).select(a.equals(0).select(a, 1), is_steep.select(b, a) / is_steep.select(a, b))
    is_far = t > 0.5
    t = is_far.select((t - 1) / (t + 1), t)
    angle = t * _series(t * t, [(-1) ** n / (2 * n + 1) for n in range(_by_type(x, 12, 26))])
    angle = is_far.select(angle + math.pi / 4, angle)
    angle = is_steep.select(math.pi / 2 - angle, angle)
    return copy_sign(x.is_negative.select(math.pi - angle, angle), y)


def _half_exp(x: Scalar) -> Scalar:
    k, f = _split_exp(x)
    return _scale(f + 1, k - 1)


def _sinh(x: Scalar) -> Scalar:
    e = _expm1(abs(x))
    return copy_sign((abs(x) < 30).select((e + e / (e + 1)) * 0.5, _half_exp(abs(x))), x)


def _cosh(x: Scalar) -> Scalar:
    half = _half_exp(abs(x))
    return half + 0.25 / half


def _tanh(x: Scalar) -> Scalar:
    e = _expm1(_at_most(abs(x), 20) * 2)
    return copy_sign(e / (e + 2), x)


def _asinh(x: Scalar) -> Scalar:
    a = abs(x)
    near = _log1p(a + a * a / (_sqrt(a * a + 1) + 1))
    return copy_sign((a > 2.0**28).select(_log(a) + math.log(2), near), x)


def _acosh(x: Scalar) -> Scalar:
    near = (x < 1).select(math.nan, _log1p(x - 1 + _sqrt((x - 1) * (x + 1))))
    return (x > 2.0**28).select(_log(x) + math.log(2), near)


def _cbrt(x: Scalar) -> Scalar:
    a = abs(x)
    root = _exp2(_log2(a) / 3)
    root -= (root - a / (root * root)) / 3
    return ((a > 0) & (a < math.inf)).select(copy_sign(root, x), x)


@functools.cache
def _erfc_coefficients(count: int) -> list[float]:
    """Chebyshev's for (x + 3) exp(x²) erfc(x) in (x - 4) / (x + 3), by its continued fraction."""

    def tail(t: float) -> float:
        x = fraction = (4 + 3 * t) / (1 - t)
        for n in range(1500, 0, -1):
            fraction = x + n / 2 / fraction
        return (x + 3) / math.sqrt(math.pi) / fraction

    def cosine(n: int, point: int) -> float:
        angle = n * (2 * point + 1) % (4 * count)  # reduced exactly, to keep the last bits
        return math.sin(math.pi * (abs(angle - 2 * count) - count) / (2 * count))

    samples = list(enumerate(tail(cosine(1, point)) for point in range(count)))
    return [math.fsum(v * cosine(n, k) for k, v in samples) * 2 / count for n in range(count)]


def _erfc_tail(x: Scalar) -> Scalar:
    """erfc, from 0.5 up."""
    x = _at_most(x, 30)
    t, first, second = (x - 4) / (x + 3), x.like(0), x.like(0)
    constant, *others = _erfc_coefficients(_by_type(x, 11, 24))
    for coefficient in reversed(others):
        first, second = (t + t) * first - second + coefficient, first
    high = evaluate("floor", x * 64) * (1 / 64)  # whose square is exact
    factor = (t * first - second + constant / 2) / (x + 3)
    return factor * _exp((high - x) * (high + x)) * _exp(-(high * high))


def _small_erf(x: Scalar) -> Scalar:
    terms = [(-1) ** n / math.factorial(n) / (2 * n + 1) for n in range(_by_type(x, 11, 19))]
    return x * _series(x * x, [term * 2 / math.sqrt(math.pi) for term in terms])


def _erfc(x: Scalar) -> Scalar:
    tail = _erfc_tail(abs(x))
    return (abs(x) < 0.5).select(1 - _small_erf(x), (x < 0).select(2 - tail, tail))


def _round(x: Scalar) -> Scalar:
    whole = evaluate("trunc", abs(x))
    return copy_sign((abs(x) - whole >= 0.5).select(whole + 1, whole), x)


def _remainder(x: Scalar, y: Scalar) -> Scalar:
    """By long division, in which every step is exact."""
    a, b, loop = abs(x), abs(y), x.code.loop
    is_defined = (a < math.inf) & (b > 0)
    divides = is_defined & (b <= a)
    (top,) = loop([b], lambda s: (divides & (s[0] * 2 <= a), s), lambda s: [s[0] * 2])
    rest, _ = loop(
        [a, top],
        lambda s: (divides & (s[1] >= b), s),
        lambda s: [(s[0] >= s[1]).select(s[0] - s[1], s[0]), s[1] * 0.5],
    )
    return is_defined.select(copy_sign(rest, x), math.nan)


def _in_double(formula: Callable[..., Scalar]) -> Callable[..., Scalar]:
    return lambda *xs: convert(formula(*(convert(x, "f64") for x in xs)), xs[0].type)


_FORMULAS: dict[str, Callable[..., Scalar]] = {
    "acos": lambda x: _atan2(_sqrt((1 - x) * (x + 1)), x),
    "acosh": _acosh,
    "asin": lambda x: _atan2(x, _sqrt((1 - x) * (x + 1))),
    "asinh": _asinh,
    "atan": lambda x: _atan2(x, x.like(1)),
    "atan2": _atan2,
    "atanh": lambda x: copy_sign(_log1p(abs(x) * 2 / (1 - abs(x))) * 0.5, x),
    "cbrt": _cbrt,
    "cos": _in_double(lambda x: _sine(*_reduce_angle(x), 1)),
    "cosh": _cosh,
    "erf": lambda x: (abs(x) < 1).select(_small_erf(x), copy_sign(1 - _erfc_tail(abs(x)), x)),
    "erfc": _erfc,
    "exp": _exp,
    "exp2": _exp2,
    "expm1": _expm1,
    "log": _log,
    "log10": lambda x: _log(x) * (1 / math.log(10)),
    "log1p": _log1p,
    "log2": _log2,
    "powf": _pow,
    "remf": _remainder,
    "round": _round,
    "rsqrt": lambda x: 1 / _sqrt(x),
    "sin": _in_double(lambda x: _sine(*_reduce_angle(x))),
    "sinh": _sinh,
    "tan": _in_double(_tangent),
    "tanh": _tanh,
}
