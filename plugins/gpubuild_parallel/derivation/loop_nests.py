"""Replacing a loop of the host with launches."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.analysis import Assumption, Disjoint
from gpubuild.api.rewrite import Flag, move_here, when
from gpubuild_parallel import buffers, overlap
from gpubuild_parallel.builders import Draft, Values, store
from gpubuild_parallel.derivation.launcher import Launcher
from gpubuild_parallel.indices import either, negated
from gpubuild_parallel.loops.bands import Band, build_nest, find_band
from gpubuild_parallel.loops.fission import split
from gpubuild_parallel.loops.independence import judge_again, lower_loops, verdict_of
from gpubuild_parallel.loops.scalar_promotion import promote_in_place, promote_scalars
from gpubuild_parallel.loops.scf import Loop, loop_of
from gpubuild_parallel.loops.tiles import open_tiles


class LoopLauncher:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher, self._effects = launcher, launcher.effects

    def launch(self, root: ir.Operation) -> str | None:
        """Returns why the loop must stay as it is, if it must."""
        draft = Draft(root)
        with rewrite.before(root):
            lowered = lower_loops(root, self._effects)
        loop = loop_of(lowered.ops[-1])
        assert loop is not None
        band = find_band(loop, self._effects)
        doubt = lowered.doubt if band is None else self._carried_dependence(band)
        once = promote_scalars(loop.op, self._effects) if band is None else None
        if once is not None and self._reduce_promoted(root, *once, lowered.assumptions):
            return None
        if band is None or doubt is not None:
            draft.discard()
            return doubt
        assumptions = open_tiles(loop, loop.op, self._effects)
        pieces = [Loop(piece) for piece in split(loop, self._effects)]
        promoted = sum(map(self._promote_inner, pieces))
        bands = [band for piece in pieces if (band := find_band(piece, self._effects))]
        assumptions += [pair for band in bands for pair in band.pairs]
        if promoted:
            assumptions += _out_of_step(lowered.assumptions)
        elif any(band.rests_on_analysis for band in bands):
            assumptions += lowered.assumptions
        with rewrite.before(root):
            self._replace(root, bands, assumptions)
        return None

    def _promote_inner(self, root: Loop) -> bool:
        """Rewrite `y[i] += …` in an inner loop as the reduction that it is."""
        band = find_band(root, self._effects)
        if band is None or not band.levels or band.reduction:
            return False
        inner = [op for op in band.levels[-1][0].ops if verdict_of(op) == "sequential"]
        if len(inner) != 1 or not promote_in_place(inner[0], root.op, self._effects):
            return False
        judge_again(rewrite.find(band.levels[-1][0].op, "scf.for"), root.op, self._effects)
        return True

    def _reduce_promoted(
        self,
        root: ir.Operation,
        once: ir.Operation,
        is_unfit: Flag,
        assumptions: Sequence[Assumption],
    ) -> bool:
        """Launch the result of `promote_scalars`, if threads can share the loop in it."""
        judge_again(rewrite.find(once, "scf.for"), once, self._effects)
        band = find_band(Loop(once), self._effects)
        if (
            band is None
            or not band.reduction
            or self._launcher.reduction_of(band.reduction[-1].op) is None
        ):
            return False
        with rewrite.before(root):
            self._replace(root, [band], _out_of_step(assumptions), is_unfit)
        return True

    def _carried_dependence(self, band: Band) -> str | None:
        """Unlike `scf.reduce`, an affine loop makes no promise about the values it carries."""
        if band.levels or band.reduction[-1].op.name != "scf.for":
            return None
        if self._launcher.reduction_of(band.reduction[-1].op) is None:
            return "each iteration needs a value from the one before, and not as a known reduction"
        return None

    def _replace(
        self,
        root: ir.Operation,
        bands: Sequence[Band],
        assumptions: Sequence[Assumption],
        is_unfit: Flag = False,
    ) -> None:
        """Launch `bands`, or `root` in one thread if `is_unfit` or an assumption fails."""
        results = [buffers.allocate([], result.type) for result in root.results]

        def keep(values: Values) -> None:
            for value, buffer in zip(values, results, strict=True):
                store(value, buffer)

        clash = overlap.may_fail(assumptions)
        in_order = either(clash, is_unfit)
        word = "reduce" if results else "loop"
        with when(negated(in_order)):
            move_here(band.root for band in bands)
            for band in bands:
                self._launcher.nest(build_nest(band, keep), word)
        self._launcher.in_order(root, word, in_order, clash, keep)
        rewrite.replace_op(root, [buffers.take(buffer) for buffer in results])


def _out_of_step(assumptions: Sequence[Assumption]) -> list[Assumption]:
    """For accesses that have moved, and so no longer go through two memrefs side by side."""
    return [a._replace(in_step=False) if isinstance(a, Disjoint) else a for a in assumptions]
