"""Reading and making linalg ops on tensors."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import reduce

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild_sparse.builders.scalars import Array, Number, number

Loops = tuple[int, ...]
SUMS = ("arith.addf", "arith.addi", "arith.subf", "arith.subi")


def is_structured(op: ir.Operation) -> bool:
    return op.name.startswith("linalg.") and len(op.results) > 0 and len(op.regions) > 0


def reduction_loops(op: ir.Operation) -> set[int]:
    if op.name == "linalg.generic":
        return {
            n for n, kind in enumerate(op.attributes["iterator_types"]) if "reduction" in str(kind)
        }
    out = rewrite.indexing_maps(op)[-1]
    kept = {index.position for index in out.results if isinstance(index, ir.AffineDimExpr)}
    return set(range(out.n_dims)) - kept


def loops_of(op: ir.Operation) -> list[Loops] | None:
    """For each operand the loop of each axis, if every axis simply follows a loop of its own."""
    found = []
    for map in rewrite.indexing_maps(op):
        loops = tuple(r.position for r in map.results if isinstance(r, ir.AffineDimExpr))
        if len(set(loops)) != len(map.results):
            return None
        found.append(loops)
    return found


def body_of(op: ir.Operation) -> list[ir.Operation]:
    return [view.operation for view in op.regions[0].blocks[0].operations]


def inlined(region: ir.Region, arguments: Sequence[ir.Value]) -> list[ir.Value]:
    """Move the ops of a region with one block here, and give what it yields."""
    block = region.blocks[0]
    for old, new in zip(block.arguments, arguments, strict=True):
        old.replace_all_uses_with(new)
    *body, end = (view.operation for view in block.operations)
    for op in body:
        ir.InsertionPoint.current.insert(op.detach_from_parent())
    return list(end.operands)


def is_arithmetic(op: ir.Operation) -> bool:
    """Whether it has no regions, and only computes its results."""
    return not len(op.regions) and analysis.own_effects(op) == analysis.Effect.NONE


def accumulation_of(op: ir.Operation) -> tuple[ir.Operation, ir.Value] | None:
    """The op that combines the old output with a term to give the new, and that term."""
    old = list(op.regions[0].blocks[0].arguments)[-1]
    last = rewrite.defining_op(body_of(op)[-1].operands[0])
    if last is None or rewrite.users(old) != [last] or len(last.operands) != 2:
        return None
    left, right = last.operands
    if left == right or (right == old and last.name.startswith("arith.sub")):
        return None
    return last, right if left == old else left


def selection(count: int, loops: Sequence[int]) -> ir.AffineMap:
    return ir.AffineMap.get(count, 0, [ir.AffineDimExpr.get(loop) for loop in loops])


def constant(text: str) -> ir.Value:
    """From the text of its attribute, since the bindings cannot hold every kind."""
    op = ir.Operation.parse(f"arith.constant {text}").operation
    op.location = ir.Location.current
    ir.InsertionPoint.current.insert(op)
    return op.result


def empty(sizes: Sequence[Number], element: ir.Type) -> ir.Value:
    shape = [ir.ShapedType.get_dynamic_size()] * len(sizes)
    return empty_of(sizes, ir.RankedTensorType.get(shape, element))


def empty_of(sizes: Sequence[Number], type: ir.Type) -> ir.Value:
    unknown = [size.value for axis, size in enumerate(sizes) if type.is_dynamic_dim(axis)]
    return rewrite.create("tensor.empty", unknown, [type]).result


def mixed(op: ir.Operation, name: str, dynamic: Iterable[ir.Value]) -> list[Number]:
    """The numbers of an attribute such as `static_sizes`, with the operands in its gaps."""
    given = rewrite.mixed_operands(op, name, dynamic)
    return [Number(rewrite.index_value(each)) for each in given]


def volume(sizes: Iterable[Number]) -> Number:
    return reduce(Number.times_checked, sizes, number(1))


def unravelled(flat: Number, sizes: Sequence[Number]) -> list[Number]:
    """The indices of the element with this number, in row-major order."""
    indices: list[Number] = []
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
    return cast(tensor, ir.RankedTensorType.get([dynamic], type.element_type))


def filled(tensor: ir.Value, value: Number) -> ir.Value:
    return rewrite.filled(tensor, value.value)


def added(left: ir.Value, right: ir.Value, out: ir.Value) -> ir.Operation:
    op = rewrite.create_generic(
        [left, right], [out], [selection(out.type.rank, range(out.type.rank))] * 3
    )
    with ir.InsertionPoint(body := rewrite.add_body(op)):
        rewrite.create(
            "linalg.yield", [(Number(body.arguments[0]) + Number(body.arguments[1])).value]
        )
    return op


def transposed(matrix: ir.Value) -> ir.Value:
    source, type = Array(matrix), matrix.type
    sizes = [source.size(axis).value for axis in (1, 0) if type.is_dynamic_dim(axis)]
    turned = ir.RankedTensorType.get(type.shape[::-1], type.element_type)
    out = rewrite.create("tensor.empty", sizes, [turned]).result
    op = rewrite.create(
        "linalg.transpose", [matrix, out], [turned], regions=1, permutation="array<i64: 1, 0>"
    )
    with ir.InsertionPoint(body := rewrite.add_body(op)):
        rewrite.create("linalg.yield", [body.arguments[0]])
    return op.result


def copied(tensor: ir.Value) -> ir.Value:
    """In a buffer that nothing else shares."""
    return rewrite.create(
        "bufferization.alloc_tensor", [tensor], [tensor.type], operandSegmentSizes=[0, 1, 0]
    ).result


def sliced(array: Array, start: Number, count: Number) -> Array:
    dynamic = ir.DenseI64ArrayAttr.get([ir.ShapedType.get_dynamic_size()])
    op = rewrite.create(
        "tensor.extract_slice",
        [array.value, start.value, count.value],
        [ir.RankedTensorType.get([ir.ShapedType.get_dynamic_size()], array.element)],
        operandSegmentSizes=[1, 1, 1, 0],
        static_offsets=dynamic,
        static_sizes=dynamic,
        static_strides=ir.DenseI64ArrayAttr.get([1]),
    )
    return Array(op.result)


def cast(tensor: ir.Value, type: ir.Type) -> ir.Value:
    return tensor if tensor.type == type else rewrite.create("tensor.cast", [tensor], [type]).result


def uncast(tensor: ir.Value) -> ir.Value:
    while (op := rewrite.defining_op(tensor)) is not None and op.name == "tensor.cast":
        tensor = op.operands[0]
    return tensor


def is_empty(tensor: ir.Value) -> bool:
    op = rewrite.defining_op(tensor)
    if op is not None and op.name == "bufferization.alloc_tensor":
        return not rewrite.operand_groups(op)[1]
    return op is not None and op.name == "tensor.empty"


def is_zero(scalar: ir.Value) -> bool:
    op = rewrite.defining_op(scalar)
    if op is not None and op.name == "complex.constant":
        return all(half.value == 0 for half in op.attributes["value"])
    return (
        op is not None
        and op.name == "arith.constant"
        and not isinstance(scalar.type, ir.ShapedType)
        and getattr(op.attributes["value"], "value", None) == 0
    )
