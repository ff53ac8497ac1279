"""Proving that linear constraints have no solution in integers.

Equations are solved exactly. Inequalities go through Fourier-Motzkin elimination, rounded to
integers at each step, so "no solution" is always true and "perhaps one" is not always.
"""

from __future__ import annotations

import math

Row = dict[int, int]
"""The coefficient of each variable, by its number. That of `ONE` is the constant."""

ONE = 0
_MAX_ROWS = 400


def is_unsolvable(equations: list[Row], inequalities: list[Row]) -> bool:
    """Whether no integers make each equation 0 and each inequality at least 0."""
    equations = list(equations)
    while equations:
        row = equations.pop()
        divisor = math.gcd(*(n for variable, n in row.items() if variable != ONE))
        if row.get(ONE, 0) % divisor if divisor else row.get(ONE, 0):
            return True
        if not divisor:
            continue
        row = {variable: n // divisor for variable, n in row.items()}
        pivot = min((v for v in row if v != ONE), key=lambda variable: abs(row[variable]))
        if abs(row[pivot]) == 1:
            shift = {variable: -n * row[pivot] for variable, n in row.items()}
        else:  # A change of variable, which is a step of Euclid's algorithm on the coefficients.
            shift = {v: -(n // row[pivot]) for v, n in row.items() if v != pivot}
            equations.append(row)
        equations, inequalities = (
            [_combine(each, 1, shift, each[pivot]) if pivot in each else each for each in rows]
            for rows in (equations, inequalities)
        )
    return _is_empty(inequalities)


def _is_empty(rows: list[Row]) -> bool:
    while len(rows) <= _MAX_ROWS:
        tightest: dict[frozenset[tuple[int, int]], int] = {}
        signs: dict[int, list[int]] = {}
        for row in rows:
            constant = row.get(ONE, 0)
            if not (divisor := math.gcd(*(n for v, n in row.items() if v != ONE))):
                if constant < 0:
                    return True
                continue
            key = frozenset((v, n // divisor) for v, n in row.items() if v != ONE)
            tightest[key] = min(constant // divisor, tightest.get(key, constant // divisor))
        rows = [dict(key) | {ONE: constant} for key, constant in tightest.items()]
        for key in tightest:
            for variable, n in key:
                signs.setdefault(variable, [0, 0])[n > 0] += 1
        if not signs:
            return False
        pivot = min(signs, key=lambda variable: (math.prod(signs[variable]), variable))
        lower = [row for row in rows if row.get(pivot, 0) > 0]
        upper = [row for row in rows if row.get(pivot, 0) < 0]
        rows = [row for row in rows if pivot not in row]
        rows += [_combine(low, -up[pivot], up, low[pivot]) for low in lower for up in upper]
    return False


def _combine(one: Row, times: int, other: Row, other_times: int) -> Row:
    total = {v: one.get(v, 0) * times + other.get(v, 0) * other_times for v in one | other}
    return {variable: n for variable, n in total.items() if n}
