"""The loops of `sparse_tensor`: `foreach` over entries, and `iterate` and `coiterate` over levels.

An iterator stands for the span of a level's nodes that have one coordinate.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

from mlir import ir

from gpubuild.api import BuildError, frozen, rewrite
from gpubuild_sparse.builders.scalars import (
    Array,
    Number,
    Numbers,
    branch,
    loop,
    number,
    repeat,
    values_of,
)
from gpubuild_sparse.builders.tensors import body_of, inlined
from gpubuild_sparse.formats.entries import entries_of
from gpubuild_sparse.formats.matrices import coordinate_of, descendants_of
from gpubuild_sparse.formats.parts import joined, level_size
from gpubuild_sparse.formats.storage import Storage

LOOPS = ("sparse_tensor.foreach", "sparse_tensor.iterate", "sparse_tensor.coiterate")
SPACE = "sparse_tensor.extract_iteration_space"
_PAST_ALL = (1 << 63) - 1

PartsOf = Callable[[ir.Value], Sequence[ir.Value]]
"""Gives the parts of a tensor, where the host can read them."""


def as_loops(op: ir.Operation, parts_of: PartsOf) -> list[ir.Operation]:
    """Replace one of `LOOPS`, and give the ops that are now in its place."""
    with rewrite.before(op):
        holder = rewrite.create("scf.execute_region", regions=1)
    count = len(op.operands) - len(op.results)
    sources, start = list(op.operands)[:count], [*map(Number, list(op.operands)[count:])]
    with ir.InsertionPoint(holder.regions[0].blocks.append()), op.location:
        if op.name == LOOPS[0]:
            results = _foreach(op, start)
        else:
            results = _iterate(op, [_Cursor.of(space, op, parts_of) for space in sources], start)
    made = body_of(holder)
    for each in made:
        each.move_before(holder)
    holder.erase()
    rewrite.replace_op(op, values_of(*results))
    return made


def value_at(iterator: ir.Value, values: Array) -> Number:
    first, end = map(Number, iterator.owner.operands)
    sums = loop((first + 1, end, 1), lambda at, sum: [sum + values.load(at)], [values.load(first)])
    return sums[0]


def _foreach(op: ir.Operation, start: Numbers) -> Numbers:
    order = op.attributes.get("order")
    axes = None if order is None else [result.position for result in order.value.results]
    return entries_of(op.operands[0], axes).visit(
        lambda indices, value, carried: _moved(op.regions[0], [*indices, value, *carried]), start
    )


@frozen
class _Cursor:
    """The nodes of a level that are below a span of the level before."""

    storage: Storage
    parts: Sequence[ir.Value]
    levels: range
    """This one, and those that follow it in its iteration space."""
    parents: Numbers

    @classmethod
    def of(cls, space: ir.Value, user: ir.Operation, parts_of: PartsOf) -> _Cursor:
        op = rewrite.defining_op(space)
        if op is None or op.name != SPACE:
            raise BuildError("an iteration space cannot be passed around", at=user)
        tensor, *outer = op.operands
        parents = [*map(Number, outer[0].owner.operands)] if outer else [number(0), number(1)]
        levels = range(op.attributes["loLvl"].value, op.attributes["hiLvl"].value)
        return cls(Storage.of(tensor.type), parts_of(tensor), levels, parents)

    def span(self) -> Numbers:
        return descendants_of(self.storage, self.parts, self.levels[0], *self.parents)

    def coordinate(self, at: Number, end: Number) -> Number:
        def stored() -> Numbers:
            if (level := self.storage.levels[self.levels[0]]).format == "dense":
                return [at % level_size(self.storage, self.parts, self.levels[0])]
            return [coordinate_of(self.parts, level, at)]

        return branch(at < end, stored, lambda: [number(_PAST_ALL)], [at.type])[0]

    def past(self, key: Number, at: Number, end: Number) -> Number:
        """The first node from `at` on that has another coordinate."""
        return repeat([at], lambda at: self.coordinate(at, end).equals(key), lambda at: [at + 1])[0]


def _iterate(
    op: ir.Operation, cursors: Sequence[_Cursor], start: Numbers, outer: Numbers = ()
) -> Numbers:
    """Step through the coordinates that any cursor has. `outer` are those of earlier levels."""
    count, is_merged = len(cursors), len(cursors) > 1
    is_sorted = all(c.storage.levels[c.levels[0]].ordered for c in cursors)
    if is_merged and (not is_sorted or len(cursors[0].levels) > 1):
        raise BuildError(f"`{op.name}` needs spaces of one level, which is ordered", at=op)
    firsts, ends = zip(*(cursor.span() for cursor in cursors), strict=True)

    def has_more(*state: Number) -> Number:
        return reduce(Number.__or__, map(Number.__lt__, state[:count], ends))

    def step(*state: Number) -> Numbers:
        key = reduce(Number.at_most, map(_Cursor.coordinate, cursors, state, ends))
        spans = [
            [at, c.past(key, at, end)] for c, at, end in zip(cursors, state, ends, strict=False)
        ]
        if len((cursor := cursors[0]).levels) > 1:
            inner = _Cursor(cursor.storage, cursor.parts, cursor.levels[1:], spans[0])
            carried = _iterate(op, [inner], state[count:], [*outer, key])
        else:
            carried = _run_case(op, [*outer, key], spans, state[count:])
        return [*(end for _, end in spans), *carried]

    return repeat([*firsts, *start], has_more, step)[count:]


def _run_case(op: ir.Operation, keys: Numbers, spans: Sequence[Numbers], old: Numbers) -> Numbers:
    """Of the regions whose iterators all have this coordinate, the one that has the most."""
    used = [key for n, key in enumerate(keys) if op.attributes["crdUsedLvls"].value >> n & 1]
    sets = [each.value for each in op.attributes["cases"]] if "cases" in op.attributes else [1]
    cases = sorted(zip(sets, op.regions, strict=True), key=lambda case: -case[0].bit_count())

    def from_case(index: int) -> Numbers:
        if index == len(cases):
            return old
        members, region = cases[index]
        own = [span for n, span in enumerate(spans) if members >> n & 1]
        types = list(region.blocks[0].arguments.types)[len(old) + len(used) :]
        iterators = [Number(joined(values_of(*s), t)) for s, t in zip(own, types, strict=True)]
        holds = reduce(Number.__and__, (first < end for first, end in own), keys[0].equals(keys[0]))
        run = partial(_moved, region, [*old, *used, *iterators])
        return branch(holds, run, partial(from_case, index + 1), [each.type for each in old])

    return from_case(0)


def _moved(region: ir.Region, arguments: Numbers) -> Numbers:
    return [*map(Number, inlined(region, values_of(*arguments)))]
