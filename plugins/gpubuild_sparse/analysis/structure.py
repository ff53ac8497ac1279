"""The loops of a linalg op, and how its body accumulates into its output."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.rewrite import body_arguments, body_ops
from gpubuild_sparse.analysis.semirings import REDUCE
from gpubuild_sparse.builders.scalars import Scalar
from gpubuild_sparse.formats.parts import size_of

Loops = tuple[int, ...]
SUMS = ("arith.addf", "arith.addi", "arith.subf", "arith.subi")
ALL_SUMS = (*SUMS, "arith.ori", "arith.xori", "complex.add", "complex.sub")


def loops_of(op: ir.Operation) -> list[Loops] | None:
    """For each operand the loop of each axis, if every axis simply follows a loop of its own."""
    found = []
    for map in rewrite.indexing_maps(op):
        loops = tuple(r.position for r in map.results if isinstance(r, ir.AffineDimExpr))
        if len(set(loops)) != len(map.results):
            return None
        found.append(loops)
    return found


def trip_counts(op: ir.Operation) -> dict[int, Scalar]:
    """For each loop of an op that `loops_of` can describe, in the order of the operands' axes."""
    pairs = zip(op.operands, loops_of(op) or (), strict=True)
    return {loop: size_of(value, axis) for value, own in pairs for axis, loop in enumerate(own)}


def is_arithmetic(op: ir.Operation) -> bool:
    """Whether it has no regions, and only computes its results."""
    return not len(op.regions) and analysis.own_effects(op) == analysis.Effect.NONE


def accumulation_of(op: ir.Operation) -> tuple[ir.Operation, ir.Value] | None:
    """The op that combines the accumulator with a term, and that term."""
    old = body_arguments(op)[-1]
    last = rewrite.defining_op(body_ops(op)[-1].operands[0])
    if last is None or rewrite.users(old) != [last] or len(last.operands) != 2:
        return None
    left, right = last.operands
    if left == right or (right == old and last.name.startswith("arith.sub")):
        return None
    return last, right if left == old else left


def loops_in(index: ir.AffineExpr) -> list[int] | None:
    """The loops in a subscript that is a constant, or a sum of loops with positive factors."""
    if isinstance(index, ir.AffineDimExpr):
        return [index.position]
    if isinstance(index, ir.AffineConstantExpr):
        return []
    if isinstance(index, ir.AffineMulExpr) and isinstance(index.lhs, ir.AffineDimExpr):
        is_scaled = isinstance(index.rhs, ir.AffineConstantExpr) and index.rhs.value > 0
        return loops_in(index.lhs) if is_scaled else None
    if isinstance(index, ir.AffineAddExpr):
        left, right = loops_in(index.lhs), loops_in(index.rhs)
        return left + right if left and right else None
    return None


def is_summed(op: ir.Operation) -> bool:
    """Whether the body only adds to its output."""
    value = body_arguments(op)[-1]
    while len(users := rewrite.users(value)) == 1 and users[0].name in ALL_SUMS:
        if "sub" in users[0].name and users[0].operands[0] != value:
            return False
        value = users[0].result
    return users == body_ops(op)[-1:] and rewrite.defining_op(value) is not None


def reduction_of(op: ir.Operation) -> ir.Operation | None:
    """The `sparse_tensor.reduce` that alone reads the accumulator, and gives its next value."""
    last = rewrite.defining_op(body_ops(op)[-1].operands[-1], REDUCE)
    if last is None or rewrite.is_inside(last.operands[2], op):
        return None
    return last if rewrite.users(body_arguments(op)[-1]) == [last] else None
