"""Index arithmetic that is done at build time where it can be, and emitted where it cannot."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Flag

SMALL = 2**31
"""Positions below this leave room in 32 bits for the threads that overshoot them."""


class Index:
    """A number or an `index` value. Ops go to the current insertion point."""

    def __init__(self, of: Index | int | ir.Value) -> None:
        self._of: int | ir.Value = of._of if isinstance(of, Index) else of
        self.known: int | None = (
            self._of if isinstance(self._of, int) else rewrite.constant_of(self._of)
        )

    @property
    def folded(self) -> rewrite.Index:
        return self._of if self.known is None else self.known

    @property
    def value(self) -> ir.Value:
        return rewrite.index_value(self.folded)

    def __add__(self, other: Index | int) -> Index:
        return self._apply("addi", other)

    def __sub__(self, other: Index | int) -> Index:
        return self._apply("subi", other)

    def __mul__(self, other: Index | int) -> Index:
        return self._apply("muli", other)

    def __floordiv__(self, other: Index | int) -> Index:
        """For numbers that are not negative."""
        return self._apply("divui", other)

    def __or__(self, other: Index | int) -> Index:
        return self._apply("ori", other)

    def at_least(self, other: Index | int) -> Index:
        return self._apply("maxsi", other)

    def at_most(self, other: Index | int) -> Index:
        return self._apply("minsi", other)

    def below(self, other: Index | int) -> Flag:
        return rewrite.compare_indices("slt", self.folded, Index(other).folded)

    def equals(self, other: Index | int) -> Flag:
        return rewrite.compare_indices("eq", self.folded, Index(other).folded)

    def _apply(self, name: str, other: Index | int) -> Index:
        return Index(rewrite.compute_index(name, self.folded, Index(other).folded))


def product(factors: Iterable[Index]) -> Index:
    return functools.reduce(operator.mul, factors, Index(1))


def size_of(memref: ir.Value, dimension: int) -> Index:
    return Index(rewrite.size_of(memref, dimension))


def choose(condition: Flag, yes: Index | int, no: Index | int) -> Index:
    yes, no = Index(yes), Index(no)
    if isinstance(condition, bool):
        return yes if condition else no
    if yes.known is not None and yes.known == no.known:
        return yes
    return Index(rewrite.select(condition, yes.value, no.value))


def both(first: Flag, second: Flag) -> Flag:
    return rewrite.all_of([first, second])


def either(first: Flag, second: Flag) -> Flag:
    return rewrite.any_of([first, second])


def negated(flag: Flag) -> Flag:
    return not flag if isinstance(flag, bool) else rewrite.compute("xori", flag, 1)
