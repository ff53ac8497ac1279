"""The one form of loops that a derived kernel's work takes, if it is not a structured op."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Number
from gpubuild.api.tags import Tag
from gpubuild.model.values import frozen

_REDUCTION = Tag("reduction", int)


@frozen
class Nest:
    """An `scf.parallel` that holds a prologue, a perfect nest of `scf.for` that reduces, and an
    epilogue. Each may be empty. All loops count from 0 by 1, to extents from outside the nest."""

    root: ir.Operation

    @classmethod
    @contextmanager
    def create(cls, extents: Sequence[Number]) -> Iterator[Nest]:
        """Build in the body of a new nest. With no extents it has one iteration."""
        upper = [extent.value for extent in extents or [Number(1)]]
        lower, step = ([rewrite.constant(number)] * len(upper) for number in (0, 1))
        segments = [len(upper)] * 3 + [0]
        root = rewrite.create(
            "scf.parallel", [*lower, *upper, *step], regions=1, operandSegmentSizes=segments
        )
        with ir.InsertionPoint(root.regions[0].blocks.append(*(value.type for value in upper))):
            yield cls(root)
            rewrite.create("scf.reduce")

    @staticmethod
    def reduce(
        lengths: Sequence[Number],
        initial: Sequence[ir.Value],
        element: Callable[[list[ir.Value], list[ir.Value]], Sequence[ir.Value]],
    ) -> list[ir.Value]:
        """Emit a nest's reduction loops. `element` takes their variables and the accumulators."""
        zero, one = rewrite.constant(0), rewrite.constant(1)
        upper = [length.value for length in lengths]

        def level(outer: list[ir.Value], carried: Sequence[ir.Value]) -> list[ir.Value]:
            if len(outer) == len(upper):
                return list(element(outer, list(carried)))

            def body(variable: ir.Value, accumulators: list[ir.Value]) -> list[ir.Value]:
                if not outer:
                    _REDUCTION.put(variable.owner.owner.operation, len(upper))
                return level([*outer, variable], accumulators)

            return rewrite.loop((zero, upper[len(outer)], one), carried, body)

        return level([], initial)

    @property
    def ops(self) -> list[ir.Operation]:
        """Its body, without the terminator."""
        return rewrite.body_ops(self.root)[:-1]

    @property
    def loops(self) -> list[ir.Operation]:
        """The reduction loops, outermost first."""
        loops = [op for op in self.ops if _REDUCTION.is_on(op)]
        while loops and len(loops) < (_REDUCTION.get(loops[0]) or 0):
            if (inner := rewrite.body_ops(loops[-1])[0]).name != "scf.for":
                break
            loops.append(inner)
        return loops

    @property
    def parallel(self) -> list[ir.Value]:
        """The induction variables of the parallel dimensions."""
        return rewrite.body_arguments(self.root)

    @property
    def reduced(self) -> list[ir.Value]:
        """Those of the reduction loops."""
        return [rewrite.body_arguments(op)[0] for op in self.loops]

    @property
    def extents(self) -> list[Number]:
        """The sizes of the parallel dimensions."""
        return [Number(value) for value in rewrite.operand_groups(self.root)[1]]

    @property
    def lengths(self) -> list[Number]:
        """The sizes of the reduced dimensions."""
        return [Number(op.operands[1]) for op in self.loops]

    def set_sizes(self, extents: Sequence[ir.Value], lengths: Sequence[ir.Value]) -> None:
        """Give its loops other values for their upper bounds."""
        for number, value in enumerate(extents, len(self.parallel)):
            self.root.operands[number] = value
        for op, value in zip(self.loops, lengths, strict=False):
            op.operands[1] = value

    def forget_reduction(self) -> None:
        """Leave plain loops, which may become part of another nest."""
        for op in self.loops[:1]:
            _REDUCTION.remove(op)
