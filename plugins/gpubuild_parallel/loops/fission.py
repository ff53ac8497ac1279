"""Splitting a parallel loop whose inner parallel loops have other work beside them."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.analysis import Effects
from gpubuild.api.rewrite import captured_by
from gpubuild_parallel.loops.scf import Loop, loop_of


def split(root: Loop, effects: Effects) -> list[ir.Operation]:
    """Loops that do the work of `root` one after another; only `root` if it must stay whole."""
    if root.initial or not root.is_independent:
        return [root.op]
    ops = root.ops
    parts = _parts(ops, effects)
    # Any other op only computes, so each part can repeat it.
    owners: dict[ir.Value, int] = {}
    tied: list[int] = []
    for number, (op, part) in enumerate(zip(ops, parts, strict=True)):
        sources = {owners[value] for value in captured_by(op) if value in owners}
        if sources - {part}:
            return [root.op]
        is_free = len(op.results) and effects.is_repeatable(op) and not effects.accesses(op)
        if sources or not is_free:
            owners.update(dict.fromkeys(op.results, part))
            tied.append(number)
    wanted = list(dict.fromkeys(parts[number] for number in tied))
    if len(wanted) < 2:
        return [root.op]
    pieces = []
    for part in wanted:
        piece = root.op.clone(ir.InsertionPoint(root.op)).operation
        copies = Loop(piece).ops
        for number in reversed(range(len(ops))):
            if parts[number] > part or (parts[number] < part and number in tied):
                copies[number].erase()
        pieces.append(piece)
    rewrite.replace_op(root.op)
    return pieces


def _parts(ops: list[ir.Operation], effects: Effects) -> list[int]:
    """Each inner parallel loop is a part, with the reads that lead up to it."""
    parts: list[int] = []
    start = current = 0
    for number, op in enumerate(ops):
        loop = loop_of(op)
        if loop is not None and loop.is_independent and not loop.initial:
            parts[start:] = [current + 1] * (number + 1 - start)
            start, current = number + 1, current + 2
        else:
            parts.append(current)
            start = start if effects.is_repeatable(op) else number + 1
    return parts
