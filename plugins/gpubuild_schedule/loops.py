"""An `scf.for` as a series of turns, and the means to do part of a turn in another."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from typing import TypeAlias

from mlir import ir

from gpubuild.api import rewrite

Mapping: TypeAlias = "dict[ir.Value, ir.Value]"


class Loop:
    """Its `op` is replaced when it comes to carry more. Its body stays the same block."""

    def __init__(self, op: ir.Operation) -> None:
        self.op = op
        self.body = op.regions[0].blocks[0]
        self.index = self.body.arguments[0]

    @property
    def ops(self) -> list[ir.Operation]:
        """Without the terminator."""
        return [op.operation for op in self.body.operations][:-1]

    @property
    def end(self) -> ir.Operation:
        return self.body.operations[len(self.body.operations) - 1].operation

    def has(self, value: ir.Value) -> bool:
        return rewrite.is_inside(value, self.op)

    def around(self, op: ir.Operation) -> list[ir.Operation]:
        """The ops inside the loop that `op` is in, innermost first."""
        return list(takewhile(lambda outer: outer != self.op, rewrite.ancestors(op)))

    def has_turns(self) -> ir.Value:
        start, end = list(self.op.operands)[:2]
        return rewrite.compare("ult" if "unsignedCmp" in self.op.attributes else "slt", start, end)

    def first_turn(self, number: int) -> tuple[ir.Value, ir.Value]:
        """The index of the turn with this number, and whether the loop has it."""
        start, runs = self.op.operands[0], self.has_turns()
        if not number:
            return start, runs
        index, exists = self._later(start, number)
        return index, rewrite.compute("andi", runs, exists)

    def later_turn(self, distance: int) -> tuple[ir.Value, ir.Value]:
        """The same for a turn that is counted from the present one."""
        return self._later(self.index, distance)

    def _later(self, index: ir.Value, distance: int) -> tuple[ir.Value, ir.Value]:
        _, end, step = list(self.op.operands)[:3]
        stride = rewrite.compute("muli", step, distance)
        exists = rewrite.compare("ugt", rewrite.compute("subi", end, index), stride)
        return rewrite.compute("addi", index, stride), exists

    def carry(
        self, initial: Sequence[ir.Value], step: Callable[[list[ir.Value]], Sequence[ir.Value]]
    ) -> list[ir.Value]:
        """Carry more values, which `step` advances at the end of each turn."""
        old, types = self.op, [value.type for value in initial]
        with rewrite.before(old):
            operands, results = [*old.operands, *initial], [*old.results.types, *types]
            self.op = rewrite.create("scf.for", operands, results, regions=1)
        for number in range(len(old.attributes)):
            self.op.attributes[old.attributes[number].name] = old.attributes[number].attr
        self.body.append_to(self.op.regions[0])
        rewrite.replace_op(old, list(self.op.results)[: len(old.results)])
        self.body = self.op.regions[0].blocks[0]
        self.index = self.body.arguments[0]
        carried = [self.body.add_argument(type, self.op.location) for type in types]
        end = self.end
        with rewrite.before(end):
            rewrite.create("scf.yield", [*end.operands, *step(carried)])
        end.erase()
        return carried

    def feeders(self, ops: Iterable[ir.Operation]) -> list[ir.Operation]:
        """These ops of the body and those that they take values from, in order."""
        needed, found = set(ops), []
        for op in reversed(self.ops):
            if op in needed:
                found.append(op)
                makers = map(rewrite.defining_op, inputs_of(op))
                needed.update(maker for maker in makers if maker is not None)
        return found[::-1]

    def redo(self, value: ir.Value, mapping: Mapping) -> ir.Value:
        """Compute the value again, here, for the turn whose index `mapping` gives."""
        if value not in mapping and self.has(value):
            op = value.owner.operation
            for needed in inputs_of(op):
                self.redo(needed, mapping)
            rewrite.copy_here([op], mapping)
        return mapping.get(value, value)


def inputs_of(op: ir.Operation) -> list[ir.Value]:
    return rewrite.captured_by(op) if len(op.regions) else list(op.operands)


def constant_turns(op: ir.Operation) -> range | None:
    start, end, step = map(rewrite.constant_of, list(op.operands)[:3])
    if start is None or end is None or step is None or min(start, end, step - 1) < 0:
        return None
    return range(start, end, step)


def unroll(op: ir.Operation, turns: range) -> None:
    loop, values = Loop(op), list(op.operands)[3:]
    with rewrite.before(op):
        for turn in turns:
            index = rewrite.constant(turn, loop.index.type)
            mapping = dict(zip(loop.body.arguments, [index, *values], strict=True))
            rewrite.copy_here(loop.ops, mapping)
            values = [mapping.get(value, value) for value in loop.end.operands]
    rewrite.replace_op(op, values)
