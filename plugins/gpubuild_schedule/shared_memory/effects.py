"""Which memory an access is to, which ops may move, and the ops of asynchronous copies."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import analysis
from gpubuild.api.analysis import Access, Effect, Effects

ASYNC_COPY = "nvgpu.device_async_copy"
ASYNC_GROUP = "nvgpu.device_async_create_group"
ASYNC_WAIT = "nvgpu.device_async_wait"
ASYNC_TOKEN = "!nvgpu.device.async.token"


def is_shared(access: Access) -> bool:
    return access.space == "workgroup"


def is_private(access: Access) -> bool:
    root = access.root
    return access.space == "private" or (root is not None and analysis.is_allocation(root))


def is_global(access: Access) -> bool:
    return not is_shared(access) and not is_private(access)


def is_movable(op: ir.Operation, effects: Effects) -> bool:
    """Whether the op itself may run in an earlier iteration, if memory allows."""
    if op.name == "func.call":
        return effects.is_pure(op)
    return not analysis.own_effects(op) & ~(Effect.READ | Effect.WRITE)


def has_known_effects(op: ir.Operation, effects: Effects) -> bool:
    """Whether its accesses are all that the op does to memory, and the thread goes on after it."""
    if op.name == "func.call":
        return effects.is_pure(op)
    return not analysis.own_effects(op) & (Effect.UNKNOWN | Effect.FAIL)
