"""Subscripts as polynomials, so that `i * n + j` can be judged without knowing `n`."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable

from mlir import ir

from gpubuild.api import rewrite

Term = frozenset[ir.Value]
"""A product of different values. That of none is 1."""

_MOST_TERMS = 64


class Polynomial:
    """A sum of terms with integer factors."""

    def __init__(self, terms: Iterable[tuple[Term, int]]) -> None:
        total: Counter[Term] = Counter()
        for term, factor in terms:
            total[term] += factor
        self.terms = {term: factor for term, factor in total.items() if factor}

    @classmethod
    def of(cls, value: ir.Value | int) -> Polynomial:
        number = value if isinstance(value, int) else rewrite.constant_of(value)
        return cls([(Term([value]), 1) if number is None else (Term(), number)])

    @property
    def values(self) -> set[ir.Value]:
        return set().union(*self.terms)

    def __add__(self, other: Polynomial) -> Polynomial:
        return Polynomial([*self.terms.items(), *other.terms.items()])

    def __neg__(self) -> Polynomial:
        return Polynomial((term, -factor) for term, factor in self.terms.items())

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + -other

    def times(self, other: Polynomial) -> Polynomial | None:
        """None if that would square a value."""
        if self.values & other.values:
            return None
        pairs = itertools.product(self.terms.items(), other.terms.items())
        return Polynomial((a | b, m * n) for (a, m), (b, n) in pairs)

    def split(self, value: ir.Value) -> tuple[Polynomial, Polynomial]:
        """What `value` is multiplied by, and what is added to that."""
        slope = Polynomial((term - {value}, n) for term, n in self.terms.items() if value in term)
        return slope, Polynomial(item for item in self.terms.items() if value not in item[0])

    def is_never_negative(self, positive: set[ir.Value]) -> bool:
        """Given that each of `positive` is at least 1."""
        constant = self.terms.get(Term(), 0)
        others = [(term, factor) for term, factor in self.terms.items() if term]
        return all(factor > 0 and term <= positive for term, factor in others) and (
            constant + sum(factor for _, factor in others) >= 0
        )


class Expansions:
    """The polynomial of each `index` value. What is not a sum or a product stands for itself."""

    def __init__(self) -> None:
        self._known: dict[ir.Value, Polynomial] = {}

    def __call__(self, value: ir.Value | int) -> Polynomial:
        if isinstance(value, int):
            return Polynomial.of(value)
        if value not in self._known:
            found = self._expand(value)
            fits = found is not None and len(found.terms) <= _MOST_TERMS
            self._known[value] = found if found is not None and fits else Polynomial.of(value)
        return self._known[value]

    def _expand(self, value: ir.Value) -> Polynomial | None:
        op = rewrite.defining_op(value)
        match op.name if op is not None else None:
            case "arith.addi" | "index.add":
                return self(value.owner.operands[0]) + self(value.owner.operands[1])
            case "arith.subi" | "index.sub":
                return self(value.owner.operands[0]) - self(value.owner.operands[1])
            case "arith.muli" | "index.mul":
                return self(value.owner.operands[0]).times(self(value.owner.operands[1]))
        return None
