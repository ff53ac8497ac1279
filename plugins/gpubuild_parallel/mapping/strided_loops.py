"""A thread's share of a reduction loop, with vectorized loads and several of them in flight.

The threads take vectors round-robin if the sizes allow, and else elements. Addresses decide only
whether a vector moves in one access, so they never change the order in which elements are added.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import partial

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Flag, Number, branch, copy_here, product
from gpubuild_parallel.builders import Mapping, Values, loop
from gpubuild_parallel.indices import choose
from gpubuild_parallel.mapping.vectorization import (
    MOST_OPS,
    ContiguousAccess,
    choose_vectorization,
    element_of,
    find_contiguous,
    subscripts_of,
)

IN_FLIGHT = 4
"""The vectors of each input that a thread asks for before it uses any."""
_PLAIN_BODY = 32  # ops

Copy = Callable[[Sequence[ir.Operation], Mapping], object]
Element = Callable[[Number, Values, Copy], Values]
"""Emits one iteration, from its position and the state. It copies the body with the function."""
Locate = Callable[[Number], Mapping]
"""Gives the variables of a loop, and of all around it, for a position."""


class StridedLoops:
    """For innermost loops that all run over `lengths`. Each is given with its fastest variable."""

    def __init__(
        self, root: ir.Operation, loops: dict[ir.Operation, ir.Value], lengths: Sequence[Number]
    ) -> None:
        self._length = product(lengths)
        self._accesses = {
            op: find_contiguous(rewrite.body_ops(op)[:-1], v, root) for op, v in loops.items()
        }
        accesses = [access for found in self._accesses.values() for access in found]
        ops = max(len(rewrite.find(op)) for op in loops)
        can_vectorize = all(self._accesses.values()) and all(map(_can_load_first, loops))
        self._vectorization = (
            choose_vectorization(accesses, lengths, ops) if can_vectorize else None
        )
        self._width = self._vectorization.width if self._vectorization else 1
        self._depth = max(1, min(IN_FLIGHT, MOST_OPS // (ops * self._width)))
        self.registers = self._budget(accesses, ops) if self._vectorization else None
        """Enough for a thread, if that can be told."""
        self._kept: dict[Hashable, Values] = {}

    def assign(self, first: Number, threads: Number, is_busy: Flag = True) -> None:
        """Emit which elements are this thread's: it is number `first` of so many."""
        self._first, self._threads = first, threads
        self._end = choose(is_busy, self._length, 0)
        if (vectorization := self._vectorization) is None:
            return
        if self._length.known is not None and threads.known is not None:
            iterations = -(-self._length.known // (self._width * threads.known))
            self._depth = min(self._depth, iterations)
        self._size = choose(vectorization.is_shaped, self._width, 1)
        whole = choose(vectorization.is_shaped, self._end // self._width, self._end)
        own = (whole + threads - first - 1) // threads
        has_remainder = (first + own * threads).equals(whole)
        self._count = own * self._size + choose(has_remainder, self._end - whole * self._size, 0)
        self._vectors = choose(vectorization.is_aligned, own, 0)

    def keep(self, locate: Callable[[ir.Operation, Number], Mapping]) -> None:
        """Load the first vectors of what several loops read, to stay in registers for them all."""
        loads = (
            [(op, access) for op in self._accesses for access in self._loads(op)]
            if self._vectorization
            else []
        )
        readers = Counter(key for _, key in {(op, self._key(access)) for op, access in loads})
        for op, access in loads:
            if readers[key := self._key(access)] > 1 and key not in self._kept:
                self._kept[key] = [
                    self._fetch(access, Number(n), partial(locate, op)) for n in range(self._depth)
                ]

    def run(self, op: ir.Operation, locate: Locate, initial: Values, element: Element) -> Values:
        def single(position: Number, state: Values) -> Values:
            return element(position, state, copy_here)

        if self._vectorization is None:
            return loop(self._first, self._end, self._threads, initial, single)
        is_shaped = self._vectorization.is_shaped

        def batch(depth: int, start: Number, state: Values) -> Values:
            numbers = [start + n for n in range(depth)]
            fetched = [self._fetch_all(op, number, locate) for number in numbers]
            for number, vectors in zip(numbers, fetched, strict=True):
                use = partial(self._use, op, number, vectors, locate, state, element)
                types = [value.type for value in state]
                state = branch(number.below(self._vectors), types, use, state.copy)
            return state

        def rest(number: Number, state: Values) -> Values:
            vector = choose(is_shaped, number // self._width, number)
            start = (self._first + vector * self._threads) * self._size
            return single(start + (number - vector * self._size), state)

        goes_on = (self._threads * (self._width * self._depth)).below(self._length)
        state, done, depth = initial, 0, self._depth
        if self._kept or goes_on is False:
            # What is kept leaves fewer registers for the rest of a long row.
            state, done, depth = batch(depth, Number(0), state), depth, (depth + 1) // 2
        if goes_on is not False:
            state = loop(Number(done), self._vectors, Number(depth), state, partial(batch, depth))
        return loop(self._vectors * self._width, self._count, Number(1), state, rest)

    def _budget(self, accesses: Sequence[ContiguousAccess], ops: int) -> int | None:
        inputs = len({self._key(access) for access in accesses if access.op.name == "memref.load"})
        values = (v for loop in self._accesses for op in rewrite.find(loop) for v in op.results)
        if ops > _PLAIN_BODY or inputs > 4:
            return None
        if inputs > 2 or any(isinstance(value.type, ir.F64Type) for value in values):
            return 128
        if len(self._accesses) == 1:
            return 64
        # Beside the kept vectors, a row of any length has the bounds of each of its loops.
        return 128 if self._length.known is None else 80

    def _loads(self, op: ir.Operation) -> list[ContiguousAccess]:
        return [access for access in self._accesses[op] if access.op.name == "memref.load"]

    def _key(self, access: ContiguousAccess) -> Hashable:
        at = [Number(value).folded for value in subscripts_of(access.op)]
        return (access.memref, *(None if n == access.axis else index for n, index in enumerate(at)))

    def _position(self, number: Number) -> Number:
        return (self._first + number * self._threads) * self._width

    def _fetch_all(self, op: ir.Operation, number: Number, locate: Locate) -> Mapping:
        vectors: dict[Hashable, ir.Value] = {}
        if number.known is not None:
            vectors = {key: kept[number.known] for key, kept in self._kept.items()}
        for access in self._loads(op):
            if (key := self._key(access)) not in vectors:
                vectors[key] = self._fetch(access, number, locate)
        return {access.op.result: vectors[self._key(access)] for access in self._loads(op)}

    def _fetch(self, access: ContiguousAccess, number: Number, locate: Locate) -> ir.Value:
        type = access.vector(self._width)

        def load() -> Values:
            return [access.load(_subscripts(access, locate(self._position(number))), self._width)]

        is_there = number.below(self._vectors)
        return branch(is_there, [type], load, lambda: [rewrite.constant(0, type)])[0]

    def _use(
        self,
        op: ir.Operation,
        number: Number,
        vectors: Mapping,
        locate: Locate,
        state: Values,
        element: Element,
    ) -> Values:
        accesses = {access.op: access for access in self._accesses[op]}
        stored: dict[ContiguousAccess, Values] = {}

        def copy(lane: int, ops: Sequence[ir.Operation], mapping: Mapping) -> None:
            for inner in ops:
                if inner not in accesses:
                    copy_here([inner], mapping)
                elif inner.name == "memref.load":
                    mapping[inner.result] = element_of(vectors[inner.result], lane)
                else:
                    value = inner.operands[0]
                    stored.setdefault(accesses[inner], []).append(mapping.get(value, value))

        position = self._position(number)
        for lane in range(self._width):
            state = element(position + lane, state, partial(copy, lane))
        for access, values in stored.items():
            access.store(values, _subscripts(access, locate(position)))
        return state


def _can_load_first(loop: ir.Operation) -> bool:
    """A load must not overtake a store, or the assertion that guards it."""
    names = [op.name for op in rewrite.find(loop, "memref.load", "memref.store", "cf.assert")]
    return "memref.load" not in itertools.dropwhile("memref.load".__eq__, names)


def _subscripts(access: ContiguousAccess, mapping: Mapping) -> Values:
    """Those of an access, with whatever part of its loop's body computes them."""

    def resolved(value: ir.Value) -> ir.Value:
        op = rewrite.defining_op(value)
        if value not in mapping and op is not None and op.block == access.op.block:
            for operand in (*op.operands, *rewrite.captured_by(op)):
                resolved(operand)
            copy_here([op], mapping)
        return mapping.get(value, value)

    return [resolved(value) for value in subscripts_of(access.op)]
