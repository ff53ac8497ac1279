"""Giving the iterations of a mapped loop to threads, and what keeps them from sharing it."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Number, when
from gpubuild_parallel.control import body_of, coordinates, loop, move_here, ops_of
from gpubuild_parallel.effects import Effects, base_of
from gpubuild_parallel.indices import product
from gpubuild_parallel.levels import GROUPS, by_axis, level_of

ALLOCATIONS = ("memref.alloc", "memref.alloca")
_TEAMS = ("thread", "lane", *GROUPS)


def teams_in(outer: ir.Operation) -> list[ir.Operation]:
    """The outermost loops inside it that are mapped to warps or threads."""
    found = [op for op in rewrite.find(outer, "scf.forall") if level_of(op) in _TEAMS]
    found = [op for op in found if op != outer]
    return [op for op in found if not any(each in found for each in rewrite.ancestors(op))]


def fills_own(op: ir.Operation, kernel: ir.Operation) -> bool:
    return any(
        rewrite.is_memref(value.type)
        and rewrite.access_of(inner, number)[1]
        and _is_own(base_of(value, kernel), op, kernel)
        for inner in rewrite.find(op)
        for number, value in enumerate(inner.operands)
    )


def writes_for_others(op: ir.Operation, kernel: ir.Operation, effects: Effects) -> bool:
    """Whether it writes memory that other threads can see."""
    return any(
        access.writes
        and access.op.name != "gpu.printf"
        and not access.is_local_to(op)
        and (access.base is None or not _is_own(access.base, op, kernel))
        for access in effects.accesses(op, kernel)
    )


def _is_own(buffer: ir.Value, forall: ir.Operation, kernel: ir.Operation) -> bool:
    """Whether each thread has one that outlives an iteration."""
    space, maker = rewrite.space_of(buffer.type), rewrite.defining_op(buffer)
    if maker is None or maker.name not in ALLOCATIONS:
        return space == "private"
    around = list(rewrite.ancestors(maker))
    return space != "workgroup" and kernel in around and forall not in around


def first_only(number: Number) -> ir.Operation:
    """An op before which to put what only number 0 does."""
    with when(number.equals(0)):
        return rewrite.constant(0).owner.operation


def spread(op: ir.Operation, first: Number, step: Number) -> None:
    dimensions = list(by_axis(op).values())
    counts = [dimension.count for dimension in dimensions]
    # The block's next iteration uses the same workgroup memory.
    needs_barrier = level_of(op) == "block" and bool(rewrite.find(op, "gpu.barrier"))

    def iteration(number: Number, _: list[ir.Value]) -> list[ir.Value]:
        for dimension, at in zip(dimensions, coordinates(number, counts, False), strict=True):
            dimension.enter(at.value)
        move_here(ops_of(body_of(op))[:-1])
        if needs_barrier:
            rewrite.create("gpu.barrier")
        return []

    loop(first, product(counts), step, [], iteration)
