"""One thread's share of a loop that a team runs, with wide loads and several of them in flight.

The threads take packs in turn if the sizes allow packs, and else elements. Addresses decide only
whether a pack is moved in one access, so they never change the order in which elements are added.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import partial

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Flag, Number, branch, copy_here
from gpubuild_parallel.builders import Mapping, Values, body_of, loop, ops_of
from gpubuild_parallel.indices import choose, product
from gpubuild_parallel.mapping.vectorization import (
    MOST_OPS,
    Run,
    choose_packing,
    element_of,
    find_runs,
    subscripts_of,
)

IN_FLIGHT = 4
"""The packs of each input that a thread asks for before it uses any."""
_PLAIN_BODY = 32  # ops

Copy = Callable[[Sequence[ir.Operation], Mapping], object]
Element = Callable[[Number, Values, Copy], Values]
"""Emits one iteration, from its position and the state. It copies the body with the function."""
Locate = Callable[[Number], Mapping]
"""Gives the variables of a loop, and of all around it, for a position."""


class Sweeps:
    """For innermost loops that all run over `lengths`. Each is given with its fastest variable."""

    def __init__(
        self, root: ir.Operation, loops: dict[ir.Operation, ir.Value], lengths: Sequence[Number]
    ) -> None:
        self._length = product(lengths)
        self._runs = {op: find_runs(ops_of(body_of(op))[:-1], v, root) for op, v in loops.items()}
        runs = [run for found in self._runs.values() for run in found]
        ops = max(len(rewrite.find(op)) for op in loops)
        can_pack = all(self._runs.values()) and all(map(_can_load_first, loops))
        self._packing = choose_packing(runs, lengths, ops) if can_pack else None
        self._width = self._packing.width if self._packing else 1
        self._depth = max(1, min(IN_FLIGHT, MOST_OPS // (ops * self._width)))
        self.registers = self._budget(runs, ops) if self._packing else None
        """Enough for a thread, if that can be told."""
        self._kept: dict[Hashable, Values] = {}

    def share(self, first: Number, threads: Number, is_busy: Flag = True) -> None:
        """Emit which elements are this thread's: it is number `first` of so many."""
        self._first, self._threads = first, threads
        self._end = choose(is_busy, self._length, 0)
        if (packing := self._packing) is None:
            return
        if self._length.known is not None and threads.known is not None:
            turns = -(-self._length.known // (self._width * threads.known))
            self._depth = min(self._depth, turns)
        self._size = choose(packing.is_shaped, self._width, 1)
        whole = choose(packing.is_shaped, self._end // self._width, self._end)
        own = (whole + threads - first - 1) // threads
        has_tail = (first + own * threads).equals(whole)
        self._count = own * self._size + choose(has_tail, self._end - whole * self._size, 0)
        self._packs = choose(packing.is_aligned, own, 0)

    def keep(self, locate: Callable[[ir.Operation, Number], Mapping]) -> None:
        """Load the first packs of what several loops read, to stay in registers for all of them."""
        loads = [(op, run) for op in self._runs for run in self._loads(op)] if self._packing else []
        readers = Counter(key for _, key in {(op, self._key(run)) for op, run in loads})
        for op, run in loads:
            if readers[key := self._key(run)] > 1 and key not in self._kept:
                self._kept[key] = [
                    self._fetch(run, Number(n), partial(locate, op)) for n in range(self._depth)
                ]

    def run(self, op: ir.Operation, locate: Locate, initial: Values, element: Element) -> Values:
        def single(position: Number, state: Values) -> Values:
            return element(position, state, copy_here)

        if self._packing is None:
            return loop(self._first, self._end, self._threads, initial, single)
        is_shaped = self._packing.is_shaped

        def batch(depth: int, start: Number, state: Values) -> Values:
            numbers = [start + n for n in range(depth)]
            fetched = [self._fetch_all(op, number, locate) for number in numbers]
            for number, packs in zip(numbers, fetched, strict=True):
                use = partial(self._use, op, number, packs, locate, state, element)
                types = [value.type for value in state]
                state = branch(number.below(self._packs), types, use, state.copy)
            return state

        def rest(number: Number, state: Values) -> Values:
            pack = choose(is_shaped, number // self._width, number)
            start = (self._first + pack * self._threads) * self._size
            return single(start + (number - pack * self._size), state)

        goes_on = (self._threads * (self._width * self._depth)).below(self._length)
        state, done, depth = initial, 0, self._depth
        if self._kept or goes_on is False:
            # What is kept leaves fewer registers for the rest of a long row.
            state, done, depth = batch(depth, Number(0), state), depth, (depth + 1) // 2
        if goes_on is not False:
            state = loop(Number(done), self._packs, Number(depth), state, partial(batch, depth))
        return loop(self._packs * self._width, self._count, Number(1), state, rest)

    def _budget(self, runs: Sequence[Run], ops: int) -> int | None:
        inputs = len({self._key(run) for run in runs if run.op.name == "memref.load"})
        values = (v for loop in self._runs for op in rewrite.find(loop) for v in op.results)
        if ops > _PLAIN_BODY or inputs > 4:
            return None
        if inputs > 2 or any(isinstance(value.type, ir.F64Type) for value in values):
            return 128
        if len(self._runs) == 1:
            return 64
        # Beside the kept packs, a row of any length has the bounds of each of its loops.
        return 128 if self._length.known is None else 80

    def _loads(self, op: ir.Operation) -> list[Run]:
        return [run for run in self._runs[op] if run.op.name == "memref.load"]

    def _key(self, run: Run) -> Hashable:
        at = [Number(value).folded for value in subscripts_of(run.op)]
        return (run.memref, *(None if n == run.axis else index for n, index in enumerate(at)))

    def _position(self, number: Number) -> Number:
        return (self._first + number * self._threads) * self._width

    def _fetch_all(self, op: ir.Operation, number: Number, locate: Locate) -> Mapping:
        packs: dict[Hashable, ir.Value] = {}
        if number.known is not None:
            packs = {key: kept[number.known] for key, kept in self._kept.items()}
        for run in self._loads(op):
            if (key := self._key(run)) not in packs:
                packs[key] = self._fetch(run, number, locate)
        return {run.op.result: packs[self._key(run)] for run in self._loads(op)}

    def _fetch(self, run: Run, number: Number, locate: Locate) -> ir.Value:
        type = run.vector(self._width)

        def load() -> Values:
            return [run.load(_subscripts(run, locate(self._position(number))), self._width)]

        is_there = number.below(self._packs)
        return branch(is_there, [type], load, lambda: [rewrite.constant(0, type)])[0]

    def _use(
        self,
        op: ir.Operation,
        number: Number,
        packs: Mapping,
        locate: Locate,
        state: Values,
        element: Element,
    ) -> Values:
        runs = {run.op: run for run in self._runs[op]}
        stored: dict[Run, Values] = {}

        def copy(lane: int, ops: Sequence[ir.Operation], mapping: Mapping) -> None:
            for inner in ops:
                if inner not in runs:
                    copy_here([inner], mapping)
                elif inner.name == "memref.load":
                    mapping[inner.result] = element_of(packs[inner.result], lane)
                else:
                    value = inner.operands[0]
                    stored.setdefault(runs[inner], []).append(mapping.get(value, value))

        position = self._position(number)
        for lane in range(self._width):
            state = element(position + lane, state, partial(copy, lane))
        for run, values in stored.items():
            run.store(values, _subscripts(run, locate(position)))
        return state


def _can_load_first(loop: ir.Operation) -> bool:
    """A load must not overtake a store, or the assertion that guards it."""
    names = [op.name for op in rewrite.find(loop, "memref.load", "memref.store", "cf.assert")]
    return "memref.load" not in itertools.dropwhile("memref.load".__eq__, names)


def _subscripts(run: Run, mapping: Mapping) -> Values:
    """Those of an access, with whatever part of its loop's body computes them."""

    def resolved(value: ir.Value) -> ir.Value:
        op = rewrite.defining_op(value)
        if value not in mapping and op is not None and op.block == run.op.block:
            for operand in (*op.operands, *rewrite.captured_by(op)):
                resolved(operand)
            copy_here([op], mapping)
        return mapping.get(value, value)

    return [resolved(value) for value in subscripts_of(run.op)]
