"""The instructions of tensor cores. See c/matrices/."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from gpubuild_cpu.instructions import memory
from gpubuild_cpu.ptx.syntax import Group, Operand
from gpubuild_cpu.translator.builder import Builder
from gpubuild_cpu.translator.code import Register, Role, Use, Word

# In the order of gb_cpu_element: the bits of each, and the types that products of it add up in.
_FLOATS, _WHOLE = ("f16", "f32"), ("s32",)
_ELEMENTS: dict[str, tuple[int, tuple[str, ...]]] = {
    "f16": (16, _FLOATS),
    "bf16": (16, ("f32",)),
    "tf32": (32, ("f32",)),
    "f32": (32, ()),
    "f64": (64, ("f64",)),
    "e4m3": (8, _FLOATS),
    "e5m2": (8, _FLOATS),
    "s32": (32, ()),
    **dict.fromkeys(("s8", "u8"), (8, _WHOLE)),
    **dict.fromkeys(("s4", "u4"), (4, _WHOLE)),
    "b1": (1, _WHOLE),
}
_SATURATES, _XORS, _NEGATES, _A_BY_COLUMN, _B_BY_ROW, _ORDERED_METADATA = (1 << n for n in range(6))
_WMMA_SHAPES = {
    64: [(8, 8, 4)],
    32: [(16, 16, 8)],
    **dict.fromkeys((16, 8), [(16, 16, 16), (8, 32, 16), (32, 8, 16)]),  # noqa: RUF024
    4: [(8, 8, 32)],
    1: [(8, 8, 128)],
}
"""By the bits of an element of A."""


def _bits(type: str) -> int:
    return _ELEMENTS[type][0]


def _count(rows: int, columns: int, type: str) -> int:
    """The registers in which each lane holds its share of a matrix."""
    return rows * columns * _bits(type) // 32 // max(_bits(type), 32)


def _take_shape(b: Builder) -> tuple[int, int, int]:
    b.ignore("sync", "aligned")
    for modifier in b.modifiers:
        if found := re.fullmatch(r"m(\d{1,3})n(\d{1,3})k(\d{1,3})", modifier):
            b.take(modifier)
            return int(found[1]), int(found[2]), int(found[3])
    raise b.refusal()


class _Product(NamedTuple):
    m: int
    n: int
    k: int
    flags: int
    a: str
    b: str
    c: str
    d: str

    @classmethod
    def take(cls, b: Builder, d: str, left: str, right: str, c: str) -> _Product:
        sums = _ELEMENTS[left][1]
        is_alike = left == right or (_ELEMENTS[left] == _ELEMENTS[right] and _bits(left) <= 8)
        if not is_alike or c not in sums or d not in sums:
            raise b.refusal()
        flags = _SATURATES * bool(d == "s32" and b.take("satfinite"))
        if left == "b1" and b.need(("popc",)):
            flags |= _XORS * (b.need(("xor", "and")) == "xor")
        b.ignore(*(("rn",) if left == "f64" else ()))
        return cls(*_take_shape(b), flags, left, right, c, d)

    def words(self, flags: int) -> tuple[int, ...]:
        return *self[:3], self.flags | flags, *map(list(_ELEMENTS).index, self[4:])


def _inputs(b: Builder, operand: Operand, count: int, type: str) -> list[Word]:
    bits = "f64" if type == "f64" else "f32" if type == "f32" else "b32"
    return [Use(Role.DATA, b.read(item, bits)) for item in b.items(operand, count)]


def _outputs(b: Builder, operand: Operand, count: int, type: str = "b32") -> list[Register]:
    return [b.output(item, "b64" if type == "f64" else "b32") for item in b.items(operand, count)]


def _results(b: Builder, operand: Operand, count: int, type: str = "b32") -> list[Word]:
    return [Use(Role.RESULT, register) for register in _outputs(b, operand, count, type)]


def _multiply(
    b: Builder, product: _Product, flags: int, factors: Sequence[list[Word]], *sparsity: Word
) -> None:
    d, _, _, c = b.instruction.operands[:4]
    m, n = (16, 16) if product[:3] == (8, 8, 4) and product.a == "f16" else product[:2]
    matrices = (
        *factors,
        _inputs(b, c, _count(m, n, product.c), product.c),
        _results(b, d, _count(m, n, product.d), product.d),
    )
    registers = [register for matrix in matrices for register in matrix]
    how = *product.words(flags), *(sparsity or (None, 0)), *map(len, matrices)
    b.act("mma", *how, *registers, may_wait=True)


def _mma(b: Builder) -> None:
    sparse, layouts = b.take("sp", "sp::ordered_metadata"), [b.need(("row", "col")) for _ in "ab"]
    product = _Product.take(b, *(b.need(_ELEMENTS) for _ in "dabc"))
    (m, n, k, *_), operands = product, b.operands(6 if sparse else 4)
    stored = k // 2 if sparse else k
    flags = _A_BY_COLUMN * (layouts[0] == "col") | _B_BY_ROW * (layouts[1] == "row")
    counts = _count(m, stored, product.a), _count(k, n, product.b)
    if product.a == "f16" and (m, n, k, sparse) == (8, 8, 4, ""):
        counts = 2, 2
    else:
        rows = (32, 64, 128) if product.a == "f64" else (16, 32)
        is_known = m in (8, 16) and n == 8 and stored * _bits(product.a) / 8 in rows
        if flags or not is_known or (sparse and (m == 8 or product.a in ("f64", "b1"))):
            raise b.refusal()
    factors = [
        _inputs(b, o, count, product.a) for o, count in zip(operands[1:], counts, strict=False)
    ]
    sparsity = (b.read(operands[4], "b32"), b.integer(operands[5], range(4))) if sparse else ()
    _multiply(b, product, flags | _ORDERED_METADATA * (sparse[2:] != ""), factors, *sparsity)


def _wmma(b: Builder) -> None:
    """A fragment has one layout, whichever its matrix had in memory."""
    b.ignore("row", "col")
    types = [
        b.need(_ELEMENTS) for _ in range(4 if sum(m in _ELEMENTS for m in b.modifiers) > 2 else 2)
    ]
    left, right = types[1:3] if len(types) == 4 else ("f16", "f16")
    product = _Product.take(b, types[0], left, right, types[-1])
    (m, n, k, *_), operands = product, b.operands(4)
    if (m, n, k) not in _WMMA_SHAPES[_bits(product.a)]:
        raise b.refusal()
    factors = []
    for operand, count in zip(
        operands[1:], (_count(m, k, product.a), _count(k, n, product.b)), strict=False
    ):
        factors.append(_inputs(b, operand, 8 if product.a == "f16" else count, product.a)[:count])
    _multiply(b, product, 0, factors)


def _move_fragment(writes: bool, b: Builder) -> None:
    part, is_by_column = b.need("d" if writes else "abc"), b.need(("row", "col")) == "col"
    (m, n, k), type, space = _take_shape(b), b.need(_ELEMENTS), memory.take_space(b)
    bits, transposes = _bits(type), is_by_column != (part == "b")
    is_factor = part in "ab"
    shapes = (
        _WMMA_SHAPES[bits] if is_factor else [s for each in _WMMA_SHAPES.values() for s in each]
    )
    if (m, n, k) not in shapes or (bits < 8 and transposes) or (bits < 16 and not is_factor):
        raise b.refusal()
    if bits == 64 and m * n > 64:
        raise b.refusal()
    rows, columns = {"a": (m, k), "b": (n, k)}.get(part, (m, n))
    count = 8 if is_factor and type == "f16" else _count(rows, columns, type)
    operands, size = b.operands(2, 3), max(bits // 8, 1)
    stride = (
        b.read(operands[2], "u32") if operands[2:] else b.constant(rows if transposes else columns)
    )
    pitch = b.op("mul", stride, size) if bits >= 8 else b.op("divu", stride, 8 // bits)
    fragment = (_inputs if writes else _results)(b, operands[writes], count, type)
    run, columns = max(4 // size, 1) if is_factor else 2, columns * bits // 8 // size
    how = writes, transposes, rows, columns, run, size, count
    b.act(
        "move_fragment",
        b.location(operands[not writes], space),
        pitch,
        *how,
        *fragment,
        may_wait=True,
    )


def _move_rows(writes: bool, b: Builder) -> None:
    b.ignore("sync", "aligned")
    b.need(("m8n8",))
    type, count, operands = b.need(("b16",)), int(b.need(("x1", "x2", "x4"))[1]), b.operands(2)
    location = b.location(operands[not writes], memory.take_space(b))
    registers = (_inputs if writes else _results)(b, operands[writes], count, type)
    b.act("move_rows", location, writes, bool(b.take("trans")), count, *registers, may_wait=True)


def _transpose(b: Builder) -> None:
    b.ignore("sync", "aligned", "m8n8", "trans", "b16")
    result, source = b.operands(2)
    b.act(
        "transpose_register", *_results(b, result, 1), *_inputs(b, source, 1, "b16"), may_wait=True
    )


def _wgmma(b: Builder) -> None:
    d, left, right = (b.need(_ELEMENTS) for _ in "dab")
    product = _Product.take(b, d, left, right, d)
    (m, n, k, *_), bits = product, _bits(left)
    if m != 64 or n not in range(8, 257, 8) or k * bits != 256 or bits not in (8, 16, 32):
        raise b.refusal()
    in_registers = isinstance(b.operands(4, 8)[1], Group)
    scales, turns = 2 * (d != "s32"), (2 - in_registers) * (bits == 16)
    results, a, other, accumulates, *rest = b.operands(4 + scales + turns)
    flags = _NEGATES * (
        sum(b.integer(scale, (1, -1)) for scale in rest[:scales]) == 0 and scales > 0
    )
    for operand, flag in zip(reversed(rest[scales:]), (_B_BY_ROW, _A_BY_COLUMN), strict=False):
        flags |= flag * b.integer(operand, (0, 1))
    descriptors = None if in_registers else b.read(a, "b64"), b.read(other, "b64")
    fragment = _inputs(b, a, 4, left) if in_registers else [None] * 4
    sums = [Use(Role.UPDATE, each) for each in _outputs(b, results, _count(16, n, d))]
    how = *product._replace(m=16).words(flags), *descriptors, b.read(accumulates, "pred")
    b.act("wgmma", *how, *fragment, len(sums), *sums, may_wait=True)


def _warpgroup(name: str, count: int, b: Builder) -> None:
    b.ignore("sync", "aligned")
    b.act(name, *(b.integer(operand) for operand in b.operands(count)), may_wait=True)


HANDLERS: dict[str, Callable[[Builder], None]] = {
    "mma": _mma,
    "wmma.mma": _wmma,
    "wmma.load": partial(_move_fragment, False),
    "wmma.store": partial(_move_fragment, True),
    "ldmatrix": partial(_move_rows, False),
    "stmatrix": partial(_move_rows, True),
    "movmatrix": _transpose,
    "wgmma.mma_async": _wgmma,
    "wgmma.fence": memory.hint,
    "wgmma.commit_group": partial(_warpgroup, "commit_wgmma", 0),
    "wgmma.wait_group": partial(_warpgroup, "await_wgmma", 1),
}
