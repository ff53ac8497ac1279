"""Workarounds for the simplification and lowering of affine expressions."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from functools import partial, reduce

from mlir import ir

from gpubuild.api.ir.arithmetic import compare, compute, select
from gpubuild.api.ir.builders import before, constant, replace_op
from gpubuild.api.ir.queries import ancestors, constant_of, defining_op, users

_Builders = dict[type, Callable[[ir.AffineExpr, ir.AffineExpr], ir.AffineExpr]]
_PLAIN: _Builders = {
    ir.AffineAddExpr: operator.add,
    ir.AffineMulExpr: operator.mul,
    ir.AffineModExpr: operator.mod,
    ir.AffineCeilDivExpr: ir.AffineExpr.get_ceil_div,
    ir.AffineFloorDivExpr: ir.AffineExpr.get_floor_div,
}
_WITH_CEILDIV: _Builders = _PLAIN | {
    ir.AffineFloorDivExpr: lambda left, right: _floor(left, right),
    ir.AffineModExpr: lambda left, right: left - _floor(left, right) * right,
}
_MAPS = ("map", "lowerBoundMap", "upperBoundMap")
MAPPED = tuple(
    f"affine.{name}"
    for name in ("apply", "min", "max", "load", "store", "vector_load", "vector_store", "for")
)
_ARITHMETIC = {ir.AffineAddExpr: "addi", ir.AffineMulExpr: "muli"}
_FOLDS_TO_MOD = r"\(.* floordiv (\w+)\) \* \1 - 1|.* \* \(.* floordiv .*\) - 1"
_MAX_COMPOSED = 8


def floordiv_to_ceildiv(op: ir.Operation) -> None:
    """If other maps would absorb `(e floordiv q) * q - 1` from `op`, write it with a `ceildiv`."""
    if not any(user.name.startswith("affine.") for user in users(op.result)):
        return
    chain: list[ir.Operation] = []
    symbols: dict[ir.Value, int] = {}
    composed = _composed(op, chain, symbols)
    simplified = ir.AffineExpr.simplify_affine_expr(composed, 0, len(symbols))
    if any(
        re.fullmatch(_FOLDS_TO_MOD, str(e)) for e in (_map_of(op).results[0], composed, simplified)
    ):
        for each in chain:
            _rewrite_map(each, "map", _WITH_CEILDIV)


def expand_mod(op: ir.Operation) -> None:
    """Expand each `mod` whose range MLIR might infer from the bounds of an `affine.for`."""
    keys = [key for key in _MAPS if key in op.attributes and " mod " in str(op.attributes[key])]
    if not keys or not any(outer.name == "affine.for" for outer in ancestors(op)):
        return
    later = users(op.result) if op.name == "affine.apply" else []
    is_composed = any(user.name in MAPPED and not _is_linear_access(user) for user in later)
    for key in keys:
        is_divided = any(map(_divides_a_mod, op.attributes[key].value.results))
        if is_composed or is_divided or op.name in ("affine.min", "affine.max", "affine.for"):
            _rewrite_map(op, key, _PLAIN | {ir.AffineModExpr: _WITH_CEILDIV[ir.AffineModExpr]})


def _is_linear_access(op: ir.Operation) -> bool:
    return op.name.endswith(("load", "store")) and not re.search("div | mod ", str(_map_of(op)))


def _divides_a_mod(expression: ir.AffineExpr) -> bool:
    if type(expression) in _ARITHMETIC:
        return _divides_a_mod(expression.lhs) or _divides_a_mod(expression.rhs)
    return type(expression) in _PLAIN and " mod " in str(expression.lhs)


def _rewrite_map(op: ir.Operation, key: str, builders: _Builders) -> None:
    map = op.attributes[key].value
    dimensions = [ir.AffineDimExpr.get(n) for n in range(map.n_dims)]
    inputs = dimensions + [ir.AffineSymbolExpr.get(n) for n in range(map.n_symbols)]
    results = [_rebuilt(result, inputs, map.n_dims, builders) for result in map.results]
    op.attributes[key] = ir.AffineMapAttr.get(ir.AffineMap.get(map.n_dims, map.n_symbols, results))


def _composed(
    op: ir.Operation, chain: list[ir.Operation], symbols: dict[ir.Value, int]
) -> ir.AffineExpr:
    """The result of an `affine.apply`, through the `chain` of those before it, over `symbols`."""
    chain.append(op)
    inputs = []
    for operand in op.operands:
        if (number := constant_of(operand)) is not None:
            inputs.append(ir.AffineConstantExpr.get(number))
        elif (inner := defining_op(operand, op.name)) and len(chain) < _MAX_COMPOSED:
            inputs.append(_composed(inner, chain, symbols))
        else:
            inputs.append(ir.AffineSymbolExpr.get(symbols.setdefault(operand, len(symbols))))
    return _rebuilt(_map_of(op).results[0], inputs, _map_of(op).n_dims, _PLAIN)


def _rebuilt(
    expression: ir.AffineExpr, inputs: list[ir.AffineExpr], dimensions: int, builders: _Builders
) -> ir.AffineExpr:
    if isinstance(expression, ir.AffineConstantExpr):
        return expression
    if (build := builders.get(type(expression))) is None:
        return inputs[_input_of(expression, dimensions)]
    sides = (expression.lhs, expression.rhs)
    return build(*(_rebuilt(side, inputs, dimensions, builders) for side in sides))


def _floor(left: ir.AffineExpr, right: ir.AffineExpr) -> ir.AffineExpr:
    return ir.AffineExpr.get_ceil_div(left - right + 1, right)


def _input_of(expression: ir.AffineExpr, dimensions: int) -> int:
    """The number of the operand that a dimension or a symbol stands for."""
    return int(expression.position + isinstance(expression, ir.AffineSymbolExpr) * dimensions)


def _map_of(op: ir.Operation) -> ir.AffineMap:
    return op.attributes["map"].value


def expand_to_arith(op: ir.Operation) -> None:
    """Compute a map that has a `ceildiv` with ops of `arith`."""
    map = _map_of(op)
    if "ceildiv" in str(map):
        operands = list(op.operands)
        with before(op):
            results = [_emit(result, operands, map.n_dims) for result in map.results]
            combine = partial(compute, "maxsi" if op.name == "affine.max" else "minsi")
            replace_op(op, [reduce(combine, results)])


def _emit(expression: ir.AffineExpr, operands: list[ir.Value], dimensions: int) -> ir.Value:
    if isinstance(expression, ir.AffineConstantExpr):
        return constant(expression.value)
    if isinstance(expression, ir.AffineDimExpr | ir.AffineSymbolExpr):
        return operands[_input_of(expression, dimensions)]
    left, right = (_emit(side, operands, dimensions) for side in (expression.lhs, expression.rhs))
    if name := _ARITHMETIC.get(type(expression)):
        return compute(name, left, right)
    # The divisor is positive.
    rest = compute("remsi", left, right)
    if isinstance(expression, ir.AffineModExpr):
        return select(compare("slt", rest, 0), compute("addi", rest, right), rest)
    predicate, step = ("sgt", 1) if isinstance(expression, ir.AffineCeilDivExpr) else ("slt", -1)
    quotient = compute("divsi", left, right)
    return select(compare(predicate, rest, 0), compute("addi", quotient, step), quotient)
