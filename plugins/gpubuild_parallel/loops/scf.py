"""The loops of the `scf` dialect, read in one way."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import analysis, frozen, rewrite
from gpubuild.api.rewrite import Number, is_inside
from gpubuild_parallel.builders import Values
from gpubuild_parallel.loops.independence import verdict_of


@frozen
class Dimension:
    variable: ir.Value
    lower: Number
    upper: Number
    step: Number

    def is_fixed_in(self, root: ir.Operation) -> bool:
        """Whether its bounds can be computed before `root`."""
        return all(can_hoist(value, root) for value in self._values())

    def extent(self, root: ir.Operation) -> Number:
        """Move what computes its bounds before `root`, and emit its number of iterations."""
        for value in self._values():
            hoist(value, root)
        return self.count

    @property
    def count(self) -> Number:
        """Emit its number of iterations."""
        return (self.upper - self.lower).at_least(0).ceil_div(self.step)

    def enter(self, iteration: ir.Value) -> None:
        """Make its body see that iteration."""
        self.variable.replace_all_uses_with((self.lower + Number(iteration) * self.step).value)

    def _values(self) -> Values:
        return [bound.value for bound in (self.lower, self.upper, self.step) if bound.known is None]


@frozen
class Loop:
    op: ir.Operation

    @property
    def dimensions(self) -> list[Dimension]:
        found = analysis.inductions_of(self.op) or ()
        return [Dimension(i.variable, *map(Number, (i.lower, i.upper, i.step))) for i in found]

    @property
    def initial(self) -> Values:
        operands = list(self.op.operands)
        return operands[len(operands) - len(self.op.results) :]

    @property
    def ops(self) -> list[ir.Operation]:
        return rewrite.body_ops(self.op)[:-1]

    @property
    def is_independent(self) -> bool:
        """Whether its iterations may run at once, but for the values that it carries."""
        return verdict_of(self.op) != "sequential"

    def is_fixed_in(self, root: ir.Operation) -> bool:
        return all(dimension.is_fixed_in(root) for dimension in self.dimensions)


def loop_of(op: ir.Operation) -> Loop | None:
    """None for any other op, and for a plain `scf.for`, which is sequential by definition."""
    is_loop = op.name in ("scf.parallel", "scf.forall") or verdict_of(op) is not None
    return Loop(op) if is_loop else None


def can_hoist(value: ir.Value, root: ir.Operation) -> bool:
    if not is_inside(value, root):
        return True
    op = rewrite.defining_op(value)
    if op is None or op.name.startswith("linalg.") or not analysis.can_speculate(op):
        return False
    return all(can_hoist(operand, root) for operand in op.operands)


def hoist(value: ir.Value, root: ir.Operation) -> None:
    if is_inside(value, root):
        op = value.owner.operation
        for operand in op.operands:
            hoist(operand, root)
        op.move_before(root)
