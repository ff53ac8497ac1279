"""The one form that every parallel region takes before it is mapped to threads.

    scf.parallel (outputs…) = 0 to extents step 1 {
      prologue
      scf.for … { scf.for … { element } } {gpubuild.reduction = depth}    // if it reduces
      epilogue
    }

The reducing loops also count from 0 by 1, and their extents come from outside the nest.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.rewrite import Number
from gpubuild_parallel.builders import Values, body_of, open_loop, ops_of

_REDUCTION = "gpubuild.reduction"


@frozen
class Nest:
    root: ir.Operation

    @property
    def outputs(self) -> Values:
        """The induction variables of the parallel dimensions."""
        return list(body_of(self.root).arguments)

    @property
    def extents(self) -> list[Number]:
        return [Number(value) for value in rewrite.operand_groups(self.root)[1]]

    @property
    def ops(self) -> list[ir.Operation]:
        return ops_of(body_of(self.root))[:-1]

    @property
    def loops(self) -> list[ir.Operation]:
        """The reducing loops, outermost first."""
        loops = [op for op in self.ops if _REDUCTION in op.attributes]
        while loops and len(loops) < loops[0].attributes[_REDUCTION].value:
            loops.append(body_of(loops[-1]).operations[0].operation)
        return loops

    @property
    def reduced(self) -> Values:
        return [body_of(op).arguments[0] for op in self.loops]

    @property
    def lengths(self) -> list[Number]:
        return [Number(op.operands[1]) for op in self.loops]

    def mark_reduction(self, loops: Sequence[ir.Operation]) -> None:
        """Make these its reducing loops."""
        loops[0].attributes[_REDUCTION] = ir.IntegerAttr.get(ir.IndexType.get(), len(loops))

    def forget_reduction(self) -> None:
        """Leave plain loops, which may become part of another nest."""
        for op in self.loops[:1]:
            del op.attributes[_REDUCTION]


@contextmanager
def new_nest(extents: Sequence[Number]) -> Iterator[Nest]:
    """Build in the body of a nest. With no extents it has one iteration."""
    upper = [extent.value for extent in extents or [Number(1)]]
    lower, step = ([rewrite.constant(number)] * len(upper) for number in (0, 1))
    segments = [len(upper)] * 3 + [0]
    root = rewrite.create(
        "scf.parallel", [*lower, *upper, *step], regions=1, operandSegmentSizes=segments
    )
    with ir.InsertionPoint(root.regions[0].blocks.append(*(value.type for value in upper))):
        yield Nest(root)
        rewrite.create("scf.reduce")


def reduce(
    lengths: Sequence[Number],
    initial: Sequence[ir.Value],
    element: Callable[[Values, Values], Sequence[ir.Value]],
) -> Values:
    """Emit a nest's reducing loops. `element` takes their positions and the accumulators."""
    zero, one = rewrite.constant(0), rewrite.constant(1)
    upper = [length.value for length in lengths]

    def level(positions: Values, carried: Sequence[ir.Value]) -> Values:
        if len(positions) == len(upper):
            return list(element(positions, list(carried)))
        op = open_loop([zero, upper[len(positions)], one], carried)
        if not positions:
            op.attributes[_REDUCTION] = ir.IntegerAttr.get(ir.IndexType.get(), len(upper))
        position, *accumulators = body_of(op).arguments
        with ir.InsertionPoint(body_of(op)):
            rewrite.create("scf.yield", level([*positions, position], accumulators))
        return list(op.results)

    return level([], initial)
