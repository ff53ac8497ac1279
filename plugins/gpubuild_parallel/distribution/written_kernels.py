"""Mapped loops in a kernel that was written by hand, whose other ops run in each thread."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import BuildError, ModuleUnit, analysis, rewrite
from gpubuild.api.analysis import Access
from gpubuild.api.rewrite import product
from gpubuild_parallel.distribution.block_work import do_once_per_block
from gpubuild_parallel.distribution.emission import Emitter, fence
from gpubuild_parallel.distribution.kernels import Kernel, known_sizes
from gpubuild_parallel.distribution.levels import demand, extents_of, level_of, loops_in
from gpubuild_parallel.distribution.normal_form import has_mapped_loops, normalize
from gpubuild_parallel.distribution.ownership import buffers_of
from gpubuild_parallel.distribution.plans import Obstacle, Planner, refusal
from gpubuild_parallel.distribution.repetition import remove_repetition
from gpubuild_parallel.regions import is_bulk_write

_OWN_LAUNCH = "blocks cannot wait for each other, so give it a launch of its own"


def distribute_in(unit: ModuleUnit, op: ir.Operation, launches: Sequence[ir.Operation]) -> None:
    """`op` is a `gpu.launch`, or a `gpu.func` that those ops launch."""
    do_once_per_block(op, launches)
    effects = analysis.Effects()
    if has_mapped_loops(op, effects.symbols):
        normalize(op, effects.symbols)
        _distribute_loops(unit, Kernel(op, effects, is_on_host=False), launches)
    if any(map(is_bulk_write, rewrite.find(op))):
        remove_repetition(op, launches)


def _distribute_loops(unit: ModuleUnit, kernel: Kernel, launches: Sequence[ir.Operation]) -> None:
    kernel.grid, kernel.block = known_sizes(launches, "grid"), known_sizes(launches, "block")
    loops, planner = loops_in(kernel.op), Planner(kernel)
    try:
        plans = [planner.plan(loop) for loop in loops]
    except Obstacle as obstacle:
        raise refusal(obstacle, "the threads of a kernel") from None
    over_blocks = [loop for loop in loops if level_of(loop) == "block"]
    faults = [(loop, fault) for loop in loops if (fault := _fault_of(kernel, loop, over_blocks))]
    meet = [loop for loop in loops if not kernel.by_thread.controls(loop)]
    is_ordered = _must_wait(kernel, over_blocks) and kernel.grid != (1, 1, 1)
    if is_ordered and any(plan.uses_numbers for plan in plans if plan.loop in over_blocks):
        raise BuildError(
            "this loop must wait for other blocks", at=over_blocks[-1], help=_OWN_LAUNCH
        )
    if is_ordered:
        problem = (
            "one block does all of this kernel's loops over blocks, which depend on each other"
        )
        unit.warn(problem, at=over_blocks[-1], help=_OWN_LAUNCH)
    for loop, (problem, help) in faults:
        with rewrite.before(loop):
            demand(product(extents_of("block", kernel.grid)).equals(1), problem, help)
    for loop in meet:
        fence(loop)
    for plan in plans:
        Emitter(unit, kernel).emit(plan, None, is_ordered and level_of(plan.loop) == "block")


def _fault_of(
    kernel: Kernel, loop: ir.Operation, over_blocks: list[ir.Operation]
) -> tuple[str, str] | None:
    """Why the loop is wrong in a grid of several blocks, and what to do."""
    accesses, by_block = _across_blocks(kernel, loop), kernel.by_block
    is_chosen = by_block.controls(rewrite.body_ops(loop)[0])
    if loop not in over_blocks:
        reads, writes = [a for a in accesses if a.reads], [a for a in accesses if a.writes]
        if is_chosen or by_block.involves(loop) or not _clash(reads, writes):
            return None
        help = "put it in a loop over blocks, or let it depend on gpu.block_id"
        return "each block would repeat the updates of this loop", help
    if is_chosen:
        help = "keep the numbers of blocks out of its bounds and of the conditions around it"
        return "the blocks that share this loop may not all reach it with the same bounds", help
    others = _across_blocks(kernel, kernel.op)
    others = [a for a in others if not any(o in over_blocks for o in rewrite.ancestors(a.op))]
    if _clash(accesses, others):
        return "this loop over blocks shares a buffer with the code around it", _OWN_LAUNCH
    return None


def _must_wait(kernel: Kernel, loops: list[ir.Operation]) -> bool:
    """Whether one of these loops uses what another, or an earlier run of itself, has written."""
    earlier: list[Access] = []
    for loop in loops:
        accesses, around = _across_blocks(kernel, loop), [loop, *rewrite.ancestors(loop)]
        inner = around[: around.index(kernel.op)]
        is_repeated = any(analysis.is_repeated(each.block) for each in inner)
        if _clash(accesses, [*earlier, *(accesses if is_repeated else ())]):
            return True
        earlier += accesses
    return False


def _across_blocks(kernel: Kernel, op: ir.Operation) -> list[Access]:
    """Its accesses to buffers that other blocks see too."""
    return [
        access
        for access in kernel.effects.accesses(op)
        if any(b is not None and not kernel.ownership.is_per_block(b) for b in buffers_of(access))
    ]


def _clash(some: list[Access], others: list[Access]) -> bool:
    """As in the rest of the kernel, it is for its author to pass arguments that are apart."""

    def is_argument(root: ir.Value | None) -> bool:
        return (
            root is not None and analysis.origins(root) == [root] and not rewrite.defining_op(root)
        )

    pairs = ((one.root, other.root) for one, other in analysis.conflicts(some, others))
    return any(
        one == other or not (is_argument(one) and is_argument(other)) for one, other in pairs
    )
