"""A tensor as a stream of entries: loops that visit each, with its indices and its value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild_sparse.builders.scalars import Array, Number, Numbers, branch, loop, number
from gpubuild_sparse.builders.tensors import constant, copied
from gpubuild_sparse.formats.matrices import children_of, coordinate_of
from gpubuild_sparse.formats.parts import parts_of, sizes_of
from gpubuild_sparse.formats.storage import Storage, is_sparse

Visitor = Callable[[Numbers, Number, Numbers], Numbers]
"""From an entry's indices and value, and what the loops carry, to what they carry next."""


@frozen
class Entries:
    visit: Callable[[Visitor, Numbers], Numbers]
    """Emits the loops, given what they start by carrying."""
    most: Number | None = None
    """A bound on their number, if there is a good one short of counting them."""
    has_repeats: bool = False

    def count(self) -> Number:
        return self.visit(lambda _, __, count: [count[0] + 1], [number(0)])[0]

    def where(self, test: Callable[[Numbers, Number], Number]) -> Entries:
        def visit(visitor: Visitor, start: Numbers) -> Numbers:
            def guarded(indices: Numbers, value: Number, carried: Numbers) -> Numbers:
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

    def moved(self, place: Callable[[Numbers], Numbers]) -> Entries:
        """`place` must keep different indices apart."""

        def visit(visitor: Visitor, start: Numbers) -> Numbers:
            return self.visit(lambda at, value, carried: visitor(place(at), value, carried), start)

        return replace(self, visit=visit)


NO_ENTRIES = Entries(lambda _, carried: carried)


def chained(streams: Sequence[Entries]) -> Entries:
    """One after another. They must not share a place."""

    def visit(visitor: Visitor, carried: Numbers) -> Numbers:
        for stream in streams:
            carried = stream.visit(visitor, carried)
        return carried

    bounds = [stream.most for stream in streams if stream.most is not None]
    most = sum(bounds, number(0)) if len(bounds) == len(streams) else None
    return Entries(visit, most, any(stream.has_repeats for stream in streams))


def nonzeros_of(tensor: ir.Value) -> Entries:
    """The stored entries, or of a dense tensor those that are not zero."""
    entries = entries_of(tensor)
    return entries if is_sparse(tensor.type) or literal_of(tensor) else entries.without_zeros()


def entries_of(tensor: ir.Value, order: Sequence[int] | None = None) -> Entries:
    """In the order that they are stored in. `order` has a dense tensor's axes, outermost first."""
    if is_sparse(tensor.type):
        return _stored(Storage.of(tensor.type), readable(parts_of(tensor)))
    order = range(tensor.type.rank) if order is None else order
    if literal := literal_of(tensor):
        return _listed(literal, order)
    return _elements(Array(copied(tensor)), sizes_of(tensor), order)


def readable(parts: Sequence[ir.Value]) -> list[ir.Value]:
    """Copies of the arrays that may be in device memory, which the host cannot read."""

    def is_on_host(part: ir.Value) -> bool:
        op = rewrite.defining_op(part)
        is_copy = op is not None and op.name == "bufferization.alloc_tensor"
        return is_copy or isinstance(part.type, ir.IndexType)

    return [part if is_on_host(part) else copied(part) for part in parts]


def literal_of(tensor: ir.Value) -> ir.Attribute | None:
    """The attribute of a `sparse<…>` constant, which may be far too large to spell out."""
    op = rewrite.defining_op(tensor)
    if op is None or op.name != "arith.constant":
        return None
    try:
        value = op.attributes["value"]
    except TypeError:  # the bindings have no class for a `dense` attribute of complex numbers
        return None
    is_listed = not isinstance(value, ir.DenseElementsAttr) and str(value).startswith("sparse<")
    return value if is_listed else None


def _stored(storage: Storage, parts: Sequence[ir.Value]) -> Entries:
    levels, values = storage.levels, Array(parts[-1])

    def visit(visitor: Visitor, start: Numbers) -> Numbers:
        def descend(depth: int, parent: Number, indices: Numbers, carried: Numbers) -> Numbers:
            if depth == len(levels):
                return visitor(indices, values.load(parent), carried)
            level, (first, end) = levels[depth], children_of(storage, parts, depth, parent)

            def step(at: Number, *carried: Number) -> Numbers:
                own = at - first if level.format == "dense" else coordinate_of(parts, level, at)
                inner = list(indices)
                inner[level.dimension] += own * level.divisor
                return descend(depth + 1, at, inner, carried)

            if level.format == "singleton":
                return step(parent, *carried)
            return loop((first, end, 1), step, carried)

        return descend(0, number(0), [number(0)] * storage.type.rank, start)

    may_share = any(level.format == "loose" for level in levels)  # spans may overlap
    return Entries(visit, None if may_share else values.size(), storage.has_repeats)


def _elements(dense: Array, sizes: Numbers, order: Sequence[int]) -> Entries:
    def visit(visitor: Visitor, start: Numbers) -> Numbers:
        def descend(indices: dict[int, Number], carried: Numbers) -> Numbers:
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
    table, values = Array(constant(listed)), Array(constant(stored))

    def visit(visitor: Visitor, start: Numbers) -> Numbers:
        def step(row: Number, *carried: Number) -> Numbers:
            *indices, at = (table.load(row, column) for column in range(len(order) + 1))
            return visitor(indices, values.load(at), carried)

        return loop((0, len(rows), 1), step, start)

    return Entries(visit, number(len(rows)))
