"""Reading a mutable `ml_program` global without copying it."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_memref.bufferization.tensors import VIEWS, only_reads

_CHANGES = ("ml_program.global_store", "func.call", "func.call_indirect")


def is_read_before_change(load: ir.Operation) -> bool:
    """Whether all use of what `load` gives is over before anything can store to its global."""
    users: list[ir.Operation] = []
    values = [load.result]
    for value in values:
        for user, operand in rewrite.uses_of(value):
            if (outer := rewrite.op_in(load.block, user)) is None:
                return False
            users.append(outer)
            if user.name in VIEWS:
                values.append(user.result)
            elif not only_reads(user, operand) or (
                outer != user and not outer.name.startswith("linalg.")
            ):
                return False
    op: ir.Operation | None = load
    while op is not None and any(op.is_before_in_block(user) for user in users):
        if (op := rewrite.next_op(op)) is not None and _may_change(op, load):
            return False
    return True


def _may_change(op: ir.Operation, load: ir.Operation) -> bool:
    return any(
        "global" not in inner.attributes or inner.attributes["global"] == load.attributes["global"]
        for inner in rewrite.find(op, *_CHANGES)
    )
