"""Emitting the launches of an op or a nest, with the reduction strategy that suits it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.analysis import Effects
from gpubuild.api.kernel import NOTICE, DerivedLaunch, Nest, Work, single_thread
from gpubuild.api.rewrite import Flag, Number, product, when
from gpubuild_parallel import buffers
from gpubuild_parallel.builders import Values
from gpubuild_parallel.derivation.device_clones import DeviceClones
from gpubuild_parallel.reductions.recognition import Reduction, find_reduction
from gpubuild_parallel.reductions.strategy import choose_strategy

_IN_ORDER = "this loop's buffers may overlap, so one thread runs it in order"
_LONG = 256  # elements, below which nobody minds that one thread reduces them


@frozen
class Launcher:
    effects: Effects
    clones: DeviceClones
    name: Callable[[str], str]
    """A new kernel's name, from a word for what it does."""
    serial: Callable[[ir.Operation], None]
    """Told of an op that must be left to one thread."""
    keeps_order: bool

    def nest(self, nest: Nest, word: str) -> None:
        """Launch it, and erase it."""
        works = [Work(nest.extents, [])]
        if nest.loops:
            works = self.plan_reduction(nest, len(rewrite.find(nest.loops[0], "memref.load")))
        self.launch(word, nest.root, works)
        nest.root.erase()

    def in_order(
        self,
        op: ir.Operation,
        word: str,
        condition: Flag,
        clash: Flag,
        keep: Callable[[Values], None] = lambda results: None,
    ) -> None:
        """Emit a launch of a copy of `op` in one thread, and a notice if a `clash` is why."""
        if condition is False:
            return
        with when(clash):
            notice(_IN_ORDER)
        with when(condition):
            with single_thread(self.name(f"{word}_in_order")) as launch:
                keep(list(op.clone(ir.InsertionPoint.current).results))
            self.clones.use_in(launch)

    def reduction_of(self, innermost: ir.Operation) -> Reduction | None:
        reduction = find_reduction(innermost)
        # A selection runs the body again on the element that wins.
        if (
            reduction is not None
            and reduction.selects
            and not self.effects.is_repeatable(innermost)
        ):
            return None
        return reduction

    def plan_reduction(self, nest: Nest, inputs: int, may_reorder: bool = True) -> list[Work]:
        """The work of each kernel for a nest that reduces so many inputs."""
        if may_reorder and (reduction := self.reduction_of(nest.loops[-1])) is not None:
            if self.keeps_order and not reduction.is_exact:
                return [Work(nest.extents, nest.lengths, is_ordered=True)]
            has_reuse = inputs > 1 and sum(size.known != 1 for size in nest.extents) > 1
            return choose_strategy(nest, reduction, has_reuse)
        is_alone = all(extent.known == 1 for extent in nest.extents)
        if is_alone and product(nest.lengths).below(_LONG) is not True:
            self.serial(nest.root)
        return [Work(nest.extents, nest.lengths, is_ordered=self.keeps_order)]

    def launch(self, word: str, op: ir.Operation, works: Sequence[Work]) -> None:
        """Emit a launch of a copy of `op` for each of `works`."""
        if any(extent.known == 0 for extent in works[0].extents):
            return
        for work in works:
            is_total = work.role == "total"
            with when(Number(1).below(work.splits) if is_total else True):
                name = self.name(f"{word}_total" if is_total else word)
                self.clones.use_in(DerivedLaunch.create(name, op, work).launch)
        for buffer in works[0].scratch:
            buffers.free(buffer)


def notice(message: str) -> None:
    """Emit what tells the user, when the host gets here, that it takes a slower way."""
    never = rewrite.constant(0, ir.IntegerType.get_signless(1))
    NOTICE.set(rewrite.create("cf.assert", [never], msg=ir.StringAttr.get(message)))
