"""The `math` dialect, cut down to what math libraries have: functions of f32 and f64 scalars."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import cast, compare, compute, select
from gpubuild_lower import values

LIBRARY_OPS = (
    "arith.remf",
    *(
        f"math.{name}"
        for name in (
            *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "ceil", "cos"),
            *("cosh", "erf", "erfc", "exp", "exp2", "expm1", "floor", "log", "log10", "log1p"),
            *("log2", "powf", "round", "roundeven", "rsqrt", "sin", "sinh", "sqrt", "tan", "tanh"),
            *("trunc", "absf", "copysign"),
        )
    ),
)
_MOST_UNROLLED_POWER = 4


def _create_like(
    op: ir.Operation, name: str, operands: Sequence[ir.Value], type: ir.Type
) -> ir.Value:
    flags = {key: op.attributes[key] for key in ("fastmath",) if key in op.attributes}
    return rewrite.create(name, operands, [type], regions=0, **flags).result


def _integer_power(base: ir.Value, exponent: ir.Value) -> ir.Value:
    def step(result: ir.Value, square: ir.Value, left: ir.Value) -> list[ir.Value]:
        result = select(values.resize(left, 1), compute("muli", result, square), result)
        return [result, compute("muli", square, square), compute("shrui", left, 1)]

    start = [rewrite.constant(1, base.type), base, exponent]
    power = rewrite.repeat(start, lambda *state: compare("ne", state[2], 0), step)[0]
    # The loop is right for 1 and -1 whatever the sign, and any other reciprocal rounds to zero.
    is_unit = compare("eq", compute("math.absi", base), 1)
    return select(compute("ori", compare("sge", exponent, 0), is_unit), power, 0)


def _float_power(op: ir.Operation) -> list[ir.Value]:
    base, exponent = op.operands
    element = values.element_of(base.type)
    wide = cast("extf", base, element if element.width > 32 else ir.F32Type.get())
    if 0 < (count := rewrite.constant_of(exponent) or 0) <= _MOST_UNROLLED_POWER:
        power = wide
        for _ in range(count - 1):
            power = compute("mulf", power, wide)
    else:
        # A large exponent loses its last bit as a float, so the sign is found apart.
        real = cast("sitofp", exponent, values.element_of(wide.type))
        size = _create_like(op, "math.powf", [compute("math.absf", wide), real], wide.type)
        power = select(values.resize(exponent, 1), compute("math.copysign", size, wide), size)
    return [cast("truncf", power, element)]


def _floor_division(op: ir.Operation) -> list[ir.Value]:
    """MLIR's own is wrong past 64 bits."""
    quotient, rest = (compute(name, *op.operands) for name in ("divsi", "remsi"))
    is_negative = compare("slt", compute("xori", *op.operands), 0)
    was_rounded_up = compute("andi", is_negative, compare("ne", rest, 0))
    return [select(was_rounded_up, compute("subi", quotient, 1), quotient)]


def _clamp(op: ir.Operation) -> list[ir.Value]:
    value, low, high = op.operands
    return [compute("maximumf", compute("minimumf", value, high), low)]


def _sine_and_cosine(op: ir.Operation) -> list[ir.Value]:
    return [
        _create_like(op, f"math.{n}", list(op.operands), op.results[0].type) for n in ("sin", "cos")
    ]


def _classify(op: ir.Operation) -> list[ir.Value]:
    (value,), element = op.operands, values.element_of(op.operands[0].type)
    if op.name == "math.isnan":
        return [compare("uno", value, value)]
    size = compute("math.absf", value)
    if op.name == "math.isinf":
        return [compare("oeq", size, math.inf)]
    is_finite = compare("olt", size, math.inf)
    if op.name == "math.isfinite":
        return [is_finite]
    # The least normal number has the lowest of the exponent's bits, which infinity all has.
    ones = values.to_bits(rewrite.constant(math.inf, value.type), element.width)
    least = values.from_bits(compute("andi", ones, compute("subi", 0, ones)), element)
    return [compute("andi", is_finite, compare("oge", size, least))]


_COMPOSITES: dict[str, Callable[[ir.Operation], list[ir.Value]]] = {
    "math.ipowi": lambda op: [values.for_each_element(_integer_power, *op.operands)],
    "math.fpowi": _float_power,
    "arith.floordivsi": _floor_division,
    "math.clampf": _clamp,
    **dict.fromkeys(("math.isnan", "math.isinf", "math.isfinite", "math.isnormal"), _classify),
    "math.sincos": _sine_and_cosine,
}
COMPOSITE_OPS = tuple(_COMPOSITES)


def expand_composite(op: ir.Operation) -> None:
    with rewrite.before(op):
        results = _COMPOSITES[op.name](op)
    rewrite.replace_op(op, results)


def is_vector_or_narrow(op: ir.Operation) -> bool:
    type = op.operands[0].type
    return isinstance(type, ir.VectorType) or values.width_of(type) < 32


def scalarize(op: ir.Operation) -> None:
    """Take a vector apart, and compute a narrow float as an f32."""
    element = values.element_of(op.result.type)
    wide_type = element if element.width >= 32 else ir.F32Type.get()

    def scalar(*operands: ir.Value) -> ir.Value:
        wide = [cast("extf", operand, wide_type) for operand in operands]
        return cast("truncf", _create_like(op, op.name, wide, wide_type), element)

    with rewrite.before(op):
        value = values.for_each_element(scalar, *op.operands)
    rewrite.replace_op(op, [value])


def call_libm(op: ir.Operation) -> None:
    """MLIR would lower `expm1` and `log1p` by their formulas, which lose all accuracy near zero."""
    type = op.result.type
    if (suffix := {"f32": "f", "f64": ""}.get(str(type))) is not None:
        with rewrite.before(op):
            call = values.call(op.name.removeprefix("math.") + suffix, list(op.operands), [type])
        rewrite.replace_op(op, call.results)
