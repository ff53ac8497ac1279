"""Replacing a chain with one launch, whose nest makes a pass over the row for each reduction.

A last pass stores what is used afterwards. Each pass computes the elements that it needs from the
chain's inputs, which is cheaper than to keep them in memory.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.kernel import DerivedLaunch, Nest, Work
from gpubuild.api.rewrite import Flag, Number, copy_here
from gpubuild_parallel import overlap
from gpubuild_parallel.buffers import FREES, erase_if_unused
from gpubuild_parallel.builders import (
    Draft,
    Mapping,
    Values,
    body_of,
    load,
    loop,
    ops_between,
    ops_of,
    store,
)
from gpubuild_parallel.fusion.row_groups import Chain, Step, buffer_of
from gpubuild_parallel.indices import either
from gpubuild_parallel.reductions.recognition import find_reduction
from gpubuild_parallel.reductions.strategy import row_team

Version = tuple[Step, int]
"""What a step leaves in one of its outputs."""


def join(chain: Chain, name: Callable[[], str], keeps_order: bool) -> bool:
    """False if the chain's ops must stay as they are."""
    flow, last = _Flow(chain), chain.steps[-1].op
    if not flow.stored or flow.reads_what_it_stores():
        return False
    between, draft = ops_between(chain.steps[0].op, last), Draft(last)
    with rewrite.before(last):
        *extents, length = _extents(next(step for step in chain.steps if step.reduced))
        with Nest.create(extents) as nest:
            _Writer(flow, nest.parallel[: len(extents)], length).write()
        reductions = [find_reduction(op) for op in nest.ops if op.name == "scf.for"]
        if any(r is None or r.selects or (keeps_order and not r.is_exact) for r in reductions):
            draft.discard()
            return False
        overlap.require_injective(flow.stored)
        stand_ins = _separate(chain, nest, flow.stored)
        DerivedLaunch.create(
            name(), nest.root, Work(extents, [length], row_team(length), role="rows")
        )
        nest.root.erase()
        for twin, needed in stand_ins:
            overlap.retire(twin, needed, None)
    for op in between:
        if op.name in FREES:
            op.move_before(last)
    for step in chain.steps:
        step.op.erase()
    for buffer in flow.latest:
        erase_if_unused(buffer)
    return True


class _Flow:
    """Where each operand's elements come from, and which results anything needs."""

    def __init__(self, chain: Chain) -> None:
        self.chain = chain
        self.latest: dict[ir.Value, Version] = {}
        self.sources: dict[tuple[Step, int], Version | None] = {}
        for step in chain.steps:
            self.sources |= {(step, n): self.latest.get(u.buffer) for n, u in step.uses.items()}
            self.latest |= {step.uses[n].buffer: (step, n) for n in step.outputs}
        self.stored = {b: v for b, v in self.latest.items() if self._is_used_later(b)}
        self.needed: dict[Step, list[int]] = {step: [] for step in chain.steps}
        self.loaded: set[ir.Value] = set()
        pending = list(self.stored.values())
        while pending:
            step, output = pending.pop()
            if output in self.needed[step]:
                continue
            self.needed[step].append(output)
            for n in (n for n in slice_of(step, [output])[1] if n in step.uses):
                if step.reduced and n in step.outputs:
                    pending.append((step, n))
                if (source := self.sources[step, n]) is None:
                    self.loaded.add(step.uses[n].buffer)
                else:
                    pending.append(source)

    def is_wide(self, step: Step) -> bool:
        """Whether it has a result for each element of a row."""
        return len(step.dimensions) > self.chain.rank and not step.reduced

    def reads_what_it_stores(self) -> bool:
        """A row's own value is read by its whole team, so one thread may not overwrite it."""
        return any(b in self.loaded and not self.is_wide(v[0]) for b, v in self.stored.items())

    def _is_used_later(self, buffer: ir.Value) -> bool:
        last = self.chain.steps[-1].op
        if not analysis.is_allocation(buffer) or buffer.owner.operation.block != last.block:
            return True
        return analysis.Uses(buffer).may_be_read_after(last)


def slice_of(step: Step, outputs: Iterable[int]) -> tuple[list[ir.Operation], list[int]]:
    """The ops of its body that those outputs need, and the operands."""
    *ops, end = ops_of(body := body_of(step.op))
    values, found = {end.operands[n - step.outputs.start] for n in outputs}, []
    for op in reversed(ops):
        if any(result in values for result in op.results):
            values.update(op.operands)
            found.append(op)
    return found[::-1], [n for n, argument in enumerate(body.arguments) if argument in values]


class _Writer:
    def __init__(self, flow: _Flow, row: Values, length: Number) -> None:
        self._flow, self._row, self._length = flow, row, length
        self._of_row: dict[Version, ir.Value] = {}

    def write(self) -> None:
        flow = self._flow
        for step, outputs in flow.needed.items():
            if outputs and not flow.is_wide(step):
                results = self._reduce(step) if step.reduced else self._run(step, self._row, {}, {})
                self._of_row.update(zip(((step, n) for n in outputs), results, strict=True))
        wide = [version for version in flow.stored.values() if flow.is_wide(version[0])]

        def finish(position: Number, _: Values) -> Values:
            self._store(wide, [*self._row, position.value])
            return []

        if wide:
            loop(Number(0), self._length, Number(1), (), finish)
        self._store([version for version in flow.stored.values() if version not in wide], self._row)

    def _store(self, versions: list[Version], at: Values) -> None:
        known: dict[Version, ir.Value] = {}
        values = [self._result(version, at, known) for version in versions]
        for (step, n), value in zip(versions, values, strict=True):
            store(value, step.op.operands[n], step.structured.subscripts(n, _point(step, at)))

    def _reduce(self, step: Step) -> Values:
        outputs = self._flow.needed[step]

        def add(position: Number, carried: Values) -> Values:
            held = dict(zip(outputs, carried, strict=True))
            return self._run(step, [*self._row, position.value], {}, held)

        initial = [self._operand(step, n, self._row, {}) for n in outputs]
        return loop(Number(0), self._length, Number(1), initial, add)

    def _run(
        self, step: Step, at: Values, known: dict[Version, ir.Value], held: dict[int, ir.Value]
    ) -> Values:
        outputs, body = self._flow.needed[step], body_of(step.op)
        ops, operands = slice_of(step, outputs)
        mapping: Mapping = {
            body.arguments[n]: held[n] if n in held else self._operand(step, n, at, known)
            for n in operands
        }
        for op in ops:
            if op.name == "linalg.index":
                mapping[op.result] = _point(step, at)[op.attributes["dim"].value]
            else:
                copy_here([op], mapping)
        results = [ops_of(body)[-1].operands[n - step.outputs.start] for n in outputs]
        return [mapping.get(value, value) for value in results]

    def _operand(self, step: Step, n: int, at: Values, known: dict[Version, ir.Value]) -> ir.Value:
        if n not in step.uses:
            return step.op.operands[n]
        if (source := self._flow.sources[step, n]) is not None:
            return self._result(source, at, known)
        return load(step.op.operands[n], step.structured.subscripts(n, _point(step, at)))

    def _result(self, version: Version, at: Values, known: dict[Version, ir.Value]) -> ir.Value:
        if version in self._of_row:
            return self._of_row[version]
        if version not in known:
            step = version[0]
            outputs = ((step, n) for n in self._flow.needed[step])
            known.update(zip(outputs, self._run(step, at, known, {}), strict=True))
        return known[version]


def _point(step: Step, at: Values) -> dict[int, ir.Value]:
    zeros = dict.fromkeys(range(step.structured.maps[0].n_dims), rewrite.constant(0))
    return zeros | dict(zip(step.dimensions, at, strict=False))


def _extents(step: Step) -> list[Number]:
    extents = step.structured.extents()
    return [extents[n] for n in step.dimensions]


def _separate(chain: Chain, nest: Nest, stored: Iterable[ir.Value]) -> list[tuple[ir.Value, Flag]]:
    """Give the nest a copy of each input that it might overwrite while another row needs it."""
    uses = [(step.op.operands[n], use) for step in chain.steps for n, use in step.uses.items()]
    loads, stand_ins = rewrite.find(nest.root, "memref.load"), []
    for memref in dict.fromkeys(op.operands[0] for op in loads):
        needed: Flag = False
        for output in (buffer for buffer in stored if buffer != buffer_of(memref)):
            axes = {use.axes for value, use in uses if value == memref or use.buffer == output}
            in_step = axes == {tuple(range(chain.rank + 1))}
            in_step &= [n == 1 for n in memref.type.shape] == [n == 1 for n in output.type.shape]
            needed = either(needed, overlap.may_clash(memref, output, in_step))
        if needed is not False:
            stand_ins.append((twin := overlap.stand_in(memref, needed), needed))
            for op in loads:
                op.replace_uses_of_with(memref, twin)
    return stand_ins
