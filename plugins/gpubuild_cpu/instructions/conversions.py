"""cvt."""

from __future__ import annotations

from collections.abc import Callable

from gpubuild_cpu.instructions import formats, integers
from gpubuild_cpu.ptx.syntax import BITS, Operand
from gpubuild_cpu.translator.builder import ROUNDINGS, Builder, storage
from gpubuild_cpu.translator.code import Register

_INTEGERS = (*integers.TYPES, "u8", "s8")
_FLOATS = ("f16", "bf16", "tf32", "f32", "f64", "f16x2", "bf16x2", "e4m3x2", "e5m2x2")
_TO_WHOLE = ("rni", "rzi", "rmi", "rpi")


def _range_of(type: str) -> tuple[int, int]:
    bits = int(type[1:])
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if type[0] == "s" else (0, (1 << bits) - 1)


def _saturate(b: Builder, value: Register, source: str, type: str) -> Register:
    (low, high), (lowest, highest) = _range_of(type), _range_of(source)
    value = b.op("maxs", value, low) if lowest < low else value
    return b.op(f"min{source[0]}", value, high) if highest > high else value


def _floats(
    b: Builder, operands: tuple[Operand, ...], source: str, flushes: bool
) -> list[Register]:
    """The first operand is the upper half."""
    element = formats.element_of(source)[0]
    parts = [part for o in reversed(operands) for part in formats.raw_parts(b, o, source, True)]
    return [formats.widen(b, b.op("flush", p) if flushes else p, element) for p in parts]


def _to_integer(b: Builder, type: str, source: str, operand: Operand) -> Register:
    if source in _INTEGERS:
        value = b.read_integer(operand, source, True)
        value = _saturate(b, value, source, type) if b.take("sat") else value
        return b.resize(value, storage(type), source[0] == "s")
    b.ignore("sat")
    if source.endswith("x2"):
        raise b.refusal()
    (value,) = _floats(b, (operand,), source, bool(b.take("ftz")) and source == "f32")
    value, bits = b.op(b.need(_TO_WHOLE), value), BITS[type]
    if value.bits == 32 and (type == "s32" or bits < 32):
        return _saturate(b, b.op("to_s32_", value), "s32", type)
    nan = 1 << bits - 1 if source == "f64" or bits == 64 else 0
    whole = b.op(
        "to_integer", formats.narrow(b, value, "f64"), -bits if type[0] == "s" else bits, nan
    )
    return b.resize(whole, storage(type))


def _from_integer(b: Builder, type: str, source: str, operand: Operand, rounding: str) -> Register:
    """In f32 or f64, such that narrowing it rounds once."""
    value, is_signed = b.read_integer(operand, source, True), source[0] == "s"
    if BITS[source] < 32 or (source == "s32" and type == "f32"):
        with b.rounding(rounding):
            return b.op("from_s32_", value)
    value, sign = b.resize(value, 64, is_signed), "signed" if is_signed else "unsigned"
    if BITS[source] == 64 and type != "f64":
        return b.op(f"{sign}_to_odd", value)
    with b.rounding(rounding):
        return b.op(f"from_{sign if BITS[source] == 64 else 'signed'}", value)


def _convert(b: Builder) -> None:
    type, source = (b.need((*_INTEGERS, *_FLOATS)) for _ in range(2))
    result, *rest = b.operands(3 if type.endswith("x2") and not source.endswith("x2") else 2)
    if type in _INTEGERS:
        return b.write_integer(result, _to_integer(b, type, source, rest[0]), type)
    (element, bits), flushes = formats.element_of(type), bool(b.take("ftz"))
    rounding = b.take(*ROUNDINGS, *(("rna",) if type == "tf32" else ()))
    if source in _INTEGERS:
        values = [_from_integer(b, type, source, rest[0], rounding.removesuffix("a"))]
    else:
        values = _floats(b, tuple(rest), source, flushes and source == "f32")
        if whole := b.take(*_TO_WHOLE):
            values = [b.op(whole, value) for value in values]
    if len(values) * bits != BITS[type]:
        raise b.refusal()
    limit, saturates = b.take("sat", "relu"), element not in ("f32", "f64") and b.take("satfinite")
    clamped = (formats.clamp(b, value, limit) for value in values)
    parts = [formats.narrow(b, value, element, rounding, bool(saturates)) for value in clamped]
    parts = [b.op("flush", part) if flushes and type == "f32" else part for part in parts]
    return b.write(result, b.join(parts, bits), type)


def _pack(b: Builder) -> None:
    b.need(("sat",))
    type = b.need([f"{sign}{bits}" for sign in "us" for bits in (2, 4, 8, 16)])
    bits, source = int(type[1:]), b.need(("s32",))
    result, *operands = b.operands(3 if bits == 16 else 4)
    parts = [_saturate(b, b.read(operand, source), source, type) for operand in operands[1::-1]]
    value = b.join([b.extend(part, bits, False) for part in parts], bits)
    if bits < 16:
        value = b.op("or", value, b.op("shl", b.read(operands[2], b.need(("b32",))), 2 * bits))
    b.write(result, value, "b32")


HANDLERS: dict[str, Callable[[Builder], None]] = {"cvt": _convert, "cvt.pack": _pack}
