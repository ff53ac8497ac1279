"""Where an access falls in its buffer, and what its address is a multiple of."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api.analysis.indices.polynomials import Forms, Polynomial
from gpubuild.api.ir.operands import view_source
from gpubuild.api.ir.queries import constant_of, defining_op, mixed_operands, operand_groups
from gpubuild.api.ir.types import byte_size, space_of

_ANY = 1 << 62
"""A power of two that stands for the divisor of zero."""
_MAX_DEPTH = 100
_SAME_START = tuple(
    f"memref.{name}"
    for name in (
        *("assume_alignment", "cast", "collapse_shape", "expand_shape", "memory_space_cast"),
        "transpose",
    )
)


def divisor_of(number: ir.Value | Polynomial) -> int:
    """A power of two that an integer, or a linear form in values, is always a multiple of."""
    known: dict[ir.Value, int] = {}

    def find(value: ir.Value, depth: int = 0) -> int:
        if value not in known:
            known[value] = (
                1 if depth > _MAX_DEPTH else _divisor(value, lambda v: find(v, depth + 1))
            )
        return known[value]

    if not isinstance(number, Polynomial):
        return find(number)
    return math.gcd(_ANY, number.constant, *(n * find(v) for v, n in number.coefficients.items()))


def _divisor(value: ir.Value, of: Callable[[ir.Value], int]) -> int:
    if (number := constant_of(value)) is not None:
        return math.gcd(_ANY, number)
    op = defining_op(value)
    if op is None:
        loop = value.owner.owner.operation
        is_index = loop.name == "scf.for" and value == value.owner.arguments[0]
        return min(of(loop.operands[n]) for n in (0, 2)) if is_index else 1
    dialect, _, name = op.name.partition(".")
    if dialect not in ("arith", "index") or len(op.results) != 1 or not len(op.operands):
        return 1
    if name.startswith(("index_cast", "cast", "extsi", "extui", "trunci")):
        return of(op.operands[0])
    if name.startswith(("add", "sub", "or", "xor", "rem", "min", "max", "select")):
        return min(map(of, list(op.operands)[-2:]))
    if name in ("and", "andi"):
        return max(map(of, op.operands))
    if name in ("mul", "muli"):
        return min(_ANY, math.prod(map(of, op.operands)))
    if name in ("shl", "shli"):
        return min(_ANY, of(op.operands[0]) << (constant_of(op.operands[1]) or 0) % 64)
    return 1


def strides_of(memref: ir.Value) -> list[int] | None:
    """A memref's strides in elements; None unless all are known. It is contiguous along a 1."""
    if isinstance(memref.type, ir.MemRefType):
        strides = list(memref.type.get_strides_and_offset()[0])
        if ir.ShapedType.get_dynamic_stride_or_offset() not in strides:
            return strides
    cast = defining_op(memref, "memref.cast")
    return None if cast is None else strides_of(cast.operands[0])


def offset_of(memref: ir.Value, indices: Sequence[ir.Value | int] = ()) -> Polynomial | None:
    """A linear form: elements from the start of its root buffer or `memref.view`, if known."""
    op, strides = defining_op(memref), strides_of(memref) if indices else []
    forms = Forms()
    start: Polynomial | None
    if op is None or op.name == "memref.view" or view_source(memref) is None:
        is_plain = isinstance(memref.type, ir.MemRefType)
        start = Polynomial() if is_plain and not memref.type.get_strides_and_offset()[1] else None
    elif op.name in _SAME_START:
        start = offset_of(op.operands[0])
    elif op.name == "memref.subview":
        start = offset_of(op.operands[0], _offsets(op))
    elif op.name == "memref.reinterpret_cast":
        start = forms(*_offsets(op))
    else:
        return None
    if start is None or strides is None:
        return None
    for index, stride in zip(indices, strides, strict=True):
        start += forms(index) * stride
    return start


def _offsets(op: ir.Operation) -> list[ir.Value | int]:
    return mixed_operands(op, "static_offsets", operand_groups(op)[1])


def alignment_of(op: ir.Operation, operand: int) -> int:
    """The known alignment of the address of a load or store, in bytes."""
    memref, *indices = list(op.operands)[operand:]
    size = byte_size(memref.type.element_type) or 1
    stated = op.attributes["alignment"].value if "alignment" in op.attributes else 1
    offset, base = offset_of(memref, indices), _base_alignment(memref)
    return max(size, stated, 1 if offset is None else min(base, divisor_of(offset) * size))


def _base_alignment(memref: ir.Value) -> int:
    op, source = defining_op(memref), view_source(memref)
    if op is None or source is None:
        # The step `place-shared` aligns every shared buffer.
        return 16 if space_of(memref.type) == "workgroup" else 1
    if op.name == "memref.assume_alignment" and offset_of(memref) == Polynomial():
        return int(op.attributes["alignment"].value)
    shift = divisor_of(op.operands[1]) if op.name == "memref.view" else _ANY
    return min(shift, _base_alignment(source))
