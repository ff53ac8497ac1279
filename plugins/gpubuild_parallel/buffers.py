"""Device buffers that the host makes for a derived kernel, and those that fusion saves."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.kernel import WORKSPACE
from gpubuild.api.rewrite import Number
from gpubuild_parallel.builders import load

RESHAPES = ("memref.collapse_shape", "memref.expand_shape")
FREES = ("memref.dealloc", "gpu.dealloc")
_VIEWS = (*RESHAPES, "memref.cast")


def allocate(sizes: Sequence[Number], element: ir.Type) -> ir.Value:
    shape = rewrite.static_entries(size.folded for size in sizes)
    return allocate_as(ir.MemRefType.get(shape, element), sizes)


def allocate_as(type: ir.Type, sizes: Sequence[Number]) -> ir.Value:
    dynamic = [size.value for n, size in enumerate(sizes) if type.is_dynamic_dim(n)]
    buffer = rewrite.allocate("gpu.alloc", type, dynamic)
    WORKSPACE.set(buffer.owner.operation)
    return buffer


def copy(source: ir.Value, destination: ir.Value) -> None:
    rewrite.create("gpu.memcpy", [destination, source])


def copy_elements(source: ir.Value, target: ir.Value) -> None:
    """As a linalg op, which needs no call of the runtime."""
    op = rewrite.create_generic(
        [source], [target], [ir.AffineMap.get_identity(source.type.rank)] * 2
    )
    with ir.InsertionPoint(body := rewrite.add_body(op)):
        rewrite.create("linalg.yield", [body.arguments[0]])


def free(buffer: ir.Value) -> None:
    rewrite.create("gpu.dealloc", [buffer])


def take(buffer: ir.Value) -> ir.Value:
    """Bring the value of a rank-0 buffer to the host, and free the buffer."""
    home = rewrite.allocate("memref.alloc", buffer.type)
    copy(buffer, home)
    value = load(home)
    rewrite.create("memref.dealloc", [home])
    free(buffer)
    return value


def erase_if_unused(buffer: ir.Value) -> None:
    """Erase an allocation whose elements nothing uses, with its views and its deallocation."""
    if (allocation := rewrite.defining_op(buffer, *analysis.ALLOCATIONS)) is None:
        return
    ops, sizes = [allocation], {}
    for op in ops:
        for user in (user for result in op.results for user in rewrite.users(result)):
            is_own_size = user.name == "memref.dim" and op == allocation
            axis = rewrite.constant_of(user.operands[1]) if is_own_size else None
            if axis is not None and buffer.type.is_dynamic_dim(axis):
                sizes[user] = allocation.operands[sum(map(buffer.type.is_dynamic_dim, range(axis)))]
            elif user.name in _VIEWS or (user.name in FREES and not len(user.results)):
                ops.append(user)
            else:
                return
    for user, size in sizes.items():
        rewrite.replace_op(user, [size])
    for op in reversed(ops):
        op.erase()
