"""Samples of the integers that a warp's lanes compute. They guide a choice and prove nothing."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.analysis import Polynomial

WARP = 32

_BINARY: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "min": min,
    "max": max,
    "shl": lambda left, right: left << right % 64,
    "shr": lambda left, right: left >> right % 64,
    "div": lambda left, right: left // (right or 1),
    "floordiv": lambda left, right: left // (right or 1),
    "ceildiv": lambda left, right: -(-left // (right or 1)),
    "rem": lambda left, right: left % (right or 1),
}


class Warp:
    """The first warp of the first block, in one iteration of every loop. An unknown counts as 0."""

    def __init__(self, block: tuple[int, ...], iteration: int) -> None:
        self.block, self.iteration = block, iteration
        self.lanes = range(min(WARP, math.prod(block)))
        self._known: dict[ir.Value, list[int]] = {}

    def total(self, sum: Polynomial) -> list[int]:
        found = [sum.constant for _ in self.lanes]
        for value, factor in sum.coefficients.items():
            found = [a + factor * b for a, b in zip(found, self.of(value), strict=True)]
        return found

    def of(self, value: ir.Value) -> list[int]:
        if value not in self._known:
            found = self._compute(value)
            self._known[value] = [found] * len(self.lanes) if isinstance(found, int) else found
        return self._known[value]

    def _compute(self, value: ir.Value) -> list[int] | int:
        if (number := rewrite.constant_of(value)) is not None:
            return number
        if (op := rewrite.defining_op(value)) is None:
            return self._argument(value)
        dialect, _, name = op.name.partition(".")
        if dialect in ("gpu", "nvvm"):
            return self._register(op)
        if dialect not in ("arith", "index") or not len(op.operands):
            return 0
        operands = [self.of(operand) for operand in op.operands]
        if len(operands) == 1:
            return operands[0]
        if name == "select":
            return [a if chosen else b for chosen, a, b in zip(*operands, strict=True)]
        if name == "cmpi":
            return list(map(getattr(operator, rewrite.predicate_of(op)[-2:]), *operands))
        function = _BINARY.get(name.rstrip("sui"))
        return 0 if function is None else list(map(function, *operands))

    def _argument(self, value: ir.Value) -> list[int] | int:
        loop, number = value.owner.owner.operation, ir.BlockArgument(value).arg_number
        if loop.name != "scf.for":
            return 0
        if number:
            return self.of(loop.operands[number + 2])
        start, step = self.of(loop.operands[0]), self.of(loop.operands[2])
        return [first + self.iteration * stride for first, stride in zip(start, step, strict=True)]

    def _register(self, op: ir.Operation) -> list[int] | int:
        name = op.name.removeprefix("nvvm.read.ptx.sreg.")
        if name in ("gpu.lane_id", "laneid"):
            return list(self.lanes)
        if name.startswith(("gpu.thread_id", "gpu.global_id", "gpu.block_dim", "tid.", "ntid.")):
            letter = str(op.attributes["dimension"])[-2] if name.startswith("gpu.") else name[-1]
            axis = "xyz".index(letter)
            size, stride = self.block[axis], math.prod(self.block[:axis])
            is_size = name.startswith(("gpu.block_dim", "ntid."))
            return size if is_size else [lane // stride % size for lane in self.lanes]
        return WARP if name == "gpu.subgroup_size" else 0
