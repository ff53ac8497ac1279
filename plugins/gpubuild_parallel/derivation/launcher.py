"""Replacing one linalg op or one loop of the host with launches."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.analysis import Assumption, Disjoint, Effects
from gpubuild.api.rewrite import Flag, Number, when
from gpubuild_parallel import buffers, overlap
from gpubuild_parallel.builders import Draft, Values, move_here, store
from gpubuild_parallel.derivation.device_clones import Twins
from gpubuild_parallel.fusion import matmul as products
from gpubuild_parallel.indices import either, negated, product
from gpubuild_parallel.loops.bands import Band, build_nest, find_band
from gpubuild_parallel.loops.fission import split
from gpubuild_parallel.loops.independence import judge_again, lower_loops, verdict_of
from gpubuild_parallel.loops.scalar_promotion import carry_cell_in_place, carry_cells
from gpubuild_parallel.loops.scf import Loop, loop_of
from gpubuild_parallel.loops.tiles import open_tiles
from gpubuild_parallel.nests import Nest
from gpubuild_parallel.reductions.recognition import Reduction, find_reduction
from gpubuild_parallel.reductions.strategy import share
from gpubuild_parallel.structured import Structured
from gpubuild_parallel.work import Work, launch_unscheduled, notice, one_thread

_IN_ORDER = "this loop's buffers may overlap, so one thread runs it in order"
_LONG = 256  # elements, below which nobody minds that one thread reduces them


@frozen
class Launcher:
    effects: Effects
    twins: Twins
    name: Callable[[str], str]
    """A new kernel's name, from a word for what it does."""
    serial: Callable[[ir.Operation], None]
    """Told of an op that must be left to one thread."""
    keeps_order: bool

    def structured(
        self, structured: Structured, word: str, assumptions: Sequence[Assumption] = ()
    ) -> None:
        """Launch a linalg op; in one thread if one of `assumptions` fails."""
        op = structured.op
        with rewrite.before(op):
            clash = overlap.may_fail(assumptions)
            self._in_order(op, word, clash, clash)
        if clash is True:
            op.erase()
            return
        if clash is not False:
            with rewrite.before(op):
                place = rewrite.unless(clash)
            with place:
                move_here([op])
        self._spread(structured, word)

    def _spread(self, structured: Structured, word: str) -> None:
        op = structured.op
        with rewrite.before(op), self._separate(structured):
            if products.fused_name(op):
                self._nest(products.find_sum(structured.as_nest()), word)
            elif structured.reduced:
                nest = structured.as_nest()
                inputs = sum(map(structured.is_read, range(structured.inputs)))
                # Nothing says that what its body writes is safe along a reduced dimension.
                is_free = self.effects.is_repeatable(nest.loops[0])
                launches = self._share(nest, _has_reuse(nest, inputs), is_free)
                nest.root.erase()
                self._launch(word, op, launches)
            else:
                self._launch(word, op, [Work(structured.extents(), [])])
        op.erase()

    def partners(self, ops: list[ir.Operation]) -> None:
        """A product with its fill, its tail or both, which run apart only if buffers overlap."""
        fill = ops.pop(0) if ops[0].name == "linalg.fill" else None
        op, *tails = ops
        for tail in tails:
            op.move_before(tail)
        with rewrite.before(op):
            overlap.require_injective(Structured(op).outputs)
            clashes = [products.may_disturb(tail) for tail in tails]
            start = None if fill is None else fill.operands[0]
            if fill is not None:
                self._apart(fill, products.may_disturb(op))
            with self._separate(product := Structured(op)):
                nest = product.as_nest()
                if start is not None:
                    products.start_from(nest, start)
                for tail, clash in zip(tails, clashes, strict=True):
                    products.end_with(nest, tail, unless=clash)
                self._nest(nest, op.name.removeprefix("linalg."))
            for tail, clash in zip(tails, clashes, strict=True):
                self._apart(tail, clash)
        op.erase()

    def _apart(self, op: ir.Operation, condition: Flag) -> None:
        if condition is False:
            op.erase()
            return
        with when(condition):
            move_here([op])
            self.structured(Structured(op), op.name.removeprefix("linalg."))

    def _nest(self, nest: Nest, word: str) -> None:
        launches = [Work(nest.extents, [])]
        if nest.loops:
            inputs = len(rewrite.find(nest.loops[0], "memref.load"))
            launches = self._share(nest, _has_reuse(nest, inputs))
        self._launch(word, nest.root, launches)
        nest.root.erase()

    @contextmanager
    def _separate(self, structured: Structured) -> Iterator[None]:
        """Give the op a copy of whatever another thread might write while it is in use."""
        op, maps = structured.op, structured.maps
        operands, stand_ins = list(op.operands), []
        outputs = range(structured.inputs, len(operands))

        def replacement(memref: ir.Value, number: int | None) -> ir.Value:
            is_output = number is not None and number in outputs
            needed: Flag = False
            for other in outputs[: number - outputs.start] if is_output and number else outputs:
                in_step = number is not None and maps[number] == maps[other]
                needed = either(needed, overlap.may_clash(memref, operands[other], in_step))
            if needed is False:
                return memref
            twin = overlap.stand_in(memref, needed)
            stand_ins.append((twin, needed, memref if is_output else None))
            return twin

        accesses = self.effects.accesses(op)
        changing = {access.memref for access in accesses}
        for number, operand in enumerate(operands):
            if operand in changing and (number in outputs or structured.is_read(number)):
                op.operands[number] = replacement(operand, number)
        gathered = [a for a in accesses if a.op != op and not a.is_local_to(op)]
        written = {access.base_in(op) for access in gathered if access.writes}
        for memref in dict.fromkeys(access.base_in(op) for access in gathered):
            if (
                memref is not None
                and memref not in written
                and isinstance(memref.type, ir.MemRefType)
            ):
                twin = replacement(memref, None)
                for user in rewrite.users(memref) if twin != memref else ():
                    if op in rewrite.ancestors(user):
                        user.replace_uses_of_with(memref, twin)
        yield
        for twin, needed, copy_to in stand_ins:
            overlap.retire(twin, needed, copy_to)

    def loop(self, root: ir.Operation) -> str | None:
        """Returns why the loop must stay as it is, if it must."""
        draft = Draft(root)
        with rewrite.before(root):
            lowered = lower_loops(root, self.effects)
        loop = loop_of(lowered.ops[-1])
        assert loop is not None
        band = find_band(loop, self.effects)
        doubt = lowered.doubt if band is None else self._carried_dependence(band)
        once = carry_cells(loop.op, self.effects) if band is None else None
        if once is not None and self._reduce_cells(root, *once, lowered.assumptions):
            return None
        if band is None or doubt is not None:
            draft.discard()
            return doubt
        assumptions = open_tiles(loop, loop.op, self.effects)
        pieces = [Loop(piece) for piece in split(loop, self.effects)]
        carries = sum(map(self._carry_inner_cell, pieces))
        bands = [band for piece in pieces if (band := find_band(piece, self.effects))]
        assumptions += [pair for band in bands for pair in band.pairs]
        if carries:
            assumptions += _out_of_step(lowered.assumptions)
        elif any(band.rests_on_analysis for band in bands):
            assumptions += lowered.assumptions
        with rewrite.before(root):
            self._replace(root, bands, assumptions)
        return None

    def _carry_inner_cell(self, root: Loop) -> bool:
        """Spell `y[i] += …` in an inner loop as the reduction that it is."""
        band = find_band(root, self.effects)
        if band is None or not band.levels or band.reduction:
            return False
        inner = [op for op in band.levels[-1][0].ops if verdict_of(op) == "sequential"]
        if len(inner) != 1 or not carry_cell_in_place(inner[0], root.op, self.effects):
            return False
        judge_again(rewrite.find(band.levels[-1][0].op, "scf.for"), root.op, self.effects)
        return True

    def _reduce_cells(
        self,
        root: ir.Operation,
        once: ir.Operation,
        is_unfit: Flag,
        assumptions: Sequence[Assumption],
    ) -> bool:
        """Launch the result of `carry_cells`, if threads can share the loop in it."""
        judge_again(rewrite.find(once, "scf.for"), once, self.effects)
        band = find_band(Loop(once), self.effects)
        if band is None or not band.reduction or self._reduction(band.reduction[-1].op) is None:
            return False
        with rewrite.before(root):
            self._replace(root, [band], _out_of_step(assumptions), is_unfit)
        return True

    def _carried_dependence(self, band: Band) -> str | None:
        """Unlike `scf.reduce`, an affine loop makes no promise about the values it carries."""
        if band.levels or band.reduction[-1].op.name != "scf.for":
            return None
        if self._reduction(band.reduction[-1].op) is None:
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
                self._nest(build_nest(band, keep), word)
        self._in_order(root, word, in_order, clash, keep)
        rewrite.replace_op(root, [buffers.take(buffer) for buffer in results])

    def _in_order(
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
            with one_thread(self.name(f"{word}_in_order")) as launch:
                keep(list(op.clone(ir.InsertionPoint.current).results))
            self.twins.use_in(launch)

    def _reduction(self, innermost: ir.Operation) -> Reduction | None:
        reduction = find_reduction(innermost)
        # A selection runs the body again on the element that wins.
        if (
            reduction is not None
            and reduction.selects
            and not self.effects.is_repeatable(innermost)
        ):
            return None
        return reduction

    def _share(self, nest: Nest, has_reuse: bool, is_free: bool = True) -> list[Work]:
        if is_free and (reduction := self._reduction(nest.loops[-1])) is not None:
            if self.keeps_order and not reduction.is_exact:
                return [Work(nest.extents, nest.lengths, is_ordered=True)]
            return share(nest, reduction, has_reuse)
        is_alone = all(extent.known == 1 for extent in nest.extents)
        if is_alone and product(nest.lengths).below(_LONG) is not True:
            self.serial(nest.root)
        return [Work(nest.extents, nest.lengths, is_ordered=self.keeps_order)]

    def _launch(self, word: str, op: ir.Operation, launches: Sequence[Work]) -> None:
        if any(extent.known == 0 for extent in launches[0].extents):
            return
        for work in launches:
            is_total = work.role == "total"
            with when(Number(1).below(work.parts) if is_total else True):
                name = self.name(f"{word}_total" if is_total else word)
                self.twins.use_in(launch_unscheduled(name, op, work))
        for buffer in launches[0].scratch:
            buffers.free(buffer)


def _out_of_step(assumptions: Sequence[Assumption]) -> list[Assumption]:
    """For accesses that have moved, and so no longer go through two memrefs side by side."""
    return [a._replace(in_step=False) if isinstance(a, Disjoint) else a for a in assumptions]


def _has_reuse(nest: Nest, inputs: int) -> bool:
    return inputs > 1 and sum(size.known != 1 for size in nest.extents) > 1
