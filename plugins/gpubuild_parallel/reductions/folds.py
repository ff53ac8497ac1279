"""Accumulators that fold each element in with one associative and commutative op."""

from __future__ import annotations

import math

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.rewrite import cast, compute
from gpubuild_parallel.builders import Values, body_of

# Adding -0.0 keeps the sign of a zero, and `maxnumf` passes over a NaN.
_FLOATS = {
    "arith.addf": -0.0,
    "arith.mulf": 1.0,
    "arith.maximumf": -math.inf,
    "arith.minimumf": math.inf,
    "arith.maxnumf": math.nan,
    "arith.minnumf": math.nan,
}
_INTEGERS = {
    **dict.fromkeys(("arith.addi", "arith.ori", "arith.xori", "arith.maxui"), 0),
    "arith.muli": 1,
    "arith.andi": -1,
    "arith.minui": -1,
}
_COMBINERS = (*_FLOATS, *_INTEGERS, "arith.maxsi", "arith.minsi", "complex.add")
# Ops that fold as another does, with the operand that the accumulator must be.
_VARIANTS = {
    "arith.subf": ("arith.addf", 0),
    "arith.subi": ("arith.addi", 0),
    "complex.sub": ("complex.add", 0),
    "math.fma": ("arith.addf", 2),
}
# `maxnumf` may give either of two zeros, and so which it gives may depend on the order.
_INEXACT = ("arith.addf", "arith.mulf", "complex.add", "arith.maxnumf", "arith.minnumf")
_UNCHANGED = ""
_REDONE = ("arith.addf", "arith.subf", "arith.mulf", "math.fma")


@frozen
class Fold:
    """A part of the elements can be folded by the loop's own body, starting from the identity.

    A sum of halves is kept in f32, so that it is rounded once, however it is shared.
    """

    accumulator: int
    combiner: str
    type: ir.Type

    @property
    def types(self) -> list[ir.Type]:
        return [ir.F32Type.get() if self._is_widened else self.type]

    @property
    def is_exact(self) -> bool:
        """Whether every order gives the same bits."""
        return self.combiner not in _INEXACT

    @property
    def _is_widened(self) -> bool:
        return self.combiner == "arith.addf" and isinstance(self.type, ir.F16Type | ir.BF16Type)

    def identity(self) -> Values:
        return [identity_of(self.combiner, self.types[0])]

    def combine(self, one: Values, other: Values) -> Values:
        return [compute(self.combiner, one[0], other[0])]

    def enter(self, state: Values) -> ir.Value:
        """What the body takes for its accumulator."""
        return identity_of(self.combiner, self.type) if self._is_widened else state[0]

    def leave(self, state: Values, yielded: ir.Value) -> Values:
        """The state after a body that was entered with it."""
        return self.combine(state, [_in_f32(yielded)]) if self._is_widened else [yielded]

    def finish(self, initial: ir.Value, state: Values) -> ir.Value:
        """The loop's result."""
        if not self._is_widened:
            return self.combine([initial], state)[0]
        (total,) = self.combine([cast("extf", initial, self.types[0])], state)
        return cast("truncf", total, self.type)


def _in_f32(half: ir.Value, depth: int = 2) -> ir.Value:
    """With its last steps redone in f32, where the product of two halves is exact."""
    op = rewrite.defining_op(half)
    if not depth or op is None or op.name not in _REDONE:
        return cast("extf", half, ir.F32Type.get())
    depth = depth - 1 if op.name in ("arith.addf", "arith.subf") else 0
    return compute(op.name, *(_in_f32(operand, depth) for operand in op.operands))


def identity_of(combiner: str, type: ir.Type) -> ir.Value:
    if combiner == "complex.add":
        zero = identity_of("arith.addf", type.element_type)
        return rewrite.create("complex.create", [zero, zero], [type]).result
    if combiner in _FLOATS:
        return rewrite.constant(_FLOATS[combiner], type)
    lowest = -(1 << getattr(type, "width", 64) - 1)
    signed = {"arith.maxsi": lowest, "arith.minsi": -lowest - 1}
    return rewrite.constant((_INTEGERS | signed)[combiner], type)


def find_fold(loop: ir.Operation, number: int, derived: set[ir.Value]) -> Fold | None:
    """`derived` has the values that depend on that accumulator of the `scf.for`."""
    combiner = _carried(loop, number, derived)
    return Fold(number, combiner, loop.results[number].type) if combiner else None


def fold_between(accumulator: ir.Value, result: ir.Value, derived: set[ir.Value]) -> Fold | None:
    """The one that makes `result`. `derived` has the values that depend on the accumulator."""
    combiner = _combiner(result, accumulator, derived)
    return Fold(0, combiner, result.type) if combiner else None


def _carried(loop: ir.Operation, number: int, derived: set[ir.Value]) -> str | None:
    block = body_of(loop)
    return _combiner(
        rewrite.body_ops(block)[-1].operands[number], block.arguments[1 + number], derived
    )


def _combiner(value: ir.Value, accumulator: ir.Value, derived: set[ir.Value]) -> str | None:
    """The op for which `value` is `op(accumulator, something else)`, if there is one."""
    combiners: list[str | None] = []
    while value != accumulator:
        op = rewrite.defining_op(value)
        if op is None or value not in derived:
            return None
        operands, number = list(op.operands), list(op.results).index(value)
        places = [n for n, operand in enumerate(operands) if operand in derived]
        if op.name in ("arith.select", "scf.if") and 0 not in places:
            sides = [
                rewrite.body_ops(r.blocks[0])[-1].operands[number] for r in op.regions
            ] or operands[1:]
            return _agreed([*combiners, *(_combiner(v, accumulator, derived) for v in sides)])
        if op.name == "scf.for" and places == [3 + number]:
            combiners.append(_carried(op, number, derived))
        elif op.name in _COMBINERS and len(places) == 1:
            combiners.append(op.name)
        elif op.name in _VARIANTS and places == [_VARIANTS[op.name][1]]:
            combiners.append(_VARIANTS[op.name][0])
        else:
            return None
        value = operands[places[0]]
    return _agreed(combiners)


def _agreed(combiners: list[str | None]) -> str | None:
    distinct = set(combiners) - {_UNCHANGED}
    return None if len(distinct) > 1 else next(iter(distinct), _UNCHANGED)
