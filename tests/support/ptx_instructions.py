"""What PTX's instructions on registers compute, after the manual's pseudocode.

A case's `compute` takes the bits of each operand, and gives those of the result, or None where the
manual leaves it open.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

from support import ptx_floats as floats
from support.ptx_floats import FORMATS, decode, encode

ROUNDINGS = ("rn", "rz", "rm", "rp")
INTEGERS = ("u16", "s16", "u32", "s32", "u64", "s64")
TO_WHOLE = {"rni": round, "rzi": math.trunc, "rmi": math.floor, "rpi": math.ceil}


class Case(NamedTuple):
    text: str
    """An opcode, or code in which $0 is the result and $1 the first operand."""
    types: str
    """Of the result, then of each operand. A `count` is a small u32."""
    compute: Callable
    ulps: int = 0


def element(type):
    return type.removesuffix("x2")


def width(type):
    if type.endswith("x2"):
        return 2 * width(element(type))
    return {"pred": 1, "count": 32, "e4m3": 8, "e5m2": 8}.get(type) or int(type.lstrip("bfstu"))


def signed(bits, count):
    return (bits + (1 << count >> 1)) % (1 << count) - (1 << count >> 1)


def number(bits, type):
    return signed(bits, width(type)) if type[0] == "s" else bits % (1 << width(type))


def clamp(value, type):
    low = -(1 << width(type) - 1) if type[0] == "s" else 0
    return min(max(value, low), low + (1 << width(type)) - 1)


def halves(compute, bits):
    def both(*words):
        low, high = (compute(*(w >> at & (1 << bits) - 1 for w in words)) for at in (0, bits))
        return None if None in (low, high) else low % (1 << bits) | high << bits

    return both


def alike(opcode, type, count, compute, ulps=0):
    """`compute` is for one element, where the type is a pair."""
    compute = halves(compute, width(type) // 2) if type.endswith("x2") else compute
    return Case(f"{opcode}.{type}", f"{type} " * (1 + count), compute, ulps)


def whole(opcode, type, count, compute):
    return alike(opcode, type, count, lambda *v: compute(*(number(x, element(type)) for x in v)))


def _truncated(a, b):
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def _integer_arithmetic(type):
    bits = width(type)
    yield whole("mul.lo", type, 2, operator.mul)
    yield whole("mul.hi", type, 2, lambda a, b: a * b >> bits)
    yield whole("mad.lo", type, 3, lambda a, b, c: a * b + c)
    yield whole("mad.hi", type, 3, lambda a, b, c: (a * b >> bits) + c)
    yield whole("sad", type, 3, lambda a, b, c: abs(a - b) + c)
    yield whole("sub", type, 2, operator.sub)
    yield whole("div", type, 2, lambda a, b: _truncated(a, b) if b else None)
    yield whole("rem", type, 2, lambda a, b: a - _truncated(a, b) * b if b else None)
    yield Case(f"shr.{type}", f"{type} {type} count", lambda a, n: number(a, type) >> min(n, 64))
    if type[0] == "s":
        yield from (whole("abs", type, 1, abs), whole("neg", type, 1, operator.neg))
    if bits < 64:
        wide = f"{type[0]}{2 * bits}"

        def widely(a, b, c=0):
            return number(a, type) * number(b, type) + c

        yield Case(f"mul.wide.{type}", f"{wide} {type} {type}", widely)
        yield Case(f"mad.wide.{type}", f"{wide} {type} {type} {wide}", widely)


def _carries(type):
    """Each gives the upper word of a result of two, or what is carried out of that."""
    n, types = width(type), f"{type} " * 5
    for name, op in (("add", operator.add), ("sub", operator.sub)):
        low = f"{name}.cc.{type} $0, $1, $2;"

        def total(a, b, c, d, op=op):
            return op(c << n | a, d << n | b) >> n

        yield Case(f"{low} {name}c.{type} $0, $3, $4;", types, total)
        chain = f"{low} {name}c.cc.{type} $0, $3, $4; {name}c.{type} $0, 0, 0;"
        yield Case(chain, types, lambda *v, total=total: total(*v) >> n)
    low = f"mad.lo.cc.{type} $0, $1, $2, $3;"

    def upper(a, b, c, d):
        return number(a, type) * number(b, type) % 4**n + (d << n | c) >> n

    yield Case(f"{low} madc.hi.{type} $0, $1, $2, $4;", types, upper)
    chain = f"{low} madc.hi.cc.{type} $0, $1, $2, $4; addc.{type} $0, 0, 0;"
    yield Case(chain, types, lambda *v: upper(*v) >> n)


def _dot(types, count, first, a, b, c):
    size = 32 // count
    return c + sum(
        number(a >> size * at, f"{types[0]}{size}") * number(b >> 8 * (first + at), f"{types[1]}8")
        for at in range(count)
    )


def _product_24(type, part, a, b, c=0):
    return (number(a, f"{type[0]}24") * number(b, f"{type[0]}24") >> 16 * (part == "hi")) + c


def _distances(count, type, adds, a, b, c):
    size = 32 // count
    x, y = ([number(v >> at, f"{type[0]}{size}") for at in range(0, 32, size)] for v in (a, b))
    found = [abs(left - right) for left, right in zip(x, y, strict=True)]
    return c + sum(found) if adds else sum(each << size * n for n, each in enumerate(found))


def integer_arithmetic():
    for count, type, adds in product((2, 4), ("u32", "s32"), ("", ".add")):
        compute = partial(_distances, count, type, adds)
        yield Case(f"vabsdiff{count}.u32.{type}.{type}{adds}", "b32 " * 4, compute)
    for type in INTEGERS:
        yield from _integer_arithmetic(type)
    for type in (*INTEGERS, "u16x2", "s16x2"):
        yield from (whole(f.__name__, type, 2, f) for f in (operator.add, min, max))
    for type, f in product(("s32", "s16x2"), (min, max)):
        yield whole(f"{f.__name__}.relu", type, 2, lambda a, b, f=f: max(f(a, b), 0))
    for type in INTEGERS[2:]:
        yield from _carries(type)
    yield whole("add.sat", "s32", 2, lambda a, b: clamp(a + b, "s32"))
    yield whole("sub.sat", "s32", 2, lambda a, b: clamp(a - b, "s32"))
    yield whole("mad.hi.sat", "s32", 3, lambda a, b, c: clamp((a * b >> 32) + c, "s32"))
    for type, part in product(("u32", "s32"), ("lo", "hi")):
        yield alike(f"mul24.{part}", type, 2, partial(_product_24, type, part))
        yield alike(f"mad24.{part}", type, 3, partial(_product_24, type, part))
    for x, y in product("us", repeat=2):
        for name, count, first in (("dp4a", 4, 0), ("dp2a.lo", 2, 0), ("dp2a.hi", 2, 2)):
            yield alike(f"{name}.{x}32", f"{y}32", 3, partial(_dot, x + y, count, first))


def _extract(type, a, start, count):
    start, count, top = start & 255, count & 255, width(type) - 1
    sign = a >> min(start + count - 1, top) & 1 if type[0] == "s" and count else 0
    return sum(
        (a >> start + i & 1 if i < count and start + i <= top else sign) << i
        for i in range(top + 1)
    )


def _insert(a, b, start, count):
    mask = (1 << (count & 255)) - 1 << (start & 255)
    return b & ~mask | a << (start & 255) & mask


def _find(type, gives_shift, a):
    value = number(a, type)
    place = (~value if value < 0 else value).bit_length() - 1
    return width(type) - 1 - place if gives_shift and place >= 0 else place


def _find_nth(mask, base, offset):
    base, offset = base & 31, (offset & 15) - 8
    if offset == 0:
        return base if mask >> base & 1 else -1
    places = [n for n in (range(base, 32) if offset > 0 else range(base, -1, -1)) if mask >> n & 1]
    return places[abs(offset) - 1] if abs(offset) <= len(places) else -1


def _permute(mode, a, b, c):
    data, low = (b << 32 | a).to_bytes(8, "little"), c & 3
    pick = {
        "": lambda i: c >> 4 * i & 15,
        ".f4e": lambda i: low + i,
        ".b4e": lambda i: (low - i) % 8,
        ".rc8": lambda i: low,
        ".ecl": lambda i: max(i, low),
        ".ecr": lambda i: min(i, low),
        ".rc16": lambda i: 2 * (c & 1) + i % 2,
    }[mode]
    picked = (data[n] if n < 8 else 255 * (data[n - 8] >> 7) for n in map(pick, range(4)))
    return int.from_bytes(bytes(picked), "little")


def _lookup(table, a, b, c):
    result = 0
    for row in (row for row in range(8) if table >> row & 1):
        result |= (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
    return result


def _limited(mode):
    def limit(n):
        return min(n, 32) if mode == "clamp" else n & 31

    three, two = "b32 b32 b32 count", "b32 b32 count"
    yield Case(f"shf.l.{mode}.b32", three, lambda a, b, n: (b << 32 | a) << limit(n) >> 32)
    yield Case(f"shf.r.{mode}.b32", three, lambda a, b, n: (b << 32 | a) >> limit(n))
    yield Case(f"szext.{mode}.u32", two, lambda a, n: a % (1 << limit(n)))
    yield Case(f"szext.{mode}.s32", two, lambda a, n: signed(a, limit(n)))
    yield Case(f"bmsk.{mode}.b32", "b32 count count", lambda a, n: (1 << limit(n)) - 1 << limit(a))


def bit_operations():
    for type in ("pred", "b16", "b32", "b64"):
        yield from (alike(n, type, 2, getattr(operator, f"__{n}__")) for n in ("and", "or", "xor"))
        yield alike("not", type, 1, operator.invert)
    for type in ("b16", "b32", "b64"):
        yield alike("cnot", type, 1, operator.not_)
        yield Case(f"shl.{type}", f"{type} {type} count", lambda a, n: a << min(n, 64))
        yield Case(f"selp.{type}", f"{type} {type} {type} pred", lambda a, b, p: a if p else b)
    for type, n in (("b32", 32), ("b64", 64)):
        yield Case(f"popc.{type}", f"u32 {type}", int.bit_count)
        yield Case(f"clz.{type}", f"u32 {type}", lambda a, n=n: n - a.bit_length())
        yield alike("brev", type, 1, lambda a, n=n: int(f"{a:0{n}b}"[::-1], 2))
        yield Case(f"bfi.{type}", f"{type} {type} {type} count count", _insert)
    for type in INTEGERS[2:]:
        yield Case(f"bfe.{type}", f"{type} {type} count count", partial(_extract, type))
        yield Case(f"bfind.{type}", f"u32 {type}", partial(_find, type, False))
        yield Case(f"bfind.shiftamt.{type}", f"u32 {type}", partial(_find, type, True))
    for mode in ("", ".f4e", ".b4e", ".rc8", ".ecl", ".ecr", ".rc16"):
        yield Case(f"prmt.b32{mode}", "b32 " * 4, partial(_permute, mode))
    for table in (0, 0x01, 0x1E, 0x33, 0x6A, 0x80, 0x96, 0xAA, 0xCA, 0xE8, 0xEA, 0xF0, 0xFE, 0xFF):
        yield Case(f"lop3.b32 $0, $1, $2, $3, {table};", "b32 " * 4, partial(_lookup, table))
    yield from (*_limited("clamp"), *_limited("wrap"))
    ranges = "and.b32 $2, $2, 31; and.b32 $3, $3, 15; sub.s32 $3, $3, 8;"
    yield Case(f"{ranges} fns.b32 $0, $1, $2, $3;", "b32 " * 4, _find_nth)
    packed = "mov.b64 $0, {$1, $2, $3, $4};"
    yield Case(packed, "b64" + " b16" * 4, lambda *v: sum(x << 16 * n for n, x in enumerate(v)))
    yield Case("mov.b64 {_, _, $0, _}, $1;", "b16 b64", lambda a: a >> 32)
    swapped = "{ .reg .b8 x<4>; mov.b32 {x0, x1, x2, x3}, $1; mov.b32 $0, {x3, x2, x1, x0}; }"
    yield Case(swapped, "b32 b32", lambda a: int.from_bytes(a.to_bytes(4, "big"), "little"))


def _limit(value, modifiers):
    if "sat" in modifiers:
        return min(value, 1) if value > 0 else 0
    return 0 if "relu" in modifiers and value <= 0 else value


def real(opcode, type, count, compute, ulps=0):
    """`compute` takes floats, and gives the result before it is rounded."""
    modifiers, own = opcode.split("."), element(type)
    rounding, flushes = next((m for m in modifiers if m in ROUNDINGS), "rn"), "ftz" in modifiers

    def rounded(*operands):
        value = compute(*(decode(bits, own, flushes) for bits in operands))
        if value is None:
            return None
        return encode(_limit(value, modifiers), own, rounding, flushes=flushes)

    return alike(opcode, type, count, rounded, ulps)


def _sums(type, rounding, more):
    yield real(f"add.{rounding}{more}", type, 2, lambda a, b: floats.fused(a, 1.0, b, rounding))
    yield real(f"sub.{rounding}{more}", type, 2, lambda a, b: floats.fused(a, 1.0, -b, rounding))
    yield real(f"mul.{rounding}{more}", type, 2, floats.product)
    yield real(f"fma.{rounding}{more}", type, 3, partial(floats.fused, rounding=rounding))


def _extreme(choose, modifiers, *values):
    numbers = [abs(v) if "abs" in modifiers else v for v in values if v == v]
    if not numbers or ("NaN" in modifiers and len(numbers) < len(values)):
        return math.nan
    found = choose(numbers, key=lambda v: (v, math.copysign(1, v)))
    if "xorsign" not in modifiers:
        return found
    signs = math.prod(math.copysign(1, v) for v in values)
    return signs * found if len(numbers) == len(values) else None  # `decode` drops a NaN's sign


def _class_of(type, test, bits):
    value = decode(bits, type)
    is_subnormal = value == value and decode(bits, type, True) != value
    return {
        "finite": math.isfinite(value),
        "infinite": math.isinf(value),
        "number": value == value,
        "notanumber": value != value,
        "normal": math.isfinite(value) and not is_subnormal,
        "subnormal": is_subnormal,
    }[test]


def float_arithmetic():
    for rounding, (type, more) in product(ROUNDINGS, [("f32", ""), ("f32", ".ftz"), ("f64", "")]):
        yield from _sums(type, rounding, more)
        yield real(f"div.{rounding}{more}", type, 2, floats.quotient)
        yield real(f"rcp.{rounding}{more}", type, 1, partial(floats.quotient, 1.0))
        yield real(f"sqrt.{rounding}{more}", type, 1, floats.root)
    yield from (*_sums("f32", "rn", ".sat"), *_sums("f32", "rm", ".ftz.sat"))
    for type in ("f16", "f16x2", "bf16", "bf16x2"):
        for more in ("", ".ftz", ".sat") if type[0] == "f" else ("",):
            yield from _sums(type, "rn", more)
        yield real("fma.rn.relu", type, 3, partial(floats.fused, rounding="rn"))
    for type in ("f16", "f16x2", "bf16", "bf16x2", "f32", "f64"):
        flushes = ("", ".ftz") if type in ("f16", "f16x2", "f32") else ("",)
        for more in flushes:
            yield from (real(f.__name__ + more, type, 1, f) for f in (abs, operator.neg))
        others = (".NaN", ".xorsign.abs", ".NaN.xorsign.abs") if type != "f64" else ()
        for f, more in product((min, max), (*flushes, *others)):
            yield real(f.__name__ + more, type, 2, partial(_extreme, f, more))
    for type in ("f32", "f64"):
        yield real("copysign", type, 2, lambda a, b: math.copysign(b, a) if a == a else None)
        for test in ("finite", "infinite", "number", "notanumber", "normal", "subnormal"):
            yield Case(f"testp.{test}.{type}", f"pred {type}", partial(_class_of, type, test))


def _inverse_root(a):
    return floats.quotient(1.0, math.nan if a < 0 else math.sqrt(a))


def _fast_quotient(a, b):
    return a * math.copysign(0, b) if 2.0**126 < abs(b) < math.inf else floats.quotient(a, b)


def approximations():
    def power(a):
        return math.inf if a > 200 else 2.0**a

    def logarithm(a):
        return math.nan if a < 0 else math.log2(a) if a else -math.inf

    for more in (".approx", ".approx.ftz"):
        for name, compute in {
            "ex2": power,
            "lg2": logarithm,
            "sin": lambda a: math.nan if math.isinf(a) else math.sin(a),
            "cos": lambda a: math.nan if math.isinf(a) else math.cos(a),
            "sqrt": floats.root,
            "rcp": partial(floats.quotient, 1.0),
            "rsqrt": _inverse_root,
        }.items():
            yield real(name + more, "f32", 1, compute, 2)
        yield real(f"div{more}", "f32", 2, _fast_quotient, 2)
        yield real(f"rsqrt{more}", "f64", 1, _inverse_root, 2)
    yield real("rcp.approx.ftz", "f64", 1, partial(floats.quotient, 1.0), 2)
    for name, turns in (("sin", 0.125), ("cos", 0.0625)):  # away from where its error is absolute
        opcode = f"{name}.approx.2pi.ftz.f32"
        start = f"cvt.rn.f32.s16 $0, $1; add.f32 $0, $0, {turns};"
        value = encode(getattr(math, name)(math.tau * turns), "f32")
        yield Case(f"{start} {opcode} $0, $0;", "f32 s16", lambda _, value=value: value, 2)
    yield real("div.full", "f32", 2, floats.quotient, 2)
    for type in ("f32", "f16", "f16x2", "bf16", "bf16x2"):
        yield real("tanh.approx", type, 1, math.tanh, 2)
        yield real("ex2.approx" + ".ftz" * (type[0] == "b"), type, 1, power, 2)


def _between_floats(opcode, type, source):
    modifiers, own = opcode.split("."), element(type)
    rounding = next((m for m in modifiers if m in (*ROUNDINGS, "rna")), "rn")
    to_whole = next((TO_WHOLE[m] for m in modifiers if m in TO_WHOLE), None)

    def one(bits):
        value = decode(bits, element(source), "ftz" in modifiers and source == "f32")
        if to_whole and math.isfinite(value):
            value = math.copysign(to_whole(value), value)
        flushes = "ftz" in modifiers and type == "f32"
        bits = encode(_limit(value, modifiers), own, rounding, "satfinite" in modifiers, flushes)
        return bits << 13 if type == "tf32" else bits

    def two(high, low):
        return one(high) << width(own) | one(low)

    text = f"{opcode}.{type}.{source}"
    if source.endswith("x2"):
        return Case(text, f"{type} {source}", lambda a: two(*divmod(a, 1 << width(source) // 2)))
    if own != type:
        return Case(text, f"{type} {source} {source}", two)
    return Case(text, f"{type} {source}", one)


def _to_integer(mode, type, source, bits):
    value = decode(bits, source, "ftz" in mode)
    if value != value:
        return 1 << width(type) - 1 if source == "f64" or width(type) == 64 else 0
    return clamp(value if math.isinf(value) else TO_WHOLE[mode[:3]](value), type)


def _between_integers(type, source, saturates, bits):
    return clamp(number(bits, source), type) if saturates else number(bits, source)


def _from_integer(rounding, type, source, bits):
    return encode(number(bits, source), type, rounding)


def _pack(type, a, b, c=0):
    high, low = (clamp(signed(x, 32), type) % (1 << width(type)) for x in (a, b))
    return (c << width(type) | high) << width(type) | low


def integer_conversions():
    types = ("u8", "s8", *INTEGERS)
    for type, source in product(types, repeat=2):
        both, compute = f"{type} {source}", partial(_between_integers, type, source)
        yield Case(f"cvt.{type}.{source}", both, partial(compute, False))
        if any(clamp(end := clamp(x, source), type) != end for x in (-math.inf, math.inf)):
            yield Case(f"cvt.sat.{type}.{source}", both, partial(compute, True))
    for type, other in product(types, ("f16", "bf16", "f32", "f64")):
        if other == "bf16" and width(type) == 8:
            continue
        for rounding in ROUNDINGS if width(type) > 16 else ("rn", "rm"):
            compute = partial(_from_integer, rounding, other, type)
            yield Case(f"cvt.{rounding}.{other}.{type}", f"{other} {type}", compute)
            for mode in [f"{rounding}i", *["rmi.ftz"] * ((rounding, other) == ("rm", "f32"))]:
                compute = partial(_to_integer, mode, type, other)
                yield Case(f"cvt.{mode}.{type}.{other}", f"{type} {other}", compute)
    for type in ("u16", "s16"):
        yield Case(f"cvt.pack.sat.{type}.s32", "b32 s32 s32", partial(_pack, type))
    for type in ("u8", "s8", "u4", "s4", "u2", "s2"):
        yield Case(f"cvt.pack.sat.{type}.s32.b32", "b32 s32 s32 b32", partial(_pack, type))
    yield Case("cvt.s8.s32", "s64 s32", lambda a: signed(a, 8))
    yield Case("cvt.s32.s8", "s32 u64", lambda a: signed(a, 8))


def float_conversions():
    scalars = ("f16", "bf16", "f32", "f64")
    for type, source in product(scalars, repeat=2):
        is_exact = width(type) > width(source)
        modes = TO_WHOLE if type == source else ("",) if is_exact else ROUNDINGS
        for mode in modes:
            yield _between_floats(f"cvt.{mode}".rstrip("."), type, source)
    for line in (
        *("cvt.sat f32 f32", "cvt.ftz f32 f32", "cvt.sat f64 f64", "cvt.rpi.ftz.sat f32 f32"),
        *("cvt.ftz f64 f32", "cvt.rp.ftz f32 f64", "cvt.rp.ftz f16 f32", "cvt.rn.sat f16 f32"),
        *("cvt.rna tf32 f32", "cvt.rna.satfinite tf32 f32", "cvt.rn tf32 f32"),
        "cvt.rz.relu tf32 f32",
    ):
        yield _between_floats(*line.split())
    for type, rounding in product(("f16", "bf16", "f16x2", "bf16x2"), ("rn", "rz")):
        for more in (".relu", ".satfinite", ".relu.satfinite", *[""] * type.endswith("x2")):
            yield _between_floats(f"cvt.{rounding}{more}", type, "f32")
    for type, more in product(("e4m3x2", "e5m2x2"), ("", ".relu")):
        yield _between_floats(f"cvt.rn.satfinite{more}", type, "f32")
        yield _between_floats(f"cvt.rn.satfinite{more}", type, "f16x2")
        yield _between_floats(f"cvt.rn{more}", "f16x2", type)


def _holds(relation, type, a, b, flushes=False):
    if type in FORMATS:
        a, b = decode(a, type, flushes), decode(b, type, flushes)
        if a != a or b != b or relation in ("nan", "num"):
            return relation[2:] in ("u", "n") if a != a or b != b else relation == "num"
    else:
        a, b = number(a, type), number(b, type)
    name = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}.get(relation, relation[:2])
    return getattr(operator, name)(a, b)


def _set(own, type):
    true = encode(1, element(own)) if element(own) in FORMATS else -1

    def one(a, b):
        return true * _holds("leu" if type[0] != "s" else "le", element(type), a, b)

    opcode = f"set.le{'u' * (type[0] != 's')}.{own}.{type}"
    return Case(opcode, f"{own} {type} {type}", halves(one, 16) if type.endswith("x2") else one)


def comparisons():
    ordered = ("eq", "ne", "lt", "le", "gt", "ge")
    for type in (*INTEGERS, "f16", "bf16", "f32", "f64"):
        more = {"u": ("lo", "ls", "hi", "hs"), "s": ()}.get(type[0])
        more = ("nan", "num", *(f"{name}u" for name in ordered)) if more is None else more
        for relation in (*ordered, *more):
            compute = partial(_holds, relation, type)
            yield Case(f"setp.{relation}.{type}", f"pred {type} {type}", compute)
    for type in ("f16", "f32"):
        compute = partial(_holds, "eq", type, flushes=True)
        yield Case(f"setp.eq.ftz.{type}", f"pred {type} {type}", compute)
    for own, type in (
        *product(("u32", "f32", "f16"), ("s16", "f32", "f64")),
        *(("u16", "f16"), ("s32", "bf16"), ("bf16", "f32"), ("f16", "f16")),
        *(("f16x2", "f16x2"), ("bf16x2", "bf16x2"), ("u32", "f16x2")),
    ):
        yield _set(own, type)
    three = "pred u32 u32 pred"
    yield Case("setp.lt.and.u32 $0, $1, $2, !$3;", three, lambda a, b, p: a < b and not p)
    yield Case("setp.lt.xor.u32 %p9|$0, $1, $2, $3;", three, lambda a, b, p: (a >= b) ^ p)
    guarded = "mov.pred $0, 0; @$3 setp.lt.u32 $3|$0, $1, $2;"
    yield Case(guarded, three, lambda a, b, p: p and a >= b)
    upper = "setp.gt.f16x2 %p9|$0, $1, $2;"
    yield Case(upper, "pred f16x2 f16x2", lambda a, b: _holds("gt", "f16", a >> 16, b >> 16))
    yield Case("slct.b64.s32", "b64 b64 b64 s32", lambda a, b, c: b if c >> 31 else a)
    by_float = "b16 b16 b16 f32"
    yield Case("slct.ftz.b16.f32", by_float, lambda a, b, c: (b, a)[decode(c, "f32", True) >= 0])


def _mixed(name, rounding, source):
    def compute(*operands):
        *factors, c = *(decode(x, source) for x in operands[:-1]), decode(operands[-1], "f32")
        exact = floats.fused(*[*factors, 1.0][:2], -c if name == "sub" else c, rounding)
        return encode(exact, "f32", rounding)

    types = f"f32 {f'{source} ' * (1 + (name == 'fma'))}f32"
    return Case(f"{name}.{rounding}.f32.{source}", types, compute)


def blackwell():
    """What compilers choose for plain code from sm_100 on."""
    yield from (*_sums("f32x2", "rn", ""), *_sums("f32x2", "rm", ".ftz"))
    for f, more in product((min, max), ("", ".NaN", ".abs")):
        yield real(f.__name__ + more, "f32", 3, partial(_extreme, f, more))
    for name, rounding, source in product(("add", "sub", "fma"), ("rn", "rp"), ("f16", "bf16")):
        yield _mixed(name, rounding, source)


GROUPS = (
    *(integer_arithmetic, bit_operations, float_arithmetic, approximations),
    *(integer_conversions, float_conversions, comparisons),
)
