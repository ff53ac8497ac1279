"""Computing one value of a nest again, somewhere else and for another iteration."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild_parallel.builders import Mapping

_ACCESSES = ("memref.load", "memref.store")


class Slices:
    """A value's *inputs* are the arguments and results of loops that it is computed from.

    An assertion goes with the next access, which it is there to guard.
    """

    def __init__(self, loops: Sequence[ir.Operation]) -> None:
        """`loops` are those of the nest, outermost first."""
        self._inputs = {v: frozenset([v]) for op in loops for v in rewrite.defined_by(op)}
        self.checks: dict[ir.Operation, list[ir.Operation]] = {}
        self.stores: list[ir.Operation] = []
        self.is_complete = self._read(loops)
        """Whether the nest does nothing but compute, load, check, and store at its end."""

    def _read(self, loops: Sequence[ir.Operation]) -> bool:
        checks: list[ir.Operation] = []
        for op in rewrite.body_ops(loops[0])[:-1]:
            if op.name == "cf.assert":
                checks.append(op)
            elif op in loops:
                if checks or self.stores or not self._read(loops[1:]) or self.stores:
                    return False
            elif not self._can_copy(op):
                return False
            else:
                if op.name in _ACCESSES and checks:
                    self.checks[op], checks = checks, []
                self.stores += [op] if op.name == "memref.store" else []
                self._inputs |= dict.fromkeys(op.results, self.inputs_of(op))
        return not checks

    def _can_copy(self, op: ir.Operation) -> bool:
        if op.name in _ACCESSES:
            return op.name == "memref.store" or not self.stores
        return not len(op.regions) and not analysis.own_effects(op)

    def inputs(self, value: ir.Value) -> frozenset[ir.Value]:
        return self._inputs.get(value, frozenset())

    def inputs_of(self, op: ir.Operation) -> frozenset[ir.Value]:
        used = (value for each in (*self.checks.get(op, ()), op) for value in each.operands)
        return frozenset().union(*map(self.inputs, used))

    def producer(self, value: ir.Value) -> ir.Operation | None:
        """None for an input, and for a value from outside the nest."""
        is_computed = value in self._inputs and value not in self._inputs[value]
        return rewrite.defining_op(value) if is_computed else None

    def ops(self, value: ir.Value) -> list[ir.Operation]:
        """Those of the nest that compute it."""
        found = [*filter(None, [self.producer(value)])]
        for op in found:
            sources = filter(None, map(self.producer, op.operands))
            found += [source for source in dict.fromkeys(sources) if source not in found]
        return found


class Copier:
    """It reuses what it has emitted, so each region needs its own."""

    def __init__(self, slices: Slices, given: Mapping) -> None:
        self._slices, self._given = slices, given
        self._copies: dict[tuple[ir.Operation, frozenset[object]], ir.Operation] = {}

    def value(self, value: ir.Value, at: Mapping) -> ir.Value:
        """`at` has the inputs that the copier was not given, and any value that is known."""
        if value in at or value in self._given:
            return at[value] if value in at else self._given[value]
        if (op := self._slices.producer(value)) is None:
            return value
        return self.op(op, at).results[value.result_number]

    def op(self, op: ir.Operation, at: Mapping) -> ir.Operation:
        key = op, frozenset((v, at[v]) for v in self._slices.inputs_of(op) if v in at)
        if key not in self._copies:
            for check in self._slices.checks.get(op, ()):
                self.op(check, at)
            # In the order of the operands, so that each build emits the same code.
            operands = {value: self.value(value, at) for value in op.operands}
            (self._copies[key],) = rewrite.copy_here([op], operands)
        return self._copies[key]
