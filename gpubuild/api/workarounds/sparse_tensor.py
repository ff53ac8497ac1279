"""A workaround for a pattern that drops the encoding of a sparse tensor."""

from __future__ import annotations

from mlir import ir

from gpubuild.api.ir.builders import allocate, before, replace_op


def allocate_empty(op: ir.Operation) -> None:
    """`bufferization.alloc_tensor` means the same if it is sparse, and no cast folds into it."""
    if op.result.type.encoding is not None:
        with before(op):
            new = allocate("bufferization.alloc_tensor", op.result.type, list(op.operands))
        replace_op(op, [new])
