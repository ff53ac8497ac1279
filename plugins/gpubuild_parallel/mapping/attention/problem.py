"""What the dimensions of an attention's nest are, told by what depends on each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.kernel import AttentionLoop, Nest
from gpubuild.api.rewrite import Number, product
from gpubuild_parallel.builders import Mapping, coordinates
from gpubuild_parallel.indices import SMALL
from gpubuild_parallel.mapping.attention.slices import Copier, Slices

_LARGEST_HEAD = 128


@frozen
class Group:
    """Dimensions that are numbered as one."""

    variables: list[ir.Value]
    extents: list[Number]

    def size(self) -> Number:
        return product(self.extents)

    def at(self, position: Number) -> Mapping:
        indices = coordinates(position, self.extents, self.size().below(SMALL))
        return {v: index.value for v, index in zip(self.variables, indices, strict=True)}


@frozen
class Problem:
    loop: AttentionLoop
    slices: Slices
    batch: Group
    rows: Group
    """The queries that share keys and values, which may be those of several heads."""
    keys: Group
    channels: Group
    """Of a query and a key."""
    columns: Group
    """Of a value and the output."""

    def for_batch(self, at: Mapping) -> Problem:
        """Emit the number of keys, which may differ along the batch."""
        count = Copier(self.slices, at).value(self.loop.keys.operands[1], {})
        return replace(self, keys=Group(self.keys.variables, [Number(count).at_least(0)]))


def read_problem(nest: Nest, extents: Sequence[Number]) -> Problem | None:
    loop = next(filter(None, map(AttentionLoop.read, nest.ops)), None)
    if loop is None or len(extents) != len(nest.parallel):
        return None
    slices = Slices([nest.root, loop.keys, loop.channels])
    keys, channels = (
        Group(rewrite.body_arguments(op)[:1], [Number(op.operands[1])])
        for op in (loop.keys, loop.channels)
    )
    query, key, score, value = map(slices.inputs, (loop.query, loop.key, loop.score, loop.value))
    parallel, (j,), (d,) = set(nest.parallel), keys.variables, channels.variables
    is_separable = (
        query <= {*parallel, d}
        and key <= {*parallel, j, d}
        and score <= {*parallel, j, loop.channels.result}
        and value <= {*parallel, j}
        and all(slices.inputs_of(op) <= {*parallel, *loop.keys.results} for op in slices.stores)
    )
    if not (slices.is_complete and is_separable):
        return None

    def group(members: frozenset[ir.Value] | set[ir.Value]) -> Group:
        numbers = [n for n, variable in enumerate(nest.parallel) if variable in members]
        return Group([nest.parallel[n] for n in numbers], [extents[n] for n in numbers])

    columns, rows = parallel & value - query - key - score, parallel - key - value
    sizes = [extent.known for extent in (*group(columns).extents, *channels.extents)]
    if len(columns) != 1 or not all(size and size <= _LARGEST_HEAD for size in sizes):
        return None
    if not slices.inputs(loop.keys.operands[1]) <= (batch := parallel - columns - rows):
        return None
    return Problem(loop, slices, group(batch), group(rows), keys, channels, group(columns))
