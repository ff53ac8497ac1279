"""Extended multiplications of 64 bits, which the conversion to `llvm` would do in 128."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import compute

_HALF = 32
_LOW = (1 << _HALF) - 1


def split_wide_multiplications(root: ir.Operation) -> None:
    for op in rewrite.find(root, "arith.mului_extended", "arith.mulsi_extended"):
        a, b = op.operands
        element = a.type.element_type if isinstance(a.type, ir.VectorType) else a.type
        if str(element) not in ("i64", "index"):
            continue
        with rewrite.before(op):
            high = _unsigned_high(a, b)
            if op.name == "arith.mulsi_extended":
                # Read as unsigned, a negative operand is 2⁶⁴ too great.
                for factor, other in ((a, b), (b, a)):
                    excess = compute("andi", compute("shrsi", factor, 63), other)
                    high = compute("subi", high, excess)
            rewrite.replace_op(op, [compute("muli", a, b), high])


def _halves(value: ir.Value) -> tuple[ir.Value, ir.Value]:
    return compute("andi", value, _LOW), compute("shrui", value, _HALF)


def _unsigned_high(a: ir.Value, b: ir.Value) -> ir.Value:
    """Long multiplication with digits of 32 bits, in which no sum passes 64."""
    (a0, a1), (b0, b1) = _halves(a), _halves(b)
    carry = compute("shrui", compute("muli", a0, b0), _HALF)
    middle, first = _halves(compute("addi", compute("muli", a1, b0), carry))
    second = compute("shrui", compute("addi", compute("muli", a0, b1), middle), _HALF)
    return compute("addi", compute("muli", a1, b1), compute("addi", first, second))
