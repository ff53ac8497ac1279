"""Where an access falls in its buffer, as a sum of values with constant factors."""

from __future__ import annotations

import math
from collections.abc import Sequence

from mlir import ir

from gpubuild.api import frozen, rewrite

_ANY = 1 << 62
"""A power of two that stands for the divisor of zero."""
_SAME_START = tuple(
    f"memref.{name}"
    for name in (
        *("assume_alignment", "cast", "collapse_shape", "expand_shape", "memory_space_cast"),
        "transpose",
    )
)


@frozen
class Sum:
    terms: dict[ir.Value, int]
    constant: int = 0

    def __add__(self, other: Sum) -> Sum:
        values = self.terms | other.terms
        terms = {value: self.terms.get(value, 0) + other.terms.get(value, 0) for value in values}
        return Sum({v: n for v, n in terms.items() if n}, self.constant + other.constant)

    def __mul__(self, factor: int) -> Sum:
        terms = {value: n * factor for value, n in self.terms.items() if factor}
        return Sum(terms, self.constant * factor)

    @property
    def divisor(self) -> int:
        """A power of two that it is always a multiple of."""
        parts = (n * divisor_of(value) for value, n in self.terms.items())
        return math.gcd(_ANY, self.constant, *parts)

    def emit(self) -> rewrite.Index:
        total: rewrite.Index = 0
        for value, factor in self.terms.items():
            term = rewrite.compute_index("muli", value, factor)
            total = rewrite.compute_index("addi", total, term)
        return rewrite.compute_index("addi", total, self.constant)


def sum_of(value: ir.Value) -> Sum:
    """Of an `index`."""
    if (number := rewrite.constant_of(value)) is not None:
        return Sum({}, number)
    op = rewrite.defining_op(value)
    name = "" if op is None else op.name.replace("index.", "arith.").removesuffix("i")
    if op is not None and name in ("arith.add", "arith.sub", "arith.mul", "arith.shl"):
        left, right = map(sum_of, op.operands)
        if name in ("arith.add", "arith.sub"):
            return left + right * (1 if name == "arith.add" else -1)
        if not right.terms:
            return left * (right.constant if name == "arith.mul" else 1 << right.constant % 64)
        if not left.terms and name == "arith.mul":
            return right * left.constant
    return Sum({value: 1})


def divisor_of(value: ir.Value) -> int:
    """A power of two that the integer is always a multiple of."""
    if (number := rewrite.constant_of(value)) is not None:
        return math.gcd(_ANY, number)
    op = rewrite.defining_op(value)
    if op is None:
        loop = value.owner.owner.operation
        is_index = loop.name == "scf.for" and value == value.owner.arguments[0]
        return min(divisor_of(loop.operands[n]) for n in (0, 2)) if is_index else 1
    dialect, _, name = op.name.partition(".")
    if dialect not in ("arith", "index") or not len(op.operands):
        return 1
    if name.startswith(("index_cast", "cast", "extsi", "extui", "trunci")):
        return divisor_of(op.operands[0])
    if name.startswith(("add", "sub", "or", "xor", "rem", "min", "max", "select")):
        return min(map(divisor_of, list(op.operands)[-2:]))
    if name in ("and", "andi"):
        return max(map(divisor_of, op.operands))
    if name in ("mul", "muli"):
        return min(_ANY, math.prod(map(divisor_of, op.operands)))
    if name in ("shl", "shli"):
        return min(_ANY, divisor_of(op.operands[0]) << (rewrite.constant_of(op.operands[1]) or 0))
    return 1


def strides_of(memref: ir.Value) -> list[int] | None:
    """In elements; None unless all are known."""
    if isinstance(memref.type, ir.MemRefType):
        strides = list(memref.type.get_strides_and_offset()[0])
        if ir.ShapedType.get_dynamic_stride_or_offset() not in strides:
            return strides
    op = rewrite.defining_op(memref)
    return strides_of(op.operands[0]) if op is not None and op.name == "memref.cast" else None


def offset_of(memref: ir.Value, indices: Sequence[ir.Value | int] = ()) -> Sum | None:
    """Elements from the start of the buffer or `memref.view` that it is a part of, if known."""
    op, strides = rewrite.defining_op(memref), strides_of(memref) if indices else []
    start: Sum | None
    if op is None or op.name == "memref.view" or rewrite.view_source(memref) is None:
        is_plain = isinstance(memref.type, ir.MemRefType)
        start = Sum({}) if is_plain and not memref.type.get_strides_and_offset()[1] else None
    elif op.name in _SAME_START:
        start = offset_of(op.operands[0])
    elif op.name == "memref.subview":
        start = offset_of(op.operands[0], _offsets(op))
    elif op.name == "memref.reinterpret_cast":
        (offset,) = _offsets(op)
        start = Sum({}, offset) if isinstance(offset, int) else sum_of(offset)
    else:
        return None
    if start is None or strides is None:
        return None
    for index, stride in zip(indices, strides, strict=True):
        start += (Sum({}, index) if isinstance(index, int) else sum_of(index)) * stride
    return start


def _offsets(op: ir.Operation) -> list[ir.Value | int]:
    dynamic = iter(rewrite.operand_groups(op)[1])
    unknown = ir.ShapedType.get_dynamic_stride_or_offset()
    return [next(dynamic) if n == unknown else n for n in op.attributes["static_offsets"]]


def alignment_of(op: ir.Operation, operand: int) -> int:
    """The bytes that the address of a load or store is sure to be a multiple of."""
    memref, *indices = list(op.operands)[operand:]
    size = rewrite.byte_size(memref.type.element_type) or 1
    stated = op.attributes["alignment"].value if "alignment" in op.attributes else 1
    offset, base = offset_of(memref, indices), _base_alignment(memref)
    return max(size, stated, 1 if offset is None else min(base, offset.divisor * size))


def _base_alignment(memref: ir.Value) -> int:
    op, source = rewrite.defining_op(memref), rewrite.view_source(memref)
    if op is None or source is None:
        # The step `place-shared` has seen to it.
        return 16 if rewrite.space_of(memref.type) == "workgroup" else 1
    if op.name == "memref.assume_alignment" and offset_of(memref) == Sum({}):
        return int(op.attributes["alignment"].value)
    shift = divisor_of(op.operands[1]) if op.name == "memref.view" else _ANY
    return min(shift, _base_alignment(source))
