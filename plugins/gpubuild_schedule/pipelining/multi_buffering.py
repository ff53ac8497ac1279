"""Multi-buffering: each iteration reads the next slot of its buffers, and may fill a later one."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.analysis import Access
from gpubuild.api.kernel import Tag
from gpubuild_schedule.loops import Loop, ValueMap
from gpubuild_schedule.pipelining.phases import Phases
from gpubuild_schedule.shared_memory.buffers import FIRST_SLOT, view
from gpubuild_schedule.shared_memory.effects import (
    ASYNC_COPY,
    ASYNC_GROUP,
    ASYNC_TOKEN,
    ASYNC_WAIT,
    is_shared,
)
from gpubuild_schedule.shared_memory.match_failure import MatchFailure

MULTI_BUFFERED = Tag("multi_buffered", bool)
"""On a loop that the step `pipeline` has multi-buffered already."""


def check_waits(phases: Phases) -> None:
    """Each iteration's asynchronous copies must be over before it reads."""
    order = rewrite.find(phases.loop.op, ASYNC_COPY, ASYNC_GROUP, ASYNC_WAIT)
    if not order:
        return
    early = [inner for op in phases.ops[: phases.first_consumer] for inner in rewrite.find(op)]
    for op in order:
        pending = op.attributes["numGroups"].value if "numGroups" in op.attributes else 0
        if pending or op not in early:
            raise MatchFailure("it already has copies in flight while it computes", op)
    if [op.name for op in order[-2:]] != [ASYNC_GROUP, ASYNC_WAIT]:
        raise MatchFailure("the iteration that starts this copy does not wait for it", order[-1])


def check_removable(phases: Phases, producers: list[ir.Operation]) -> None:
    """The producers and their groups move, so nothing else may need their results."""
    for op in (*producers, *rewrite.find(phases.loop.op, ASYNC_GROUP)):
        for user in (user for result in op.results for user in rewrite.users(result)):
            if user.name not in (ASYNC_GROUP, ASYNC_WAIT):
                raise MatchFailure("the result of a copy is used for more than waiting", op)
    for position, op in enumerate(phases.ops[: phases.last_producer + 1]):
        if rewrite.find(op, "gpu.barrier"):
            sides = (phases.ops[:position], phases.ops[position : phases.last_producer + 1])
            earlier, later = ([a for a in phases.of(ops) if is_shared(a)] for ops in sides)
            if analysis.conflicts(earlier, later):
                raise MatchFailure("a barrier stands between two of its writes to one buffer", op)


def rotate(phases: Phases, slots: int, ahead: Sequence[ir.Operation] = (), lead: int = 0) -> None:
    """The producers in `ahead` then run `lead` iterations early, which is less than `slots`."""
    loop, buffers, reuse = phases.loop, phases.buffers, phases.reuse_barrier()
    ready = phases.ready_barrier
    filled = [a for a in phases.of(phases.ops) if phases.buffer_of(a) in buffers]
    strides = {value: buffer.slot_stride for buffer in buffers for value in buffer.values}
    for buffer in buffers:
        buffer.grow(slots)
    if reuse is not None:
        is_leading = reuse in phases.ops[: phases.last_producer]
        with (rewrite.before if is_leading else rewrite.after)(loop.op):
            copy_barrier(loop, reuse)
        reuse.erase()
    with rewrite.before(loop.op):
        start = rewrite.constant(0)
    (slot,) = loop.add_iter_args([start], lambda carried: [_advance(carried[0], 1, slots)])
    _use_slot(loop, filled, slot, strides)
    MULTI_BUFFERED.set(loop.op)
    if ahead:
        _run_ahead(loop, list(ahead), ready, phases.producers[-1], slot, slots, lead)


def copy_barrier(loop: Loop, barrier: ir.Operation) -> None:
    """A loop with no iterations has no barrier, so the threads need not all reach it."""
    with rewrite.when(loop.has_iterations()):
        rewrite.copy_here([barrier], {})


def _advance(slot: ir.Value, distance: int, slots: int) -> ir.Value:
    wraps = rewrite.compare("uge", slot, slots - distance)
    steps = rewrite.constant(distance - slots), rewrite.constant(distance)
    return rewrite.compute("addi", slot, rewrite.select(wraps, *steps))


def _use_slot(
    loop: Loop, accesses: list[Access], slot: ir.Value, strides: dict[ir.Value, int]
) -> None:
    """Rebuild each view on the iteration's slot: where it was, or else at the top of the body."""
    top, moved = loop.ops[0], {}

    def in_slot(memref: ir.Value) -> ir.Value:
        if memref not in moved:
            op = memref.owner.operation
            with rewrite.before(op if loop.defines(memref) else top):
                source = op.operands[0]
                if FIRST_SLOT.is_on(op):
                    shift = rewrite.compute("muli", slot, strides[source])
                    moved[memref] = view(source, memref.type, shift).result
                else:
                    moved[memref] = rewrite.copy_here([op], {source: in_slot(source)})[0].results[0]
        return moved[memref]

    for access in accesses:
        access.op.operands[access.operand] = in_slot(access.op.operands[access.operand])


def _run_ahead(
    loop: Loop,
    producers: list[ir.Operation],
    ready: ir.Operation | None,
    last: ir.Operation,
    slot: ir.Value,
    slots: int,
    lead: int,
) -> None:
    """Move the producers `lead` iterations ahead, with a prologue that fills the first slots."""
    is_async = bool(rewrite.find(loop.op, ASYNC_COPY))
    for name in (ASYNC_WAIT, ASYNC_GROUP):
        for op in rewrite.find(loop.op, name):
            op.erase()
    moved_ops = loop.backward_slice(producers)

    def fill(index: ir.Value, exists: ir.Value, into: ir.Value) -> ir.Value | None:
        mapping: ValueMap = {loop.index: index, slot: into}
        with rewrite.when(exists):
            rewrite.copy_here(moved_ops, mapping)
        if not is_async:
            return None
        # An iteration past the end has a group too, so that the count to wait for stays the same.
        return rewrite.create(ASYNC_GROUP, (), [ir.Type.parse(ASYNC_TOKEN)]).result

    with rewrite.before(loop.op):
        groups = [fill(*loop.iteration(stage), rewrite.constant(stage)) for stage in range(lead)]
    if is_async:
        with rewrite.after(last) if ready is None else rewrite.before(ready):
            last = rewrite.create(ASYNC_WAIT, groups[:1], numGroups=f"{lead - 1} : i32")
    # Past the barrier, every thread is done with the previous iteration's slot.
    with rewrite.after(last if ready is None else ready):
        fill(*loop.iteration_ahead(lead), _advance(slot, lead, slots))
    for op in reversed(moved_ops):
        if not any(rewrite.users(result) for result in op.results):
            op.erase()
