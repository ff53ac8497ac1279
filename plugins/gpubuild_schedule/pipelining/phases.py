"""The two phases of a loop's body: producers fill shared buffers, and consumers then read them."""

from __future__ import annotations

from collections.abc import Iterable

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.analysis import Access, Effects
from gpubuild.api.kernel import ASSERTION_FAILURE
from gpubuild_schedule.loops import Loop, inputs_of
from gpubuild_schedule.shared_memory import effects
from gpubuild_schedule.shared_memory.buffers import SharedBuffer
from gpubuild_schedule.shared_memory.effects import is_global, is_private, is_shared
from gpubuild_schedule.shared_memory.match_failure import MatchFailure


class Phases:
    """A snapshot: make a new one after each change to the loop."""

    def __init__(self, loop: Loop, buffers: list[SharedBuffer]) -> None:
        self.loop, self.ops = loop, loop.ops
        self.effects = Effects()
        self.accesses = {op: self.effects.accesses(op) for op in self.ops}
        self._buffers = {value: buffer for buffer in buffers for value in buffer.values}
        self.producers: list[ir.Operation] = []
        """The ops of the body that fill shared memory, before any reads what they wrote."""
        self.first_consumer = len(self.ops)
        written: list[Access] = []
        for position, op in enumerate(self.ops):
            shared = [access for access in self.accesses[op] if is_shared(access)]
            if analysis.conflicts(written, (access for access in shared if access.reads)):
                self.first_consumer = position
                break
            if writes := [access for access in shared if access.writes]:
                written += writes
                self.producers.append(op)
        for op in rewrite.find(loop.op):
            if ASSERTION_FAILURE.is_on(op):
                help = "move the assertion out of the loop, or turn `check-bounds` off"
                reason = "an assertion or a bounds check may end the thread here"
                raise MatchFailure(reason, op, help)
            if not effects.has_known_effects(op, self.effects):
                raise MatchFailure(f"`{op.name}` may have unknown side effects", op)
        if self.first_consumer == len(self.ops):
            raise MatchFailure(
                "its body does not first write a shared buffer and then read it",
                help="put the copies, a barrier and the work one after another in the loop's body",
            )
        self.last_producer = self.ops.index(self.producers[-1])

    def of(self, ops: Iterable[ir.Operation]) -> list[Access]:
        return [access for op in ops for access in self.accesses[op]]

    def buffer_of(self, access: Access) -> SharedBuffer | None:
        return self._buffers.get(access.root)

    def shared_writes(self, *producers: ir.Operation) -> list[Access]:
        return [access for access in self.of(producers) if is_shared(access) and access.writes]

    @property
    def buffers(self) -> list[SharedBuffer]:
        """Those that the producers fill."""
        found = map(self.buffer_of, self.shared_writes(*self.producers))
        return [buffer for buffer in dict.fromkeys(found) if buffer is not None]

    @property
    def global_copies(self) -> list[ir.Operation]:
        """The producers that bring something from global memory."""
        return [op for op in self.producers if any(is_global(a) for a in self.sources([op]))]

    def sources(self, producers: list[ir.Operation]) -> list[Access]:
        return [access for access in self.of(self.loop.backward_slice(producers)) if access.reads]

    @property
    def ready_barrier(self) -> ir.Operation | None:
        """The barrier between the producers and the consumers."""
        between = self.ops[self.last_producer : self.first_consumer]
        return next((op for op in between if op.name == "gpu.barrier"), None)

    def reuse_barrier(self) -> ir.Operation | None:
        """The barrier that only keeps the next iteration's producers behind these consumers."""
        if (ready := self.ready_barrier) is None:
            return None
        buffers, split = self.buffers, self.ops.index(ready)
        before, after = (
            [a for a in self.of(ops) if not is_private(a) and self.buffer_of(a) not in buffers]
            for ops in (self.ops[:split], self.ops[split:])
        )
        if analysis.conflicts(before, after):
            return None
        observable = [op for op in self.ops if self._is_observable(op)]
        ends = observable[-1], observable[0]
        return next((op for op in ends if op.name == "gpu.barrier" and op != ready), None)

    def _is_observable(self, op: ir.Operation) -> bool:
        """Whether other threads can tell that it runs."""
        is_public = any(not is_private(access) for access in self.accesses[op])
        return is_public or bool(rewrite.find(op, "gpu.barrier"))

    def check_movable(self, producers: list[ir.Operation]) -> list[tuple[Access, Access]]:
        """Check that they can run in an earlier iteration. Returns the conflicts that remain."""
        moved, carried = self.loop.backward_slice(producers), list(self.loop.body.arguments)[1:]
        for op in moved:
            if any(value in carried for value in inputs_of(op)):
                help = "compute addresses and conditions from the loop's index"
                raise MatchFailure("a copy depends on a value that the loop carries", op, help)
            for inner in rewrite.find(op):
                if not effects.is_movable(inner, self.effects):
                    reason = f"a copy depends on `{inner.name}`, which cannot move"
                    raise MatchFailure(reason, inner)
        for access in self.of(moved):
            if access.writes and not is_shared(access):
                raise MatchFailure("a copy goes with a write to other memory", access.op)
        writes = [access for access in self.of(self.ops) if access.writes]
        for op in (access.op for access in writes if is_global(access)):
            if "atomic" in op.name and rewrite.users(op.result):
                raise MatchFailure("this atomic may wait for what a later iteration copies", op)
        return analysis.conflicts(self.sources(producers), writes)
