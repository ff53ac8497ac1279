"""A tensor as a stream of entries: loops that visit each, with its indices and its value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.rewrite import is_sparse
from gpubuild_sparse.builders.scalars import Array, Scalar, Scalars, branch, loop, scalar
from gpubuild_sparse.builders.tensors import copied, parse_constant
from gpubuild_sparse.formats.parts import sizes_of
from gpubuild_sparse.formats.tensor import SparseTensor

Visitor = Callable[[Scalars, Scalar, Scalars], Scalars]
"""From an entry's indices and value, and what the loops carry, to what they carry next."""


@frozen
class Entries:
    visit: Callable[[Visitor, Scalars], Scalars]
    """Emits the loops, given what they start by carrying."""
    most: Scalar | None = None
    """A bound on their number, if there is a good one short of counting them."""
    has_repeats: bool = False

    def count(self) -> Scalar:
        return self.visit(lambda _, __, count: [count[0] + 1], [scalar(0)])[0]

    def where(self, test: Callable[[Scalars, Scalar], Scalar]) -> Entries:
        def visit(visitor: Visitor, start: Scalars) -> Scalars:
            def guarded(indices: Scalars, value: Scalar, carried: Scalars) -> Scalars:
                return branch(
                    test(indices, value),
                    lambda: visitor(indices, value, carried),
                    lambda: carried,
                    [each.type for each in carried],
                )

            return self.visit(guarded, start)

        return replace(self, visit=visit)

    def without_zeros(self) -> Entries:
        return self.where(lambda _, value: value.is_nonzero())

    def moved(self, place: Callable[[Scalars], Scalars]) -> Entries:
        """With new indices. `place` must be injective."""

        def visit(visitor: Visitor, start: Scalars) -> Scalars:
            return self.visit(lambda at, value, carried: visitor(place(at), value, carried), start)

        return replace(self, visit=visit)


NO_ENTRIES = Entries(lambda _, carried: carried)


def chained(streams: Sequence[Entries]) -> Entries:
    """One stream after another. No two may have an entry at the same indices."""

    def visit(visitor: Visitor, carried: Scalars) -> Scalars:
        for stream in streams:
            carried = stream.visit(visitor, carried)
        return carried

    bounds = [stream.most for stream in streams if stream.most is not None]
    most = sum(bounds, scalar(0)) if len(bounds) == len(streams) else None
    return Entries(visit, most, any(stream.has_repeats for stream in streams))


def nonzeros_of(tensor: ir.Value) -> Entries:
    """The stored entries, or of a dense tensor those that are not zero."""
    entries = entries_of(tensor)
    return entries if is_sparse(tensor.type) or literal_of(tensor) else entries.without_zeros()


def entries_of(tensor: ir.Value, order: Sequence[int] | None = None) -> Entries:
    """In the order that they are stored in. `order` has a dense tensor's axes, outermost first."""
    if is_sparse(tensor.type):
        return _stored(SparseTensor.of(tensor).on_host())
    order = range(tensor.type.rank) if order is None else order
    if literal := literal_of(tensor):
        return _listed(literal, order)
    return _elements(Array(copied(tensor)), sizes_of(tensor), order)


def literal_of(tensor: ir.Value) -> ir.Attribute | None:
    """The attribute of a `sparse<…>` constant, which may be far too large to make dense."""
    if (op := rewrite.defining_op(tensor, "arith.constant")) is None:
        return None
    try:
        value = op.attributes["value"]
    except TypeError:  # the bindings have no class for a `dense` attribute of complex numbers
        return None
    is_listed = not isinstance(value, ir.DenseElementsAttr) and str(value).startswith("sparse<")
    return value if is_listed else None


def _stored(tensor: SparseTensor) -> Entries:
    storage, levels, values = tensor.storage, tensor.levels, tensor.values

    def visit(visitor: Visitor, start: Scalars) -> Scalars:
        def descend(depth: int, parent: Scalar, indices: Scalars, carried: Scalars) -> Scalars:
            if depth == len(levels):
                return visitor(indices, values.load(parent), carried)
            level, (first, end) = levels[depth], tensor.children(depth, parent)

            def step(at: Scalar, *carried: Scalar) -> Scalars:
                own = at - first if level.format == "dense" else tensor.coordinate(level, at)
                inner = list(indices)
                inner[level.dimension] += own * level.divisor
                return descend(depth + 1, at, inner, carried)

            if level.format == "singleton":
                return step(parent, *carried)
            return loop((first, end, 1), step, carried)

        return descend(0, scalar(0), [scalar(0)] * storage.type.rank, start)

    may_share = any(level.format == "loose" for level in levels)  # spans may overlap
    return Entries(visit, None if may_share else values.size(), storage.has_repeats)


def _elements(dense: Array, sizes: Scalars, order: Sequence[int]) -> Entries:
    def visit(visitor: Visitor, start: Scalars) -> Scalars:
        def descend(indices: dict[int, Scalar], carried: Scalars) -> Scalars:
            if len(indices) == len(sizes):
                place = [indices[axis] for axis in range(len(sizes))]
                return visitor(place, dense.load(*place), carried)
            axis = order[len(indices)]
            return loop(
                (0, sizes[axis], 1), lambda at, *rest: descend(indices | {axis: at}, rest), carried
            )

        return descend({}, start)

    return Entries(visit)


def _listed(literal: ir.Attribute, order: Sequence[int]) -> Entries:
    places, stored = rewrite.sparse_entries(literal)
    if not places:
        return NO_ENTRIES
    rows = [[*at, places[at]] for at in sorted(places, key=lambda at: [at[n] for n in order])]
    listed = f"dense<{rows}> : tensor<{len(rows)}x{len(order) + 1}xindex>"
    table, values = Array(parse_constant(listed)), Array(parse_constant(stored))

    def visit(visitor: Visitor, start: Scalars) -> Scalars:
        def step(row: Scalar, *carried: Scalar) -> Scalars:
            *indices, at = (table.load(row, column) for column in range(len(order) + 1))
            return visitor(indices, values.load(at), carried)

        return loop((0, len(rows), 1), step, start)

    return Entries(visit, scalar(len(rows)))
