"""Moves, logic, shifts and bit fields."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from gpubuild_cpu.instructions import integers
from gpubuild_cpu.ptx.syntax import BITS, Group, Number, Operand
from gpubuild_cpu.translator.builder import Builder, storage
from gpubuild_cpu.translator.code import Register

_BITS = ("b16", "b32", "b64")
_WORDS = ("u32", "u64", "s32", "s64")
MOVED = ("pred", *_BITS, *integers.TYPES, "f32", "f64")
# prmt's selector for each value of the two bits that a mode looks at, the first lowest.
_PERMUTATIONS = {
    "f4e": 0x6543_5432_4321_3210,
    "b4e": 0x0123_7012_6701_5670,
    "rc8": 0x3333_2222_1111_0000,
    "ecl": 0x3333_3222_3211_3210,
    "ecr": 0x3210_2210_1110_0000,
    "rc16": 0x3232_1010_3232_1010,
}


def _move(b: Builder) -> None:
    type, vector = b.need((*MOVED, "b8", "u8", "s8")), b.take("v2", "v4")
    result, source = b.operands(2)
    if vector:
        results, sources = (b.items(operand, int(vector[1])) for operand in (result, source))
        values = [b.op("mov", b.read(operand, type)) for operand in sources]
        for operand, value in zip(results, values, strict=True):
            b.write(operand, value, type)
        return
    parts = next((o.items for o in (result, source) if isinstance(o, Group)), [source])
    if len(parts) not in (1, 2, 4) or (len(parts) > 1 and BITS[type] < 8 * len(parts)):
        raise b.misuse("number of elements")
    bits = BITS[type] // len(parts)
    if len(parts) == 1:
        b.write(result, b.read(source, type), type)
    elif isinstance(result, Group):
        whole = b.read(source, type)
        for index, part in enumerate(parts):
            b.write(part, b.field(whole, index * bits, bits), f"b{bits}")
    else:
        b.write(result, b.join([b.read(part, f"b{bits}") for part in parts], bits), type)


def _logic(stem: str, b: Builder) -> None:
    type = b.need(("pred", *_BITS))
    result, x, y = b.operands(3)
    b.write(result, b.op(stem, b.read(x, type), b.read(y, type)), type)


def _not(is_logical: bool, b: Builder) -> None:
    type = b.need(("pred", *_BITS))
    result, source = b.operands(2)
    value = b.read(source, type)
    if is_logical:
        value = b.op("select", b.constant(1, value.bits), 0, b.op("eq", value, 0))
    else:
        value = b.op("xor", value, -1 if type == "pred" else (1 << BITS[type]) - 1)
    b.write(result, value, type)


def _truth_table(b: Builder, table: int, inputs: Sequence[Register]) -> Register:
    """The first input chooses the upper half of the table."""
    half = 1 << len(inputs) >> 1
    ones = (1 << half) - 1
    if not inputs or table in (0, ones << half | ones):
        return b.constant(-(table & 1))
    first, low, high = inputs[0], table & ones, table >> half
    if low == high:
        return _truth_table(b, low, inputs[1:])
    if high == ones or low == 0:
        rest = _truth_table(b, low if high == ones else high, inputs[1:])
        return b.op("or" if high == ones else "and", first, rest)
    when_set, when_clear = (_truth_table(b, part, inputs[1:]) for part in (high, low))
    return b.op("or", b.op("and", first, when_set), b.op("and", b.invert(first), when_clear))


def _lop3(b: Builder) -> None:
    type = b.need(("b32",))
    result, *sources, table = b.operands(5)
    inputs = [b.read(source, type) for source in sources]
    b.write(result, _truth_table(b, b.integer(table, range(256)), inputs), type)


def _amount(b: Builder, operand: Operand, bits: int, mask: int = 2**32 - 1) -> Register:
    """A count of bits, as wide as what it is used on."""
    if isinstance(operand, Number):
        return b.constant(b.integer(operand, range(-(2**32), 2**32)) & mask, bits)
    value = b.read(operand, "u32")
    return b.resize(value if mask >> 31 else b.op("and", value, mask), bits)


def _shift(is_left: bool, b: Builder) -> None:
    type = b.need(_BITS if is_left else (*_BITS, *integers.TYPES))
    result, source, amount = b.operands(3)
    stem = "shl" if is_left else "shrs" if type[0] == "s" else "shru"
    value = b.op(stem, b.read_integer(source, type), _amount(b, amount, storage(type)))
    b.write_integer(result, value, type)


def _limited(b: Builder, mode: str, operand: Operand) -> Register:
    value = b.read(operand, "u32")
    return b.op("minu", value, 32) if mode == "clamp" else b.op("and", value, 31)


def _funnel(b: Builder) -> None:
    type, is_left, mode = b.need(("b32",)), b.need("lr") == "l", b.need(("clamp", "wrap"))
    result, low, high, amount = b.operands(4)
    pair = b.op("pack", b.read(low, type), b.read(high, type))
    shifted = b.op("shl" if is_left else "shru", pair, b.op("zext", _limited(b, mode, amount)))
    b.write(result, b.op("high" if is_left else "low", shifted), type)


def _ones(b: Builder, count: Register) -> Register:
    return b.invert(b.op("shl", b.constant(-1, count.bits), count))


def _extended(b: Builder, value: Register, count: Register, is_signed: bool) -> Register:
    """Its low bits, of which there may be none, or more than it has."""
    if not is_signed:
        return b.op("and", value, _ones(b, count))
    unused = b.op("sub", value.bits, b.op("minu", count, value.bits))
    return b.op("shrs", b.op("shl", value, unused), unused)


def _extract(b: Builder) -> None:
    type = b.need(_WORDS)
    result, source, *field = b.operands(4)
    start, count = (_amount(b, operand, BITS[type], 0xFF) for operand in field)
    value = b.op(f"shr{type[0]}", b.read(source, type), start)
    b.write(result, _extended(b, value, count, type[0] == "s"), type)


def _insert(b: Builder) -> None:
    type = b.need(("b32", "b64"))
    result, source, into, *field = b.operands(5)
    start, count = (_amount(b, operand, BITS[type], 0xFF) for operand in field)
    mask = b.op("shl", _ones(b, count), start)
    inserted = b.op("and", b.op("shl", b.read(source, type), start), mask)
    b.write(result, b.op("or", inserted, b.op("and", b.read(into, type), b.invert(mask))), type)


def _szext(b: Builder) -> None:
    type, mode = b.need(("u32", "s32")), b.need(("clamp", "wrap"))
    result, source, count = b.operands(3)
    value = _extended(b, b.read(source, type), _limited(b, mode, count), type == "s32")
    b.write(result, value, type)


def _mask(b: Builder) -> None:
    type, mode = b.need(("b32",)), b.need(("clamp", "wrap"))
    result, start, count = b.operands(3)
    b.write(result, b.op("shl", _ones(b, _limited(b, mode, count)), _limited(b, mode, start)), type)


def _count(stem: str, b: Builder) -> None:
    type = b.need(("b32", "b64"))
    result, source = b.operands(2)
    value = b.op(stem, b.resize(b.read(source, type), 64))
    if type == "b32" and stem != "popc":
        value = b.op("high", value) if stem == "brev" else b.op("sub", value, 32)
    b.write(result, value, type if stem == "brev" else "u32")


def _find(b: Builder) -> None:
    type, gives_shift = b.need(_WORDS), b.take("shiftamt")
    result, source = b.operands(2)
    value = b.read(source, type)
    if type[0] == "s":
        value = b.op("xor", value, b.op("shrs", value, value.bits - 1))
    place = b.op("sub", 63, b.op("clz", b.resize(value, 64)))
    if gives_shift:
        place = b.op("select", b.op("sub", value.bits - 1, place), -1, b.op("ne", value, 0))
    b.write(result, place, "u32")


def _find_nth(b: Builder) -> None:
    """By bisection; a search downwards is one upwards among the reversed bits."""
    type, (result, *sources) = b.need(("b32",)), b.operands(4)
    mask, base, offset = (b.read(source, type) for source in sources)
    is_down = b.op("lts", offset, 0)
    turn, count = b.op("and", is_down, 31), b.op("maxs", offset, b.op("sub", 0, offset))
    mask = b.op("select", b.op("high", b.op("brev", b.op("zext", mask))), mask, is_down)
    searched = b.op("shl", b.op("select", 1, -1, b.op("eq", offset, 0)), b.op("xor", base, turn))
    mask, place = b.op("and", mask, searched), b.constant(0)
    for step in (32, 16, 8, 4, 2, 1):
        further = b.op("add", place, step)
        below = b.op("popc", b.op("zext", b.op("and", mask, _ones(b, further))))
        place = b.op("select", further, place, b.op("ltu", below, b.op("maxu", count, 1)))
    b.write(result, b.op("select", b.op("xor", place, turn), -1, b.op("ltu", place, 32)), type)


def _permute(b: Builder) -> None:
    type, mode = b.need(("b32",)), b.take(*_PERMUTATIONS)
    result, *sources = b.operands(4)
    x, y, selector = (b.read(source, type) for source in sources)
    if mode:
        shift = b.op("zext", b.op("shl", b.op("and", selector, 3), 4))
        selector = b.op("low", b.op("shru", _PERMUTATIONS[mode], shift))
    b.write(result, b.op("permute", x, y, selector), type)


HANDLERS: dict[str, Callable[[Builder], None]] = {
    "mov": _move,
    **{stem: partial(_logic, stem) for stem in ("and", "or", "xor")},
    "not": partial(_not, False),
    "cnot": partial(_not, True),
    "lop3": _lop3,
    "shl": partial(_shift, True),
    "shr": partial(_shift, False),
    "shf": _funnel,
    "bfe": _extract,
    "bfi": _insert,
    "szext": _szext,
    "bmsk": _mask,
    **{stem: partial(_count, stem) for stem in ("popc", "clz", "brev")},
    "bfind": _find,
    "fns": _find_nth,
    "prmt": _permute,
}
