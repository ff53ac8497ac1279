"""Integer arithmetic."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce

from gpubuild_cpu.ptx.syntax import BITS
from gpubuild_cpu.translator.builder import Builder
from gpubuild_cpu.translator.code import Register

TYPES = ("u16", "u32", "u64", "s16", "s32", "s64")
_PAIRS = ("u16x2", "s16x2")


def _each(b: Builder, type: str, count: int, compute: Callable[..., Register]) -> None:
    """`compute` gets the operands with their signs; for a pair, one half at a time."""
    result, *operands = b.operands(1 + count)
    if type not in _PAIRS:
        b.write_integer(result, compute(*(b.read_integer(o, type) for o in operands)), type)
        return
    words = [b.read(operand, type) for operand in operands]
    halves = (compute(*(b.field(w, at, 16, type[0] == "s") for w in words)) for at in (0, 16))
    b.write(result, b.join([b.extend(half, 16, False) for half in halves], 16), type)


def _saturated(b: Builder, stem: str, x: Register, y: Register) -> Register:
    wide = b.op(stem, b.op("sext", x), b.op("sext", y))
    return b.op("low", b.op("mins", b.op("maxs", wide, -(2**31)), 2**31 - 1))


def _sum(b: Builder, stem: str, type: str, takes_carry: bool, x: Register, y: Register) -> Register:
    """Or the difference, whose carry is its borrow."""
    if type == "s32" and b.take("sat"):
        return _saturated(b, stem, x, y)
    first = total = b.op(stem, x, y)
    if takes_carry:
        total = b.op(stem, first, b.resize(b.kernel.carry, x.bits))
    if BITS[type] >= 32 and b.take("cc"):
        steps = [(first, x), (total, first)] if stem == "add" else [(x, y), (first, total)]
        carry = b.op("or", *(b.op("ltu", *step) for step in steps))
        b.assign(b.kernel.carry, b.op("and", carry, 1))
    return total


def _add(stem: str, takes_carry: bool, b: Builder) -> None:
    type = b.need((*TYPES, *_PAIRS))
    _each(b, type, 2, partial(_sum, b, stem, type, takes_carry))


def _product(b: Builder, part: str, type: str, x: Register, y: Register) -> Register:
    bits, sign = BITS[type], type[0]
    if part == "lo" or (part == "wide" and bits == 16):
        return b.op("mul", x, y)
    if bits == 16:
        return b.op("shru", b.op("mul", x, y), 16)
    if bits == 64 and part == "wide":
        raise b.refusal()
    if bits == 64:
        return b.op(f"high{sign}", x, y)
    wide = b.op(f"wide{sign}", x, y)
    return wide if part == "wide" else b.op("high", wide)


def _multiply(adds: bool, takes_carry: bool, b: Builder) -> None:
    type, part = b.need(TYPES), b.take("lo", "hi", "wide") or "lo"
    result, x, y, *addend = b.operands(3 + adds)
    value = _product(b, part, type, b.read_integer(x, type), b.read_integer(y, type))
    type = f"{type[0]}{2 * BITS[type]}" if part == "wide" else type
    if adds:
        value = _sum(b, "add", type, takes_carry, value, b.read(addend[0], type))
    b.write_integer(result, value, type)


def _multiply_24(adds: bool, b: Builder) -> None:
    type, part = b.need(("u32", "s32")), b.need(("lo", "hi"))

    def compute(x: Register, y: Register, *addend: Register) -> Register:
        wide = b.op(f"wide{type[0]}", *(b.extend(v, 24, type == "s32") for v in (x, y)))
        value = b.op("low", b.op("shru", wide, 16 if part == "hi" else 0))
        return _sum(b, "add", type, False, value, *addend) if addend else value

    _each(b, type, 2 + adds, compute)


def _divide(gives_remainder: bool, b: Builder) -> None:
    type = b.need(TYPES)

    def compute(x: Register, y: Register) -> Register:
        quotient = b.op(f"div{type[0]}", x, y)
        return b.op("sub", x, b.op("mul", quotient, y)) if gives_remainder else quotient

    _each(b, type, 2, compute)


def _negate(is_absolute: bool, b: Builder) -> None:
    def compute(x: Register) -> Register:
        negated = b.op("sub", 0, x)
        return b.op("maxs", x, negated) if is_absolute else negated

    _each(b, b.need(("s16", "s32", "s64")), 1, compute)


def _extreme(stem: str, b: Builder) -> None:
    type, rectifies = b.need((*TYPES, *_PAIRS)), b.take("relu")

    def compute(x: Register, y: Register) -> Register:
        value = b.op(stem + type[0], x, y)
        return b.op("maxs", value, 0) if rectifies else value

    _each(b, type, 2, compute)


def _sad(b: Builder) -> None:
    type = b.need(TYPES)

    def compute(x: Register, y: Register, addend: Register) -> Register:
        return b.op("add", addend, b.op("sub", *(b.op(s + type[0], x, y) for s in ("max", "min"))))

    _each(b, type, 3, compute)


def _distances(count: int, b: Builder) -> None:
    """The one video instruction that GPUs still have, and so that CUDA's intrinsics use."""
    _, *are_signed = (b.need(("u32", "s32")) == "s32" for _ in range(3))
    bits, adds = 32 // count, b.take("add")

    def compute(x: Register, y: Register, total: Register) -> Register:
        parts = []
        for at in range(0, 32, bits):
            pair = b.field(x, at, bits, are_signed[0]), b.field(y, at, bits, are_signed[1])
            parts.append(b.op("sub", b.op("maxs", *pair), b.op("mins", *pair)))
        if adds:
            return reduce(partial(b.op, "add"), parts, total)
        return b.join([b.extend(part, bits, False) for part in parts], bits)

    _each(b, "u32", 3, compute)


def _dot(count: int, b: Builder) -> None:
    first = 2 * (count == 2 and b.need(("lo", "hi")) == "hi")
    x_is_signed, y_is_signed = (b.need(("u32", "s32")) == "s32" for _ in range(2))

    def compute(x: Register, y: Register, total: Register) -> Register:
        for at in range(count):
            left = b.field(x, at * 32 // count, 32 // count, x_is_signed)
            total = b.op(
                "add", total, b.op("mul", left, b.field(y, (first + at) * 8, 8, y_is_signed))
            )
        return total

    _each(b, "u32", 3, compute)


HANDLERS: dict[str, Callable[[Builder], None]] = {
    "add": partial(_add, "add", False),
    "addc": partial(_add, "add", True),
    "sub": partial(_add, "sub", False),
    "subc": partial(_add, "sub", True),
    "mul": partial(_multiply, False, False),
    "mad": partial(_multiply, True, False),
    "madc": partial(_multiply, True, True),
    "mul24": partial(_multiply_24, False),
    "mad24": partial(_multiply_24, True),
    "div": partial(_divide, False),
    "rem": partial(_divide, True),
    "neg": partial(_negate, False),
    "abs": partial(_negate, True),
    "min": partial(_extreme, "min"),
    "max": partial(_extreme, "max"),
    "sad": _sad,
    "vabsdiff2": partial(_distances, 2),
    "vabsdiff4": partial(_distances, 4),
    "dp4a": partial(_dot, 4),
    "dp2a": partial(_dot, 2),
}
