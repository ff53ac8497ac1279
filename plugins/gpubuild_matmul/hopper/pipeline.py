"""A ring of stages in shared memory. Each has two mbarriers: `full` and `empty`."""

from __future__ import annotations

from typing import NamedTuple

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel import Configuration
from gpubuild.api.rewrite import Number, compare, compute, select
from gpubuild_matmul.hopper import ptx
from gpubuild_matmul.hopper.configuration import BARRIERS, STAGING
from gpubuild_matmul.hopper.operands import SWIZZLE
from gpubuild_matmul.indices import word_of

_SHARED = "#gpu.address_space<workgroup>"


class Position(NamedTuple):
    """A producer's or a consumer's place in the ring."""

    stage: ir.Value
    parity: ir.Value
    """Of the phase to wait for."""


class Pipeline:
    """Dynamic shared memory, aligned for the swizzle, holds the stages, each consumer warp's
    staging buffer, and the mbarriers."""

    def __init__(self, configuration: Configuration) -> None:
        self._rows, columns, _ = configuration.tile
        self._stages, self._warps = configuration.stages, self._rows // 16
        self.stage_bytes = (self._rows + columns) * SWIZZLE
        type = ir.Type.parse(f"memref<?xi8, {_SHARED}>")
        self._memory = rewrite.create("gpu.dynamic_shared_memory", (), [type]).result
        self._start = word_of(rewrite.address_of(self._memory))
        self._staging = self._stages * self.stage_bytes
        self._barriers = compute("addi", self._start, self._staging + self._warps * STAGING)

    def initialize(self, thread: Number) -> None:
        with rewrite.when(thread.equals(0)):
            for stage in map(ptx.word, range(self._stages)):
                ptx.init_barrier(self.full(stage), 1)
                ptx.init_barrier(self.empty(stage), self._warps)
            ptx.emit("fence.proxy.async;")  # TMA reaches the mbarriers through that proxy
        rewrite.create("gpu.barrier")

    def full(self, stage: ir.Value) -> ir.Value:
        return compute("addi", self._barriers, compute("muli", stage, BARRIERS))

    def empty(self, stage: ir.Value) -> ir.Value:
        return compute("addi", self.full(stage), BARRIERS // 2)

    def tiles(self, stage: ir.Value) -> tuple[ir.Value, ir.Value]:
        """The addresses of the left operand's and of the right one's."""
        left = compute("addi", self._start, compute("muli", stage, self.stage_bytes))
        return left, compute("addi", left, self._rows * SWIZZLE)

    def staging(self, warp: Number, element: ir.Type) -> ir.Value:
        type = ir.Type.parse(f"memref<{STAGING // 4}x{element}, {_SHARED}>")
        offset = warp * STAGING + self._staging
        return rewrite.create("memref.view", [self._memory, offset.value], [type]).result

    def advance(self, position: Position) -> Position:
        stage, parity = position
        wraps = compare("eq", stage, self._stages - 1)
        flipped = select(wraps, compute("xori", parity, 1), parity)
        return Position(select(wraps, 0, compute("addi", stage, 1)), flipped)
