"""Buffer placement: a tensor's buffer that only the device uses gets no host memory.

An intermediate one goes into the runtime's workspace. A result that the caller supplies on the
device is computed in place, unless the runtime finds that it has gaps, is not aligned, or overlaps
another array of the call. A mutable global stays on the device from call to call, and is stored to
only if the assertions before the store have held.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import HostCode, analysis, public_symbol, rewrite
from gpubuild.api.kernel import TENSOR_BUFFER, WORKSPACE
from gpubuild_runtime_calls.call_builder import CallBuilder
from gpubuild_runtime_calls.ops.allocation import allocate_result, memref_at

_DEFINITIONS = ("memref.alloc", "memref.global")
_DEVICE_OPS = ("gpu.launch_func", "memref.copy", "gpu.memcpy", "gpu.memset")
_WHOLE_VIEWS = ("memref.cast", "memref.collapse_shape", "memref.expand_shape")
_ADDRESS = "memref.extract_aligned_pointer_as_index"
_CALLS = ("func.call", "func.call_indirect", "llvm.call")


def plan_buffers(host: HostCode) -> None:
    """Keep intermediate tensors, results and state on the device, where the host uses none."""
    module = host.module.operation
    ops = rewrite.find(module)
    buffers = [op for op in ops if op.name in _DEFINITIONS and TENSOR_BUFFER.is_on(op)]
    if not buffers:
        return
    present, runtime = {op.name for op in ops}, CallBuilder(module)
    for op in ops:
        if op.name == "memref.get_global" and TENSOR_BUFFER.is_on(op):
            with rewrite.before(op):
                runtime.call("gb_hold_state")
    # Only a host buffer can follow its kernels to another device.
    if "gpu.set_default_device" in present:
        return
    callers = {rewrite.symbol_name(rewrite.function_of(op)) for op in ops if op.name in _CALLS}
    # The runtime knows the caller's arrays for the outermost call. Only a leaf is surely in that.
    names = {public_symbol(symbol.name): symbol.name for symbol in host.symbols}
    leaves = {linked: name for linked, name in names.items() if linked not in callers}
    reads: dict[str, list[ir.Operation]] = {}
    for op in ops:
        if op.name == "memref.get_global":
            reads.setdefault(op.attributes["name"].value, []).append(op)
    for op in buffers:
        if op.name == "memref.global":
            if "gpu.launch_func" in present:  # or the program may need no device at all
                _keep_global_on_device(runtime, reads.get(rewrite.symbol_name(op), []))
        elif (users := _device_users(op)) is not None:
            _place_allocation(runtime, op, users, leaves)


def _device_users(op: ir.Operation) -> list[ir.Operation] | None:
    """The users of its result, through views; None if the host or another queue may use that."""
    type = op.result.type
    if type != rewrite.memref_like(type, layout=None) or not rewrite.byte_size(type.element_type):
        return None
    users = []
    for user, _, role in analysis.Uses(op.result).uses:
        if any(outer.name.startswith("async.") for outer in rewrite.ancestors(user)):
            return None
        if user.name in ("memref.dealloc", "func.return") or _is_blocking_device_op(user):
            users.append(user)
        elif role not in (analysis.Role.VIEW, analysis.Role.SHAPE) or user.name == _ADDRESS:
            return None
    return users


def _is_blocking_device_op(op: ir.Operation) -> bool:
    if op.name not in _DEVICE_OPS or len(op.results):
        return False
    return op.name != "gpu.launch_func" or not rewrite.operand_groups(op)[-1]


def _place_allocation(
    runtime: CallBuilder, alloc: ir.Operation, users: list[ir.Operation], leaves: dict[str, str]
) -> None:
    frees = [user for user in users if user.name == "memref.dealloc"]
    returns = [user for user in users if user.name == "func.return"]
    if frees and not returns and any(user.name == "gpu.launch_func" for user in users):
        with ir.InsertionPoint(_first_user(alloc)), alloc.location:
            new = rewrite.allocate("gpu.alloc", alloc.result.type, list(alloc.operands))
            WORKSPACE.set(new.owner.operation)
        rewrite.replace_op(alloc, [new])
        for free in frees:
            with rewrite.before(free):
                rewrite.create("gpu.dealloc", list(free.operands))
            free.erase()
    elif len(returns) == 1 and not frees and returns[0].block == alloc.block:
        returned = [rewrite.source_through(value, *_WHOLE_VIEWS) for value in returns[0].operands]
        if alloc.result in returned and (
            name := leaves.get(rewrite.symbol_name(returns[0].parent))
        ):
            with ir.InsertionPoint(_first_user(alloc)), alloc.location:
                result = allocate_result(runtime, alloc, name, returned.index(alloc.result))
            rewrite.replace_op(alloc, [result])


def _keep_global_on_device(runtime: CallBuilder, reads: list[ir.Operation]) -> None:
    found = [_device_users(op) for op in reads]
    users = [user for each in found for user in each or ()]
    if None in found or any(user.name not in _DEVICE_OPS for user in users):
        return
    for user in dict.fromkeys(users):
        with rewrite.before(user):  # a call that fails must leave the state as it was
            runtime.call("gb_confirm")
    for op in reads:
        with rewrite.after(op):
            initial = op.clone().operation.result
            data = runtime.call_on_memrefs("gb_state", [], [initial], [runtime.pointer]).result
            state = memref_at(data, initial.type, [])
        rewrite.replace_op(op, [state])


def _first_user(alloc: ir.Operation) -> ir.Operation:
    """The first in the block of `alloc`. Until then the memory can serve another buffer."""
    first = None
    for user in rewrite.users(alloc.result):
        if (outer := rewrite.op_in(alloc.block, user)) is None:
            return alloc
        first = outer if first is None or outer.is_before_in_block(first) else first
    return first or alloc
