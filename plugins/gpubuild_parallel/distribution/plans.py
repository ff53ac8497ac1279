"""Who does each op of an iteration that several threads run, and where they must meet."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from mlir import ir

from gpubuild.api import BuildError, analysis, rewrite
from gpubuild_parallel.distribution import temporaries
from gpubuild_parallel.distribution.kernels import Kernel
from gpubuild_parallel.distribution.levels import (
    LANE_OPS,
    THREAD_IDS,
    level_of,
    loops_in,
    sizes_of,
    threads_of,
)
from gpubuild_parallel.distribution.ownership import space_of
from gpubuild_parallel.distribution.temporaries import Temporary

_CONTROL = ("scf.", "affine.for", "affine.if", "affine.parallel", "memref.alloca_scope")


class Obstacle(Exception):
    """Why threads cannot share an iteration, to follow "because"."""

    def __init__(self, reason: str, at: ir.Operation) -> None:
        super().__init__(reason)
        self.reason, self.location = reason, at.location


@dataclass
class Plan:
    """For one mapped loop. An op of its body that is not named here runs in all its threads."""

    loop: ir.Operation
    uses_numbers: bool = False
    """Whether it takes the number of a thread or block for that of its iteration."""
    is_serial: bool = False
    """Whether the first thread runs all of the body."""
    obstacle: Obstacle | None = None
    inner: list[Plan] = field(default_factory=list)
    once: list[ir.Operation] = field(default_factory=list)
    """Left to the first thread, which hands the others their results."""
    fenced: list[ir.Operation] = field(default_factory=list)
    """With a barrier before and after."""
    temporaries: list[Temporary] = field(default_factory=list)

    def with_inner(self) -> Iterator[Plan]:
        yield self
        for plan in self.inner:
            yield from plan.with_inner()


class Planner:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._effects, self._ownership = kernel, kernel.effects, kernel.ownership
        self._budget = temporaries.SHARED_BUDGET - kernel.shared_bytes()

    def plan(self, loop: ir.Operation) -> Plan:
        """Raises an `Obstacle` if the loop cannot be shared among the threads around it."""
        kernel, body = self._kernel, rewrite.body_ops(loop)
        if level_of(loop) != "block" and kernel.by_thread.controls(body[0]):
            raise BuildError(
                "the threads that share this loop may not all reach it with the same bounds",
                at=loop,
                help="keep thread numbers out of its bounds and of the conditions around it",
            )
        for buffer in self._ownership.written_by(loop)[0]:
            if not self._ownership.is_scratch_of(buffer, loop):
                raise Obstacle("a mapped loop fills a buffer that is private to each thread", loop)
        plan = Plan(loop, self._uses_numbers(loop))
        if threads_of(loop) > 1:
            try:
                self._share(plan)
            except Obstacle as obstacle:
                if not self._is_alike(loop) or any(map(kernel.has_barrier, loops_in(loop))):
                    raise refusal(obstacle, f"the threads of a {level_of(loop)}") from None
                plan = Plan(loop, plan.uses_numbers, is_serial=True, obstacle=obstacle)
        if level_of(loop) != "block" and not kernel.has_barrier(loop):
            for op in _allocations(plan):
                if space_of(op.result) == "workgroup":
                    plan.temporaries.append(self._copy_for_each(op, loop))
        return plan

    def _uses_numbers(self, loop: ir.Operation) -> bool:
        kernel = self._kernel
        if level_of(loop) == "block":
            return kernel.by_block.involves(loop)
        if threads_of(loop) > 1:
            return False
        is_outermost = all(level_of(outer) in (None, "block") for outer in rewrite.ancestors(loop))
        asks = is_outermost and bool(self._effects.symbols.reached(loop, *THREAD_IDS))
        return asks or any(map(kernel.by_thread, rewrite.captured_by(loop)))

    def _is_alike(self, op: ir.Operation) -> bool:
        """Whether any one thread would do just what all do."""
        by_thread = self._kernel.by_thread
        if by_thread.controls(op) or by_thread.involves(op):
            return False
        return not self._effects.symbols.reached(op, *LANE_OPS)

    def _share(self, plan: Plan) -> None:
        loop, kernel = plan.loop, self._kernel
        if not loops_in(loop) and not kernel.has_barrier(loop) and self._is_alike(loop):
            plan.is_serial = True
            return
        ops = list(self._units(loop))
        self._share_what_is_written_together(ops)
        for op in ops:
            if level_of(op):
                plan.inner.append(self.plan(op))
            elif not self._ownership.written_by(op)[1] or self._frees_temporary(op):
                continue
            elif self._is_alike(op):
                plan.once.append(op)
                if not all(map(_can_be_handed_on, op.results)):
                    raise Obstacle(f"one thread cannot hand on the result of `{op.name}`", op)
            elif not loops_in(loop) or not self._can_meet(op):
                continue  # its author has seen to the threads
            if self._needs_fence(op, plan):
                plan.fenced.append(op)
        for op in _allocations(plan):
            if op.result in self._ownership.shared:
                plan.temporaries.append(self._place(op, loop))

    def _units(self, outer: ir.Operation) -> Iterator[ir.Operation]:
        """The ops that are each done in one way as a whole."""
        for op in rewrite.child_ops(outer):
            if level_of(op) or not len(op.regions) or op.name == "scf.forall.in_parallel":
                yield op
            elif not op.name.startswith(_CONTROL):
                if loops_in(op):
                    raise Obstacle(f"a mapped loop is inside `{op.name}`", op)
                yield op
            elif self._must_open(op):
                yield from self._units(op)
            else:
                yield op

    def _must_open(self, op: ir.Operation) -> bool:
        if loops_in(op) or any(map(rewrite.is_memref, op.results.types)):
            return True
        if self._kernel.by_thread.controls(rewrite.body_ops(op)[0]):
            return False
        return not self._is_alike(op) or self._kernel.has_barrier(op)

    def _share_what_is_written_together(self, ops: list[ir.Operation]) -> None:
        """What one thread writes for all cannot be its own."""
        ownership, alike = self._ownership, [op for op in ops if not level_of(op)]
        alike = [op for op in alike if not self._effects.is_repeatable(op) and self._is_alike(op)]
        while mixed := [(op, w[0]) for op in alike if all(w := ownership.written_by(op))]:
            for op, own in mixed:
                loop = next(outer for outer in rewrite.ancestors(op) if level_of(outer))
                if not all(ownership.can_share(b) and rewrite.is_inside(b, loop) for b in own):
                    raise Obstacle(f"`{op.name}` writes both private and shared memory", op)
                ownership.shared.update(own)

    def _frees_temporary(self, op: ir.Operation) -> bool:
        return op.name == "memref.dealloc" and all(
            map(self._ownership.is_per_block, analysis.origins(op.operands[0]) or ())
        )

    def _needs_fence(self, op: ir.Operation, plan: Plan) -> bool:
        loop = plan.loop
        if level_of(loop) != "block" and not any(map(rewrite.users, op.results)):
            ownership, inside = self._ownership, rewrite.find(op)
            others = [a for a in ownership.shared_accesses(loop) if a.op not in inside]
            is_repeated = level_of(op) and op.parent != loop
            if not is_repeated and not analysis.conflicts(ownership.shared_accesses(op), others):
                return False
        if not self._can_meet(op):
            raise Obstacle("they must meet here, and some warps of the block may not get here", op)
        return True

    def _can_meet(self, op: ir.Operation) -> bool:
        """Whether each thread of the block gets there equally often, as a barrier needs."""
        around = list(rewrite.ancestors(op))
        groups = [outer for outer in around if level_of(outer) not in (None, "block")]
        if self._kernel.by_thread.controls(op) or not groups:
            return not self._kernel.by_thread.controls(op)
        totals = [*map(threads_of, groups[1:]), self._kernel.threads]
        for group, total in zip(groups, totals, strict=True):
            sizes = sizes_of(group)
            if not sizes or not total or math.prod(sizes) * threads_of(group) % total:
                return False
        varies = analysis.Variance.across(groups, self._effects)
        return all(
            outer.name not in ("scf.while", "scf.execute_region")
            and not any(map(varies, list(outer.operands)[: _deciding(outer)]))
            for outer in around[: around.index(groups[-1])]
        )

    def _place(self, op: ir.Operation, loop: ir.Operation) -> Temporary:
        kernel, uses = self._kernel, analysis.results_of(op)
        alternates = analysis.outlives_iteration(op)
        if uses.escapes or (alternates and not temporaries.lasts_one_more_iteration(op)):
            raise Obstacle("this buffer outlives the iteration that allocates it", op)
        if (race := self._ownership.find_race(op.result)) is not None:
            raise Obstacle("all iterations of a mapped loop write these same elements", race)
        for free in (user for user in uses.users if user.name == "memref.dealloc"):
            if not self._ownership.shared.issuperset(analysis.origins(free.operands[0]) or [None]):
                raise Obstacle("this may free a shared buffer or another one", free)
        bounds, copies = temporaries.bounds_of(op, kernel.host_loop), kernel.groups_of(loop)
        if bounds is None or copies is None or any(map(kernel.by_thread, op.operands)):
            raise Obstacle("this buffer has a layout, or a size with no known bound", op)
        size = temporaries.bytes_of(op.result.type, bounds) * copies * (1 + alternates)
        if is_on_chip := size <= self._budget:
            self._budget -= size
        elif kernel.host_loop is None:
            raise Obstacle("this buffer does not fit in shared memory", op)
        return Temporary(op, bounds, is_on_chip, alternates)

    def _copy_for_each(self, op: ir.Operation, loop: ir.Operation) -> Temporary:
        """Iterations that run at once must not get the block's one buffer."""
        bounds = temporaries.bounds_of(op, None)
        if bounds is None or not self._kernel.threads or analysis.outlives_iteration(op):
            raise BuildError(
                f"each {level_of(loop)} needs a workgroup buffer of its own here, and gets none",
                at=op,
                help="give the buffer and the block static sizes, or allocate it outside the loop",
            )
        return Temporary(op, bounds, is_on_chip=True)


def refusal(obstacle: Obstacle, who: str) -> BuildError:
    return BuildError(
        f"{who} cannot share a mapped loop, because {obstacle.reason}",
        at=obstacle.location,
        help="keep what they share in workgroup memory, and give all warps equally many iterations",
    )


def _allocations(plan: Plan) -> list[ir.Operation]:
    """Those that are not in an inner loop that is shared."""
    taken = [inner.loop for inner in plan.inner]
    ops = rewrite.find(plan.loop, "memref.alloc", "memref.alloca")
    return [op for op in ops if not any(outer in taken for outer in rewrite.ancestors(op))]


def _can_be_handed_on(result: ir.Value) -> bool:
    return not rewrite.users(result) or rewrite.describe_type(result.type).kind == "scalar"


def _deciding(op: ir.Operation) -> int:
    """How many of its first operands decide what it runs."""
    return len(op.operands) - (len(op.results) if op.name in analysis.LOOPS else 0)
