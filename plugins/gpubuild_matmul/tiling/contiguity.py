"""How `index` values change over some neighbouring points, like Triton's axis information."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from mlir import ir

from gpubuild.api import analysis, frozen, rewrite

# Those that round down only what is not negative, each with whether it gives the remainder.
_TRUNCATING = {"divui": False, "divsi": False, "remui": True, "remsi": True}


@frozen
class Steps:
    """At each point, the value is one multiple of `divisor` plus that point's offset."""

    divisor: int
    offsets: tuple[int, ...]

    @property
    def is_uniform(self) -> bool:
        return len(set(self.offsets)) == 1

    @property
    def constant(self) -> int | None:
        return self.offsets[0] if self.is_uniform and not self.divisor else None

    def plus(self, other: Steps) -> Steps:
        offsets = tuple(a + b for a, b in zip(self.offsets, other.offsets, strict=True))
        return Steps(math.gcd(self.divisor, other.divisor), offsets)

    def times(self, factor: int) -> Steps:
        return Steps(abs(self.divisor * factor), tuple(n * factor for n in self.offsets))

    def divided(self, by: int, is_remainder: bool = False) -> Steps | None:
        """Rounded down. None if that depends on more than is known."""
        if by < 1:
            return None
        if (shared := math.gcd(self.divisor, by)) == by:
            if is_remainder:
                return Steps(0, tuple(n % by for n in self.offsets))
            return Steps(self.divisor // by, tuple(n // by for n in self.offsets))
        if len({n // shared for n in self.offsets}) > 1:
            return None
        if is_remainder:
            return Steps(shared, tuple(n % shared for n in self.offsets))
        return Steps(1, (0,) * len(self.offsets))


def steps_of_group(extents: Sequence[int | None], width: int) -> list[Steps] | None:
    """Those of each dimension, over the positions from a multiple of `width` on."""
    rest, found = Steps(width, tuple(range(width))), []
    for extent in reversed(extents[1:]):
        if rest.is_uniform:
            found.append(rest := Steps(1, (0,) * width))
            continue
        own, outer = (rest.divided(extent or 0, is_remainder) for is_remainder in (True, False))
        if own is None or outer is None:
            return None
        found.append(own)
        rest = outer
    return [rest, *reversed(found)]


class Contiguity:
    """Call it with a value for its `Steps`, or None. Of other types, it knows the uniform ones."""

    def __init__(self, root: ir.Operation, moving: Mapping[ir.Value, Steps], width: int) -> None:
        """Of the values in `root` that no op defines, only those in `moving` change."""
        self.width, self._root, self._uniform = width, root, Steps(1, (0,) * width)
        self._known: dict[ir.Value, Steps | None] = dict(moving)

    def __call__(self, value: ir.Value) -> Steps | None:
        if value not in self._known:
            self._known[value] = self._find(value)
        return self._known[value]

    def _find(self, value: ir.Value) -> Steps | None:
        is_index = isinstance(value.type, ir.IndexType)
        if is_index and (number := rewrite.constant_of(value)) is not None:
            return Steps(0, (number,) * self.width)
        if (op := rewrite.defining_op(value)) is None or not rewrite.is_inside(value, self._root):
            return self._uniform
        if len(operands := [*filter(None, map(self, op.operands))]) < len(op.operands):
            return None
        found = None
        if op.name == "affine.apply":
            map_ = op.attributes["map"].value
            found = self._of_affine(map_.results[0], operands, map_.n_dims)
        elif is_index and len(operands) == 2 and op.name.startswith("arith."):
            found = _of_arith(op, *operands)
        return found or (self._uniform if all(each.is_uniform for each in operands) else None)

    def _of_affine(self, expression: ir.AffineExpr, given: list[Steps], dims: int) -> Steps | None:
        expression = expression.maybe_downcast()
        if isinstance(expression, ir.AffineConstantExpr):
            return Steps(0, (expression.value,) * self.width)
        if isinstance(expression, ir.AffineDimExpr | ir.AffineSymbolExpr):
            first = dims if isinstance(expression, ir.AffineSymbolExpr) else 0
            return given[first + int(expression.position)]
        left, right = (self._of_affine(e, given, dims) for e in (expression.lhs, expression.rhs))
        if left is None or right is None or isinstance(expression, ir.AffineCeilDivExpr):
            return None
        if isinstance(expression, ir.AffineAddExpr):
            return left.plus(right)
        if right.constant is None:
            return None
        if isinstance(expression, ir.AffineMulExpr):
            return left.times(right.constant)
        return left.divided(right.constant, isinstance(expression, ir.AffineModExpr))


def _of_arith(op: ir.Operation, left: Steps, right: Steps) -> Steps | None:
    name = op.name.removeprefix("arith.")
    if name in ("addi", "subi"):
        return left.plus(right.times(1 if name == "addi" else -1))
    if (number := right.constant) is None:
        return None
    if name == "muli":
        return left.times(number)
    if name == "floordivsi":
        return left.divided(number)
    if name == "andi" and (number + 1).bit_count() == 1:
        return left.divided(number + 1, is_remainder=True)
    if analysis.range_of(op.operands[0])[0] < 0:
        return None
    if name in ("shrui", "shrsi") and 0 <= number < 63:
        return left.divided(1 << number)
    return left.divided(number, _TRUNCATING[name]) if name in _TRUNCATING else None
