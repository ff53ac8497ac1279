"""What is known of a kernel with mapped loops, or of a loop of the host that is to become one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild_parallel.atomics import ATOMICS
from gpubuild_parallel.builders import body_of
from gpubuild_parallel.distribution import temporaries
from gpubuild_parallel.distribution.levels import (
    BLOCK_IDS,
    PER_LANE_OPS,
    Sizes,
    level_of,
    loops_in,
    threads_of,
    unmap,
)
from gpubuild_parallel.distribution.ownership import Ownership, space_of


class Kernel:
    def __init__(self, op: ir.Operation, effects: analysis.Effects, is_on_host: bool) -> None:
        self.op, self.effects = op, effects
        self.host_loop = op if is_on_host else None
        """The loop before which the host can allocate for it."""
        self.grid: Sizes | None = None
        self.block: Sizes | None = None
        self.ownership = ownership = Ownership(op, effects)
        self._unmap_private_work(op)
        arguments = body_of(op).arguments if op.name == "gpu.launch" else ()
        numbers = [value for value in arguments if isinstance(value.type, ir.IndexType)]
        tickets = [result for each in self._updates() for result in each.results]
        flags = [each.results[1] for each in rewrite.find(op, "gpu.shuffle", "gpu.rotate")]
        self.by_thread = analysis.Divergence(
            op, effects, [*numbers[3:6], *tickets, *flags], PER_LANE_OPS, ownership.is_own
        )
        self.by_block = analysis.Divergence(
            op,
            effects,
            [*numbers[:3], *numbers[12:15], *tickets],
            BLOCK_IDS,
            ownership.is_per_block,
        )

    @property
    def threads(self) -> int | None:
        return None if self.block is None else math.prod(self.block)

    def groups_of(self, loop: ir.Operation) -> int | None:
        """How many of its iterations a block runs at once."""
        if level_of(loop) == "block":
            return 1
        return self.threads and max(self.threads // threads_of(loop), 1)

    def has_barrier(self, op: ir.Operation) -> bool:
        return bool(self.effects.symbols.reached(op, "gpu.barrier", "gpu.all_reduce"))

    def shared_bytes(self) -> float:
        """Of the workgroup buffers that it has already."""
        names = (*analysis.ALLOCATIONS, "memref.get_global", "gpu.dynamic_shared_memory")
        values = [op.results[0] for op in rewrite.find(self.op, *names)]
        values += [*body_of(self.op).arguments, *rewrite.captured_by(self.op)]
        total = 0.0
        for value in (value for value in values if isinstance(value.type, ir.MemRefType)):
            if space_of(value) == "workgroup":
                producer, bounds = rewrite.defining_op(value), value.type.shape
                if not value.type.has_static_shape:
                    is_new = analysis.is_allocation(value)
                    bounds = temporaries.bounds_of(producer, None) if is_new else []
                total += temporaries.bytes_of(value.type, bounds or [])
        return total

    def _unmap_private_work(self, outer: ir.Operation) -> None:
        """A loop that only fills buffers of a thread's own runs whole in each thread."""
        for loop in loops_in(outer):
            self._unmap_private_work(loop)
            own, has_more = self.ownership.written_by(loop)
            if own and not has_more and not loops_in(loop) and not self.has_barrier(loop):
                unmap(loop)

    def _updates(self) -> list[ir.Operation]:
        """The atomics and the like outside all mapped loops, which each thread makes by itself."""
        names = (*ATOMICS, "llvm.atomicrmw", "func.call")
        return [
            op
            for op in rewrite.find(self.op, *names)
            if not any(map(level_of, rewrite.ancestors(op))) and self.ownership.written_by(op)[1]
        ]


def known_sizes(launches: Sequence[ir.Operation], of: Literal["grid", "block"]) -> Sizes | None:
    """If all these launches have the same."""
    groups = (rewrite.operand_groups(op)[1 if of == "grid" else 4 :][:3] for op in launches)
    found = {tuple(rewrite.constant_of(size) or 0 for (size,) in sizes) for sizes in groups}
    return sizes if len(found) == 1 and all(sizes := found.pop()) else None
