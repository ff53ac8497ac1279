"""Linalg ops on the tiles of a parallel loop, opened up so that threads can share a tile."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.analysis import Assumption, Disjoint, Effects, Injective, overlaps_itself
from gpubuild.api.kernel import StructuredOp, is_structured
from gpubuild_parallel.loops.scf import Loop, loop_of


def open_tiles(loop: Loop, root: ir.Operation, effects: Effects) -> list[Assumption]:
    """Replace such ops with parallel loops, and return what must be apart for that to be right."""
    found: list[Assumption] = []
    for op in loop.ops if loop.is_independent and not loop.initial else ():
        if (inner := loop_of(op)) is not None:
            found += open_tiles(inner, root, effects)
        elif is_structured(op) and (needed := _conditions(op, root, effects)) is not None:
            found += needed
            with rewrite.before(op):
                StructuredOp(op).as_nest().forget_reduction()
            op.erase()
    return found


def _conditions(op: ir.Operation, root: ir.Operation, effects: Effects) -> list[Assumption] | None:
    structured, accesses = StructuredOp(op), effects.accesses(op)
    bases = {access.operand: access.base_in(root) for access in accesses}
    if not structured.is_regular() or any(
        access.op != op or bases[access.operand] is None or access.is_local_to(root)
        for access in accesses
    ):
        return None
    found: list[Assumption] = []
    operands = list(zip(op.operands, structured.maps, strict=True))
    for number, (output, its_map) in list(enumerate(operands))[structured.inputs :]:
        if overlaps_itself(output) is None:
            if overlaps_itself(bases[number]) is not None:
                return None
            found.append(Injective(bases[number]))
        for other, base in bases.items():
            if other is not None and operands[other] != (output, its_map):
                if bases[number] == base:
                    return None
                found.append(Disjoint(bases[number], base))
    return found
