"""Whether an index is monotonic in each loop around it, so that the ends of the loop bound it."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.analysis import range_of
from gpubuild_memref.ir import affine


class Slope(NamedTuple):
    sign: int
    """0 if it is not known whether the index rises or falls."""
    is_linear: bool


Slopes: TypeAlias = "Mapping[Hashable, Slope] | None"
"""A slope for each loop that an index depends on. None if it may both rise and fall in one."""

_CASTS = ("index_cast", "index_castu", "casts", "castu", "exts", "extu", "trunc")
_EXTREMES = ("min", "max", "mins", "maxs", "minu", "maxu")
_QUOTIENTS = ("divs", "divu", "floordivs", "ceildivs", "ceildivu", "floordiv", "ceildiv")
_NARROWEST = 32
"""A cast to fewer bits is taken to wrap."""


def rising(loop: Hashable) -> Slopes:
    return {loop: Slope(1, True)}


def covers_a_tile(lower: Slopes, upper: Slopes) -> bool:
    """Whether an inner loop's bounds are a tile's. A triangle's is empty at one end."""
    if lower is None or upper is None:
        return False
    is_clamped = not _is_linear(upper) and all(s.sign < 0 or i in lower for i, s in upper.items())
    return is_clamped or lower == upper


def _is_linear(slopes: Slopes) -> bool:
    return slopes is not None and all(slope.is_linear for slope in slopes.values())


def slopes_of(op: ir.Operation, operands: Sequence[Slopes]) -> Slopes:
    """The slopes of index arithmetic, of a view, or of a check's condition."""
    dialect, _, name = op.name.partition(".")
    name = name.removesuffix("i")
    if all(slopes == {} for slopes in operands):
        return {}
    if op.name in ("affine.apply", "affine.min", "affine.max"):
        layout = op.attributes["map"].value
        return extreme(layout.results, operands[: layout.n_dims], operands[layout.n_dims :])
    if op.name == "affine.linearize_index" and len(op.attributes["static_basis"]):
        return functools.reduce(_sum, operands)
    if name in _CASTS:
        return operands[0] if getattr(op.result.type, "width", 64) >= _NARROWEST else None
    if name == "or" and {} not in operands and not any(map(_is_empty_tile, op.operands, operands)):
        return None  # one alternative may hold at the ends, and hide that the other fails between
    is_logic = name in ("and", "or") and str(op.result.type) == "i1"
    if is_logic or name == "cmp" or dialect in ("memref", "tensor"):
        return _either(operands)
    if len(operands) != 2:
        return None
    return _combined(name, operands, [_sign(*range_of(value)) for value in op.operands])


def extreme(
    expressions: Iterable[ir.AffineExpr], dims: Sequence[Slopes], symbols: Sequence[Slopes]
) -> Slopes:
    """The slopes of the minimum or the maximum of some expressions."""

    def evaluate(expression: ir.AffineExpr) -> Slopes:
        kind, node = affine.parts(expression)
        if kind in ("dim", "symbol"):
            found: Slopes = (dims if kind == "dim" else symbols)[node.position]
            return found
        if kind == "constant":
            return {}
        sides = [affine.parts(side) for side in (node.lhs, node.rhs)]
        signs = [_sign(n.value, n.value) if k == "constant" else 0 for k, n in sides]
        return _combined(kind, [evaluate(node.lhs), evaluate(node.rhs)], signs)

    return functools.reduce(_clamped, map(evaluate, expressions))


def _combined(name: str, operands: Sequence[Slopes], signs: Sequence[int]) -> Slopes:
    left, right = operands
    if left is None or right is None:
        return None
    if name in ("add", "sub"):
        return _sum(left, _scaled(right, 1 if name == "add" else -1))
    if name in _EXTREMES:
        return _clamped(left, right)
    if name == "mul" and left.keys().isdisjoint(right):
        return _sum(_scaled(left, signs[1]), _scaled(right, signs[0]))
    if name in (*_QUOTIENTS, "shl", "shrs", "shru") and not right:
        return _scaled(left, signs[1] if name in _QUOTIENTS else 1, is_linear=name == "shl")
    return None if left or right else {}


def _sign(least: float, most: float) -> int:
    return 1 if least >= 0 else -1 if most <= 0 else 0


def _scaled(slopes: Slopes, sign: int, is_linear: bool = True) -> Slopes:
    if slopes is None:
        return None
    return {loop: Slope(s.sign * sign, s.is_linear and is_linear) for loop, s in slopes.items()}


def _sum(left: Slopes, right: Slopes) -> Slopes:
    if left is None or right is None:
        return None
    found = {**left, **right}
    for loop in left.keys() & right:
        one, other = left[loop], right[loop]
        found[loop] = Slope(one.sign * (one.sign == other.sign), one.is_linear and other.is_linear)
        if not found[loop].sign and not found[loop].is_linear:
            return None
    return found


def _clamped(left: Slopes, right: Slopes) -> Slopes:
    return _sum(_scaled(left, 1, is_linear=False), _scaled(right, 1, is_linear=False))


def _either(operands: Sequence[Slopes]) -> Slopes:
    known = [slopes for slopes in operands if slopes is not None]
    found = {loop: Slope(0, all(map(_is_linear, known))) for slopes in known for loop in slopes}
    return found if len(known) == len(operands) else None


def _is_empty_tile(condition: ir.Value, slopes: Slopes) -> bool:
    """Whether it compares a clamped size with 0, which is so for no tile."""
    op = rewrite.defining_op(condition, "arith.cmpi")
    if op is None or _is_linear(slopes):
        return False
    return rewrite.predicate_of(op) == "eq" and rewrite.constant_of(op.operands[1]) == 0
