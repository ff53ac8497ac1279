"""`linalg.softmax` on tensors, computed in at least 32 bits as it is on buffers."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite


def widen_softmax(op: ir.Operation) -> None:
    """MLIR sums in the input's type, where a narrow sum overflows or stops growing."""
    element = op.result.type.element_type
    if not isinstance(element, ir.FloatType) or element.width >= 32:
        return
    with rewrite.before(op):
        for number, operand in enumerate(op.operands):
            op.operands[number] = rewrite.cast("extf", operand, ir.F32Type.get())
    rewrite.retype_value(op.result, op.operands[1].type, "arith.truncf")
