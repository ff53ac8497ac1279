"""The `memref` ops that MLIR does not lower as they stand."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import BuildError, rewrite
from gpubuild_lower import values
from gpubuild_lower.arithmetic.minifloats import is_minifloat

_PRODUCTS = {12: "mulf", 13: "muli"}  # by arith::AtomicRMWKind

ATOMIC_OPS = ("memref.atomic_rmw", "memref.generic_atomic_rmw")


def _update(place: Sequence[ir.Value], change: Callable[[ir.Value], ir.Value]) -> ir.Value:
    type = place[0].type.element_type
    update = rewrite.create("memref.generic_atomic_rmw", place, [type], regions=1)
    with ir.InsertionPoint(body := update.regions[0].blocks.append(type)):
        rewrite.create("memref.atomic_yield", [change(body.arguments[0])])
    return update.result


def expand_atomic(op: ir.Operation) -> None:
    """No chip multiplies atomically, so that becomes a compare-and-swap loop."""
    if is_minifloat(op.result.type):
        message = f"a {op.result.type} cannot be updated atomically"
        raise BuildError(message, at=op, help="accumulate in a float of at least 16 bits")
    if "kind" in op.attributes and (name := _PRODUCTS.get(op.attributes["kind"].value)):
        factor, *place = op.operands
        with rewrite.before(op):
            result = _update(place, lambda current: rewrite.compute(name, current, factor))
        rewrite.replace_op(op, [result])


def has_control_flow(op: ir.Operation) -> bool:
    return any(len(inner.regions) for inner in rewrite.body_ops(op))


def expand_to_cas_loop(op: ir.Operation) -> None:
    """A `memref.generic_atomic_rmw` must stay one block, so it keeps just the compare and swap."""
    place, body, type = list(op.operands), op.regions[0].blocks[0], op.result.type

    def is_same(left: ir.Value, right: ir.Value) -> ir.Value:
        return rewrite.compare("eq", *(values.to_bits(side, type.width) for side in (left, right)))

    def attempt(expected: ir.Value, _: ir.Value) -> list[ir.Value]:
        (new,) = rewrite.inline_block(body, [expected])
        found = _update(place, lambda now: rewrite.select(is_same(now, expected), new, now))
        return [found, rewrite.compute("xori", is_same(found, expected), 1)]

    with rewrite.before(op):
        start = [_update(place, lambda now: now), rewrite.constant(1, values.integer(1))]
        result, _ = rewrite.repeat(start, lambda _, again: again, attempt)
    rewrite.replace_op(op, [result])


def has_dynamic_group(expansion: ir.Operation) -> bool:
    """Whether a dynamic size cannot be found by division, which is how MLIR's lowering does it."""
    type = expansion.result.type
    for group in expansion.attributes["reassociation"]:
        sizes = [type.shape[axis.value] for axis in group]
        if sum(map(type.is_dynamic_size, sizes)) > (0 if 0 in sizes else 1):
            return True
    return False


def expand_by_strides(op: ir.Operation) -> None:
    (source, *given), type = op.operands, op.result.type
    stated = op.attributes["static_output_shape"]
    sizes = [given.pop(0) if type.is_dynamic_size(n) else n for n in stated]
    with rewrite.before(op):
        offset, outer = rewrite.offset_and_strides(source)
        strides: list[rewrite.Index] = [0] * type.rank
        for group, stride in zip(op.attributes["reassociation"], outer, strict=True):
            for axis in reversed([axis.value for axis in group]):
                strides[axis], stride = stride, rewrite.compute_index("muli", stride, sizes[axis])
        rewrite.replace_op(op, [rewrite.reinterpret(source, type, offset, sizes, strides)])


def may_have_unit_dims(collapse: ir.Operation) -> bool:
    """Whether a stride depends on which sizes are 1, which MLIR's lowering does not ask."""
    type = collapse.operands[0].type
    is_plain = type == ir.MemRefType.get(
        type.shape, type.element_type, memory_space=type.memory_space
    )
    return not is_plain and not type.has_static_shape and bool(collapse.result.type.rank)


def collapse_by_strides(op: ir.Operation) -> None:
    source, sizes, strides = op.operands[0], [], []
    multiply = functools.partial(rewrite.compute_index, "muli")
    with rewrite.before(op):
        offset, steps = rewrite.offset_and_strides(source)
        for group in op.attributes["reassociation"]:
            joined = [rewrite.size_of(source, axis.value) for axis in group]
            sizes.append(functools.reduce(multiply, joined))
            strides.append(rewrite.collapsed_stride(joined, [steps[axis.value] for axis in group]))
        view = rewrite.reinterpret(source, op.result.type, offset, sizes, strides)
        rewrite.replace_op(op, [view])


def has_narrow_shape(reshape: ir.Operation) -> bool:
    """For an unranked result, MLIR copies the bytes of the shape as if it held indices."""
    is_unranked = isinstance(reshape.result.type, ir.UnrankedMemRefType)
    return is_unranked and values.width_of(reshape.operands[1].type.element_type) != 64


def widen_shape(reshape: ir.Operation) -> None:
    shape, index = reshape.operands[1], ir.IndexType.get()

    def copy(axis: ir.Value, _: list[ir.Value]) -> list[ir.Value]:
        rewrite.store(rewrite.cast("index_cast", rewrite.load(shape, [axis]), index), wide, [axis])
        return []

    with rewrite.before(reshape):
        rank = rewrite.index_value(rewrite.size_of(shape, 0))
        type = ir.MemRefType.get([ir.ShapedType.get_dynamic_size()], index)
        wide = rewrite.allocate("memref.alloca", type, [rank])
        rewrite.loop((0, rank, 1), [], copy)
    reshape.operands[1] = wide


def inline_alloca_scope(scope: ir.Operation) -> None:
    """The body of a `memref.alloca_scope` must be one block, and so can hold no lowered loop."""
    with rewrite.before(scope):
        stack = rewrite.create("llvm.intr.stacksave", (), [ir.Type.parse("!llvm.ptr")]).result
        results = rewrite.inline_block(scope.regions[0].blocks[0], [])
        rewrite.create("llvm.intr.stackrestore", [stack])
    rewrite.replace_op(scope, results)
