"""Affine expressions: their values, their ranges, and whether they are linear."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild_memref.ir import indices
from gpubuild_memref.ir.indices import Index

_KINDS = {
    ir.AffineDimExpr: "dim",
    ir.AffineSymbolExpr: "symbol",
    ir.AffineConstantExpr: "constant",
    ir.AffineAddExpr: "add",
    ir.AffineMulExpr: "mul",
    ir.AffineModExpr: "mod",
    ir.AffineFloorDivExpr: "floordiv",
    ir.AffineCeilDivExpr: "ceildiv",
}


def parts(expression: ir.AffineExpr) -> tuple[str, ir.AffineExpr]:
    node = expression.maybe_downcast()
    return _KINDS[type(node)], node


def _nodes(expression: ir.AffineExpr) -> list[tuple[str, ir.AffineExpr]]:
    kind, node = parts(expression)
    is_leaf = kind in ("dim", "symbol", "constant")
    return [(kind, node), *(() if is_leaf else _nodes(node.lhs) + _nodes(node.rhs))]


def dimensions(expression: ir.AffineExpr) -> list[int]:
    """The positions of the dimensions that it uses."""
    return sorted({node.position for kind, node in _nodes(expression) if kind == "dim"})


def is_linear(expression: ir.AffineExpr) -> bool:
    return not any(
        kind in ("mod", "floordiv", "ceildiv") and any(k == "dim" for k, _ in _nodes(node))
        for kind, node in _nodes(expression)
    )


def divides_by_zero(expression: ir.AffineExpr) -> bool:
    """Whether it divides by zero or by a negative number, which MLIR leaves undefined."""
    divisors = (n.rhs for kind, n in _nodes(expression) if kind in ("mod", "floordiv", "ceildiv"))
    return any(kind == "constant" and n.value <= 0 for kind, n in map(parts, divisors))


def evaluate(
    expression: ir.AffineExpr,
    dims: Sequence[Index],
    symbols: Sequence[Index],
    *,
    signed: bool = True,
) -> Index:
    """Without `signed`, no dimension or symbol is negative, which makes division cheaper."""
    kind, node = parts(expression)
    if kind in ("dim", "symbol"):
        return (dims if kind == "dim" else symbols)[node.position]
    if kind == "constant":
        return node.value
    left, right = (evaluate(side, dims, symbols, signed=signed) for side in (node.lhs, node.rhs))
    signed = signed or any(k == "constant" and n.value < 0 for k, n in _nodes(node))
    return _apply(kind, left, right, signed)


def _apply(kind: str, left: Index, right: Index, signed: bool = True) -> Index:
    if kind in ("add", "mul"):
        return (indices.add if kind == "add" else indices.multiply)(left, right)
    if kind == "ceildiv":
        left = indices.add(left, indices.subtract(right, 1))
    return (indices.remainder if kind == "mod" else indices.divide)(left, right, signed=signed)


def apply(map: ir.AffineMap, operands: Sequence[Index]) -> list[Index]:
    dims, symbols = operands[: map.n_dims], operands[map.n_dims :]
    return [evaluate(result, dims, symbols) for result in map.results]


def span(
    expression: ir.AffineExpr, sizes: Sequence[Index], symbols: Sequence[Index]
) -> tuple[Index, Index]:
    """The least and the greatest value over a shape. A `mod` always takes its whole range."""
    kind, node = parts(expression)
    if kind == "dim":
        return 0, indices.subtract(sizes[node.position], 1)
    if kind in ("symbol", "constant"):
        return (evaluate(expression, (), symbols),) * 2
    left, right = span(node.lhs, sizes, symbols), span(node.rhs, sizes, symbols)
    if kind == "mod":
        return 0, indices.subtract(right[1], 1)
    if kind == "mul" and isinstance(right[0], int) and right[0] < 0:
        left = left[1], left[0]
    return _apply(kind, left[0], right[0]), _apply(kind, left[1], right[1])


def slope(expression: ir.AffineExpr, axis: int, symbols: Sequence[Index]) -> Index:
    """How much a linear expression grows with each step along a dimension."""
    kind, node = parts(expression)
    if kind == "add":
        return indices.add(slope(node.lhs, axis, symbols), slope(node.rhs, axis, symbols))
    if kind == "mul":
        for varying, factor in ((node.lhs, node.rhs), (node.rhs, node.lhs)):
            if any(k == "dim" for k, _ in _nodes(varying)):
                return indices.multiply(
                    slope(varying, axis, symbols), evaluate(factor, (), symbols)
                )
    return int(kind == "dim" and node.position == axis)


def compiled(expression: ir.AffineExpr) -> Callable[[Sequence[int]], Index]:
    """An expression with no symbols, as a function that is quick to call many times."""
    kind, node = parts(expression)
    if kind == "dim":
        return operator.itemgetter(node.position)
    if kind == "constant":
        number = node.value
        return lambda _: number
    left, right = compiled(node.lhs), compiled(node.rhs)
    return lambda at: _apply(kind, left(at), right(at))
