"""Arithmetic that errs to one side, which shows how far rounding alone can move a result."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_lower import values

_EPSILON = {"bf16": 2**-7, "f16": 2**-10, "f32": 2**-23, "f64": 2**-52}
_SUMS = ("arith.addf", "arith.subf")
_INEXACT = ("arith.mulf", "arith.divf", "arith.truncf", "vector.fma", "vector.reduction", "math.")
_EXACT = tuple(f"math.{n}" for n in ("abs", "ceil", "clamp", "copysign", "floor", "round", "trunc"))


def round_towards(module: ir.Operation, sign: int) -> None:
    """Move each inexact sum, and each other op that may round, by an ulp or two."""
    for op in rewrite.find(module):
        if len(op.results) != 1 or _epsilon(op.result) is None:
            continue
        if op.name == "memref.atomic_rmw" and op.attributes["kind"].value == 0:  # addf
            with rewrite.before(op):
                op.operands[0] = _perturbed(op.operands[0], sign)
        elif op.name.startswith((*_SUMS, *_INEXACT)) and not op.name.startswith(_EXACT):
            uses = rewrite.uses_of(op.result)
            with rewrite.after(op):
                moved = _perturbed(op.result, sign)
                if op.name in _SUMS:
                    is_short = rewrite.compare("ogt" if sign > 0 else "olt", _error(op), 0)
                    moved = rewrite.select(is_short, moved, op.result)
            for user, index in uses:
                user.operands[index] = moved


def _epsilon(value: ir.Value) -> float | None:
    return _EPSILON.get(str(values.element_of(value.type)))


def _perturbed(value: ir.Value, sign: int) -> ir.Value:
    """By a multiplication, which leaves zeros and infinities as they are."""
    step = sign * (_epsilon(value) or 0)
    factors = (rewrite.constant(1 + one, value.type) for one in (step, -step))
    factor = rewrite.select(rewrite.compare("ogt", value, 0), *factors)
    return rewrite.compute("mulf", value, factor)


def _error(op: ir.Operation) -> ir.Value:
    """What a sum has lost, exactly: Knuth's TwoSum."""
    left, right = op.operands
    if op.name == "arith.subf":
        right = rewrite.compute("negf", right)
    taken = rewrite.compute("subf", op.result, left)
    of_left = rewrite.compute("subf", left, rewrite.compute("subf", op.result, taken))
    return rewrite.compute("addf", of_left, rewrite.compute("subf", right, taken))
