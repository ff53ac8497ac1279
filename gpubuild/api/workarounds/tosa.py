"""Workarounds for TOSA's folds. None sees through `tosa.identity`, which lowers to nothing."""

from __future__ import annotations

from mlir import ir

from gpubuild.api.ir.builders import before, create
from gpubuild.api.ir.queries import defining_op


def hide_floats(op: ir.Operation) -> None:
    for position, operand in enumerate(op.operands):
        if isinstance(operand.type.element_type, ir.FloatType):
            _hide(op, position)


def hide_input(op: ir.Operation) -> None:
    _hide(op, 0)


def _hide(op: ir.Operation, position: int) -> None:
    operand = op.operands[position]
    if not defining_op(operand, "tosa.identity"):
        with before(op):
            op.operands[position] = create("tosa.identity", [operand], [operand.type]).result
