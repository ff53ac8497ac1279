"""A sparse value as its *parts*: its sizes, the arrays of each level, and its values.

The arrays are dense tensors, so bufferization owns, copies and frees them as it does any others.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel import Tag
from gpubuild_sparse.builders.scalars import Array, Scalar, scalar
from gpubuild_sparse.builders.tensors import is_empty, zeroed

_CAST = "builtin.unrealized_conversion_cast"
_PARTS = Tag("parts", bool)


def from_parts(parts: Sequence[ir.Value], type: ir.Type) -> ir.Value:
    """A sparse value that stands for `parts` until all of its users have been rewritten."""
    op = rewrite.create(_CAST, parts, [type])
    _PARTS.set(op)
    return op.result


def has_parts(value: ir.Value) -> bool:
    op = rewrite.defining_op(value, _CAST)
    return op is not None and _PARTS.is_on(op)


def parts_of(value: ir.Value) -> list[ir.Value]:
    assert has_parts(value)
    return list(value.owner.operands)


def size_of(value: ir.Value, axis: int) -> Scalar:
    type = value.type
    if not type.is_dynamic_dim(axis):
        return scalar(type.shape[axis])
    if is_empty(value):
        return Scalar(value.owner.operands[sum(map(type.is_dynamic_dim, range(axis)))])
    return Scalar(value.owner.operands[axis]) if has_parts(value) else Array(value).size(axis)


def sizes_of(value: ir.Value) -> list[Scalar]:
    return [size_of(value, axis) for axis in range(value.type.rank)]


def empty_like(tensor: ir.Value, type: ir.Type) -> ir.Value:
    return rewrite.empty_tensor(type, lambda axis: size_of(tensor, axis).value)


def zeros_like(tensor: ir.Value, type: ir.Type) -> ir.Value:
    return zeroed(empty_like(tensor, type))
