"""The values that an integer can take, as far as the ops that compute it show."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

from mlir import ir

from gpubuild.api.analysis.control.inductions import AffineBound, induction_of
from gpubuild.api.ir.queries import (
    ancestors,
    constant_of,
    defining_op,
    mixed_operands,
    operand_groups,
)

Range = tuple[float, float]
_Choice = Callable[[Iterable[float]], float]
_ANY: Range = (-math.inf, math.inf)
_MAX_THREADS = 1024
_MAX_DEPTH = 16
_HUGE = 2**48
"""An end beyond this bounds no size or position."""


def _product(a: Range, b: Range) -> Range:
    corners = [x * y if x and y else 0 for x in a for y in b]
    return min(corners), max(corners)


def _quotient(a: Range, b: Range, rounds_up: bool = False) -> Range:
    if a[0] < 0 or b[0] < 1:
        return _ANY
    return 0, a[1] if math.isinf(a[1]) else -(-a[1] // b[0]) if rounds_up else a[1] // b[0]


def _clamp(choose: _Choice, a: Range, b: Range) -> Range:
    """Unlike a size, a value of which nothing is known may fill its 64 bits."""
    lows, highs = zip(*((-(2**63), 2**63 - 1) if r == _ANY else r for r in (a, b)), strict=True)
    return choose(lows), choose(highs)


def _least_unsigned(a: Range, b: Range) -> Range:
    highs = [high for low, high in (a, b) if low >= 0]
    return (0, min(highs)) if highs else _ANY


_BINARY: dict[str, Callable[[Range, Range], Range]] = {
    "add": lambda a, b: (a[0] + b[0], a[1] + b[1]),
    "sub": lambda a, b: (a[0] - b[1], a[1] - b[0]),
    "mul": _product,
    "mins": lambda a, b: _clamp(min, a, b),
    "maxs": lambda a, b: _clamp(max, a, b),
    "rems": lambda a, b: (0 if a[0] >= 0 else 1 - b[1], b[1] - 1) if b[0] > 0 else _ANY,
    **dict.fromkeys(("remu", "mod"), lambda _, b: (0, b[1] - 1) if b[0] > 0 else _ANY),
    **dict.fromkeys(("minu", "and"), _least_unsigned),
    **dict.fromkeys(("divu", "divs", "floordivs", "floordiv"), _quotient),
    **dict.fromkeys(("ceildivu", "ceildivs", "ceildiv"), lambda a, b: _quotient(a, b, True)),
}


def range_of(value: int | ir.Value) -> Range:
    """Its least and its greatest value as a signed number. Either may be infinite."""
    if isinstance(value, int):
        return value, value
    least, most = _range(value, 0)
    if least == most:
        return least, most
    return least if least > -_HUGE else -math.inf, most if most < _HUGE else math.inf


def _range(value: ir.Value, depth: int) -> Range:
    if (known := constant_of(value)) is not None:
        return known, known
    if depth > _MAX_DEPTH:
        return _ANY
    if (op := defining_op(value)) is None:
        if (induction := induction_of(value)) is None:
            return _ANY
        first, end = _bound(induction.lower, max, depth), _bound(induction.upper, min, depth)
        step, stride = _bound(induction.step, max, depth)
        if first[0] == first[1] and 0 < step == stride and math.isfinite(end[1]):
            return first[0], end[1] - 1 - (end[1] - 1 - first[0]) % step
        return first[0], end[1] - 1
    dialect, _, name = op.name.partition(".")
    if op.name in ("gpu.thread_id", "gpu.block_dim"):
        return 0, _threads(op) - (name == "thread_id")
    if op.name == "linalg.index":
        return 0, math.inf
    if op.name in ("memref.dim", "tensor.dim"):
        return _size(op.operands[0], constant_of(op.operands[1]), depth + 1)
    if dialect not in ("arith", "index", "affine") or name.endswith("load") or len(op.regions):
        return _ANY
    # Each further operand costs depth, which keeps the search small where values are shared.
    unknown = sum(constant_of(operand) is None for operand in op.operands)
    operands = [_range(operand, depth + max(unknown, 1)) for operand in op.operands]
    if op.name in ("affine.apply", "affine.min", "affine.max"):
        map = op.attributes["map"].value
        dims, symbols = operands[: map.n_dims], operands[map.n_dims :]
        return _extreme(map.results, dims, symbols, max if name == "max" else min)
    if name == "delinearize_index":
        return _delinearized(op, ir.OpResult(value).result_number, operands[0])
    if name == "select":
        return min(operands[1][0], operands[2][0]), max(operands[1][1], operands[2][1])
    if name in ("index_cast", "casts", "extsi", "trunci"):
        return _narrow(operands[0], value.type)
    if name in ("index_castui", "castu", "extui"):
        whole = 0, 2 ** _width(op.operands[0].type) - 1
        return _narrow(operands[0] if operands[0][0] >= 0 else whole, value.type)
    combine = _BINARY.get(name.removesuffix("i"))
    return _narrow(combine(*operands), value.type) if combine else _ANY


def _delinearized(op: ir.Operation, number: int, whole: Range) -> Range:
    """The range of a result of `affine.delinearize_index`. The first is not reduced."""
    basis = list(op.attributes["static_basis"])
    inner = basis[len(basis) - len(op.results) + 1 :]
    if any(size <= 0 for size in inner):
        return _ANY
    return (0, inner[number - 1] - 1) if number else _quotient(whole, (math.prod(inner),) * 2)


def _width(type: ir.Type) -> int:
    return int(getattr(getattr(type, "element_type", type), "width", 64))


def _narrow(found: Range, type: ir.Type) -> Range:
    """A value that may wrap can be anything. Sizes and positions are taken not to fill 64 bits."""
    half = 2 ** (_width(type) - 1)
    ends = [end for end in found if math.isfinite(end) or half < 2**63]
    return found if all(-half <= end < half for end in ends) else _ANY


def _bound(bound: int | ir.Value | AffineBound, choose: _Choice, depth: int) -> Range:
    if not isinstance(bound, AffineBound):
        return (bound, bound) if isinstance(bound, int) else _range(bound, depth + 1)
    dims, symbols = ([_range(v, depth + 1) for v in side] for side in (bound.dims, bound.symbols))
    return _extreme(bound.expressions, dims, symbols, choose)


def _extreme(
    expressions: Iterable[ir.AffineExpr], dims: list[Range], symbols: list[Range], choose: _Choice
) -> Range:
    lows, highs = zip(*(_of_expression(e, dims, symbols) for e in expressions), strict=True)
    return choose(lows), choose(highs)


def _of_expression(expression: ir.AffineExpr, dims: list[Range], symbols: list[Range]) -> Range:
    node = expression.maybe_downcast()
    if isinstance(node, ir.AffineDimExpr | ir.AffineSymbolExpr):
        found: Range = (dims if isinstance(node, ir.AffineDimExpr) else symbols)[node.position]
        return found
    if isinstance(node, ir.AffineConstantExpr):
        return node.value, node.value
    combine = _BINARY[type(node).__name__.removeprefix("Affine").removesuffix("Expr").lower()]
    return combine(*(_of_expression(side, dims, symbols) for side in (node.lhs, node.rhs)))


def _threads(op: ir.Operation) -> int:
    function = next(outer for outer in ancestors(op) if outer.name.endswith(".func"))
    if "known_block_size" not in function.attributes:
        return _MAX_THREADS
    axis = "xyz".index(str(op.attributes["dimension"])[-2])
    return int(function.attributes["known_block_size"][axis])


def _size(memref: ir.Value, axis: int | None, depth: int) -> Range:
    if axis is not None and (op := defining_op(memref, "memref.subview")):
        sizes = mixed_operands(op, "static_sizes", operand_groups(op)[2])
        if len(sizes) == memref.type.rank:
            size = sizes[axis]
            return (size, size) if isinstance(size, int) else _range(size, depth)
    return 0, math.inf
