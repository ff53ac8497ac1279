"""One buffer for all the threads of an iteration: in shared memory, or else in device scratch."""

from __future__ import annotations

import math

from mlir import ir

from gpubuild.api import analysis, frozen, rewrite
from gpubuild.api.rewrite import Index, Number, product
from gpubuild_parallel import buffers
from gpubuild_parallel.builders import body_of
from gpubuild_parallel.loops.scf import can_hoist, hoist

SHARED_BUDGET = 32 * 1024
"""The bytes of shared memory that a block has on every device."""

_ALIGNMENT = 32  # of each copy, as matrix loads need


@frozen
class Temporary:
    op: ir.Operation
    """Its allocation."""
    bounds: list[Index]
    """The most that each of its sizes can be."""
    is_on_chip: bool
    alternates: bool = False
    """Whether it has two buffers, since the next iteration of its `scf.for` still uses the last."""


def bounds_of(allocation: ir.Operation, host_loop: ir.Operation | None) -> list[Index] | None:
    """Each is a number, or a value that can be computed before the loop."""
    type, given, bounds = allocation.result.type, iter(allocation.operands), []
    if rewrite.describe_type(type).kind != "memref" or rewrite.describe_type(type).strides:
        return None
    for axis, size in enumerate(type.shape):
        if type.is_dynamic_dim(axis):
            size = _greatest(value := next(given))
            if size is None and host_loop is not None and can_hoist(value, host_loop):
                size = value
        if size is None:
            return None
        bounds.append(size)
    return bounds


def _greatest(size: ir.Value) -> int | None:
    """By the minimum that tiling leaves, or the bound of a loop."""
    upper = analysis.bounds_of(size, analysis.Forms()).upper
    return min((bound.constant for bound in upper if not bound.atoms), default=None)


def lasts_one_more_iteration(allocation: ir.Operation) -> bool:
    """Whether an `scf.for` hands it to its next iteration, and no loop hands it on from there."""
    loop = allocation.parent
    if loop.name != "scf.for" or not isinstance(loop.operands[0].type, ir.IndexType):
        return False
    uses, outer = analysis.results_of(allocation), list(rewrite.ancestors(loop))
    forwards = [use.op for use in uses.uses if use.role is analysis.Role.FORWARD]
    ends = [op for op in forwards if not len(op.results)]
    if any(len(op.successors) or op.parent in outer for op in ends):
        return False
    carried = [value for value in body_of(loop).arguments if value in uses.aliases]
    return rewrite.body_ops(loop)[-1] not in analysis.Uses(*carried).users


def bytes_of(type: ir.Type, bounds: list[Index]) -> float:
    """Infinite unless it is known."""
    sizes = (max(size, 0) if isinstance(size, int) else math.inf for size in bounds)
    return math.prod(sizes, start=rewrite.byte_size(type.element_type) or 8)


def shared_memory(shape: list[int], element: ir.Type, user: ir.Operation) -> ir.Value:
    """A new buffer, from the start of the kernel that holds `user`."""
    kernel = next(op for op in rewrite.ancestors(user) if op.name in ("gpu.launch", "gpu.func"))
    space = ir.Attribute.parse("#gpu.address_space<workgroup>")
    type = ir.MemRefType.get(shape, element, memory_space=space)
    with ir.InsertionPoint.at_block_begin(body_of(kernel)):
        return rewrite.allocate("memref.alloc", type)


def place_on_chip(temporary: Temporary, index: Number, copies: int) -> None:
    """Give this thread the copy with that index."""
    op, type = temporary.op, temporary.op.result.type
    if copies == 1 and type.has_static_shape:
        _replace(op, buffer := shared_memory(type.shape, type.element_type, op))
    else:
        size = _padded(temporary)
        buffer = shared_memory([(size.known or 0) * copies], ir.IntegerType.get_signless(8), op)
        _replace(op, _view(op, buffer, index * size))
    alignment = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), _alignment_of(op))
    buffer.owner.attributes["alignment"] = alignment


def place_in_scratch(
    temporary: Temporary, index: Number, copies: Number, launch: ir.Operation
) -> None:
    """The same, in device memory that the host holds around the launch."""
    for bound in temporary.bounds:
        if not isinstance(bound, int):
            hoist(bound, launch)
    with rewrite.before(launch):
        size = _padded(temporary)
        buffer = buffers.allocate([size * copies], ir.IntegerType.get_signless(8))
    with rewrite.after(launch):
        buffers.free(buffer)
    _replace(temporary.op, _view(temporary.op, buffer, index * size))


def _alignment_of(op: ir.Operation) -> int:
    return max(op.attributes["alignment"].value if "alignment" in op.attributes else 1, _ALIGNMENT)


def _padded(temporary: Temporary) -> Number:
    element = rewrite.byte_size(temporary.op.result.type.element_type) or 8
    size = product(Number(bound).at_least(0) for bound in temporary.bounds) * element
    alignment = _alignment_of(temporary.op)
    return size.ceil_div(alignment) * alignment


def _view(op: ir.Operation, buffer: ir.Value, offset: Number) -> ir.Value:
    type = rewrite.memref_like(op.result.type, memory_space=buffer.type.memory_space)
    return rewrite.create("memref.view", [buffer, offset.value, *op.operands], [type]).result


def _replace(op: ir.Operation, buffer: ir.Value) -> None:
    """The allocation itself is left for its caller to erase."""
    if buffer.type != op.result.type:
        buffer = rewrite.create("memref.memory_space_cast", [buffer], [op.result.type]).result
    for user in analysis.results_of(op).users:
        if user.name == "memref.dealloc":
            user.erase()
    op.result.replace_all_uses_with(buffer)
