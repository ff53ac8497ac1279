"""`linalg.softmax` on tensors, computed in at least 32 bits as it is on buffers."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite


def widen_softmax(op: ir.Operation) -> None:
    """MLIR sums in the input's type, where a narrow sum overflows or stops growing."""
    narrow = op.result.type
    if not isinstance(narrow.element_type, ir.FloatType) or narrow.element_type.width >= 32:
        return
    with rewrite.before(op):
        for number, operand in enumerate(op.operands):
            op.operands[number] = rewrite.create("arith.extf", [operand], [_wide(operand)]).result
    op.result.set_type(_wide(op.result))
    with rewrite.after(op):
        rounded = rewrite.create("arith.truncf", [op.result], [narrow])
    op.result.replace_all_uses_except(rounded.result, rounded)


def _wide(tensor: ir.Value) -> ir.Type:
    return ir.RankedTensorType.get(tensor.type.shape, ir.F32Type.get())
