"""Proof that no value in a buffer is live across iterations, so that each may have a slot."""

from __future__ import annotations

from collections.abc import Hashable

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.analysis import Access
from gpubuild_schedule.pipelining.phases import Phases
from gpubuild_schedule.pipelining.versioning import FALLBACK
from gpubuild_schedule.shared_memory import effects
from gpubuild_schedule.shared_memory.buffers import SharedBuffer, uses_of
from gpubuild_schedule.shared_memory.match_failure import MatchFailure

_ACCESSES = (analysis.Role.READ, analysis.Role.WRITE, analysis.Role.UPDATE)


def check_no_live_values(phases: Phases, is_promised: bool) -> None:
    buffers = phases.buffers
    for access in phases.shared_writes(*phases.producers):
        if (buffer := phases.buffer_of(access)) is None or not buffer.bytes:
            help = "use a workgroup attribution or allocation of a static size"
            reason = "this writes to shared memory that is no static buffer"
            raise MatchFailure(reason, access.op, help)
    for position, op in enumerate(phases.ops):
        for access in phases.accesses[op]:
            if phases.buffer_of(access) in buffers:
                if access.reads and position <= phases.last_producer:
                    reason = "this reads the buffer before the iteration has filled it"
                    raise MatchFailure(reason, access.op)
                if access.writes and position > phases.last_producer:
                    reason = "this writes the buffer after the iteration has read it"
                    raise MatchFailure(reason, access.op)
    for buffer in buffers:
        _check_uses(phases, buffer, is_promised)
    if not is_promised:
        _WrittenElements(phases).check()


def _check_uses(phases: Phases, buffer: SharedBuffer, is_promised: bool) -> None:
    if buffer.is_used_elsewhere:
        raise MatchFailure("another function uses its buffer too")
    for op, number in (use for value in buffer.values for use in uses_of(value)):
        if analysis.role_of(op, number) not in _ACCESSES:
            raise MatchFailure(f"the buffer escapes through `{op.name}`", op)
        outer_ops = list(rewrite.ancestors(op))
        is_in_loop = phases.loop.op in outer_ops or any(map(FALLBACK.is_on, outer_ops))
        if not is_in_loop and not is_promised:
            raise MatchFailure("the buffer is used here too, outside the loop", op)


class _WrittenElements:
    """If each iteration writes the same places, whatever else it reads was never written at all."""

    def __init__(self, phases: Phases) -> None:
        self.phases, self.loop = phases, phases.loop
        self.writes = {access.op: access for access in phases.shared_writes(*phases.producers)}
        # What one run of the loop leaves in a buffer is still there for the next.
        function = rewrite.function_of(self.loop.op)
        outer_ops = [self.loop.op, *rewrite.ancestors(self.loop.op)]
        loops = [op for op in outer_ops[: outer_ops.index(function)] if not analysis.runs_once(op)]
        self.varies = analysis.Variance.across(loops, phases.effects)
        self._numbers: dict[Hashable, int] = {}
        self._known: dict[ir.Value, int] = {}

    def check(self) -> None:
        must, may = self._written(self.phases.producers)
        for place, op in may.items():
            if place not in must:
                reason = "this does not write the same elements in each iteration"
                help = "store a value in every case, such as zero where the source ends"
                raise MatchFailure(f"{reason}, so old ones may be read", op, help)

    def _written(
        self, ops: list[ir.Operation]
    ) -> tuple[set[Hashable], dict[Hashable, ir.Operation]]:
        """The places that the ops must write in each iteration, and those that they may write."""
        must: set[Hashable] = set()
        may: dict[Hashable, ir.Operation] = {}
        for op in ops:
            if op in self.writes:
                values = _place_of(self.writes[op])
                place = tuple(map(self._number, values)), _extent_of(self.writes[op])
                if any(map(self.varies, values)):
                    may[place] = op
                else:
                    must.add(place)
            elif len(op.regions):
                blocks = (block for region in op.regions for block in region.blocks)
                sides = [self._written(rewrite.body_ops(block)) for block in blocks]
                both = sides[0][0] & sides[1][0] if op.name == "scf.if" and sides[1:] else set()
                is_invariant = op.name != "scf.while" and not any(map(self.varies, op.operands))
                must |= both
                for always, sometimes in sides:
                    may |= {key: at for key, at in sometimes.items() if key not in always}
                    if is_invariant:
                        must |= {(op, place) for place in always - both}
                    else:
                        may |= dict.fromkeys(always - both, op)
        return must, may

    def _number(self, value: ir.Value) -> int:
        """Value numbering: the same number for values that are computed alike."""
        if value not in self._known:
            key: Hashable = value
            op = rewrite.defining_op(value)
            if op is not None and op.name.startswith(("arith.", "memref.reinterpret_cast")):
                attributes = tuple(op.attributes.values())
                operands = tuple(map(self._number, op.operands))
                key = (op.name, value.type, attributes, operands, list(op.results).index(value))
            self._known[value] = self._numbers.setdefault(key, len(self._numbers))
        return self._known[value]


def _place_of(write: Access) -> list[ir.Value]:
    """The operands that say where it writes."""
    op, operands = write.op, list(write.op.operands)
    if op.name == effects.ASYNC_COPY:
        return [operands[0], *rewrite.operand_groups(op)[1]]
    if op.name.startswith(("linalg.", "memref.copy")):
        return [write.memref]
    return operands[1:] if write.operand else operands[:-1]


def _extent_of(write: Access) -> Hashable:
    op = write.op
    if op.name == effects.ASYNC_COPY:
        return int(op.attributes["dstElements"].value)
    if op.name in ("memref.store", "vector.store"):
        type = op.operands[0].type
        is_element = type == op.operands[1].type.element_type
        return 1 if is_element else int(type.shape[0]) if type.rank == 1 else str(type)
    return (op,)
