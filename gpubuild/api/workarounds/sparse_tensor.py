"""A workaround for a pattern that drops the encoding of a sparse tensor."""

from __future__ import annotations

from mlir import ir

from gpubuild.api.ir.builders import before, create, replace_op


def allocate_empty(op: ir.Operation) -> None:
    """`bufferization.alloc_tensor` means the same if it is sparse, and no cast folds into it."""
    if op.result.type.encoding is not None:
        with before(op):
            sizes, types = list(op.operands), [op.result.type]
            segments = [len(sizes), 0, 0]
            new = create("bufferization.alloc_tensor", sizes, types, operandSegmentSizes=segments)
        replace_op(op, [new.result])
