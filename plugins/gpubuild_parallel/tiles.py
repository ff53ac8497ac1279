"""Linalg ops on the tiles of a parallel loop, opened up so that threads can share a tile."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_parallel.effects import Effects, base_of
from gpubuild_parallel.independence import Pair
from gpubuild_parallel.loops import Loop, loop_of
from gpubuild_parallel.regions import is_structured
from gpubuild_parallel.structured import Structured


def open_tiles(loop: Loop, root: ir.Operation, effects: Effects) -> list[Pair]:
    """Replace such ops with parallel loops, and return what must be apart for that to be right."""
    pairs: list[Pair] = []
    for op in loop.ops if loop.is_independent and not loop.initial else ():
        if (inner := loop_of(op)) is not None:
            pairs += open_tiles(inner, root, effects)
        elif is_structured(op) and (needed := _conditions(op, root, effects)) is not None:
            pairs += needed
            with rewrite.before(op):
                Structured(op).as_nest().forget_reduction()
            op.erase()
    return pairs


def _conditions(op: ir.Operation, root: ir.Operation, effects: Effects) -> list[Pair] | None:
    structured, accesses = Structured(op), effects.accesses(op, root)
    if not structured.is_regular() or any(
        access.op != op or access.base is None or access.is_local_to(root) for access in accesses
    ):
        return None
    pairs = []
    operands = list(zip(op.operands, structured.maps, strict=True))
    for output, its_map in operands[structured.inputs :]:
        for other, map in operands:
            if rewrite.is_memref(other.type) and (other, map) != (output, its_map):
                pair = Pair(base_of(output, root), base_of(other, root))
                if pair.first == pair.second:
                    return None
                pairs.append(pair)
    return pairs
