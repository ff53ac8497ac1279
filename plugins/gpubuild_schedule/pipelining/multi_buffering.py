"""Multi-buffering: each turn takes the next slot of its tiles, and may fill a later one."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.analysis import Access
from gpubuild_schedule.loops import Loop, Mapping
from gpubuild_schedule.pipelining.phases import Phases
from gpubuild_schedule.shared_memory import buffers
from gpubuild_schedule.shared_memory.effects import (
    ASYNC_COPY,
    ASYNC_GROUP,
    ASYNC_TOKEN,
    ASYNC_WAIT,
    is_shared,
)
from gpubuild_schedule.shared_memory.obstacles import Obstacle

ROTATED = "gpubuild.rotated"


def check_waits(phases: Phases) -> None:
    """Each turn's asynchronous copies must be over before it reads."""
    order = rewrite.find(phases.loop.op, ASYNC_COPY, ASYNC_GROUP, ASYNC_WAIT)
    if not order:
        return
    early = [inner for op in phases.ops[: phases.first_reader] for inner in rewrite.find(op)]
    for op in order:
        pending = op.attributes["numGroups"].value if "numGroups" in op.attributes else 0
        if pending or op not in early:
            raise Obstacle("it already has copies under way while it works", op)
    if [op.name for op in order[-2:]] != [ASYNC_GROUP, ASYNC_WAIT]:
        raise Obstacle("it does not wait for this copy in the turn that starts it", order[-1])


def check_removable(phases: Phases, writers: list[ir.Operation]) -> None:
    """The writers and their groups leave the turn, so nothing else may need their results."""
    for op in (*writers, *rewrite.find(phases.loop.op, ASYNC_GROUP)):
        for user in (user for result in op.results for user in rewrite.users(result)):
            if user.name not in (ASYNC_GROUP, ASYNC_WAIT):
                raise Obstacle("the result of a copy is used for more than waiting", op)
    for position, op in enumerate(phases.ops[: phases.last_writer + 1]):
        if rewrite.find(op, "gpu.barrier"):
            sides = (phases.ops[:position], phases.ops[position : phases.last_writer + 1])
            earlier, later = ([a for a in phases.of(ops) if is_shared(a)] for ops in sides)
            if analysis.conflicts(earlier, later):
                raise Obstacle("a barrier stands between two of its writes to one buffer", op)


def rotate(phases: Phases, slots: int, ahead: Sequence[ir.Operation] = (), lead: int = 0) -> None:
    """The writers in `ahead` then work `lead` turns early, which must be fewer than `slots`."""
    loop, staged, spare = phases.loop, phases.tiles, phases.spare_barrier()
    middle = phases.middle_barrier
    filled = [a for a in phases.of(phases.ops) if phases.tile_of(a) in staged]
    pitches = {value: tile.pitch for tile in staged for value in tile.values}
    for tile in staged:
        tile.widen(slots)
    if spare is not None:
        is_leading = spare in phases.ops[: phases.last_writer]
        with (rewrite.before if is_leading else rewrite.after)(loop.op):
            copy_barrier(loop, spare)
        spare.erase()
    with rewrite.before(loop.op):
        start = rewrite.constant(0)
    (slot,) = loop.carry([start], lambda carried: [_advance(carried[0], 1, slots)])
    _use_slot(loop, filled, slot, pitches)
    loop.op.attributes[ROTATED] = ir.UnitAttr.get()
    if ahead:
        _run_ahead(loop, list(ahead), middle, phases.writers[-1], slot, slots, lead)


def copy_barrier(loop: Loop, barrier: ir.Operation) -> None:
    """A loop with no turns has no barrier, and so the threads need not all come to it."""
    with rewrite.when(loop.has_turns()):
        rewrite.copy_here([barrier], {})


def _advance(slot: ir.Value, distance: int, slots: int) -> ir.Value:
    wraps = rewrite.compare("uge", slot, slots - distance)
    return rewrite.compute("addi", slot, rewrite.select(wraps, *_steps(distance, slots)))


def _steps(distance: int, slots: int) -> list[ir.Value]:
    return [rewrite.constant(distance - slots), rewrite.constant(distance)]


def _use_slot(
    loop: Loop, accesses: list[Access], slot: ir.Value, pitches: dict[ir.Value, int]
) -> None:
    """Each view is made again from the turn's slot: where it was, or else at the turn's start."""
    top, moved = loop.ops[0], {}

    def in_slot(memref: ir.Value) -> ir.Value:
        if memref not in moved:
            op = memref.owner.operation
            with rewrite.before(op if loop.has(memref) else top):
                source = op.operands[0]
                if buffers.is_first_slot(op):
                    shift = rewrite.compute("muli", slot, pitches[source])
                    moved[memref] = buffers.view(source, memref.type, shift).result
                else:
                    moved[memref] = rewrite.copy_here([op], {source: in_slot(source)})[0].results[0]
        return moved[memref]

    for access in accesses:
        access.op.operands[access.operand] = in_slot(access.op.operands[access.operand])


def _run_ahead(
    loop: Loop,
    writers: list[ir.Operation],
    middle: ir.Operation | None,
    last: ir.Operation,
    slot: ir.Value,
    slots: int,
    lead: int,
) -> None:
    is_async = bool(rewrite.find(loop.op, ASYNC_COPY))
    for name in (ASYNC_WAIT, ASYNC_GROUP):
        for op in rewrite.find(loop.op, name):
            op.erase()
    feeders = loop.feeders(writers)

    def fill(index: ir.Value, exists: ir.Value, into: ir.Value) -> ir.Value | None:
        mapping: Mapping = {loop.index: index, slot: into}
        with rewrite.when(exists):
            rewrite.copy_here(feeders, mapping)
        if not is_async:
            return None
        # A turn past the end has a group too, so that the count to wait for stays the same.
        return rewrite.create(ASYNC_GROUP, (), [ir.Type.parse(ASYNC_TOKEN)]).result

    with rewrite.before(loop.op):
        groups = [fill(*loop.first_turn(turn), rewrite.constant(turn)) for turn in range(lead)]
    if is_async:
        with rewrite.after(last) if middle is None else rewrite.before(middle):
            last = rewrite.create(ASYNC_WAIT, groups[:1], numGroups=f"{lead - 1} : i32")
    # Past the barrier, every thread has done with the last turn's slot.
    with rewrite.after(last if middle is None else middle):
        fill(*loop.later_turn(lead), _advance(slot, lead, slots))
    for op in reversed(feeders):
        if not any(rewrite.users(result) for result in op.results):
            op.erase()
