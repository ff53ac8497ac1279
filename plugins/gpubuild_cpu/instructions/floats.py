"""Floating-point arithmetic. That of 16 bits is done in f32, which then rounds to the same."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce

from gpubuild_cpu.instructions import formats
from gpubuild_cpu.translator.builder import ROUNDINGS, Builder
from gpubuild_cpu.translator.code import Register

TYPES = frozenset(("f32", "f64", "f16", "f16x2", "bf16", "bf16x2", "f32x2"))
_NAN = 0x7FFFFFFF


def _each(b: Builder, type: str, count: int, compute: Callable[..., Register]) -> None:
    (element, bits), flushes = formats.element_of(type), bool(b.take("ftz"))
    rounding, limit = b.take(*ROUNDINGS), b.take("sat", "relu")
    if bits == 16 and rounding not in ("", "rn"):
        raise b.refusal()
    result, *operands = b.operands(1 + count)
    # From sm_100 on, all but the last operand of an f32's sum may be narrower.
    narrow = type == "f32" and count > 1 and b.take("f16", "bf16")
    types, parts = [*[narrow or type] * (count - 1), type], []
    sources = [formats.read_floats(b, *pair, flushes) for pair in zip(operands, types, strict=True)]
    for values in zip(*sources, strict=True):
        with b.rounding(rounding):
            value = compute(*values)
        value = formats.narrow(b, formats.clamp(b, value, limit), element)
        parts.append(formats.flush(b, value, element) if flushes else value)
    b.write(result, b.join(parts, bits), type)


def _arithmetic(stem: str, count: int, b: Builder) -> None:
    type = b.need(TYPES)
    b.ignore(*(("approx",) if stem == "sqrt" else ()))
    if stem == "fma" and formats.element_of(type)[1] == 16:
        stem = "fma_to_odd"
    _each(b, type, count, partial(b.op, stem))


def _divide(b: Builder) -> None:
    type = b.need(("f32", "f64"))
    is_fast = type == "f32" and b.take("approx", "full") == "approx"

    def compute(x: Register, y: Register) -> Register:
        if is_fast:  # it multiplies by a reciprocal, which it flushes to zero
            is_large = b.op("flt", 2.0**126, b.op("and", y, _NAN))
            y = b.op("select", b.op("or", b.op("and", y, 1 << 31), math.inf), y, is_large)
        return b.op("fdiv", x, y)

    _each(b, type, 2, compute)


def _reciprocal(of_root: bool, b: Builder) -> None:
    b.ignore("approx")
    _each(
        b, b.need(("f32", "f64")), 1, lambda x: b.op("fdiv", 1.0, b.op("sqrt", x) if of_root else x)
    )


def _function(stem: str, b: Builder) -> None:
    b.need(("approx",))
    is_in_turns = stem in ("sin", "cos") and b.take("2pi")

    def compute(x: Register) -> Register:
        if is_in_turns:
            whole = b.op("fadd", b.op("rni", x), 0.0)  # never -0, so that a zero keeps its sign
            x = b.op("fmul", b.op("fsub", x, whole), math.tau)
        return b.op(stem, x)

    _each(b, b.need(TYPES - {"f64"}), 1, compute)


def _extreme(stem: str, b: Builder) -> None:
    type = b.need(TYPES)
    keeps_nan, xors, is_absolute = (type != "f64" and b.take(m) for m in ("NaN", "xorsign", "abs"))

    def compute(*values: Register) -> Register:
        sizes = [b.op("and", value, _NAN) if is_absolute else value for value in values]
        found = reduce(partial(b.op, stem), sizes)
        if xors:
            signed = b.op("or", found, b.op("and", b.op("xor", *values[:2]), 1 << 31))
            found = b.op("select", _NAN, signed, formats.is_nan(b, found))
        return b.op("select", _NAN, found, formats.is_nan(b, *values)) if keeps_nan else found

    _each(b, type, len(b.operands(3, 4)) - 1, compute)


def _sign(is_absolute: bool, b: Builder) -> None:
    type, flushes = b.need(TYPES), b.take("ftz")
    (element, bits), (result, source) = formats.element_of(type), b.operands(2)
    parts = []
    for part in formats.raw_parts(b, source, type):
        value, sign = formats.flush(b, part, element) if flushes else part, 1 << bits - 1
        parts.append(b.op("and", value, sign - 1) if is_absolute else b.op("xor", value, sign))
    b.write(result, b.join(parts, bits), type)


def _copysign(b: Builder) -> None:
    type = b.need(("f32", "f64"))
    result, *sources = b.operands(3)
    signed, size = (b.read(source, type) for source in sources)
    sign = 1 << size.bits - 1
    b.write(result, b.op("or", b.op("and", signed, sign), b.op("and", size, sign - 1)), type)


def _test(b: Builder) -> None:
    type, (result, source) = b.need(("f32", "f64")), b.operands(2)
    value = b.read(source, type)
    size = b.op("and", value, (1 << value.bits - 1) - 1)
    least, infinity = (1 << 23, 0xFF << 23) if type == "f32" else (1 << 52, 0x7FF << 52)
    ranges = {
        "finite": (0, infinity),
        "infinite": (infinity, infinity + 1),
        "number": (0, infinity + 1),
        "notanumber": (infinity + 1, 1 << value.bits - 1),
        "subnormal": (1, least),
        "normal": (least, infinity),
    }
    low, high = ranges[property := b.need(ranges)]
    found = b.op("ltu", b.op("sub", size, low), high - low)
    if property == "normal":  # PTX counts zeros in
        found = b.op("or", found, b.op("eq", size, 0))
    b.write(result, found, "pred")


HANDLERS: dict[str, Callable[[Builder], None]] = {
    **{name: partial(_arithmetic, f"f{name}", 2) for name in ("add", "sub", "mul")},
    "div": _divide,
    **dict.fromkeys(("fma", "mad"), partial(_arithmetic, "fma", 3)),
    "sqrt": partial(_arithmetic, "sqrt", 1),
    "rcp": partial(_reciprocal, False),
    "rsqrt": partial(_reciprocal, True),
    "ex2": partial(_function, "exp"),
    "lg2": partial(_function, "log"),
    **{name: partial(_function, name) for name in ("sin", "cos", "tanh")},
    "min": partial(_extreme, "fmin"),
    "max": partial(_extreme, "fmax"),
    "abs": partial(_sign, True),
    "neg": partial(_sign, False),
    "copysign": _copysign,
    "testp": _test,
}
