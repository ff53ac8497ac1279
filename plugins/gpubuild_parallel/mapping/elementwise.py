"""The body of a kernel whose iterations share nothing: each thread takes one, or a vector."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel import Nest, Work
from gpubuild.api.rewrite import Number, copy_here, move_here, product, when
from gpubuild_parallel.builders import Mapping, Values, coordinates, loop
from gpubuild_parallel.indices import SMALL, both, choose, negated
from gpubuild_parallel.mapping.collapse import collapse
from gpubuild_parallel.mapping.reduction_groups import Block
from gpubuild_parallel.mapping.vectorization import (
    Vectorization,
    choose_vectorization,
    element_of,
    find_contiguous,
    subscripts_of,
)
from gpubuild_parallel.strides import Strides

_FEW = 64  # iterations, below which vectors would only leave lanes of one warp idle


class Elementwise:
    registers = None

    def __init__(self, nest: Nest, work: Work, covers: bool) -> None:
        extents = work.extents or [Number(1)]
        order = Strides(nest).order(nest.parallel, [extent.known for extent in extents])
        self._nest, self._variables = nest, [nest.parallel[n] for n in order]
        self._extents = collapse(nest, self._variables, [extents[n] for n in order], covers)
        self._count = product(self._extents)
        self._vectorization = None
        if self._count.below(_FEW) is not True:
            accesses = find_contiguous(nest.ops, self._variables[-1], nest.root)
            self._accesses = {access.op: access for access in accesses}
            if accesses:
                self._vectorization = choose_vectorization(
                    accesses, self._extents, len(rewrite.find(nest.root))
                )
        self.width = self._vectorization.width if self._vectorization else 1
        self.threads = self._count.ceil_div(self.width)

    def emit(self, block: Block, thread: Number) -> None:
        """What the thread with this number does. It may be past the last that has work."""
        if self._vectorization is None:
            self._scalar(thread)
        else:
            self._vector_or_scalars(block, thread, self._vectorization)

    def _vector_or_scalars(
        self, block: Block, thread: Number, vectorization: Vectorization
    ) -> None:
        first = thread * self.width
        is_whole = both(vectorization.is_aligned, (first + (self.width - 1)).below(self._count))
        with when(is_whole):
            self._vectorized(first)
        with when(negated(is_whole)):
            # Without vectors, neighbouring threads still take neighbouring elements of the block's.
            own = (thread - block.thread) * self.width + block.thread
            start = choose(vectorization.is_aligned, first, own)
            step = choose(vectorization.is_aligned, 1, block.size)

            def iteration(number: Number, _: Values) -> Values:
                self._scalar(start + number * step)
                return []

            loop(Number(0), Number(self.width), Number(1), (), iteration)

    def _locate(self, position: Number) -> Mapping:
        at = coordinates(position, self._extents, self._count.below(SMALL))
        return {variable: index.value for variable, index in zip(self._variables, at, strict=True)}

    def _scalar(self, position: Number) -> None:
        with when(position.below(self._count)):
            for variable, value in self._locate(position).items():
                variable.replace_all_uses_with(value)
            move_here(self._nest.ops)

    def _vectorized(self, position: Number) -> None:
        """Each op for all lanes before the next, since the iterations are independent."""
        first, fastest = self._locate(position), self._variables[-1]
        lanes = [first | {fastest: (Number(first[fastest]) + n).value} for n in range(self.width)]
        for op in self._nest.ops:
            if (access := self._accesses.get(op)) is None:
                _copy_for_each(op, lanes)
                continue
            at = [lanes[0].get(value, value) for value in subscripts_of(op)]
            if op.name == "memref.store":
                access.store([lane.get(op.operands[0], op.operands[0]) for lane in lanes], at)
            else:
                vector = access.load(at, self.width)
                with op.location:
                    for number, lane in enumerate(lanes):
                        lane[op.result] = element_of(vector, number)


def _copy_for_each(op: ir.Operation, lanes: list[Mapping]) -> None:
    is_same = all(lanes[0].get(value) == lanes[1].get(value) for value in op.operands)
    if is_same and not len(op.regions) and op.name != "func.call":
        copy_here([op], lanes[0])
        for lane in lanes[1:]:
            lane.update((result, lanes[0][result]) for result in op.results)
    else:
        for lane in lanes:
            copy_here([op], lane)
