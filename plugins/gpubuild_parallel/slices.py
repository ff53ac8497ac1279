"""Proving that each iteration of an `scf.for` keeps to its own slice of what the loop writes.

This sees what upstream's dependence test cannot: vectors, views, subscripts made with `arith`, and
rows of a length that is known only at run time.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import is_inside
from gpubuild_parallel.control import body_of
from gpubuild_parallel.effects import Access
from gpubuild_parallel.overlap import overlaps_itself
from gpubuild_parallel.polynomials import Expansions, Polynomial, Term

_Span = tuple[Polynomial, Polynomial]
"""The first subscript along an axis, and the one past the last."""

_SAME_SUBSCRIPTS = ("memref.cast", "memref.assume_alignment", "memref.memory_space_cast")
_UNCONFINED = ("memref.reinterpret_cast", "memref.extract_strided_metadata")
_ELEMENTS = ("memref.load", "memref.store", "memref.atomic_rmw", "memref.generic_atomic_rmw")
_ROWS = tuple(f"vector.{name}" for name in ("load", "store", "maskedload", "maskedstore"))
_TRANSFERS = ("vector.transfer_read", "vector.transfer_write")


def owns_slices(loop: ir.Operation, accesses: Sequence[Access], scope: ir.Operation) -> bool:
    """Whether it does, with slices that are the same all through one run of `scope`."""
    written = dict.fromkeys(access.base for access in accesses if access.writes)
    if written and any(access.base is None for access in accesses):
        return False
    prover = _Prover(loop, scope)
    return all(
        isinstance(base.type, ir.MemRefType)
        and not overlaps_itself(base.type)
        and prover.separates([access for access in accesses if access.base == base])
        for base in written
        if base is not None
    )


class _Prover:
    def __init__(self, loop: ir.Operation, scope: ir.Operation) -> None:
        self._loop, self._scope, self._expand = loop, scope, Expansions()

    def separates(self, accesses: Sequence[Access]) -> bool:
        """Whether the iterations keep apart along some axis of the buffer that these go to."""
        found = [(access.op, box) for access in accesses for box in self._boxes(access)]
        ops, boxes = zip(*found, strict=True)
        if not all(boxes):
            return False
        return any(self._is_apart(spans, ops) for spans in zip(*boxes, strict=True))

    def _is_apart(self, spans: Sequence[_Span], ops: Sequence[ir.Operation]) -> bool:
        position = body_of(self._loop).arguments[0]
        slope = spans[0][0].split(position)[0]
        distance = slope.times(self._expand(self._loop.operands[2]))
        if distance is None or not distance.terms:
            return False
        firsts, ends, positive = [], [], None
        for (first, end), op in zip(spans, ops, strict=True):
            loops = self._loops_around(op)
            known = self._positive_in([*loops, self._loop])
            positive = known if positive is None else positive & known
            low, high = self._least(first, loops, known), self._least(-end, loops, known)
            if low is None or high is None:
                return False
            (low_slope, low), (high_slope, high) = low.split(position), (-high).split(position)
            if not slope.terms == low_slope.terms == high_slope.terms:
                return False
            firsts.append(low)
            ends.append(high)
        values = (value for each in (distance, *firsts, *ends) for value in each.values)
        if any(is_inside(value, self._scope) for value in values):
            return False
        widths = [end - first for end in ends for first in firsts]
        return any(
            all((room - width).is_never_negative(positive or set()) for width in widths)
            for room in (distance, -distance)
        )

    def _loops_around(self, op: ir.Operation) -> list[ir.Operation]:
        """Innermost first, up to the loop in question."""
        around = list(rewrite.ancestors(op))
        return [outer for outer in around[: around.index(self._loop)] if outer.name == "scf.for"]

    def _positive_in(self, loops: Sequence[ir.Operation]) -> set[ir.Value]:
        """The upper bounds of those that count from 0 or more, since they are running."""
        starts = ((rewrite.constant_of(loop.operands[0]), loop.operands[1]) for loop in loops)
        return {upper for lower, upper in starts if lower is not None and lower >= 0}

    def _least(
        self, subscript: Polynomial, loops: Sequence[ir.Operation], positive: set[ir.Value]
    ) -> Polynomial | None:
        """A lower bound over all the iterations of `loops`."""
        for loop in loops:
            slope, rest = subscript.split(body_of(loop).arguments[0])
            if slope.is_never_negative(positive):
                least = slope.times(self._expand(loop.operands[0]))
            elif (-slope).is_never_negative(positive):
                least = slope.times(self._last(loop))
            else:
                return None
            if least is None:
                return None
            subscript = least + rest
        return subscript

    def _last(self, loop: ir.Operation) -> Polynomial:
        lower, upper, step = (self._expand(bound) for bound in list(loop.operands)[:3])
        last = upper - self._expand(1)
        if (last - lower).values or step.values:
            return last
        return last - self._expand((last - lower).terms.get(Term(), 0) % step.terms[Term()])

    def _boxes(self, access: Access) -> list[list[_Span]]:
        """For each operand by which it reaches its buffer, a span for each axis, or none."""
        boxes = []
        for number, memref in enumerate(access.op.operands):
            views = []
            while memref != access.base and (source := rewrite.view_source(memref)) is not None:
                if memref.owner.operation.name not in _SAME_SUBSCRIPTS:
                    views.append(memref.owner.operation)
                memref = source
            if memref == access.base:
                boxes.append(self._viewed(views) if views else self._touched(access.op, number))
        return boxes

    def _viewed(self, views: Sequence[ir.Operation]) -> list[_Span]:
        view = views[-1]
        if view.name != "memref.subview" or any(each.name in _UNCONFINED for each in views):
            return []
        unknown = ir.ShapedType.get_dynamic_size()
        keys, groups = ("offsets", "sizes", "strides"), rewrite.operand_groups(view)[1:]
        offsets, sizes, strides = (
            [next(given) if n == unknown else n for n in view.attributes[f"static_{key}"]]
            for key, given in zip(keys, map(iter, groups), strict=True)
        )
        if not all(isinstance(stride, int) and stride == 1 for stride in strides):
            return []
        return self._spans(offsets, sizes)

    def _touched(self, op: ir.Operation, operand: int) -> list[_Span]:
        if op.name not in (*_ELEMENTS, *_ROWS, *_TRANSFERS):
            return []
        type = op.operands[operand].type
        subscripts = list(op.operands)[operand + 1 :][: type.rank]
        sizes = [1] * type.rank
        if op.name in _ELEMENTS:
            return self._spans(subscripts, sizes)
        if isinstance(type.element_type, ir.VectorType):
            return []
        types = (value.type for value in (*op.results, *op.operands))
        shape = next(each for each in types if isinstance(each, ir.VectorType)).shape
        if op.name in _ROWS:
            sizes[type.rank - len(shape) :] = shape
        else:
            for axis, size in zip(
                op.attributes["permutation_map"].value.results, shape, strict=True
            ):
                if isinstance(axis, ir.AffineDimExpr):
                    sizes[axis.position] = size
        return self._spans(subscripts, sizes)

    def _spans(
        self, firsts: Sequence[ir.Value | int], sizes: Sequence[ir.Value | int]
    ) -> list[_Span]:
        starts = map(self._expand, firsts)
        return [(at, at + self._expand(size)) for at, size in zip(starts, sizes, strict=True)]
