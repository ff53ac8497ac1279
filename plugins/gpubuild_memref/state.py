"""Reading a mutable `ml_program` global without copying it."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite

VIEWS = ("tensor.cast", "tensor.collapse_shape", "tensor.expand_shape", "tensor.extract_slice")
_CHANGES = ("ml_program.global_store", "func.call", "func.call_indirect")


def is_read_before_change(load: ir.Operation) -> bool:
    """Whether all use of what `load` gives is over before anything can store to its global."""
    later: set[ir.Operation] = set()
    for op in (view.operation for view in load.block.operations):
        if later or (load.is_before_in_block(op) and _may_change(op, load)):
            later.add(op)
    values = [load.result]
    for value in values:
        for use in value.uses:
            user = use.owner.operation
            around = (op for op in (user, *rewrite.ancestors(user)) if op.parent)
            outer = next((op for op in around if op.block == load.block), None)
            if outer is None or outer in later:
                return False
            if user.name in VIEWS:
                values.append(user.result)
            elif not _only_reads(user, use.operand_number, outer):
                return False
    return True


def _may_change(op: ir.Operation, load: ir.Operation) -> bool:
    return any(
        "global" not in inner.attributes or inner.attributes["global"] == load.attributes["global"]
        for inner in rewrite.find(op, *_CHANGES)
    )


def _only_reads(user: ir.Operation, operand: int, outer: ir.Operation) -> bool:
    if outer != user and not outer.name.startswith("linalg."):
        return False
    if user.name.startswith("linalg."):
        return bool(operand < len(user.operands) - len(user.results))
    return user.name in ("tensor.extract", "tensor.dim")
