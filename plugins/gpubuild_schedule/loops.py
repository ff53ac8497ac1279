"""An `scf.for`, and the means to run part of one iteration during another."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from typing import TypeAlias

from mlir import ir

from gpubuild.api import rewrite

ValueMap: TypeAlias = "dict[ir.Value, ir.Value]"


class Loop:
    """`add_iter_args` replaces its `op`, but keeps the ops of its body."""

    def __init__(self, op: ir.Operation) -> None:
        self.op = op

    @property
    def body(self) -> ir.Block:
        return self.op.regions[0].blocks[0]

    @property
    def index(self) -> ir.Value:
        """The induction variable."""
        return self.body.arguments[0]

    @property
    def ops(self) -> list[ir.Operation]:
        """Without the terminator."""
        return rewrite.body_ops(self.op)[:-1]

    def defines(self, value: ir.Value) -> bool:
        return rewrite.is_inside(value, self.op)

    def enclosing(self, op: ir.Operation) -> list[ir.Operation]:
        """The ops inside the loop that `op` is nested in, innermost first."""
        return list(takewhile(lambda outer: outer != self.op, rewrite.ancestors(op)))

    def has_iterations(self) -> ir.Value:
        start, end = list(self.op.operands)[:2]
        return rewrite.compare("ult" if "unsignedCmp" in self.op.attributes else "slt", start, end)

    def iteration(self, number: int) -> tuple[ir.Value, ir.Value]:
        """The index of the iteration with this number, and whether the loop has it."""
        start, runs = self.op.operands[0], self.has_iterations()
        if not number:
            return start, runs
        index, exists = self._advance(start, number)
        return index, rewrite.compute("andi", runs, exists)

    def iteration_ahead(self, distance: int) -> tuple[ir.Value, ir.Value]:
        """Like `iteration`, but counted from the present one."""
        return self._advance(self.index, distance)

    def _advance(self, index: ir.Value, distance: int) -> tuple[ir.Value, ir.Value]:
        _, end, step = list(self.op.operands)[:3]
        stride = rewrite.compute("muli", step, distance)
        exists = rewrite.compare("ugt", rewrite.compute("subi", end, index), stride)
        return rewrite.compute("addi", index, stride), exists

    def add_iter_args(
        self, initial: Sequence[ir.Value], step: Callable[[list[ir.Value]], Sequence[ir.Value]]
    ) -> list[ir.Value]:
        """Carry more values, which `step` advances at the end of each iteration."""
        old, body, types = self.op, self.body, [value.type for value in initial]
        with rewrite.before(old):
            operands, results = [*old.operands, *initial], [*old.results.types, *types]
            self.op = rewrite.create("scf.for", operands, results, regions=1)
        for name, attribute in old.attributes.items():
            self.op.attributes[name] = attribute
        body.append_to(self.op.regions[0])
        rewrite.replace_op(old, list(self.op.results)[: len(old.results)])
        carried = [self.body.add_argument(type, self.op.location) for type in types]
        end = rewrite.body_ops(self.op)[-1]
        with rewrite.before(end):
            rewrite.create("scf.yield", [*end.operands, *step(carried)])
        end.erase()
        return carried

    def backward_slice(self, ops: Iterable[ir.Operation]) -> list[ir.Operation]:
        """These ops of the body and those that they take values from, in order."""
        needed, found = set(ops), []
        for op in reversed(self.ops):
            if op in needed:
                found.append(op)
                sources = map(rewrite.defining_op, inputs_of(op))
                needed.update(source for source in sources if source is not None)
        return found[::-1]

    def rematerialize(self, value: ir.Value, mapping: ValueMap) -> ir.Value:
        """Compute the value again, here, for the iteration whose index `mapping` gives."""
        if value not in mapping and self.defines(value):
            op = value.owner.operation
            for needed in inputs_of(op):
                self.rematerialize(needed, mapping)
            rewrite.copy_here([op], mapping)
        return mapping.get(value, value)


def inputs_of(op: ir.Operation) -> list[ir.Value]:
    return rewrite.captured_by(op) if len(op.regions) else list(op.operands)


def constant_range(op: ir.Operation) -> range | None:
    """The indices of an `scf.for` whose bounds and step are constants."""
    start, end, step = map(rewrite.constant_of, list(op.operands)[:3])
    if start is None or end is None or step is None or min(start, end, step - 1) < 0:
        return None
    return range(start, end, step)


def unroll(op: ir.Operation, indices: range) -> None:
    (*body, end), arguments = rewrite.body_ops(op), rewrite.body_arguments(op)
    values = list(op.operands)[3:]
    with rewrite.before(op):
        for index in indices:
            values = [rewrite.constant(index, arguments[0].type), *values]
            mapping = dict(zip(arguments, values, strict=True))
            rewrite.copy_here(body, mapping)
            values = [mapping.get(value, value) for value in end.operands]
    rewrite.replace_op(op, values)
