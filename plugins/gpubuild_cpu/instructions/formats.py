"""Floats of each format, to and from the f32 or f64 that they are computed in."""

from __future__ import annotations

from gpubuild_cpu.ptx.syntax import BITS, Operand
from gpubuild_cpu.translator.builder import ROUNDINGS, Builder
from gpubuild_cpu.translator.code import Register

# The bits of the exponent and of the fraction.
_NARROW = {"f16": (5, 10), "bf16": (8, 7), "tf32": (8, 10), "e4m3": (4, 3), "e5m2": (5, 2)}


def element_of(type: str) -> tuple[str, int]:
    """A scalar type, or that of a pair's halves; and its bits."""
    return type.removesuffix("x2"), BITS[type] // (2 if type.endswith("x2") else 1)


def raw_parts(
    b: Builder, operand: Operand, type: str, may_be_wider: bool = False
) -> list[Register]:
    value, (element, bits) = b.read(operand, type, may_be_wider), element_of(type)
    return [value] if element == type else [b.field(value, at, bits) for at in (0, bits)]


def flush(b: Builder, value: Register, element: str) -> Register:
    """A subnormal becomes a zero of its sign."""
    if element == "f32":
        return b.op("flush", value)
    exponent = b.op("and", value, {"f16": 0x7C00, "bf16": 0x7F80, "f64": 0x7FF << 52}[element])
    zero = b.op("and", value, 1 << BITS[element] - 1)
    return b.op("select", value, zero, b.op("ne", exponent, 0))


def widen(b: Builder, value: Register, element: str) -> Register:
    if element in ("bf16", "e5m2"):
        value = b.op("shl", value, 16 if element == "bf16" else 8)
    if element in ("f16", "e5m2", "e4m3"):
        value = b.op("from_e4m3_" if element == "e4m3" else "from_f16_", value)
    return value


def read_floats(b: Builder, operand: Operand, type: str, flushes: bool) -> list[Register]:
    element = element_of(type)[0]
    parts = raw_parts(b, operand, type)
    return [widen(b, flush(b, part, element) if flushes else part, element) for part in parts]


def narrow(
    b: Builder, value: Register, element: str, rounding: str = "rn", saturates: bool = False
) -> Register:
    if element == "f64":
        return value if value.bits == 64 else b.op("to_f64_", value)
    if element == "f32":
        with b.rounding(rounding if value.bits == 64 else ""):
            return value if value.bits == 32 else b.op("to_f32_", value)
    if element in ("f16", "bf16") and (value.bits, rounding or "rn", saturates) == (
        32,
        "rn",
        False,
    ):
        return b.op(f"to_{element}_", value)
    exponent, fraction = _NARROW[element]
    mode = (*ROUNDINGS, "rna").index(rounding or "rn")
    bits = b.op(
        "narrow", narrow(b, value, "f64"), exponent | fraction << 8 | mode << 16 | saturates << 24
    )
    return b.op("shl", bits, 13) if element == "tf32" else bits


def clamp(b: Builder, value: Register, how: str) -> Register:
    """`sat` takes a NaN to 0, and `relu` leaves it."""
    if how == "sat":
        return b.op("fmin", b.op("fmax", value, 0.0), 1.0)
    return b.op("select", 0, value, b.op("fle", value, 0.0)) if how == "relu" else value


def is_nan(b: Builder, *values: Register) -> Register:
    found = b.op("feq", values[0], values[0])
    for value in values[1:]:
        found = b.op("and", found, b.op("feq", value, value))
    return b.invert(found)
