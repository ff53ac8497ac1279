"""Whether a value varies: from one iteration of a loop to another, or from thread to thread."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from mlir import ir

from gpubuild.api.analysis.memory.effects import Effects
from gpubuild.api.analysis.memory.op_effects import Effect
from gpubuild.api.ir.queries import captured_by, defining_op, find, function_of, is_inside

_THREAD_IDS = (
    *("gpu.thread_id", "gpu.global_id", "gpu.lane_id", "gpu.subgroup_id"),
    *("nvvm.read.ptx.sreg.tid", "nvvm.read.ptx.sreg.laneid"),
)
_COUNTED = ("scf.for", "affine.for", "scf.parallel", "scf.forall", "affine.parallel")


class Variance:
    """Call it with a value. It varies if it depends on a source, or on an op with effects.

    `decides` gives the answer for a source, and None for a value whose inputs decide. Effects in
    `steady` count as none: `Effect.READ` suits memory that nothing writes meanwhile.
    """

    def __init__(
        self,
        effects: Effects,
        decides: Callable[[ir.Value], bool | None],
        steady: Effect = Effect.FAIL,
    ) -> None:
        self._effects, self._decides, self._steady = effects, decides, steady
        self._known: dict[ir.Value, bool] = {}

    @classmethod
    def within(cls, scope: ir.Operation, effects: Effects) -> Variance:
        """Whether it may differ between any two of the times that one run of `scope` makes it."""

        def decides(value: ir.Value) -> bool | None:
            if not is_inside(value, scope):
                return False
            op = defining_op(value)
            return True if op is None or op.name == "linalg.index" else None

        return cls(effects, decides)

    @classmethod
    def across(cls, loops: Sequence[ir.Operation], effects: Effects) -> Variance:
        """Whether it may differ between iterations of these nested loops, innermost first.

        The induction variable of a loop inside them runs through the same values in each, unless
        its bounds vary. In a function with branches, any block may run again.
        """
        has_branches = len(function_of(loops[-1]).regions[0].blocks) > 1

        def decides(value: ir.Value) -> bool | None:
            if not has_branches and not is_inside(value, loops[-1]):
                return False
            is_own = defining_op(value) is None and value.owner.owner.operation in loops
            return True if is_own else None

        return cls(effects, decides)

    @classmethod
    def following(
        cls, sources: Collection[ir.Value], scope: ir.Operation, effects: Effects
    ) -> Variance:
        """Whether it is computed in `scope` from one of `sources`, also by way of a load."""

        def decides(value: ir.Value) -> bool | None:
            return True if value in sources else None if is_inside(value, scope) else False

        return cls(effects, decides, ~(Effect.UNKNOWN | Effect.SYNCHRONIZE))

    @classmethod
    def by_thread(cls, kernel: ir.Operation, effects: Effects) -> Variance:
        """Whether it may differ among the threads of one block of a kernel or a `gpu.launch`."""

        def decides(value: ir.Value) -> bool | None:
            if not is_inside(value, kernel):
                return False
            if (op := defining_op(value)) is not None:
                return op.name.startswith(_THREAD_IDS) or op.name == "func.call" or None
            owner = value.owner.owner.operation
            if owner.name == "gpu.launch" and value.owner == owner.regions[0].blocks[0]:
                return ir.BlockArgument(value).arg_number in (3, 4, 5)
            return True if "mapping" in owner.attributes else None

        return cls(effects, decides)

    def __call__(self, value: ir.Value) -> bool:
        known, pending = self._known, [value]
        waiting: dict[ir.Value, list[ir.Value]] = {}
        while pending:
            top = pending.pop()
            if top in known:
                continue
            if top in waiting:
                known[top] = any(known.get(each, True) for each in waiting[top])
            elif isinstance(inputs := self._inputs(top), bool):
                known[top] = inputs
            else:
                waiting[top] = inputs
                pending += [top, *inputs]
        return known[value]

    def _inputs(self, value: ir.Value) -> bool | list[ir.Value]:
        if (verdict := self._decides(value)) is not None:
            return verdict
        if (op := defining_op(value)) is None:
            op = value.owner.owner.operation
            if value.owner != value.owner.region.blocks[0]:
                return True
            if op.name.endswith(".func"):
                return False
            carried = len(op.results) if op.name in ("scf.for", "affine.for") else 0
            inductions = len(value.owner.arguments) - carried
            if op.name in _COUNTED and ir.BlockArgument(value).arg_number < inductions:
                return list(op.operands)[: len(op.operands) - carried]
            if op.name not in (*_COUNTED, "scf.while"):
                return True
        if self._effects.of(op) & ~self._steady:
            return True
        if not len(op.regions):
            return list(op.operands)
        inside = (value for inner in find(op) for value in inner.operands)
        return any(map(self._decides, inside)) or captured_by(op)
