"""Carrying out a plan: the loops of each thread, the barriers, and the first thread's work."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import ModuleUnit, rewrite
from gpubuild.api.kernel import gpu_index
from gpubuild.api.rewrite import Flag, Number, all_of, any_of, move_here, product, when
from gpubuild_parallel.builders import coordinates, load, loop, store
from gpubuild_parallel.distribution import temporaries
from gpubuild_parallel.distribution.kernels import Kernel
from gpubuild_parallel.distribution.levels import (
    LANE_OPS,
    THREAD_IDS,
    WARP,
    by_axis,
    counts_of,
    demand,
    extents_of,
    has_own_axes,
    level_of,
    number_in,
    sizes_of,
    threads_of,
    unmap,
)
from gpubuild_parallel.distribution.plans import Obstacle, Plan
from gpubuild_parallel.loops.scf import Loop

_MATCH = "give it as many iterations along each axis as there are {}s"


class Emitter:
    def __init__(self, unit: ModuleUnit, kernel: Kernel) -> None:
        self._unit, self._kernel = unit, kernel

    def emit(self, plan: Plan, outer: int | None = None, in_first_block: bool = False) -> None:
        """`outer` is the size of the groups that each share the loop; None for the whole block."""
        op = plan.loop
        size = None if level_of(op) == "block" else threads_of(op)
        with rewrite.before(op):
            self._check(plan, outer)
        if plan.obstacle is not None:
            warn_of(self._unit, plan.obstacle, level_of(op) or "")
        if size is not None and size > 1:
            self._narrow_subgroups(op)
        for temporary in plan.temporaries:
            self._place(temporary, op, size)
        for each in plan.fenced:
            fence(each)
        for each in plan.once:
            with rewrite.before(each):
                rank, index = self._rank(size), self._index(size)
            leave_to_first(each, rank, index, self._kernel.groups_of(op) or 1)
        if plan.is_serial:
            self._serialize(op, size)
        for inner in plan.inner:
            self.emit(inner, size)
        with rewrite.before(op):
            self._distribute(op, outer, in_first_block)
        op.erase()

    def _extents(self, op: ir.Operation, outer: int | None) -> list[Number]:
        """The blocks or threads that share the loop."""
        if level_of(op) == "block":
            return extents_of("block", self._kernel.grid)
        return extents_of("thread", (outer, 1, 1) if outer else self._kernel.block)

    def _rank(self, size: int | None) -> Number:
        """This thread's number in its group."""
        thread = number_in("thread", self._kernel.block)
        return thread if size is None else thread % size

    def _index(self, size: int | None) -> Number:
        """Its group's number in the block."""
        return Number(0) if size is None else number_in("thread", self._kernel.block) // size

    def _check(self, plan: Plan, outer: int | None) -> None:
        op, level, kernel = plan.loop, level_of(plan.loop), self._kernel
        counts, extents = counts_of(op), self._extents(op, outer)
        if plan.uses_numbers:
            problem = (
                f"this loop uses the number of its {level}, which is not that of its iteration"
            )
            demand(_is_direct(counts, extents), problem, _MATCH.format(level))
        if level == "block":
            return
        count, total, size = product(counts), product(extents), threads_of(op)
        problem = f"the threads around this loop are not a whole number of {level}s"
        demand((total % size).equals(0), problem, f"launch a multiple of {size} threads")
        if kernel.has_barrier(op):
            problem = f"this loop has a barrier, and so needs just one iteration for each {level}"
            demand((count * size).equals(total), problem, "put the barrier between two loops")
        reached = kernel.effects.symbols.reached(op, *LANE_OPS)
        if size == 1 and any(not each.name.startswith(THREAD_IDS) for each in reached):
            fits = any_of([count.compare("sle", total), (total % WARP).equals(0)])
            problem = "this loop works with lanes, and its iterations would not fill warps in order"
            demand(fits, problem, f"launch a multiple of {WARP} threads")

    def _narrow_subgroups(self, op: ir.Operation) -> None:
        """Within the loop a subgroup has 32 lanes, also on a chip whose own have more."""
        for each in rewrite.find(op, "gpu.lane_id", "gpu.subgroup_id", "gpu.subgroup_size"):
            with rewrite.before(each):
                number = Number(WARP)
                if each.name != "gpu.subgroup_size":
                    number = (self._rank if each.name == "gpu.lane_id" else self._index)(WARP)
                rewrite.replace_op(each, [number.value])
        for each in rewrite.find(op, "gpu.subgroup_reduce"):
            if "cluster_size" not in each.attributes:
                word = ir.IntegerType.get_signless(32)
                each.attributes["cluster_size"] = ir.IntegerAttr.get(word, WARP)

    def _place(self, temporary: temporaries.Temporary, op: ir.Operation, size: int | None) -> None:
        kernel, copies = self._kernel, self._kernel.groups_of(op) or 1
        with rewrite.before(temporary.op):
            index = self._index(size)
            if temporary.alternates:
                (steps,) = Loop(temporary.op.parent).dimensions
                parity = (Number(steps.variable) - steps.lower) // steps.step % 2
                index, copies = index * 2 + parity, copies * 2
            if temporary.is_on_chip:
                temporaries.place_on_chip(temporary, index, copies)
            else:
                launch = next(each for each in rewrite.ancestors(op) if each.name == "gpu.launch")
                index += number_in("block", kernel.grid) * copies
                with rewrite.before(launch):
                    total = product(map(Number, list(launch.operands)[:3])) * copies
                temporaries.place_in_scratch(temporary, index, total, launch)
        temporary.op.erase()

    def _serialize(self, op: ir.Operation, size: int | None) -> None:
        for barrier in rewrite.find(op, "gpu.barrier"):
            barrier.erase()
        for inner in rewrite.find(op, "scf.forall")[:-1]:
            if level_of(inner):
                unmap(inner)
        *ops, end = rewrite.body_ops(op)
        with rewrite.before(end):
            mark = first_only(self._rank(size))
        for each in ops:
            each.move_before(mark)

    def _distribute(self, op: ir.Operation, outer: int | None, in_first_block: bool) -> None:
        kernel, is_block = self._kernel, level_of(op) == "block"
        known = kernel.grid if is_block else kernel.block
        is_single = is_block or (threads_of(op) == 1 and outer is None)
        if in_first_block:
            with when(number_in("block", known).equals(0)):
                _stride(op, Number(0), Number(1))
        elif known and known == sizes_of(op) and is_single and has_own_axes(op):
            for axis, dimension in by_axis(op):
                dimension.enter(gpu_index("block_id" if is_block else "thread_id", axis).value)
            move_here(rewrite.body_ops(op)[:-1])
        elif is_block:
            _stride(op, number_in("block", known), product(self._extents(op, None)))
        else:
            size = threads_of(op)
            _stride(op, self._rank(outer) // size, product(self._extents(op, outer)) // size)


def warn_of(unit: ModuleUnit, obstacle: Obstacle, level: str) -> None:
    unit.warn(
        f"one thread does each iteration that is mapped to a {level}, because {obstacle.reason}",
        at=obstacle.location,
    )


def fence(op: ir.Operation) -> None:
    for side in (rewrite.before, rewrite.after):
        with side(op):
            rewrite.create("gpu.barrier")


def _is_direct(counts: list[Number], extents: list[Number]) -> Flag:
    """Whether each iteration falls to the block or thread with its own coordinates."""
    is_same = all_of(count.equals(extent) for count, extent in zip(counts, extents, strict=True))
    is_flat = all_of(size.equals(1) for size in (*counts[1:], *extents[1:]))
    return any_of([is_same, all_of([is_flat, counts[0].compare("sle", extents[0])])])


def first_only(number: Number) -> ir.Operation:
    """An op before which to put what only number 0 does."""
    with when(number.equals(0)):
        return rewrite.constant(0).owner.operation


def leave_to_first(op: ir.Operation, rank: Number, index: Number, groups: int) -> None:
    """Have the thread of rank 0 in the group with that index do `op`, and pass on its results."""
    used = [result for result in op.results if rewrite.users(result)]
    with rewrite.before(op):
        slots = [temporaries.shared_memory([groups], result.type, op) for result in used]
        mark = first_only(rank)
    # Whatever has a result is fenced, so this is after its second barrier.
    for result, slot in zip(used, slots, strict=True):
        with rewrite.after(rewrite.next_op(op)):
            result.replace_all_uses_with(load(slot, [index]))
    op.move_before(mark)
    with rewrite.before(mark):
        for result, slot in zip(used, slots, strict=True):
            store(result, slot, [index])


def _stride(op: ir.Operation, first: Number, step: Number) -> None:
    dimensions = [dimension for _, dimension in by_axis(op)]
    counts = [dimension.count for dimension in dimensions]
    # The block's next iteration uses the same workgroup memory.
    needs_barrier = level_of(op) == "block" and bool(rewrite.find(op, "gpu.barrier"))

    def iteration(number: Number, _: list[ir.Value]) -> list[ir.Value]:
        for dimension, at in zip(dimensions, coordinates(number, counts, False), strict=True):
            dimension.enter(at.value)
        move_here(rewrite.body_ops(op)[:-1])
        if needs_barrier:
            rewrite.create("gpu.barrier")
        return []

    loop(first, product(counts), step, [], iteration)
