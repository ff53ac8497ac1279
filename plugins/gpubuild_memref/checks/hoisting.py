"""Hoisting of checks above the work in their block.

A cast's static sizes are folded into the ops that make its operand, and a tensor is computed in the
slice that it is inserted into. Either would leave its buffer if it ran before the check.
"""

from __future__ import annotations

from collections.abc import Iterator

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.analysis import Effect, Effects
from gpubuild_memref.checks.facts import CHECK
from gpubuild_memref.checks.probes import is_index_computation

_OBSERVABLE = Effect.PRINT | Effect.SYNCHRONIZE | Effect.UNKNOWN
_HARMLESS = ("arith.constant", "arith.cmpi", "arith.andi", "memref.dim", "tensor.dim")


def hoist_checks(module: ir.Operation) -> None:
    """Assertions keep their order among themselves, and with calls and prints."""
    checks = [op for op in rewrite.find(module, "cf.assert") if CHECK.is_on(op)]
    own, effects = set(checks), Effects()
    for op in checks:  # and each probe, as a whole
        outer = op.parent
        may_be = outer not in own and outer.name in ("scf.for", "scf.if") and not len(outer.results)
        if may_be and all(inner in own or is_index_computation(inner) for inner in _body_of(outer)):
            own.add(outer)
            checks.append(outer)
    for block in dict.fromkeys(check.block for check in checks):
        _hoist_in(block, own, effects)
        _drop_implied(block, own)


def _body_of(op: ir.Operation) -> Iterator[ir.Operation]:
    blocks = (block for region in op.regions for block in region.blocks)
    return (inner for block in blocks for inner in rewrite.body_ops(block)[:-1])


def _hoist_in(block: ir.Block, own: set[ir.Operation], effects: Effects) -> None:
    passed: dict[ir.Operation, int] = {}  # from the first work on, with each op's position
    has_written = False
    for position, op in enumerate(rewrite.body_ops(block)):
        if op in own or op.name == "cf.assert":
            may_move = passed and (op in own or not has_written)
            if may_move and (needed := _needed_by(op, passed)) is not None:
                first = next(iter(passed))
                for each in (*sorted(needed, key=passed.pop), op):
                    each.move_before(first)
                continue
        elif is_index_computation(op):
            passed.update({op: position} if passed else {})
            continue
        elif op.name != "func.call" and not (effect := effects.of(op)) & _OBSERVABLE:
            passed[op] = position
            has_written |= Effect.WRITE in effect
            continue
        passed, has_written = {}, False


def _needed_by(check: ir.Operation, passed: dict[ir.Operation, int]) -> set[ir.Operation] | None:
    """The passed ops that must move with it; None if one of them cannot."""
    needed: set[ir.Operation] = set()
    pending = [check]
    for op in pending:
        for source in map(rewrite.defining_op, rewrite.captured_by(op)):
            if source is not None and source in passed and source not in needed:
                if not is_index_computation(source):
                    return None
                needed.add(source)
                pending.append(source)
    return needed


def _drop_implied(block: ir.Block, own: set[ir.Operation]) -> None:
    """Of adjacent checks that a size is above some number, keep only that of the greatest."""
    runs: list[dict[ir.Operation, list[tuple[ir.Value, int]]]] = [{}]
    for op in rewrite.body_ops(block):
        if op in own and op.name == "cf.assert" and (limits := _limits(op.operands[0])):
            runs[-1][op] = limits
        elif runs[-1] and op.name not in _HARMLESS:
            runs.append({})
    for run in runs:
        greatest: dict[ir.Value, tuple[int, ir.Operation]] = {}
        for check, limits in run.items():
            for size, limit in limits:
                if size not in greatest or limit > greatest[size][0]:
                    greatest[size] = limit, check
        for check in run.keys() - {check for _, check in greatest.values()}:
            own.remove(check)
            check.erase()


def _limits(condition: ir.Value) -> list[tuple[ir.Value, int]]:
    """Each value that it requires to exceed a number; none if it requires anything else too."""
    if (op := rewrite.defining_op(condition)) is None:
        return []
    if op.name == "arith.andi":
        left, right = map(_limits, op.operands)
        return left + right if left and right else []
    if op.name != "arith.cmpi" or rewrite.predicate_of(op) != "ugt":
        return []
    limit = rewrite.constant_of(op.operands[1])
    return [] if limit is None or limit < 0 else [(op.operands[0], limit)]
