"""Which tiles a mask hides or leaves whole, by interval arithmetic on the score's own code.

So any mask that compares sums of indices is seen: causal, shifted by a cache, or a window.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Flag, Number, all_of, any_of, compare, compute
from gpubuild_parallel.builders import Mapping
from gpubuild_parallel.indices import negated
from gpubuild_parallel.mapping.attention.problem import Group, Problem
from gpubuild_parallel.mapping.attention.slices import Copier

_FAR = 1 << 30  # within which no integer of 32 bits or more has wrapped
_CASTS = ("index_cast", "index_castui", "extsi", "extui", "trunci")


class _Interval(NamedTuple):
    low: ir.Value
    high: ir.Value
    holds: Flag


class TileMask:
    """Each method emits its answer. False also means that it cannot tell."""

    def __init__(
        self, problem: Problem, batch: Mapping, rows: Sequence[Number], keys: Sequence[Number]
    ) -> None:
        """`rows` and `keys` are the first and the last of the tile."""
        self._slices, self._score = problem.slices, problem.loop.score
        self._uniform, self._copier = set(batch), Copier(problem.slices, batch)
        self._intervals: dict[ir.Value, _Interval | None] = {}
        self._truths: dict[ir.Value, tuple[Flag, Flag]] = {}
        self._hidden: dict[ir.Value, Flag] = {}
        self._bound(problem.rows, *rows)
        self._bound(problem.keys, *keys)

    def hides_all(self) -> Flag:
        """Whether each score is -inf, given that the dot products are finite."""
        return self._is_hidden(self._score)

    def conditions(self) -> dict[ir.Value, tuple[bool, Flag]]:
        """Those that select a constant score: the truth that does not, and whether all have it."""
        found = {}
        for op in self._slices.ops(self._score):
            if op.name == "arith.select" and isinstance(op.result.type, ir.FloatType):
                test, *sides = op.operands
                chosen, otherwise = (math.inf if (n := _number(v)) is None else n for v in sides)
                truth = chosen > otherwise
                if chosen != otherwise and (holds := self._truth(test)[not truth]) is not False:
                    found[test] = truth, holds
        return found

    def _bound(self, group: Group, first: Number, last: Number) -> None:
        lows, highs, is_same = group.at(first), group.at(last), list[Flag]()
        for variable, extent in zip(group.variables, group.extents, strict=True):
            low, high = lows[variable], highs[variable]
            if is_same:  # an inner dimension may have wrapped
                inside = all_of(is_same)
                low, high = (
                    rewrite.select(inside, low, 0),
                    rewrite.select(inside, high, (extent - 1).value),
                )
            if extent.known != 1:
                is_same.append(compare("eq", lows[variable], highs[variable]))
            self._intervals[variable] = _checked(_long(low), _long(high), True)

    def _is_uniform(self, value: ir.Value) -> bool:
        return self._slices.inputs(value) <= self._uniform

    def _is_hidden(self, value: ir.Value) -> Flag:
        if value not in self._hidden:
            self._hidden[value] = self._find_hidden(value)
        return self._hidden[value]

    def _find_hidden(self, value: ir.Value) -> Flag:
        if (number := _number(value)) is not None:
            return number == -math.inf
        if self._is_uniform(value) and isinstance(
            value.type, ir.F16Type | ir.BF16Type | ir.F32Type
        ):
            return compare("oeq", self._copier.value(value, {}), -math.inf)
        if (op := self._slices.producer(value)) is None or value.type.width < 16:
            return False
        if op.name == "arith.select":
            yes, no = self._truth(op.operands[0])
            chosen, otherwise = map(self._is_hidden, list(op.operands)[1:])
            return any_of(map(all_of, [(yes, chosen), (no, otherwise), (chosen, otherwise)]))
        if op.name == "arith.addf":
            return any_of(map(self._is_hidden, op.operands))
        is_scaled = op.name in ("arith.mulf", "arith.divf")
        if is_scaled and 0 < (_number(op.operands[1]) or 0) < math.inf:
            return self._is_hidden(op.operands[0])
        is_passed = op.name in ("arith.extf", "arith.truncf", "arith.subf")
        return is_passed and self._is_hidden(op.operands[0])

    def _truth(self, test: ir.Value) -> tuple[Flag, Flag]:
        """Whether it always holds, and whether it never does."""
        if test not in self._truths:
            self._truths[test] = self._find_truth(test)
        return self._truths[test]

    def _find_truth(self, test: ir.Value) -> tuple[Flag, Flag]:
        if (number := rewrite.constant_of(test)) is not None:
            return bool(number), not number
        if self._is_uniform(test):
            return (copy := self._copier.value(test, {})), negated(copy)
        if (op := self._slices.producer(test)) is None:
            return False, False
        if op.name in ("arith.andi", "arith.ori", "arith.xori"):
            (a, not_a), (b, not_b) = map(self._truth, op.operands)
            if op.name == "arith.xori":
                differ, agree = [(a, not_b), (not_a, b)], [(a, b), (not_a, not_b)]
                return any_of(map(all_of, differ)), any_of(map(all_of, agree))
            always, never = (all_of, any_of) if op.name == "arith.andi" else (any_of, all_of)
            return always([a, b]), never([not_a, not_b])
        if op.name != "arith.cmpi" or (predicate := rewrite.predicate_of(op)) in ("eq", "ne"):
            return False, False
        left, right = map(self._interval, list(op.operands)[:: 1 if "l" in predicate else -1])
        if left is None or right is None:
            return False, False
        holds = [left.holds, right.holds]
        if predicate.startswith("u"):
            holds += [compare("sge", side.low, 0) for side in (left, right)]
        below, above = ("slt", "sge") if predicate.endswith("t") else ("sle", "sgt")
        sure = compare(below, left.high, right.low), compare(above, left.low, right.high)
        return all_of([*holds, sure[0]]), all_of([*holds, sure[1]])

    def _interval(self, value: ir.Value) -> _Interval | None:
        if value not in self._intervals:
            is_wide = str(value.type) in ("index", "i32", "i64")
            self._intervals[value] = self._find_interval(value) if is_wide else None
        return self._intervals[value]

    def _find_interval(self, value: ir.Value) -> _Interval | None:
        if self._is_uniform(value):
            return _checked(copy := _long(self._copier.value(value, {})), copy, True)
        op = self._slices.producer(value)
        name = "" if op is None else op.name.removeprefix("arith.")
        if op is None or name not in (*_CASTS, "addi", "subi"):
            return None
        if (left := self._interval(op.operands[0])) is None:
            return None
        if name in _CASTS:
            is_same = not name.endswith("ui") or compare("sge", left.low, 0)
            return left._replace(holds=all_of([left.holds, is_same]))
        if (right := self._interval(op.operands[1])) is None:
            return None
        low, high = (right.low, right.high) if name == "addi" else (right.high, right.low)
        holds = all_of([left.holds, right.holds])
        return _checked(compute(name, left.low, low), compute(name, left.high, high), holds)


def _checked(low: ir.Value, high: ir.Value, holds: Flag) -> _Interval:
    return _Interval(
        low, high, all_of([holds, compare("sgt", low, -_FAR), compare("slt", high, _FAR)])
    )


def _long(value: ir.Value) -> ir.Value:
    return rewrite.convert_number(value, ir.IntegerType.get_signless(64))


def _number(value: ir.Value) -> float | None:
    op = rewrite.defining_op(value, "arith.constant")
    return None if op is None else float(op.attributes["value"].value)
