"""`gpu.warp_execute_on_lane_0`: a branch, with shuffles that move values to lane 0 and back.

A vector that is longer inside the region than outside is *distributed*: each lane has one tile of
it, and the tiles follow each other in row-major order.
"""

from __future__ import annotations

import itertools
from typing import Any

from mlir import ir

from gpubuild.api import BuildError, rewrite
from gpubuild.api.rewrite import compare, compute, select
from gpubuild_lower import values
from gpubuild_lower.subgroups import lanes
from gpubuild_lower.values import integer


class _Warp:
    """The op's lanes. They may be a part of the subgroup, and other parts may be elsewhere."""

    def __init__(self, op: ir.Operation, size: int) -> None:
        self.count = op.attributes["warp_size"].value
        self.lane = rewrite.cast("index_cast", op.operands[0], integer(32))
        self._first = compute("subi", lanes.lane_id(), self.lane)
        members = rewrite.constant((1 << self.count) - 1, integer(size))
        self._members = compute("shli", members, values.resize(self._first, size))

    def read(self, value: ir.Value, lane: int) -> ir.Value:
        return lanes.read_lane(self._members, value, compute("addi", self._first, lane))

    def gather(self, tile: ir.Value, type: ir.Type) -> ir.Value:
        if tile.type == type:
            return tile
        whole = rewrite.constant(0, type)
        for lane, offsets in enumerate(_tile_offsets(type, tile.type)):
            operands, strides = [self.read(tile, lane), whole], str([1] * type.rank)
            whole = rewrite.create(
                "vector.insert_strided_slice", operands, [type], offsets=offsets, strides=strides
            ).result
        return whole

    def distribute(self, whole: ir.Value, type: ir.Type) -> ir.Value:
        whole = self.read(whole, 0)
        if whole.type == type:
            return whole
        shape: dict[str, Any] = {"sizes": str(list(type.shape)), "strides": str([1] * type.rank)}
        mine, *others = (
            rewrite.create(
                "vector.extract_strided_slice", [whole], [type], offsets=at, **shape
            ).result
            for at in _tile_offsets(whole.type, type)
        )
        for lane, tile in enumerate(others, 1):
            mine = select(compare("eq", self.lane, lane), tile, mine)
        return mine


def _tile_offsets(whole: ir.Type, tile: ir.Type) -> list[str]:
    """The offsets of each lane's tile."""
    axes = (range(0, size, step) for size, step in zip(whole.shape, tile.shape, strict=True))
    return [str(list(corner)) for corner in itertools.product(*axes)]


def expand(op: ir.Operation, size: int, target: str) -> None:
    block, count = op.regions[0].blocks[0], op.attributes["warp_size"].value
    arguments = list(zip(list(op.operands)[1:], block.arguments, strict=True))
    if count > size and (len(op.results) or any(a.type != b.type for a, b in arguments)):
        message = f"`{op.name}` moves values among {count} lanes, but a warp of {target} has {size}"
        raise BuildError(message, at=op, help=f"distribute over {size} lanes, or fewer")

    with rewrite.before(op):
        warp, types = _Warp(op, size), [v.type for v in rewrite.body_ops(block)[-1].operands]
        inputs = [warp.gather(tile, argument.type) for tile, argument in arguments]
        arms = (lambda: rewrite.inline_block(block, inputs)), (lambda: list(map(_zero, types)))
        wholes = rewrite.branch(compare("eq", warp.lane, 0), types, *arms)
        results = [warp.distribute(*pair) for pair in zip(wholes, op.results.types, strict=True)]
    rewrite.replace_op(op, results)


def _zero(type: ir.Type) -> ir.Value:
    """Not poison, which would spread from each lane that takes part in a shuffle."""
    if isinstance(values.element_of(type), ir.IntegerType | ir.FloatType | ir.IndexType):
        return rewrite.constant(0, type)
    return rewrite.create("ub.poison", (), [type]).result
