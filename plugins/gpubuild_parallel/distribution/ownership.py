"""Whose each buffer of a kernel is: a thread's own, or one for all who run its iteration."""

from __future__ import annotations

from collections.abc import Iterator

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.analysis import Access, Role
from gpubuild_parallel.atomics import ATOMICS
from gpubuild_parallel.builders import body_of
from gpubuild_parallel.distribution.levels import level_of, sizes_of, threads_of

_READING = (Role.READ, Role.UPDATE, Role.CALL, Role.UNKNOWN)
_STORES = ("store", "transfer_write")


class Ownership:
    """An allocation is each thread's own, unless the threads of a loop beside it share it."""

    def __init__(self, kernel: ir.Operation, effects: analysis.Effects) -> None:
        self._kernel, self._effects = kernel, effects
        allocations = (op.results[0] for op in rewrite.find(kernel, *analysis.ALLOCATIONS))
        self.shared = {each for each in allocations if self.can_share(each) and self._is_met(each)}
        """The temporaries that must become one buffer for their block or warp."""

    def is_own(self, buffer: ir.Value) -> bool:
        if not rewrite.is_inside(buffer, self._kernel) or buffer in self.shared:
            return False
        space = space_of(buffer)
        return space == "private" or (space == "global" and analysis.is_allocation(buffer))

    def is_per_block(self, buffer: ir.Value) -> bool:
        """Whether no other block can see it."""
        return self.is_own(buffer) or buffer in self.shared or space_of(buffer) == "workgroup"

    def can_share(self, buffer: ir.Value) -> bool:
        if space_of(buffer) != "global" or not analysis.is_allocation(buffer):
            return False
        loops = self._loops_around(buffer.owner.operation)
        return bool(loops) and threads_of(loops[0]) > 1

    def written_by(self, op: ir.Operation) -> tuple[list[ir.Value], bool]:
        """The own buffers from outside `op` that it writes, and whether it changes more."""
        own, has_more = [], analysis.Effect.PRINT in self._effects.of(op)
        for access in self._effects.accesses(op):
            for buffer in buffers_of(access) if access.writes else ():
                if buffer is None or not rewrite.is_inside(buffer, op):
                    is_own = buffer is not None and self.is_own(buffer)
                    own += [buffer] if is_own else []
                    has_more |= not is_own
        return own, has_more

    def shared_accesses(self, *ops: ir.Operation) -> list[Access]:
        """Those that another thread may see."""
        return [
            access
            for access in self._effects.accesses(*ops)
            if any(buffer is None or not self.is_own(buffer) for buffer in buffers_of(access))
        ]

    def is_scratch_of(self, buffer: ir.Value, loop: ir.Operation) -> bool:
        """Whether no iteration of the loop leaves anything in it for another, or for later."""
        uses = analysis.Uses(buffer)
        readers = [use.op for use in uses.uses if use.role in _READING]
        if uses.escapes or any(loop not in rewrite.ancestors(op) for op in readers):
            return False
        if any(self._effects.symbols.reached(op, *ATOMICS) for op in readers):
            return False
        home = buffer.owner if rewrite.defining_op(buffer) is None else buffer.owner.operation.block
        around = [loop, *rewrite.ancestors(loop)]
        inner = around[: around.index(home.owner.operation)][:-1]
        if not any(analysis.is_repeated(op.block) for op in inner):
            return True
        follows = self._following(loop)
        return not any(is_addressed_by(follows, op) for op in readers)

    def find_race(self, buffer: ir.Value) -> ir.Operation | None:
        """A write by which all the iterations of some loop would overwrite the same elements."""
        producer = buffer.owner.operation
        for op, _, role in analysis.Uses(buffer).uses:
            if role in (Role.WRITE, Role.UPDATE) and op.name not in ATOMICS:
                for loop in self._loops_between(op, producer):
                    follows = self._following(loop)
                    is_apart = is_addressed_by(follows, op) or follows.controls(op)
                    if not is_apart and sizes_of(loop) != (1, 1, 1):
                        return op
        return None

    def _is_met(self, buffer: ir.Value) -> bool:
        """Whether a mapped loop beside it uses it, and for more than its own scratch."""
        uses, producer = analysis.Uses(buffer), buffer.owner.operation
        loops = [each[-1] for op in uses.users if (each := self._loops_between(op, producer))]
        if not loops or uses.escapes:
            return uses.escapes
        writes = any(buffer in buffers_of(a) for a in self._effects.accesses(loops[0]) if a.writes)
        is_flat = threads_of(loops[0]) == 1
        return not (writes and is_flat and self.is_scratch_of(buffer, loops[0]))

    def _following(self, loop: ir.Operation) -> analysis.Divergence:
        return analysis.Divergence(loop, self._effects, body_of(loop).arguments)

    def _loops_around(self, op: ir.Operation) -> list[ir.Operation]:
        """Innermost first."""
        around = list(rewrite.ancestors(op))
        inner = around[: around.index(self._kernel) + 1] if self._kernel in around else []
        return [outer for outer in inner if level_of(outer)]

    def _loops_between(self, op: ir.Operation, producer: ir.Operation) -> list[ir.Operation]:
        return self._loops_around(op)[: -len(self._loops_around(producer))]


def buffers_of(access: Access) -> Iterator[ir.Value | None]:
    """Those that it may go to, with None for any that cannot be named."""
    if access.memref is None:
        yield None
    for memref in access.op.operands if access.memref is None else [access.memref]:
        if rewrite.is_memref(memref.type):
            yield from analysis.origins(memref) or [None]


def space_of(buffer: ir.Value) -> rewrite.Space:
    """An attribution need not name its space in its type."""
    if rewrite.defining_op(buffer) is None:
        kernel = buffer.owner.owner.operation
        if kernel.name in ("gpu.func", "gpu.launch"):
            shared, private = rewrite.attributions_of(kernel)
            if buffer in (*shared, *private):
                return "workgroup" if buffer in shared else "private"
    return rewrite.space_of(buffer.type)


def is_addressed_by(follows: analysis.Divergence, access: ir.Operation) -> bool:
    operands = list(access.operands)
    if access.name in ("memref.copy", "linalg.fill"):
        return any(follows(value) for value in operands if rewrite.is_memref(value.type))
    return any(map(follows, operands[access.name.endswith(_STORES) :]))
