"""The steps `pipeline` and `multi-buffer`: which loops they take, and how each copy runs ahead.

An async copy, or an aligned load and store of 4, 8 or 16 bytes on a target with async copies, runs
`pipeline` - 1 iterations ahead, into a slot of its own. Other loads are prefetched into registers,
one iteration ahead. A loop of more than 32 loads, or of an unknown number, runs ahead into a slot
as plain copies.
"""

from __future__ import annotations

from collections.abc import Iterator

from mlir import ir

from gpubuild.api import DeviceCode, analysis, frozen, rewrite
from gpubuild.api.analysis import Effects
from gpubuild.api.kernel import COLLECTIVE_BUFFER, PIPELINE_STAGES, Feature
from gpubuild_schedule.kernels import kernels_of
from gpubuild_schedule.loops import Loop
from gpubuild_schedule.options import PipelineOptions
from gpubuild_schedule.pipelining import (
    async_copies,
    multi_buffering,
    register_prefetch,
    versioning,
)
from gpubuild_schedule.pipelining.liveness import check_no_live_values
from gpubuild_schedule.pipelining.phases import Phases
from gpubuild_schedule.shared_memory.budget import fit_slots
from gpubuild_schedule.shared_memory.buffers import buffers_of
from gpubuild_schedule.shared_memory.effects import is_global, is_shared
from gpubuild_schedule.shared_memory.match_failure import MatchFailure
from gpubuild_schedule.shared_memory.normal_form import normalize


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
            raise MatchFailure("its trip count is not known when it starts", help="use scf.for")
        if function.name != "gpu.func":
            raise MatchFailure("it is not in the kernel itself", help="move it into the kernel")
        return Phases(self.loop, buffers_of(function))

    def slots(self, phases: Phases, wanted: int, is_requested: bool) -> int:
        """How many the buffers can have. It is 1 only for a default that is over budget."""
        check_no_live_values(phases, is_promised=self.stages > 0)
        multi_buffering.check_waits(phases)
        slots, shortage = fit_slots(self.code, self.kernel, phases.buffers, wanted, is_requested)
        if shortage and is_requested:
            if slots == 1:
                raise shortage
            what = f"this loop has only {slots} copies of its buffers"
            shortage.warn(self.code, what, self.loop.op)
        return slots


def pipeline_loops(code: DeviceCode, options: PipelineOptions) -> None:
    for candidate in _candidates(code, is_requested=options.pipeline > 1):
        depth = options.pipeline or candidate.stages
        found = Effects().accesses(candidate.loop.op)
        if depth > 1 and any(is_global(access) and access.reads for access in found):
            try:
                _pipeline(candidate, depth, options)
            except MatchFailure as failure:
                failure.warn(code, "this loop is not pipelined", candidate.loop.op)


def multi_buffer_loops(code: DeviceCode, options: PipelineOptions) -> None:
    is_requested = options.multi_buffer > 1
    for candidate in _candidates(code, is_requested):
        if is_requested or (options.pipeline or candidate.stages) > 1:
            try:
                phases = candidate.phases()
                if (slots := candidate.slots(phases, options.multi_buffer or 2, is_requested)) > 1:
                    multi_buffering.rotate(phases, slots)
            except MatchFailure as failure:
                failure.warn(code, "this loop is not multi-buffered", candidate.loop.op)


def _candidates(code: DeviceCode, is_requested: bool) -> Iterator[_Candidate]:
    """The loops that a schedule has tagged; on request, each innermost one that stages data."""
    if is_requested and not normalize(code):
        return
    for kernel, function in kernels_of(code):
        found = []
        taken: set[ir.Operation] = set()
        helpers = rewrite.find(function.parent, "func.func") if is_requested else []
        roots, is_wanted = (function, *helpers), is_requested and not kernel.shape
        for op in (op for root in roots for op in rewrite.find(root, "scf.for", "scf.while")):
            stages = PIPELINE_STAGES.get(op) if kernel.shape else None
            if op not in taken and (stages is not None or (is_wanted and _stages_data(op))):
                taken.update(rewrite.ancestors(op))
                if not (versioning.FALLBACK.is_on(op) or multi_buffering.MULTI_BUFFERED.is_on(op)):
                    found.append(_Candidate(code, kernel.name, Loop(op), stages or 0))
        yield from found


def _stages_data(loop: ir.Operation) -> bool:
    """Whether the loop both writes and reads a shared buffer, other than that of a collective."""
    shared = [a for a in Effects().accesses(loop) if is_shared(a) and not _is_collective(a.root)]
    reads = [access for access in shared if access.reads]
    return bool(analysis.conflicts((access for access in shared if access.writes), reads))


def _is_collective(buffer: ir.Value) -> bool:
    op = rewrite.defining_op(buffer)
    return op is not None and COLLECTIVE_BUFFER.is_on(op)


def _pipeline(candidate: _Candidate, depth: int, options: PipelineOptions) -> None:
    loop, phases = candidate.loop, candidate.phases()
    if not phases.global_copies:
        return
    conflicts = phases.check_movable(phases.global_copies)
    versioning.check_comparable(loop, conflicts)
    # With more slots the copies can go straight to shared memory, asynchronously if they may.
    may_convert = not candidate.stages and Feature.ASYNC_COPY in candidate.code.targets[0].features
    needs_slots = bool(_direct_producers(phases))
    slots = 1
    if needs_slots or may_convert:
        try:
            slots = _slots_ahead(candidate, phases, depth, options)
        except MatchFailure:
            if needs_slots:
                raise
    if needs_slots and slots == 1:
        return
    if conflicts:
        versioning.version_loop(loop, conflicts)
    if not candidate.stages and (barriers := rewrite.find(loop.op, "gpu.barrier")):
        # The prologue copies for later iterations, which had a barrier between them and whatever
        # other threads wrote before the loop.
        with rewrite.before(loop.op):
            multi_buffering.copy_barrier(loop, barriers[0])
    if slots > 1 and may_convert:
        async_copies.convert_copies(phases)
        phases = candidate.phases()
    register_prefetch.unroll_copies(phases, _register_producers(phases))
    phases = candidate.phases()
    if producers := _register_producers(phases):
        register_prefetch.prefetch(phases, producers)
        phases = candidate.phases()
    if producers := _direct_producers(phases):
        multi_buffering.rotate(phases, slots, producers, lead=min(depth, slots) - 1)


def _slots_ahead(
    candidate: _Candidate, phases: Phases, depth: int, options: PipelineOptions
) -> int:
    if options.multi_buffer == 1:
        if not options.pipeline:
            return 1
        raise MatchFailure("its copies need buffers of their own, and `multi-buffer` is 1")
    if phases.check_movable(phases.producers) != phases.check_movable(phases.global_copies):
        raise MatchFailure("it fills a buffer from memory that it also writes")
    multi_buffering.check_removable(phases, phases.producers)
    is_requested = bool(options.pipeline or options.multi_buffer)
    return candidate.slots(phases, options.multi_buffer or depth, is_requested)


def _direct_producers(phases: Phases) -> list[ir.Operation]:
    """The producers that cannot go through registers, and the others of the same buffers."""
    direct = {op for op in phases.global_copies if not register_prefetch.fits_registers(phases, op)}
    while True:
        writes = phases.shared_writes(*direct)
        more = [p for p in phases.producers if analysis.conflicts(writes, phases.shared_writes(p))]
        if len(more) == len(direct):
            return more
        direct = set(more)


def _register_producers(phases: Phases) -> list[ir.Operation]:
    direct = _direct_producers(phases)
    return [op for op in phases.global_copies if op not in direct]
