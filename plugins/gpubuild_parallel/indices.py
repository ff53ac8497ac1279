"""Index arithmetic that is done at build time where it can be, and emitted where it cannot."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable
from typing import TypeAlias

from mlir import ir

from gpubuild.api import rewrite

Flag: TypeAlias = "bool | ir.Value"
"""A truth that is known, or an `i1` value."""

_FLOAT_PREDICATES = (
    *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"),
)
_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")


class Index:
    """A number or an `index` value. Ops go to the current insertion point."""

    def __init__(self, of: Index | int | ir.Value) -> None:
        self._of: int | ir.Value = of._of if isinstance(of, Index) else of
        self.known: int | None = (
            self._of if isinstance(self._of, int) else rewrite.constant_of(self._of)
        )

    @property
    def value(self) -> ir.Value:
        return self._of if self.known is None else rewrite.constant(self.known)

    def __add__(self, other: Index | int) -> Index:
        if self.known == 0:
            return Index(other)
        return self if Index(other).known == 0 else self._apply("addi", operator.add, other)

    def __sub__(self, other: Index | int) -> Index:
        return self if Index(other).known == 0 else self._apply("subi", operator.sub, other)

    def __mul__(self, other: Index | int) -> Index:
        other = Index(other)
        if self.known == 1 or other.known == 0:
            return other
        if other.known == 1 or self.known == 0:
            return self
        return self._apply("muli", operator.mul, other)

    def __floordiv__(self, other: Index | int) -> Index:
        """For numbers that are not negative."""
        return self if Index(other).known == 1 else self._apply("divui", operator.floordiv, other)

    def __or__(self, other: Index | int) -> Index:
        return self._apply("ori", operator.or_, other)

    def at_least(self, other: Index | int) -> Index:
        return self._apply("maxsi", max, other)

    def at_most(self, other: Index | int) -> Index:
        return self._apply("minsi", min, other)

    def below(self, other: Index | int) -> Flag:
        return self._test("slt", operator.lt, Index(other))

    def equals(self, other: Index | int) -> Flag:
        return self._test("eq", operator.eq, Index(other))

    def _apply(self, name: str, fold: Callable[[int, int], int], other: Index | int) -> Index:
        other = Index(other)
        if self.known is not None and other.known is not None:
            return Index(fold(self.known, other.known))
        return Index(arithmetic(f"arith.{name}", self.value, other.value))

    def _test(self, predicate: str, fold: Callable[[int, int], bool], other: Index) -> Flag:
        if self.known is not None and other.known is not None:
            return fold(self.known, other.known)
        return compare(predicate, self.value, other.value)


def product(factors: Iterable[Index]) -> Index:
    return functools.reduce(operator.mul, factors, Index(1))


def size_of(memref: ir.Value, dimension: int) -> Index:
    if not memref.type.is_dynamic_dim(dimension):
        return Index(memref.type.shape[dimension])
    operands = [memref, rewrite.constant(dimension)]
    return Index(rewrite.create("memref.dim", operands, [ir.IndexType.get()]).result)


def choose(condition: Flag, yes: Index | int, no: Index | int) -> Index:
    yes, no = Index(yes), Index(no)
    if isinstance(condition, bool):
        return yes if condition else no
    if yes.known is not None and yes.known == no.known:
        return yes
    return Index(select(condition, yes.value, no.value))


def both(first: Flag, second: Flag) -> Flag:
    if isinstance(first, bool):
        return first and second
    return both(second, first) if isinstance(second, bool) else _logic("andi", first, second)


def either(first: Flag, second: Flag) -> Flag:
    if isinstance(first, bool):
        return first or second
    return either(second, first) if isinstance(second, bool) else _logic("ori", first, second)


def negated(flag: Flag) -> Flag:
    if isinstance(flag, bool):
        return not flag
    return _logic("xori", flag, rewrite.constant(1, flag.type))


def _logic(name: str, left: ir.Value, right: ir.Value) -> ir.Value:
    return arithmetic(f"arith.{name}", left, right)


def arithmetic(name: str, *operands: ir.Value) -> ir.Value:
    """An op whose result has the type of its last operand."""
    return rewrite.create(name, operands, [operands[-1].type]).result


def select(condition: ir.Value, yes: ir.Value, no: ir.Value) -> ir.Value:
    return arithmetic("arith.select", condition, yes, no)


def cast(name: str, value: ir.Value, type: ir.Type) -> ir.Value:
    return value if value.type == type else rewrite.create(f"arith.{name}", [value], [type]).result


def compare(predicate: str, left: ir.Value, right: ir.Value) -> ir.Value:
    is_float = isinstance(left.type, ir.FloatType)
    number = (_FLOAT_PREDICATES if is_float else _PREDICATES).index(predicate)
    name, bit = "arith.cmpf" if is_float else "arith.cmpi", ir.IntegerType.get_signless(1)
    attribute = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), number)
    return rewrite.create(name, [left, right], [bit], predicate=attribute).result


def predicate_of(op: ir.Operation) -> str:
    names = _FLOAT_PREDICATES if op.name == "arith.cmpf" else _PREDICATES
    return names[int(op.attributes["predicate"].value)]
