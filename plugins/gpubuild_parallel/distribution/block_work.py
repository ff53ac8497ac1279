"""What stood beside the loops that a script has mapped to threads, and is meant once for a block.

MLIR leaves it for each thread: every one would update the same element, and have a temporary of its
own of which it fills only a part.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import BuildError, analysis, rewrite
from gpubuild.api.analysis import Role
from gpubuild.api.kernel import IN_BLOCK, IN_THREAD
from gpubuild.api.rewrite import Number
from gpubuild_parallel.atomics import ATOMICS
from gpubuild_parallel.distribution import temporaries
from gpubuild_parallel.distribution.emission import fence, leave_to_first
from gpubuild_parallel.distribution.kernels import known_sizes
from gpubuild_parallel.distribution.levels import PER_LANE_OPS, number_in
from gpubuild_parallel.distribution.ownership import Ownership, is_addressed_by, space_of


def do_once_per_block(launch: ir.Operation, launches: Sequence[ir.Operation]) -> None:
    tagged = [op for op in rewrite.find(launch) if IN_BLOCK.is_on(op)]
    ops = [op for op in tagged if not IN_THREAD.is_on(op)]
    for op in tagged:
        IN_BLOCK.remove(op)
        IN_THREAD.remove(op)
    if not ops or (block := known_sizes(launches, "block")) == (1, 1, 1):
        return
    effects = analysis.Effects()
    numbers = rewrite.body_arguments(launch)[3:6] if launch.name == "gpu.launch" else []
    by_thread = analysis.Divergence(launch, effects, numbers, PER_LANE_OPS)
    ops = [op for op in ops if not by_thread.controls(op) and not by_thread.involves(op)]
    allocations = [op for op in ops if op.name in analysis.ALLOCATIONS]
    ops = [op for op in ops if op.name not in analysis.ALLOCATIONS]
    for op in [op for op in allocations if _is_filled_together(op, by_thread)]:
        _share(op)
    ownership = Ownership(launch, effects)
    writes = [access for access in ownership.shared_accesses(launch) if access.writes]
    once = [op for op in ops if _can_leave_to_first(op, ownership, effects)]
    reads = ownership.shared_accesses(*(op for op in ops if op not in once))
    written = {access.root for access in writes}
    for op in dict.fromkeys(access.op for access in reads if access.root in written):
        fence(op)
    for op in once:
        fence(op)
        with rewrite.before(op):
            rank = number_in("thread", block)
        leave_to_first(op, rank, Number(0), 1)


def _is_filled_together(allocation: ir.Operation, by_thread: analysis.Divergence) -> bool:
    """Any other is the same in all threads, or is scratch for one iteration of a loop."""
    uses = analysis.results_of(allocation).uses
    writers = [use.op for use in uses if use.role in (Role.WRITE, Role.UPDATE, Role.CALL)]
    readers = [use.op for use in uses if use.role in (Role.READ, Role.UPDATE, Role.CALL)]
    is_passed_on = any(map(by_thread.controls, writers)) and not all(
        map(by_thread.controls, readers)
    )
    in_parts = any(op.name in ATOMICS or is_addressed_by(by_thread, op) for op in writers)
    return space_of(allocation.result) == "global" and (in_parts or is_passed_on)


def _share(allocation: ir.Operation) -> None:
    bounds = temporaries.bounds_of(allocation, None)
    if (
        bounds is None
        or temporaries.bytes_of(allocation.result.type, bounds) > temporaries.SHARED_BUDGET
        or analysis.outlives_iteration(allocation)
    ):
        raise BuildError(
            "the threads of a block fill this buffer together, and it cannot go in shared memory",
            at=allocation,
            help="drop the script's transform.gpu.map_* ops, and gpubuild maps the loops itself",
        )
    with rewrite.before(allocation):
        temporaries.place_on_chip(temporaries.Temporary(allocation, bounds, True), Number(0), 1)
    allocation.erase()


def _can_leave_to_first(op: ir.Operation, ownership: Ownership, effects: analysis.Effects) -> bool:
    own, has_more = ownership.written_by(op)
    meets = analysis.Effect.SYNCHRONIZE in effects.of(op)
    return has_more and not (own or meets or any(map(rewrite.is_memref, op.results.types)))
