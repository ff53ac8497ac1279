"""Creating, reshaping and copying dense tensors, and arithmetic on their subscripts."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import reduce

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_sparse.builders.scalars import Array, Operand, Scalar, Scalars, require, scalar


def projection(count: int, loops: Sequence[int]) -> ir.AffineMap:
    return ir.AffineMap.get(count, 0, [ir.AffineDimExpr.get(loop) for loop in loops])


def parse_constant(text: str) -> ir.Value:
    """A constant from the text of its attribute, since the bindings cannot hold every kind."""
    op = ir.Operation.parse(f"arith.constant {text}").operation
    op.location = ir.Location.current
    ir.InsertionPoint.current.insert(op)
    return op.result


def array_type(element: ir.Type, rank: int = 1) -> ir.Type:
    return ir.RankedTensorType.get([ir.ShapedType.get_dynamic_size()] * rank, element)


def empty(sizes: Sequence[Scalar], element: ir.Type) -> ir.Value:
    return rewrite.empty_tensor(array_type(element, len(sizes)), lambda axis: sizes[axis].value)


def zeroed(tensor: ir.Value) -> ir.Value:
    return rewrite.filled(tensor, scalar(0, tensor.type.element_type).value)


def mixed(op: ir.Operation, name: str, dynamic: Iterable[ir.Value]) -> list[Scalar]:
    """The numbers of an attribute such as `static_sizes`, with the operands in its gaps."""
    given = rewrite.mixed_operands(op, name, dynamic)
    return [Scalar(rewrite.index_value(each)) for each in given]


def volume(sizes: Iterable[Scalar], start: Operand = 1) -> Scalar:
    """The product of sizes, which must itself fit an index."""
    total = scalar(start)
    for size in sizes:
        most = scalar((1 << 63) - 1) // size.apply("maxui", 1)
        require(total.is_below(most + 1), "the tensor has too many elements")
        total *= size
    return total


def linearize(indices: Scalars, sizes: Scalars) -> Scalar:
    pairs = zip(indices, sizes, strict=True)
    return reduce(lambda flat, pair: flat * pair[1] + pair[0], pairs, scalar(0))


def delinearize(flat: Scalar, sizes: Sequence[Scalar]) -> list[Scalar]:
    """The indices of the element with this linear index, in row-major order."""
    indices: list[Scalar] = []
    for size in reversed(sizes[1:]):
        size = size.apply("maxsi", 1)  # so that nothing divides by zero, even if it is hoisted
        indices, flat = [flat % size, *indices], flat // size
    return [flat, *indices][: len(sizes)]


def flattened(tensor: ir.Value) -> ir.Value:
    type, dynamic = tensor.type, ir.ShapedType.get_dynamic_size()
    if type.rank > 1:
        length = math.prod(type.shape) if type.has_static_shape else dynamic
        flat, groups = ir.RankedTensorType.get([length], type.element_type), [[*range(type.rank)]]
        op = rewrite.create("tensor.collapse_shape", [tensor], [flat], reassociation=str(groups))
        tensor = op.result
    return rewrite.cast_tensor(tensor, array_type(type.element_type))


def transposed(matrix: ir.Value) -> ir.Value:
    type = ir.RankedTensorType.get(matrix.type.shape[::-1], matrix.type.element_type)
    out = rewrite.empty_tensor(type, lambda axis: rewrite.size_of(matrix, 1 - axis))
    op = rewrite.create(
        "linalg.transpose", [matrix, out], [type], regions=1, permutation="array<i64: 1, 0>"
    )
    with ir.InsertionPoint(body := rewrite.add_body(op)):
        rewrite.create("linalg.yield", [body.arguments[0]])
    return op.result


def copied(tensor: ir.Value) -> ir.Value:
    """A copy in a buffer that nothing else shares."""
    return rewrite.create(
        "bufferization.alloc_tensor", [tensor], [tensor.type], operandSegmentSizes=[0, 1, 0]
    ).result


def sliced(array: Array, start: Scalar, count: Scalar) -> Array:
    types, span = [array_type(array.element)], ([start.value], [count.value])
    return Array(rewrite.create_slice("tensor.extract_slice", [array.value], types, *span).result)


def is_empty(tensor: ir.Value) -> bool:
    if (op := rewrite.defining_op(tensor, "bufferization.alloc_tensor")) is not None:
        return not rewrite.operand_groups(op)[1]
    return rewrite.defining_op(tensor, "tensor.empty") is not None


def is_zero(scalar: ir.Value) -> bool:
    op = rewrite.defining_op(scalar, "arith.constant", "complex.constant")
    if op is None or isinstance(scalar.type, ir.ShapedType):
        return False
    halves = op.attributes["value"] if op.name == "complex.constant" else [op.attributes["value"]]
    return all(getattr(half, "value", None) == 0 for half in halves)
