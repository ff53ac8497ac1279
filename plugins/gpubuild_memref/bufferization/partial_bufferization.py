"""What a partial bufferization leaves, such as torch-mlir's of `tm_tensor`.

It makes a tensor of a new buffer, fills the buffer only afterwards, and never frees it.
"""

from __future__ import annotations

from functools import reduce

from mlir import ir

from gpubuild.api import rewrite

_ACCESSES = ("memref.load", "memref.store", "memref.copy", "memref.dim")


def sink_to_first_use(to_tensor: ir.Operation) -> bool:
    """Move the tensor of a new buffer to its first use. True if gpubuild must free the buffer."""
    buffer, block = to_tensor.operands[0], to_tensor.block
    alloc = rewrite.defining_op(buffer, "memref.alloc")
    if alloc is None or alloc.block != block:
        return False
    users = [user for user in rewrite.users(buffer) if user != to_tensor]
    ends = [*rewrite.users(to_tensor.result), *(u for u in users if u.name == "memref.dealloc")]
    places, limits = _within(block, users), _within(block, ends)
    if places is None or not limits or any(op.is_before_in_block(to_tensor) for op in places):
        return False
    to_tensor.move_before(reduce(lambda a, b: b if b.is_before_in_block(a) else a, limits))
    is_done = all(op.is_before_in_block(to_tensor) for op in places)
    return is_done and all(user.name in _ACCESSES for user in users)


def _within(block: ir.Block, ops: list[ir.Operation]) -> list[ir.Operation] | None:
    """For each, the op of `block` that is or holds it; None if one is in a later block."""
    found = [outer for op in ops if (outer := rewrite.op_in(block, op)) is not None]
    return found if len(found) == len(ops) else None
