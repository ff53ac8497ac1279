"""The body of a kernel that gives each row to a group of threads, for several passes over it.

Every thread of the group works out the row's own values, and ends each reduction with its result.
"""

from __future__ import annotations

from functools import partial

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel import Nest, Work
from gpubuild.api.rewrite import Number, copy_here, product, when
from gpubuild_parallel.builders import Mapping, Values, body_of, coordinates
from gpubuild_parallel.indices import SMALL, both
from gpubuild_parallel.mapping.reduction_groups import Block, combine_group
from gpubuild_parallel.mapping.strided_loops import Copy, StridedLoops
from gpubuild_parallel.reductions.folds import Fold
from gpubuild_parallel.reductions.recognition import find_reduction


class Rows:
    def __init__(self, nest: Nest, work: Work, block_size: int) -> None:
        self._nest, self._extents = nest, work.extents or [Number(1)]
        self._group_size = work.group_size.at_most(block_size)
        loops = {op: body_of(op).arguments[0] for op in nest.ops if op.name == "scf.for"}
        self._loops = StridedLoops(nest.root, loops, work.lengths)
        self.registers = self._loops.registers
        self.width, self.threads = 1, product(self._extents) * self._group_size

    def emit(self, block: Block, thread: Number) -> None:
        """A thread that is past the last row goes through the motions on that row."""
        is_busy = thread.below(self.threads)
        shape, is_small = [*self._extents, self._group_size], self.threads.below(SMALL)
        *at, lane = coordinates(thread.at_most(self.threads - 1), shape, is_small)
        mapping = {v: index.value for v, index in zip(self._nest.parallel, at, strict=True)}
        self._loops.assign(lane, self._group_size, is_busy)
        self._loops.keep(partial(_locate, mapping))
        for op in self._nest.ops:
            if op.name == "scf.for":
                results = self._pass(block, op, lane, mapping)
                mapping.update(zip(op.results, results, strict=True))
            else:
                with when(op.name != "memref.store" or both(is_busy, lane.equals(0))):
                    copy_here([op], mapping)

    def _pass(self, block: Block, op: ir.Operation, lane: Number, outer: Mapping) -> Values:
        reduction = find_reduction(op)
        assert reduction is not None, "the host fuses only what is known to be a reduction"
        folds = [member for member in reduction.members if isinstance(member, Fold)]
        *ops, end = rewrite.body_ops(op)

        def element(position: Number, state: Values, copy: Copy) -> Values:
            mapping = _locate(outer, op, position)
            carried = (fold.enter([held]) for fold, held in zip(folds, state, strict=True))
            mapping.update(zip(rewrite.body_arguments(op)[1:], carried, strict=True))
            copy(ops, mapping)
            steps = zip(folds, state, end.operands, strict=True)
            return [fold.leave([held], mapping.get(new, new))[0] for fold, held, new in steps]

        state = self._loops.run(op, partial(_locate, outer, op), reduction.identity(), element)
        if not state:
            return []
        state = combine_group(block, self._group_size, lane, reduction, state, for_all=True)
        ends = zip(folds, list(op.operands)[3:], state, strict=True)
        return [fold.finish(outer.get(first, first), [held]) for fold, first, held in ends]


def _locate(outer: Mapping, op: ir.Operation, position: Number) -> Mapping:
    return outer | {body_of(op).arguments[0]: position.value}
