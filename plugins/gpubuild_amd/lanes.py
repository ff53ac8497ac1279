"""Ballots and shuffles among the lanes of a wave, which run in lockstep and so need no mask."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from gpubuild.api import codegen, rewrite
from gpubuild.api.kernel import BALLOT, READ_LANE

_SOURCE_LANES = {"xor": "xori", "up": "subi", "down": "addi"}


def _ballot(mask: ir.Value, predicate: ir.Value) -> ir.Operation:
    votes = rewrite.create("rocdl.ballot", [predicate], [mask.type]).result
    return rewrite.create("arith.andi", [votes, mask], [mask.type])


def _read(word: ir.Value, lane: ir.Value) -> ir.Operation:
    address = rewrite.compute("shli", lane, 2)
    return rewrite.create("rocdl.ds_bpermute", [address, word], [word.type])


PRIMITIVES: dict[str, Callable[..., ir.Operation]] = {
    BALLOT: _ballot,
    READ_LANE: lambda _mask, word, lane: _read(word, lane),
}


def lower_shuffle(op: ir.Operation, size: int) -> None:
    """Of 32 bits, across the wave. MLIR's own takes a lane below the first for a valid one."""
    (value, offset, _), step = op.operands, _SOURCE_LANES.get(codegen.case_of(op, "mode"))
    with rewrite.before(op):
        lane = rewrite.create("gpu.lane_id", (), [ir.IndexType.get()]).result
        lane = rewrite.cast("index_cast", lane, offset.type)
        source = rewrite.compute(step, lane, offset) if step else offset
        valid = rewrite.compare("ult", source, size)
        word = rewrite.cast("bitcast", value, offset.type)
        moved = _read(word, rewrite.select(valid, source, lane)).result
        rewrite.replace_op(op, [rewrite.cast("bitcast", moved, value.type), valid])
