"""The steps `pipeline` and `multi-buffer`: which loops they take, and what each of them gets."""

from __future__ import annotations

from collections.abc import Iterator

from mlir import ir

from gpubuild.api import DeviceCode, analysis, frozen, rewrite
from gpubuild.api.analysis import Effects
from gpubuild.api.kernel import Feature
from gpubuild_schedule.kernels import STAGES, is_scratch, kernels_of
from gpubuild_schedule.loops import Loop
from gpubuild_schedule.options import StageOptions
from gpubuild_schedule.pipelining import (
    async_copies,
    multi_buffering,
    register_prefetch,
    versioning,
)
from gpubuild_schedule.pipelining.liveness import TWIN, check_turns_are_apart
from gpubuild_schedule.pipelining.phases import Phases
from gpubuild_schedule.shared_memory.budget import fit_slots
from gpubuild_schedule.shared_memory.buffers import tiles_of
from gpubuild_schedule.shared_memory.effects import is_global, is_shared
from gpubuild_schedule.shared_memory.normal_form import spell_out
from gpubuild_schedule.shared_memory.obstacles import Obstacle


@frozen
class _Candidate:
    code: DeviceCode
    kernel: str
    loop: Loop
    stages: int
    """What the schedule of a derived kernel asks for; 0 for any other loop."""

    def phases(self) -> Phases:
        function = rewrite.function_of(self.loop.op)
        if self.loop.op.name != "scf.for":
            raise Obstacle("its number of turns is not known when it starts", help="use scf.for")
        if function.name != "gpu.func":
            raise Obstacle("it is not in the kernel itself", help="move it into the kernel")
        return Phases(self.loop, tiles_of(function))

    def slots(self, phases: Phases, wanted: int, is_asked: bool) -> int:
        """How many the tiles can have. It is 1 only for a default that has no room."""
        check_turns_are_apart(phases, is_promised=self.stages > 0)
        multi_buffering.check_waits(phases)
        slots, shortage = fit_slots(self.code, self.kernel, phases.tiles, wanted, is_asked)
        if shortage and is_asked:
            if slots == 1:
                raise shortage
            what = f"this loop has only {slots} copies of its buffers"
            shortage.tell(self.code, what, self.loop.op.location)
        return slots


def pipeline_loops(code: DeviceCode, options: StageOptions) -> None:
    for candidate in _candidates(code, is_asked=options.pipeline > 1):
        depth = options.pipeline or candidate.stages
        found = Effects().accesses(candidate.loop.op)
        if depth > 1 and any(is_global(access) and access.reads for access in found):
            try:
                _pipeline(candidate, depth, options)
            except Obstacle as obstacle:
                obstacle.tell(code, "this loop is not pipelined", candidate.loop.op.location)


def multi_buffer_loops(code: DeviceCode, options: StageOptions) -> None:
    is_asked = options.multi_buffer > 1
    for candidate in _candidates(code, is_asked):
        if is_asked or (options.pipeline or candidate.stages) > 1:
            try:
                phases = candidate.phases()
                if (slots := candidate.slots(phases, options.multi_buffer or 2, is_asked)) > 1:
                    multi_buffering.rotate(phases, slots)
            except Obstacle as obstacle:
                obstacle.tell(code, "this loop is not multi-buffered", candidate.loop.op.location)


def _candidates(code: DeviceCode, is_asked: bool) -> Iterator[_Candidate]:
    """The loops that a schedule has marked; if asked, each innermost one that stages anything."""
    if is_asked and not spell_out(code):
        return
    for kernel, function in list(kernels_of(code)):
        found = []
        taken: set[ir.Operation] = set()
        helpers = rewrite.find(function.parent, "func.func") if is_asked else []
        roots = (function, *helpers)
        for op in (op for root in roots for op in rewrite.find(root, "scf.for", "scf.while")):
            is_marked = kernel.shape is not None and STAGES in op.attributes
            if op not in taken and (is_marked or (is_asked and not kernel.shape and _stages(op))):
                taken.update(rewrite.ancestors(op))
                stages = op.attributes[STAGES].value if is_marked else 0
                if TWIN not in op.attributes and multi_buffering.ROTATED not in op.attributes:
                    found.append(_Candidate(code, kernel.name, Loop(op), stages))
        yield from found


def _stages(loop: ir.Operation) -> bool:
    """Whether the loop both writes and reads some shared memory."""
    shared = [access for access in Effects().accesses(loop) if is_shared(access)]
    shared = [access for access in shared if not is_scratch(access.root)]
    reads = [access for access in shared if access.reads]
    return bool(analysis.conflicts((access for access in shared if access.writes), reads))


def _pipeline(candidate: _Candidate, depth: int, options: StageOptions) -> None:
    loop, phases = candidate.loop, candidate.phases()
    if not phases.copiers:
        return
    clashes = phases.check_movable(phases.copiers)
    versioning.check_comparable(loop, clashes)
    # With more slots the copies can go straight to shared memory, in the background if they may.
    may_convert = not candidate.stages and Feature.ASYNC_COPY in candidate.code.targets[0].features
    needs_slots = bool(_direct_writers(phases))
    slots = 1
    if needs_slots or may_convert:
        try:
            slots = _slots_ahead(candidate, phases, depth, options)
        except Obstacle:
            if needs_slots:
                raise
    if needs_slots and slots == 1:
        return
    if clashes:
        versioning.run_if_apart(loop, clashes)
    if not candidate.stages and (barriers := rewrite.find(loop.op, "gpu.barrier")):
        # What other threads wrote before the loop was sure to be there for all turns but the first.
        with rewrite.before(loop.op):
            multi_buffering.copy_barrier(loop, barriers[0])
    if slots > 1 and may_convert:
        async_copies.convert_copies(phases)
        phases = candidate.phases()
    register_prefetch.unroll_copies(phases, _register_writers(phases))
    phases = candidate.phases()
    if writers := _register_writers(phases):
        register_prefetch.prefetch(phases, writers)
        phases = candidate.phases()
    if writers := _direct_writers(phases):
        multi_buffering.rotate(phases, slots, writers, lead=min(depth, slots) - 1)


def _slots_ahead(candidate: _Candidate, phases: Phases, depth: int, options: StageOptions) -> int:
    if options.multi_buffer == 1:
        if not options.pipeline:
            return 1
        raise Obstacle("its copies need buffers of their own, and `multi-buffer` is 1")
    if phases.check_movable(phases.writers) != phases.check_movable(phases.copiers):
        raise Obstacle("it fills a buffer from memory that it also writes")
    multi_buffering.check_removable(phases, phases.writers)
    is_asked = bool(options.pipeline or options.multi_buffer)
    return candidate.slots(phases, options.multi_buffer or depth, is_asked)


def _direct_writers(phases: Phases) -> list[ir.Operation]:
    """Those that cannot go through registers, with the others that write the same buffers."""
    direct = {op for op in phases.copiers if not register_prefetch.fits_registers(phases, op)}
    while True:
        fills = [access for op in direct for access in phases.fills(op)]
        more = [op for op in phases.writers if analysis.conflicts(fills, phases.fills(op))]
        if len(more) == len(direct):
            return more
        direct = set(more)


def _register_writers(phases: Phases) -> list[ir.Operation]:
    direct = _direct_writers(phases)
    return [op for op in phases.copiers if op not in direct]
