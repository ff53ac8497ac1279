"""Which values and branches depend on a thread's index, or on any other source."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from mlir import ir

from gpubuild.api.analysis.control.flow import destinations
from gpubuild.api.analysis.memory.aliases import origins
from gpubuild.api.analysis.memory.effects import Effects
from gpubuild.api.ir.queries import ancestors, find, uses_of
from gpubuild.api.ir.types import is_memref

_CONDITIONALS = ("scf.if", "affine.if", "scf.index_switch")
_COUNTED = ("scf.for", "affine.for", "scf.forall", "scf.parallel", "affine.parallel")
_BRANCHES = ("cf.cond_br", "cf.switch")
_TERMINATORS = (".yield", ".reduce", ".reduce.return", ".atomic_yield")


class Divergence:
    """Call it with a value, to ask whether it depends on one of `values` or on a source.

    A source is an op of `scope` whose name starts with one of `names`, or a call that reaches one.
    Unlike `Variance`, it counts nothing else as varying: it follows each carried value by itself,
    and follows through memory only in the buffers that `is_own` accepts.
    """

    def __init__(
        self,
        scope: ir.Operation,
        effects: Effects,
        values: Iterable[ir.Value] = (),
        names: tuple[str, ...] = (),
        is_own: Callable[[ir.Value], bool] = lambda buffer: False,
    ) -> None:
        self._scope, self._effects, self._is_own = scope, effects, is_own
        self._values: set[ir.Value] = set()
        self._blocks: set[ir.Block] = set()
        self._pending = list(values)
        ops = (op for op in find(scope) if not len(op.regions)) if names else ()
        self._sources = {op for op in ops if effects.symbols.reached(op, *names)}
        for op in self._sources:
            self._propagate_from(op)
        while self._pending:
            if (value := self._pending.pop()) not in self._values:
                self._values.add(value)
                for use in uses_of(value):
                    self._follow(*use)

    def __call__(self, value: ir.Value) -> bool:
        return value in self._values

    def involves(self, op: ir.Operation) -> bool:
        """Whether `op`, or anything in it, is a source or uses such a value."""
        return any(each in self._sources or any(map(self, each.operands)) for each in find(op))

    def controls(self, op: ir.Operation) -> bool:
        """Whether such a value decides if `op` runs, or how often."""
        for each in (op, *ancestors(op)):
            if each == self._scope:
                break
            if each.block in self._blocks:
                return True
        return False

    def _follow(self, op: ir.Operation, operand: int) -> None:
        name = op.name
        if name in _CONDITIONALS or (
            name in _COUNTED and operand < len(op.operands) - len(op.results)
        ):
            self._branch(op)
        elif name == "scf.condition" and not operand:
            self._branch(op.parent)
        elif name in _BRANCHES and not operand:
            self._branch(op.parent, first=1)
        elif (passed := destinations(op, operand)) is not None:
            self._pending += passed
        elif name != "gpu.all_reduce":  # which gives every thread the same
            self._propagate_from(op.parent if name.endswith(_TERMINATORS) else op)

    def _branch(self, op: ir.Operation, first: int = 0) -> None:
        blocks = [block for region in op.regions for block in list(region.blocks)[first:]]
        if not self._blocks.issuperset(blocks):
            self._blocks.update(blocks)
            self._propagate_from(op, first)

    def _propagate_from(self, op: ir.Operation, first: int = 0) -> None:
        self._pending += op.results
        for region in op.regions:
            self._pending += [v for block in list(region.blocks)[first:] for v in block.arguments]
        for access in self._effects.accesses(op):
            memrefs = [access.memref] if access.memref is not None else access.op.operands
            for memref in (each for each in memrefs if access.writes and is_memref(each.type)):
                self._pending += filter(self._is_own, origins(memref) or ())
