"""Row fusion: a row group becomes one nest, which makes a pass over the row for each reduction.

A last pass stores what is used afterwards. Each pass computes the elements that it needs from the
group's inputs, which is cheaper than to keep them in memory.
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
    store,
)
from gpubuild_parallel.fusion.row_groups import Member, RowGroup, buffer_of
from gpubuild_parallel.indices import either
from gpubuild_parallel.reductions.recognition import find_reduction
from gpubuild_parallel.reductions.strategy import row_group_size

Version = tuple[Member, int]
"""What a member leaves in one of its outputs."""


def fuse_rows(group: RowGroup, name: Callable[[], str], keeps_order: bool) -> bool:
    """False if the group's ops must stay as they are."""
    flow, last = _Dataflow(group), group.members[-1].op
    if not flow.stored or flow.reads_what_it_stores():
        return False
    between, draft = ops_between(group.members[0].op, last), Draft(last)
    with rewrite.before(last):
        *extents, length = _extents(next(member for member in group.members if member.reduced))
        with Nest.create(extents) as nest:
            _Emitter(flow, nest.parallel[: len(extents)], length).write()
        reductions = [find_reduction(op) for op in nest.ops if op.name == "scf.for"]
        if any(r is None or r.selects or (keeps_order and not r.is_exact) for r in reductions):
            draft.discard()
            return False
        overlap.require_injective(flow.stored)
        copies = _separate(group, nest, flow.stored)
        DerivedLaunch.create(
            name(), nest.root, Work(extents, [length], row_group_size(length), role="rows")
        )
        nest.root.erase()
        for copy, needed in copies:
            overlap.release(copy, needed, None)
    for op in between:
        if op.name in FREES:
            op.move_before(last)
    for member in group.members:
        member.op.erase()
    for buffer in flow.latest:
        erase_if_unused(buffer)
    return True


class _Dataflow:
    """Where each operand's elements come from, and which results anything needs."""

    def __init__(self, group: RowGroup) -> None:
        self.group = group
        self.latest: dict[ir.Value, Version] = {}
        self.sources: dict[tuple[Member, int], Version | None] = {}
        for member in group.members:
            self.sources |= {(member, n): self.latest.get(u.buffer) for n, u in member.uses.items()}
            self.latest |= {member.uses[n].buffer: (member, n) for n in member.outputs}
        self.stored = {b: v for b, v in self.latest.items() if self._is_used_later(b)}
        self.needed: dict[Member, list[int]] = {member: [] for member in group.members}
        self.loaded: set[ir.Value] = set()
        pending = list(self.stored.values())
        while pending:
            member, output = pending.pop()
            if output in self.needed[member]:
                continue
            self.needed[member].append(output)
            for n in (n for n in slice_of(member, [output])[1] if n in member.uses):
                if member.reduced and n in member.outputs:
                    pending.append((member, n))
                if (source := self.sources[member, n]) is None:
                    self.loaded.add(member.uses[n].buffer)
                else:
                    pending.append(source)

    def is_wide(self, member: Member) -> bool:
        """Whether it has a result for each element of a row."""
        return len(member.dimensions) > self.group.rank and not member.reduced

    def reads_what_it_stores(self) -> bool:
        """A row's own value is read by all its threads, so one of them may not overwrite it."""
        return any(b in self.loaded and not self.is_wide(v[0]) for b, v in self.stored.items())

    def _is_used_later(self, buffer: ir.Value) -> bool:
        last = self.group.members[-1].op
        if not analysis.is_allocation(buffer) or buffer.owner.operation.block != last.block:
            return True
        return analysis.Uses(buffer).may_be_read_after(last)


def slice_of(member: Member, outputs: Iterable[int]) -> tuple[list[ir.Operation], list[int]]:
    """The ops of its body that those outputs need, and the operands."""
    *ops, end = rewrite.body_ops(body := body_of(member.op))
    values, found = {end.operands[n - member.outputs.start] for n in outputs}, []
    for op in reversed(ops):
        if any(result in values for result in op.results):
            values.update(op.operands)
            found.append(op)
    return found[::-1], [n for n, argument in enumerate(body.arguments) if argument in values]


class _Emitter:
    def __init__(self, flow: _Dataflow, row: Values, length: Number) -> None:
        self._flow, self._row, self._length = flow, row, length
        self._of_row: dict[Version, ir.Value] = {}

    def write(self) -> None:
        flow = self._flow
        for member, outputs in flow.needed.items():
            if outputs and not flow.is_wide(member):
                results = (
                    self._reduce(member) if member.reduced else self._run(member, self._row, {}, {})
                )
                self._of_row.update(zip(((member, n) for n in outputs), results, strict=True))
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
        for (member, n), value in zip(versions, values, strict=True):
            store(value, member.op.operands[n], member.structured.subscripts(n, _point(member, at)))

    def _reduce(self, member: Member) -> Values:
        outputs = self._flow.needed[member]

        def add(position: Number, carried: Values) -> Values:
            held = dict(zip(outputs, carried, strict=True))
            return self._run(member, [*self._row, position.value], {}, held)

        initial = [self._operand(member, n, self._row, {}) for n in outputs]
        return loop(Number(0), self._length, Number(1), initial, add)

    def _run(
        self, member: Member, at: Values, known: dict[Version, ir.Value], held: dict[int, ir.Value]
    ) -> Values:
        outputs, body = self._flow.needed[member], body_of(member.op)
        ops, operands = slice_of(member, outputs)
        mapping: Mapping = {
            body.arguments[n]: held[n] if n in held else self._operand(member, n, at, known)
            for n in operands
        }
        for op in ops:
            if op.name == "linalg.index":
                mapping[op.result] = _point(member, at)[op.attributes["dim"].value]
            else:
                copy_here([op], mapping)
        results = [rewrite.body_ops(body)[-1].operands[n - member.outputs.start] for n in outputs]
        return [mapping.get(value, value) for value in results]

    def _operand(
        self, member: Member, n: int, at: Values, known: dict[Version, ir.Value]
    ) -> ir.Value:
        if n not in member.uses:
            return member.op.operands[n]
        if (source := self._flow.sources[member, n]) is not None:
            return self._result(source, at, known)
        return load(member.op.operands[n], member.structured.subscripts(n, _point(member, at)))

    def _result(self, version: Version, at: Values, known: dict[Version, ir.Value]) -> ir.Value:
        if version in self._of_row:
            return self._of_row[version]
        if version not in known:
            member = version[0]
            outputs = ((member, n) for n in self._flow.needed[member])
            known.update(zip(outputs, self._run(member, at, known, {}), strict=True))
        return known[version]


def _point(member: Member, at: Values) -> dict[int, ir.Value]:
    zeros = dict.fromkeys(range(member.structured.maps[0].n_dims), rewrite.constant(0))
    return zeros | dict(zip(member.dimensions, at, strict=False))


def _extents(member: Member) -> list[Number]:
    extents = member.structured.extents()
    return [extents[n] for n in member.dimensions]


def _separate(
    group: RowGroup, nest: Nest, stored: Iterable[ir.Value]
) -> list[tuple[ir.Value, Flag]]:
    """Give the nest a copy of each input that it might overwrite while another row needs it."""
    uses = [
        (member.op.operands[n], use) for member in group.members for n, use in member.uses.items()
    ]
    loads, copies = rewrite.find(nest.root, "memref.load"), []
    for memref in dict.fromkeys(op.operands[0] for op in loads):
        needed: Flag = False
        for output in (buffer for buffer in stored if buffer != buffer_of(memref)):
            axes = {use.axes for value, use in uses if value == memref or use.buffer == output}
            in_step = axes == {tuple(range(group.rank + 1))}
            in_step &= [n == 1 for n in memref.type.shape] == [n == 1 for n in output.type.shape]
            needed = either(needed, overlap.may_share_memory(memref, output, in_step))
        if needed is not False:
            copies.append((copy := overlap.copy_if(memref, needed), needed))
            for op in loads:
                op.replace_uses_of_with(memref, copy)
    return copies
