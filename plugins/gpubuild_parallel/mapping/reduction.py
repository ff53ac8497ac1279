"""The body of a kernel whose threads share reductions.

Threads are numbered by split, then output, then lane of the group. Those that share an output take
its elements round-robin, so neighbouring threads read neighbouring elements. Nothing is atomic, and
the same sizes always give the same order of operations.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel import Nest, Work
from gpubuild.api.rewrite import Flag, Number, branch, compare, compute, copy_here, product, when
from gpubuild_parallel.builders import (
    Mapping,
    Values,
    body_of,
    coordinates,
    linearized,
    load,
    loop,
    store,
)
from gpubuild_parallel.indices import SMALL, both, choose, either, negated
from gpubuild_parallel.mapping.collapse import collapse
from gpubuild_parallel.mapping.reduction_groups import Block, combine_group
from gpubuild_parallel.mapping.strided_loops import Copy, StridedLoops
from gpubuild_parallel.reductions.folds import Fold
from gpubuild_parallel.reductions.recognition import find_reduction
from gpubuild_parallel.reductions.selections import Selection
from gpubuild_parallel.strides import Strides


class Reducer:
    def __init__(self, nest: Nest, work: Work, block_size: int, covers: bool) -> None:
        reduction = find_reduction(nest.loops[-1])
        assert reduction is not None, "the host shares only what is known to be a reduction"
        self._nest, self._work, self._reduction = nest, work, reduction
        strides = Strides(nest)
        self._order = strides.order(nest.parallel, [size.known for size in work.extents])
        # A selection breaks ties by position, so its positions must keep their order.
        self._inner_order = list(range(len(work.lengths)))
        if not reduction.selects:
            self._inner_order = strides.order(nest.reduced, [size.known for size in work.lengths])
        self._extents = [work.extents[n] for n in self._order]
        self._outputs, self._length = product(work.extents), product(work.lengths)
        self._group_size = work.group_size.at_most(block_size)
        self._splits = Number(1) if work.role == "total" else work.splits
        self.width, self.threads = 1, self._splits * self._outputs * self._group_size
        self._variables = [nest.reduced[n] for n in self._inner_order]
        lengths = [work.lengths[n] for n in self._inner_order]
        self._lengths = collapse(nest, self._variables, lengths, covers)
        self._loops = StridedLoops(nest.root, {nest.loops[-1]: self._variables[-1]}, self._lengths)
        self.registers = self._loops.registers
        ops = nest.ops
        middle = ops.index(nest.loops[0])
        self._prologue, self._epilogue = ops[:middle], ops[middle + 1 :]

    def emit(self, block: Block, thread: Number) -> None:
        """What the thread with this number does. It may be past the last that has work."""
        shape = [self._splits, *self._extents, self._group_size]
        split, *at, lane = coordinates(thread, shape, self.threads.below(SMALL))
        is_busy, reduction = thread.below(self.threads), self._reduction
        output = linearized([at[self._order.index(n)] for n in range(len(at))], self._work.extents)

        def gather() -> Values:
            if self._work.role == "total":
                return self._gather_states(output, lane)
            return self._gather_elements(at, split * self._group_size + lane)

        state = branch(is_busy, reduction.types, gather, reduction.identity)
        state = combine_group(block, self._group_size, lane, reduction, state)
        with when(both(is_busy, lane.equals(0))):
            is_last = self._splits.equals(1)
            with when(is_last):
                self._finish(at, state)
            with when(negated(is_last)):
                for value, buffer in zip(state, self._work.scratch, strict=False):
                    store(value, buffer, [split * self._outputs + output])

    def _gather_states(self, output: Number, lane: Number) -> Values:
        def add(split: Number, state: Values) -> Values:
            at = [split * self._outputs + output]
            return self._reduction.combine(state, [load(b, at) for b in self._work.scratch])

        return loop(lane, self._work.splits, self._group_size, self._reduction.identity(), add)

    def _gather_elements(self, at: Sequence[Number], first: Number) -> Values:
        mapping, initial = self._begin(at)

        def add(position: Number, state: Values, copy: Copy) -> Values:
            carried = list(initial)
            for member, held in self._reduction.split(state):
                if isinstance(member, Fold):
                    carried[member.accumulator] = member.enter(held)
            results, seen = self._element(mapping, position, carried, copy)
            new: Values = []
            for member, held in self._reduction.split(state):
                if isinstance(member, Fold):
                    new += member.leave(held, results[member.accumulator])
                else:
                    keys = [seen.get(key.candidate, key.candidate) for key in member.keys]
                    new += member.combine(held, [*keys, position.value])
            return new

        self._loops.assign(first, self._splits * self._group_size)
        locate = partial(self._locate, mapping)
        return self._loops.run(self._nest.loops[-1], locate, self._reduction.identity(), add)

    def _finish(self, at: Sequence[Number], state: Values) -> None:
        """Bring in the initial values, once, and do what follows the reduction."""
        mapping, initial = self._begin(at)
        results = list(self._nest.loops[0].results)
        for member, held in self._reduction.split(state):
            if isinstance(member, Fold):
                number = member.accumulator
                mapping[results[number]] = member.finish(initial[number], held)
            else:
                replayed = self._replay(member, held, mapping, initial)
                for key in member.keys[:1]:
                    if key.is_folded:  # a later zero may have the other sign
                        best = replayed[key.accumulator]
                        replayed[key.accumulator] = compute(key.extreme, best, held[0])
                mapping.update((results[n], replayed[n]) for n in member.accumulators)
        copy_here(self._epilogue, mapping)

    def _replay(
        self, selection: Selection, held: Values, mapping: Mapping, initial: Values
    ) -> Values:
        has_nan: Flag = False
        if selection.keys:
            first = initial[selection.keys[0].accumulator]
            has_nan = either(selection.is_unordered(held[0]), selection.is_unordered(first))
        # There is no winner if there are no elements.
        run_all = either(has_nan, compare("uge", held[-1], self._length.value))
        winner = Number(held[-1])
        lower, upper = choose(run_all, 0, winner), choose(run_all, self._length, winner + 1)

        def step(position: Number, carried: Values) -> Values:
            return self._element(mapping, position, carried)[0]

        return loop(lower, upper, Number(1), initial, step)

    def _begin(self, at: Sequence[Number]) -> tuple[Mapping, Values]:
        outputs = self._nest.parallel
        mapping = {outputs[n]: index.value for n, index in zip(self._order, at, strict=True)}
        copy_here(self._prologue, mapping)
        return mapping, [mapping.get(v, v) for v in list(self._nest.loops[0].operands)[3:]]

    def _locate(self, outer: Mapping, position: Number) -> Mapping:
        at = coordinates(position, self._lengths, self._length.below(SMALL))
        return outer | {v: index.value for v, index in zip(self._variables, at, strict=True)}

    def _element(
        self, outer: Mapping, position: Number, carried: Values, copy: Copy = copy_here
    ) -> tuple[Values, Mapping]:
        """Emit the loop's own body for one element."""
        body: ir.Block = body_of(self._nest.loops[-1])
        mapping = self._locate(outer, position)
        mapping.update(zip(list(body.arguments)[1:], carried, strict=True))
        *ops, end = rewrite.body_ops(body)
        copy(ops, mapping)
        return [mapping.get(value, value) for value in end.operands], mapping
