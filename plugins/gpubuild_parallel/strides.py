"""Which dimension of a nest neighbouring threads should differ in."""

from __future__ import annotations

import math
from collections.abc import Sequence

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.kernel import Nest
from gpubuild.api.rewrite import is_inside

_FAR = 1024.0  # the guess for a size or a stride that is not known
_APART = 32.0  # from this many elements on, each thread needs a memory transaction of its own
_PER_LOOP = 16.0  # the guess for how often a loop repeats an access
_PER_WRITE = 1.25
_DEEPEST = 64
_ACCESSES = (
    *("memref.load", "memref.store", "memref.atomic_rmw", "vector.load", "vector.store"),
    *("vector.transfer_read", "vector.transfer_write"),
)
_SAME_PACE = (
    *("index_cast", "index_castui", "casts", "castu", "extsi", "extui", "trunci"),
    *("remsi", "remui", "minsi", "minui", "maxsi", "maxui", "andi"),
)


class Strides:
    def __init__(self, nest: Nest) -> None:
        self._accesses: list[tuple[float, ir.Value, list[ir.Value]]] = []
        for op in rewrite.find(nest.root, *_ACCESSES):
            operands = list(op.operands)
            at = next(n for n, value in enumerate(operands) if rewrite.is_memref(value.type))
            if analysis.is_allocation(memref := operands[at]) and is_inside(memref, nest.root):
                continue
            around = list(rewrite.ancestors(op))
            repeats = any(outer.name == "scf.for" for outer in around[: around.index(nest.root)])
            weight = (_PER_LOOP if repeats else 1) * (_PER_WRITE if at else 1)
            self._accesses.append((weight, memref, operands[at + 1 : at + 1 + memref.type.rank]))

    def cost(self, variable: ir.Value, cap: float = _APART) -> float:
        """The traffic that threads cause when they differ in `variable`."""
        pace = _Pace(variable)
        steps = ((w, abs(pace.address(memref, at))) for w, memref, at in self._accesses)
        return sum(weight * min(step, cap) for weight, step in steps) or math.inf

    @staticmethod
    def step(access: ir.Operation, variable: ir.Value) -> float:
        """About how many elements a `memref.load` or a `memref.store` moves with `variable`."""
        memref, *at = list(access.operands)[access.name == "memref.store" :]
        return abs(_Pace(variable).address(memref, at))

    def order(self, variables: Sequence[ir.Value], sizes: Sequence[int | None]) -> list[int]:
        """The numbers of the dimensions, from the slowest to the fastest."""
        moving = [n for n, size in enumerate(sizes) if size != 1]
        if len(moving) > 1:
            fastest = min(reversed(moving), key=lambda n: self.cost(variables[n]))
            moving.sort(key=lambda n: (n == fastest, -self.cost(variables[n], math.inf)))
        return [n for n in range(len(sizes)) if n not in moving] + moving


class _Pace:
    """About how much values change when one variable grows by one."""

    def __init__(self, variable: ir.Value) -> None:
        self._known: dict[ir.Value, float] = {variable: 1.0}

    def address(
        self, memref: ir.Value, indices: Sequence[ir.Value | None], depth: int = 0
    ) -> float:
        strides = zip(indices, _strides(memref.type), strict=True)
        moved = sum(self.of(index, depth) * step for index, step in strides if index is not None)
        return moved + self.of(memref, depth)

    def of(self, value: ir.Value, depth: int = 0) -> float:
        if value not in self._known:
            self._known[value] = self._find(value, depth + 1) if depth < _DEEPEST else 0.0
        return self._known[value]

    def _find(self, value: ir.Value, depth: int) -> float:
        if (op := rewrite.defining_op(value)) is None:
            owner = value.owner.owner.operation
            is_counter = owner.name == "scf.for" and value == value.owner.arguments[0]
            return self.of(owner.operands[0], depth) if is_counter else 0.0
        if op.name == "memref.subview":
            given, unknown = iter(rewrite.operand_groups(op)[1]), ir.ShapedType.get_dynamic_size()
            offsets = [
                next(given) if n == unknown else None for n in op.attributes["static_offsets"]
            ]
            return self.address(op.operands[0], offsets, depth)
        paces = [self.of(operand, depth) for operand in op.operands]
        if not any(paces):
            return 0.0
        name = op.name.partition(".")[2]
        sizes = [_FAR if (n := rewrite.constant_of(v)) is None else n for v in op.operands]
        if name in ("addi", "add") or rewrite.view_source(value) is not None:
            return sum(paces)
        if name in ("subi", "sub"):
            return paces[0] - paces[1]
        if name in ("muli", "mul"):
            return paces[0] * sizes[1] + paces[1] * sizes[0]
        if name == "shli":
            return paces[0] * 2.0 ** min(sizes[1], 32)
        if "div" in name and sizes[1]:
            return paces[0] / sizes[1]
        if name == "select":
            return max(paces[1:], key=abs)
        return max(paces, key=abs) if name in _SAME_PACE else _FAR


def _strides(type: ir.Type) -> list[float]:
    """Those that are not known are taken to be row-major, and behind those that are."""
    layout = rewrite.describe_type(type)
    stated = layout.strides or [None] * type.rank
    strides: list[float] = []
    behind = _FAR if 1 in stated else 1.0
    for size, stride in zip(reversed(layout.shape or ()), reversed(stated), strict=False):
        strides.insert(0, behind if stride is None else stride)
        behind *= size or _FAR
    return strides + [_FAR] * (type.rank - len(strides))
