"""`tosa.matmul`, and what convolutions share with it: zero points and the accumulator."""

from __future__ import annotations

from typing import Any

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_transform.tosa import tensors
from gpubuild_transform.tosa.conversion import Op, Rule
from gpubuild_transform.tosa.scalars import arithmetic, convert, zero_of
from gpubuild_transform.tosa.tensors import Tensor, broadcast


def as_named(result: Tensor, name: str, **attributes: Any) -> Tensor:
    """Replace a generic by the equal named op, after which its kernel will be named."""
    generic = result.value.owner.operation
    attributes = attributes or {"indexing_maps": generic.attributes["indexing_maps"]}
    attributes |= {"regions": 1, "operandSegmentSizes": [2, 1]}
    op = rewrite.create(f"linalg.{name}", generic.operands, generic.results.types, **attributes)
    generic.regions[0].blocks[0].append_to(op.regions[0])
    generic.erase()
    return Tensor(op.result, result.sizes)


def without_zero_point(tensor: Tensor, zero: Tensor, type: ir.Type) -> Tensor:
    """What quantized integers stand for, in a wider type; or `tensor`, if that is no change."""
    if tensor.is_float or (zero.splat == 0 and not tensor.is_unsigned):
        return tensor

    def body(value: ir.Value) -> ir.Value:
        terms = (convert(term, type, tensor.is_unsigned) for term in (value, zero.scalar()))
        return arithmetic("sub", *terms)

    return broadcast("", [tensor], type, body)


def multiply_add(left: ir.Value, right: ir.Value, accumulator: ir.Value) -> ir.Value:
    product = arithmetic("mul", convert(left, accumulator.type), convert(right, accumulator.type))
    return arithmetic("add", accumulator, product)


def contraction_operands(op: Op) -> tuple[Tensor, Tensor, ir.Value]:
    """The two operands less their zero points, and the accumulator's initial value."""
    left, right, *_, left_zero, right_zero = op.tensors
    type = op["acc_type"].value if "acc_type" in op.operation.attributes else op.element
    if left.is_float and not isinstance(type, ir.FloatType):
        raise op.error(f"cannot sum {left.element} as {type}")
    left = without_zero_point(left, left_zero, type)
    right = without_zero_point(right, right_zero, type)
    return left, right, zero_of(type)


def _matmul(op: Op) -> list[Tensor]:
    (left, right, zero), (batch, row, column, inner) = contraction_operands(op), tensors.loops(4)
    tensors.require_equal(op.name, (left.sizes[0], right.sizes[0]), (left.sizes[2], right.sizes[1]))
    sums = tensors.filled([*left.sizes[:2], right.sizes[2]], zero)
    inputs = [(left, [batch, row, inner]), (right, [batch, inner, column])]
    sums = tensors.generic(inputs, (sums, [batch, row, column]), 4, multiply_add)
    return [as_named(sums, "batch_matmul")]


RULES: dict[str, Rule] = {"matmul": _matmul}
