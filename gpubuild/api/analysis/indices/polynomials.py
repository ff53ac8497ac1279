"""An index as a linear form, or as a polynomial where values are multiplied, as in `i * n + j`."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

from mlir import ir

from gpubuild.api.ir.indices import Index, compute_index
from gpubuild.api.ir.queries import constant_of, defining_op, mixed_operands, operand_groups

_MAX_TERMS, _MAX_DEPTH = 64, 100


class Term(tuple[Any, ...]):
    """A product of atoms, in any order. That of none is 1. An atom is mostly an `ir.Value`."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and Counter(self) == Counter(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return sum(map(hash, self))


class Polynomial:
    """A sum of terms with integer coefficients, in the order in which they were first added."""

    terms: dict[Term, int]

    def __init__(self, terms: Iterable[tuple[Term, int]] = ()) -> None:
        total: dict[Term, int] = {}
        for term, coefficient in terms:
            total[term] = total.get(term, 0) + coefficient
        self.terms = {term: coefficient for term, coefficient in total.items() if coefficient}

    @classmethod
    def of(cls, atom: Hashable) -> Polynomial:
        """A number, or one atom."""
        return cls([(Term(), atom) if isinstance(atom, int) else (Term([atom]), 1)])

    @property
    def constant(self) -> int:
        return self.terms.get(Term(), 0)

    @property
    def atoms(self) -> list[Any]:
        return list(dict.fromkeys(atom for term in self.terms for atom in term))

    @property
    def coefficients(self) -> dict[Any, int]:
        """For a linear form: the coefficient of each atom."""
        return {term[0]: number for term, number in self.terms.items() if term}

    def split(self, atom: Hashable) -> tuple[Polynomial, Polynomial] | None:
        """What `atom` is multiplied by, and what is added to that. None if it is squared."""
        slope: list[tuple[Term, int]] = []
        rest: list[tuple[Term, int]] = []
        for term, coefficient in self.terms.items():
            others = Term(each for each in term if each not in {atom})
            if len(others) < len(term) - 1:
                return None
            (rest if len(others) == len(term) else slope).append((others, coefficient))
        return Polynomial(slope), Polynomial(rest)

    def emit(self) -> Index:
        """Compute it at the current insertion point. Its atoms must be values."""
        total: Index = 0
        for term, coefficient in self.terms.items():
            if term:
                product = reduce(partial(compute_index, "muli"), [*term, coefficient])
                total = compute_index("addi", total, product)
        return compute_index("addi", total, self.constant)

    def __add__(self, other: Polynomial | int) -> Polynomial:
        other = Polynomial.of(other) if isinstance(other, int) else other
        return Polynomial([*self.terms.items(), *other.terms.items()])

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        if isinstance(other, int):
            return Polynomial((term, n * other) for term, n in self.terms.items())
        pairs = ((a, b) for a in self.terms.items() for b in other.terms.items())
        return Polynomial((Term(a + b), m * n) for (a, m), (b, n) in pairs)

    def __neg__(self) -> Polynomial:
        return self * -1

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self + -other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))


class Quotient(NamedTuple):
    """An atom: a polynomial divided by a positive number, and rounded down."""

    dividend: Polynomial
    divisor: int


class Forms:
    """Call it with an `index` value for its polynomial. What it cannot decompose is an atom.

    So is a value that `stops` holds for. With `products` it decomposes a product of two values,
    and with `quotients` a division by a constant; otherwise the form is linear in values.
    """

    def __init__(
        self,
        stops: Callable[[ir.Value], bool] = lambda value: False,
        *,
        products: bool = False,
        quotients: bool = False,
    ) -> None:
        self._stops, self._products, self._quotients = stops, products, quotients
        self._known: dict[ir.Value, Polynomial] = {}
        self._depth = 0

    def __call__(self, value: ir.Value | int) -> Polynomial:
        if isinstance(value, int):
            return Polynomial.of(value)
        if value not in self._known:
            found, op = None, defining_op(value)
            if (number := constant_of(value)) is not None:
                found = Polynomial.of(number)
            elif op is not None and self._depth < _MAX_DEPTH and not self._stops(value):
                self._depth += 1
                found = self._expand(op, value) if isinstance(value.type, ir.IndexType) else None
                self._depth -= 1
            fits = found is not None and len(found.terms) <= _MAX_TERMS
            self._known[value] = found if found is not None and fits else Polynomial.of(value)
        return self._known[value]

    def apply(self, map: ir.AffineMap, operands: Sequence[ir.Value]) -> list[Polynomial | None]:
        """Each result of an affine map; None for one that it cannot decompose."""
        forms = [self(value) for value in operands]
        return [
            self._affine(each, forms[: map.n_dims], forms[map.n_dims :]) for each in map.results
        ]

    def _expand(self, op: ir.Operation, value: ir.Value) -> Polynomial | None:
        match op.name:
            case "arith.addi" | "index.add":
                return self(op.operands[0]) + self(op.operands[1])
            case "arith.subi" | "index.sub":
                return self(op.operands[0]) - self(op.operands[1])
            case "arith.muli" | "index.mul":
                return self._multiply(self(op.operands[0]), self(op.operands[1]))
            case "arith.shli" | "index.shl":
                bits = constant_of(op.operands[1])
                return (
                    None if bits is None or not 0 <= bits < 63 else self(op.operands[0]) * 2**bits
                )
            case "arith.floordivsi" | "index.floordivs":
                return self._divide(self(op.operands[0]), self(op.operands[1]))
            case "affine.apply":
                return self.apply(op.attributes["map"].value, list(op.operands))[0]
            case "affine.linearize_index":
                return self._linearize(op)
            case "affine.delinearize_index":
                return self._delinearize(op, ir.OpResult(value).result_number)
        return None

    def _affine(
        self, expression: ir.AffineExpr, dimensions: list[Polynomial], symbols: list[Polynomial]
    ) -> Polynomial | None:
        expression = expression.maybe_downcast()
        if isinstance(expression, ir.AffineConstantExpr):
            return Polynomial.of(int(expression.value))
        if isinstance(expression, ir.AffineDimExpr | ir.AffineSymbolExpr):
            forms = dimensions if isinstance(expression, ir.AffineDimExpr) else symbols
            return forms[int(expression.position)]
        left, right = (
            self._affine(e, dimensions, symbols) for e in (expression.lhs, expression.rhs)
        )
        if left is None or right is None:
            return None
        if isinstance(expression, ir.AffineAddExpr):
            return left + right
        if isinstance(expression, ir.AffineMulExpr):
            return self._multiply(left, right)
        if isinstance(expression, ir.AffineCeilDivExpr):
            return self._divide(left + right - 1, right)
        quotient = self._divide(left, right)
        is_remainder = quotient is not None and isinstance(expression, ir.AffineModExpr)
        return left - right * quotient if quotient is not None and is_remainder else quotient

    def _multiply(self, left: Polynomial, right: Polynomial) -> Polynomial | None:
        if left.atoms and right.atoms:
            degree = max(map(len, left.terms)) + max(map(len, right.terms))
            if not self._products or degree > 8:
                return None
        return left * right

    def _divide(self, left: Polynomial, right: Polynomial) -> Polynomial | None:
        if right.atoms or right.constant < 1 or not self._quotients:
            return None
        if not left.atoms:
            return Polynomial.of(left.constant // right.constant)
        return left if right.constant == 1 else Polynomial.of(Quotient(left, right.constant))

    def _linearize(self, op: ir.Operation) -> Polynomial | None:
        indices, given = operand_groups(op)
        basis = mixed_operands(op, "static_basis", given)
        total = self(indices[0])
        for index, size in zip(indices[1:], basis[len(basis) - len(indices) + 1 :], strict=True):
            if (scaled := self._multiply(total, self(size))) is None:
                return None
            total = scaled + self(index)
        return total

    def _delinearize(self, op: ir.Operation, number: int) -> Polynomial | None:
        whole, *given = op.operands
        basis = mixed_operands(op, "static_basis", given)
        sizes = [self(size) for size in basis[len(basis) - len(op.results) + 1 :]]
        if any(size.atoms for size in sizes):
            return None
        own, outer = (
            self._divide(self(whole), Polynomial.of(math.prod(s.constant for s in sizes[first:])))
            for first in (number, max(number - 1, 0))
        )
        if own is None or outer is None or not number:
            return own if outer is not None else None
        return own - outer * sizes[number - 1]
