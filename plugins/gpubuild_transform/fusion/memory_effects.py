"""What ops do to memory, which decides how far a read of a tensor may move."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.analysis import Effect
from gpubuild_transform.fusion.op_kinds import is_structured

_CHANGES = Effect.WRITE | Effect.FREE | Effect.UNKNOWN


def can_move_reads(function: ir.Operation, ops: list[ir.Operation]) -> bool:
    """Whether no memref under a tensor can change between the first linalg op and the last."""
    if not borrows(ops):
        return True
    parts = [rewrite.find(op.operation) for b in function.regions[0].blocks for op in b.operations]
    working = [number for number, part in enumerate(parts) if any(map(is_structured, part))]
    if not working:  # Folding has removed them all.
        return False
    between = (op for part in parts[working[0] : working[-1] + 1] for op in part)
    return len(function.regions[0].blocks) == 1 and not any(map(may_write, between))


def borrows(ops: list[ir.Operation]) -> bool:
    return any(op.name == "bufferization.to_tensor" for op in ops)


def may_write(op: ir.Operation) -> bool:
    """Whether the op itself may change a memref."""
    return op.name == "func.call" or bool(analysis.own_effects(op) & _CHANGES)


def ops_within(op: ir.Operation) -> list[ir.Operation]:
    return rewrite.find(op)[:-1]
