"""Votes and moves between the lanes of a wave, which run in step and so need no mask."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from gpubuild.api import rewrite

_STEPS = {"xor": "arith.xori", "up": "arith.subi", "down": "arith.addi"}
_BELOW = "6 : i64"  # arith's `ult`


def _ballot(lanes: ir.Value, holds: ir.Value) -> ir.Operation:
    votes = rewrite.create("rocdl.ballot", [holds], [lanes.type]).result
    return rewrite.create("arith.andi", [votes, lanes], [lanes.type])


def _read(word: ir.Value, lane: ir.Value) -> ir.Operation:
    address = rewrite.create("arith.shli", [lane, rewrite.constant(2, lane.type)], [lane.type])
    return rewrite.create("rocdl.ds_bpermute", [address.result, word], [word.type])


PRIMITIVES: dict[str, Callable[..., ir.Operation]] = {
    "gpubuild_ballot": _ballot,
    "gpubuild_read_lane": lambda _lanes, word, lane: _read(word, lane),
}


def lower_shuffle(op: ir.Operation, size: int) -> None:
    """Of 32 bits, across the wave. MLIR's own takes a lane below the first for a valid one."""
    value, offset, _ = op.operands
    word, mode = offset.type, str(op.attributes["mode"]).split()[-1].rstrip(">")

    def make(name: str, *operands: ir.Value, type: ir.Type = word) -> ir.Value:
        return rewrite.create(name, operands, [type]).result

    with rewrite.before(op):
        lane = make("arith.index_cast", make("gpu.lane_id", type=ir.IndexType.get()))
        source = make(_STEPS[mode], lane, offset) if mode in _STEPS else offset
        bounds = [source, rewrite.constant(size, word)]
        valid = rewrite.create("arith.cmpi", bounds, [op.results[1].type], predicate=_BELOW).result
        moved = _read(make("arith.bitcast", value), make("arith.select", valid, source, lane))
        result = make("arith.bitcast", moved.result, type=value.type)
    rewrite.replace_op(op, [result, valid])
