"""Loops, accesses and positions in terms of `Number`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Flag, Number, cast, compute

Values = list[ir.Value]
Mapping = dict[ir.Value, ir.Value]


def body_of(op: ir.Operation) -> ir.Block:
    return op.regions[0].blocks[0]


def loop(
    lower: Number,
    upper: Number,
    step: Number,
    initial: Sequence[ir.Value],
    body: Callable[[Number, Values], Sequence[ir.Value]],
) -> Values:
    bounds = lower.folded, upper.folded, step.folded
    return rewrite.loop(bounds, initial, lambda position, carried: body(Number(position), carried))


def open_loop(bounds: Sequence[ir.Value], initial: Sequence[ir.Value] = ()) -> ir.Operation:
    """An `scf.for` whose body has no terminator yet."""
    types = [value.type for value in initial]
    op = rewrite.create("scf.for", [*bounds, *initial], types, regions=1)
    op.regions[0].blocks.append(ir.IndexType.get(), *types)
    return op


def load(memref: ir.Value, indices: Sequence[Number] = ()) -> ir.Value:
    return rewrite.load(memref, (index.folded for index in indices))


def store(value: ir.Value, memref: ir.Value, indices: Sequence[Number] = ()) -> None:
    rewrite.store(value, memref, (index.folded for index in indices))


def coordinates(position: Number, extents: Sequence[Number], is_small: Flag) -> list[Number]:
    """Take a row-major position apart. A GPU divides several times faster in 32 bits."""
    moving = [n for n, extent in enumerate(extents) if extent.known != 1]
    index = ir.IndexType.get()

    def divide(type: ir.Type) -> Values:
        rest, found = cast("index_castui", position.value, type), []
        for n in reversed(moving[1:]):
            extent = cast("index_castui", extents[n].value, type)
            found.append(compute("remui", rest, extent))
            rest = compute("divui", rest, extent)
        return [cast("index_castui", value, index) for value in (rest, *reversed(found))]

    values = [position.value for _ in moving]
    if len(moving) > 1:
        word, types = ir.IntegerType.get_signless(32), [index] * len(moving)
        values = rewrite.branch(is_small, types, lambda: divide(word), lambda: divide(index))
    by_dimension = dict(zip(moving, values, strict=True))
    return [Number(by_dimension.get(n, 0)) for n in range(len(extents))]


def linearized(indices: Sequence[Number], extents: Sequence[Number]) -> Number:
    position = Number(0)
    for index, extent in zip(indices, extents, strict=True):
        position = position * extent + index
    return position


def ops_between(first: ir.Operation, end: ir.Operation) -> list[ir.Operation]:
    """From `first` up to, but without, a later op of its block."""
    ops = []
    op: ir.Operation | None = first
    while op is not None and op != end:
        ops.append(op)
        op = rewrite.next_op(op)
    return ops


class Draft:
    """What is built just before an op from now on, which can be taken back."""

    def __init__(self, end: ir.Operation) -> None:
        with rewrite.before(end):
            self._first, self._end = rewrite.constant(0).owner.operation, end

    def discard(self) -> None:
        for op in reversed(ops_between(self._first, self._end)):
            op.erase()
