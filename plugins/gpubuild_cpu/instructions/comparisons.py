"""Comparisons and selections."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gpubuild_cpu.instructions import bits, floats, formats, integers
from gpubuild_cpu.ptx.syntax import BITS, Group, Operand
from gpubuild_cpu.translator.builder import Builder
from gpubuild_cpu.translator.code import Register

_COMPARED = (*integers.TYPES, "b16", "b32", "b64", *floats.TYPES)
_UNSIGNED = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
_ORDERED = ("eq", "ne", "lt", "le", "gt", "ge")
# Each of these holds where an ordered one does not.
_UNORDERED = {"equ": "ne", "neu": "eq", "ltu": "ge", "leu": "gt", "gtu": "le", "geu": "lt"}
_ONE = {"f32": 0x3F800000, "f16": 0x3C00, "bf16": 0x3F80}


def _compare(b: Builder, relation: str, kind: str, x: Register, y: Register) -> Register:
    """`kind` is `f`, `s` or `u`."""
    if relation in _UNORDERED:
        return b.invert(_compare(b, _UNORDERED[relation], kind, x, y))
    if relation in ("nan", "num"):
        return formats.is_nan(b, x, y) if relation == "nan" else b.invert(formats.is_nan(b, x, y))
    if relation[0] == "g":
        relation, x, y = f"l{relation[1]}", y, x
    if kind != "f":
        return b.op(relation + kind * (relation[0] == "l"), x, y)
    if relation == "ne":
        return b.op("or", b.op("flt", x, y), b.op("flt", y, x))
    return b.op(f"f{relation}", x, y)


def _comparisons(b: Builder, type: str, operands: Sequence[Operand]) -> list[Register]:
    """One, or one for each half."""
    if type in floats.TYPES:
        relation, flushes = b.need((*_ORDERED, *_UNORDERED, "nan", "num")), bool(b.take("ftz"))
        sides = [formats.read_floats(b, operand, type, flushes) for operand in operands]
        return [_compare(b, relation, "f", *pair) for pair in zip(*sides, strict=True)]
    relation = b.need((*_ORDERED, *_UNSIGNED))
    kind = "s" if type[0] == "s" and relation not in _UNSIGNED else "u"
    x, y = (b.read_integer(operand, type) for operand in operands)
    return [_compare(b, _UNSIGNED.get(relation, relation), kind, x, y)]


def _setp(b: Builder) -> None:
    type, logic = b.need(_COMPARED), b.take("and", "or", "xor")
    result, *operands = b.operands(4 if logic else 3)
    results = result.items if isinstance(result, Group) else (result,)
    found = _comparisons(b, type, operands[:2])
    if len(results) > len(found):
        found.append(b.invert(found[0]))
    if len(results) != len(found):
        raise b.misuse()
    if logic:
        other = b.read(operands[2], "pred")
        found = [b.op(logic, each, other) for each in found]
    for operand, value in zip(results, found, strict=True):
        b.write(operand, value, "pred")


def _set(b: Builder) -> None:
    own, type, logic = b.need(_COMPARED), b.need(_COMPARED), b.take("and", "or", "xor")
    result, *operands = b.operands(4 if logic else 3)
    found = _comparisons(b, type, operands[:2])
    if BITS[own] not in (16, 32):
        raise b.refusal()
    if logic:
        found = [b.op(logic, each, b.read(operands[2], "pred")) for each in found]
    width = BITS[own] // len(found)
    true = _ONE.get(own.removesuffix("x2"), (1 << width) - 1)
    b.write(result, b.join([b.op("and", each, true) for each in found], width), own)


def _selp(b: Builder) -> None:
    type = b.need(bits.MOVED)
    result, x, y, condition = b.operands(4)
    b.write(
        result, b.op("select", b.read(x, type), b.read(y, type), b.read(condition, "pred")), type
    )


def _slct(b: Builder) -> None:
    type, tested = b.need(bits.MOVED), b.need(("s32", "f32"))
    result, x, y, operand = b.operands(4)
    (sign,) = formats.read_floats(b, operand, tested, bool(b.take("ftz")))
    condition = b.op("fle" if tested == "f32" else "les", 0, sign)
    b.write(result, b.op("select", b.read(x, type), b.read(y, type), condition), type)


HANDLERS: dict[str, Callable[[Builder], None]] = {
    "setp": _setp,
    "set": _set,
    "selp": _selp,
    "slct": _slct,
}
