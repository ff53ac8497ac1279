"""The loops of `sparse_tensor`: `foreach` over entries, and `iterate` and `coiterate` over levels.

An iterator stands for the span of a level's nodes that have one coordinate.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

from mlir import ir

from gpubuild.api import BuildError, frozen, rewrite
from gpubuild.api.rewrite import body_ops
from gpubuild_sparse.builders.scalars import (
    Array,
    Scalar,
    Scalars,
    all_of,
    any_of,
    branch,
    loop,
    repeat,
    scalar,
    values_of,
)
from gpubuild_sparse.formats.entries import entries_of
from gpubuild_sparse.formats.parts import from_parts
from gpubuild_sparse.formats.tensor import SparseTensor

LOOPS = ("sparse_tensor.foreach", "sparse_tensor.iterate", "sparse_tensor.coiterate")
SPACE = "sparse_tensor.extract_iteration_space"
_END_COORDINATE = (1 << 63) - 1

OnHost = Callable[[ir.Value], SparseTensor]
"""Gives a tensor with arrays that the host can read."""


def as_loops(op: ir.Operation, on_host: OnHost) -> list[ir.Operation]:
    """Replace one of `LOOPS`, and give the ops that are now in its place."""
    with rewrite.before(op):
        holder = rewrite.create("scf.execute_region", regions=1)
    count = len(op.operands) - len(op.results)
    sources, start = list(op.operands)[:count], [*map(Scalar, list(op.operands)[count:])]
    with ir.InsertionPoint(holder.regions[0].blocks.append()), op.location:
        if op.name == LOOPS[0]:
            results = _foreach(op, start)
        else:
            results = _iterate(op, [_Space.of(space, op, on_host) for space in sources], start)
    made = body_ops(holder)
    for each in made:
        each.move_before(holder)
    holder.erase()
    rewrite.replace_op(op, values_of(*results))
    return made


def value_at(iterator: ir.Value, values: Array) -> Scalar:
    first, end = map(Scalar, iterator.owner.operands)
    sums = loop((first + 1, end, 1), lambda at, sum: [sum + values.load(at)], [values.load(first)])
    return sums[0]


def _foreach(op: ir.Operation, start: Scalars) -> Scalars:
    order = op.attributes.get("order")
    axes = None if order is None else [result.position for result in order.value.results]
    return entries_of(op.operands[0], axes).visit(
        lambda indices, value, carried: _inline(op.regions[0], [*indices, value, *carried]), start
    )


@frozen
class _Space:
    """The nodes of a level that are below a span of the level before."""

    tensor: SparseTensor
    levels: range
    """This one, and those that follow it in its iteration space."""
    parents: Scalars

    @classmethod
    def of(cls, space: ir.Value, user: ir.Operation, on_host: OnHost) -> _Space:
        if (op := rewrite.defining_op(space, SPACE)) is None:
            raise BuildError("an iteration space cannot be passed around", at=user)
        tensor, *outer = op.operands
        parents = [*map(Scalar, outer[0].owner.operands)] if outer else [scalar(0), scalar(1)]
        levels = range(op.attributes["loLvl"].value, op.attributes["hiLvl"].value)
        return cls(on_host(tensor), levels, parents)

    def span(self) -> Scalars:
        return self.tensor.descendants(self.levels[0], *self.parents)

    def coordinate(self, at: Scalar, end: Scalar) -> Scalar:
        def stored() -> Scalars:
            if (level := self.tensor.levels[self.levels[0]]).format == "dense":
                return [at % self.tensor.level_size(self.levels[0])]
            return [self.tensor.coordinate(level, at)]

        return branch(at < end, stored, lambda: [scalar(_END_COORDINATE)], [at.type])[0]

    def past(self, key: Scalar, at: Scalar, end: Scalar) -> Scalar:
        """The first node from `at` on that has another coordinate."""
        return repeat([at], lambda at: self.coordinate(at, end).equals(key), lambda at: [at + 1])[0]


def _iterate(
    op: ir.Operation, spaces: Sequence[_Space], start: Scalars, outer: Scalars = ()
) -> Scalars:
    """Step through the coordinates that any space has. `outer` are those of earlier levels."""
    count, is_merged = len(spaces), len(spaces) > 1
    is_sorted = all(s.tensor.levels[s.levels[0]].ordered for s in spaces)
    if is_merged and (not is_sorted or len(spaces[0].levels) > 1):
        raise BuildError(f"`{op.name}` needs spaces of one level, which is ordered", at=op)
    firsts, ends = zip(*(space.span() for space in spaces), strict=True)

    def has_more(*state: Scalar) -> Scalar:
        return any_of(map(Scalar.__lt__, state[:count], ends))

    def step(*state: Scalar) -> Scalars:
        key = reduce(Scalar.at_most, map(_Space.coordinate, spaces, state, ends))
        spans = [
            [at, s.past(key, at, end)] for s, at, end in zip(spaces, state, ends, strict=False)
        ]
        if len((space := spaces[0]).levels) > 1:
            inner = _Space(space.tensor, space.levels[1:], spans[0])
            carried = _iterate(op, [inner], state[count:], [*outer, key])
        else:
            carried = _run_case(op, [*outer, key], spans, state[count:])
        return [*(end for _, end in spans), *carried]

    return repeat([*firsts, *start], has_more, step)[count:]


def _run_case(op: ir.Operation, keys: Scalars, spans: Sequence[Scalars], old: Scalars) -> Scalars:
    """Of the regions whose iterators all have this coordinate, the one that has the most."""
    used = [key for n, key in enumerate(keys) if op.attributes["crdUsedLvls"].value >> n & 1]
    sets = [each.value for each in op.attributes["cases"]] if "cases" in op.attributes else [1]
    cases = sorted(zip(sets, op.regions, strict=True), key=lambda case: -case[0].bit_count())

    def from_case(index: int) -> Scalars:
        if index == len(cases):
            return old
        members, region = cases[index]
        own = [span for n, span in enumerate(spans) if members >> n & 1]
        types = list(region.blocks[0].arguments.types)[len(old) + len(used) :]
        iterators = [Scalar(from_parts(values_of(*s), t)) for s, t in zip(own, types, strict=True)]
        matches = all_of(first < end for first, end in own)
        run = partial(_inline, region, [*old, *used, *iterators])
        return branch(matches, run, partial(from_case, index + 1), [each.type for each in old])

    return from_case(0)


def _inline(region: ir.Region, arguments: Scalars) -> Scalars:
    return [*map(Scalar, rewrite.inline_block(region.blocks[0], values_of(*arguments)))]
