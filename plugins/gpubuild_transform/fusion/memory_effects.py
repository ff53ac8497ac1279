"""What ops do to memory, which decides how far a read of a tensor may move."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.analysis import Effect

_CHANGES = Effect.WRITE | Effect.FREE | Effect.UNKNOWN


def can_move_reads(function: ir.Operation, ops: list[ir.Operation]) -> bool:
    """Whether no memref under a tensor can change between the first linalg op and the last."""
    if not aliases_memrefs(ops):
        return True
    nests = [rewrite.find(op) for b in function.regions[0].blocks for op in rewrite.body_ops(b)]
    linalg = [n for n, nest in enumerate(nests) if any(map(rewrite.is_linalg_on_tensors, nest))]
    if not linalg:  # Folding has removed them all.
        return False
    between = (op for nest in nests[linalg[0] : linalg[-1] + 1] for op in nest)
    return len(function.regions[0].blocks) == 1 and not any(map(may_write, between))


def aliases_memrefs(ops: list[ir.Operation]) -> bool:
    """Whether some tensor is a view of a memref, and so is valid only until that changes."""
    return any(op.name == "bufferization.to_tensor" for op in ops)


def may_write(op: ir.Operation) -> bool:
    """Whether the op itself may change a memref."""
    return op.name == "func.call" or bool(analysis.own_effects(op) & _CHANGES)
