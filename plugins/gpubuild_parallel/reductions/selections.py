"""Accumulators that keep one element, as argmax does.

The body is evaluated for each way in which an element can compare with what is kept. If it always
keeps the best by some order, threads need only find that element's position. The loop's own body
then runs on it once, with the initial values. No order holds for NaN, so if there is one the whole
loop runs instead.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.rewrite import Flag, compare, predicate_of, select
from gpubuild_parallel.builders import Values, body_of
from gpubuild_parallel.indices import both, either
from gpubuild_parallel.reductions.folds import identity_of

_EXTREMES = {
    f"arith.{name}{kind}": choose
    for name, choose in (("max", max), ("min", min))
    for kind in ("si", "ui", "imumf", "numf")
}
_COMPARISONS = ("arith.cmpf", "arith.cmpi")
_HOLDS_FOR = {"eq": (0,), "ne": (-1, 1), "gt": (1,), "ge": (0, 1), "lt": (-1,), "le": (-1, 0)}
_LOGIC = {"arith.andi": operator.and_, "arith.ori": operator.or_, "arith.xori": operator.xor}
_MOST_KEYS = 3


@frozen
class Key:
    accumulator: int
    candidate: ir.Value
    """What an element offers for that accumulator."""
    kind: str
    """How it compares: `o` for a float, `s` for signed, `u` for unsigned."""
    is_greatest: bool
    is_folded: bool
    """Whether the body keeps it with `maximumf` or `minimumf`, for which -0.0 is below 0.0."""

    @property
    def extreme(self) -> str:
        name = "max" if self.is_greatest else "min"
        return f"arith.{name}{'imumf' if self.kind == 'o' else self.kind + 'i'}"


@frozen
class Selection:
    """Its state is the keys of the best element so far, and then its position."""

    accumulators: tuple[int, ...]
    keys: tuple[Key, ...]
    takes_last: bool

    @property
    def types(self) -> list[ir.Type]:
        return [*(key.candidate.type for key in self.keys), ir.IndexType.get()]

    def identity(self) -> Values:
        position = identity_of(f"arith.{'max' if self.takes_last else 'min'}si", self.types[-1])
        return [*(identity_of(key.extreme, key.candidate.type) for key in self.keys), position]

    def combine(self, one: Values, other: Values) -> Values:
        wins = compare("sgt" if self.takes_last else "slt", other[-1], one[-1])
        for key, old, new in reversed(list(zip(self.keys, one, other, strict=False))):
            ties = both(compare("oeq" if key.kind == "o" else "eq", new, old), wins)
            wins = either(compare(key.kind + ("gt" if key.is_greatest else "lt"), new, old), ties)
        wins = either(wins, self.is_unordered(other[0]))
        state = [select(wins, new, old) for old, new in zip(one, other, strict=True)]
        if self.keys and self.keys[0].is_folded:
            state[0] = rewrite.compute(self.keys[0].extreme, one[0], other[0])
        return state

    def is_unordered(self, first_key: ir.Value) -> Flag:
        is_float = bool(self.keys) and self.keys[0].kind == "o"
        return is_float and compare("uno", first_key, first_key)


class _UnknownError(Exception):
    """The body does something that is not comparing and choosing."""


def find_selection(
    loop: ir.Operation, numbers: Sequence[int], derived: set[ir.Value]
) -> Selection | None:
    """`derived` has the values that depend on those accumulators of the `scf.for`."""
    try:
        body = _Body(loop, numbers, derived)
        ranked = list(body.kinds)
        if len(ranked) > _MOST_KEYS:
            return None
        cases = [
            dict(zip(ranked, case, strict=True))
            for case in itertools.product((-1, 0, 1), repeat=len(ranked))
        ]
        taken = [body.takes(case) for case in cases]
    except _UnknownError:
        return None
    for order in itertools.permutations(ranked):
        for *signs, last in itertools.product((-1, 1), repeat=len(order) + 1):
            signed = list(zip(order, signs, strict=True))
            expected = (next(filter(None, (c[n] * s for n, s in signed)), last) > 0 for c in cases)
            fits = all(found <= {wanted} for found, wanted in zip(taken, expected, strict=True))
            if fits and all(body.kinds[n] != "o" for n in order[1:]):
                keys = (
                    Key(n, body.candidates[n], body.kinds[n], s > 0, n in body.folded)
                    for n, s in signed
                )
                return Selection(tuple(numbers), tuple(keys), last > 0)
    return None


class _Body:
    """Values are ranked: what an accumulator holds is 0, and its candidate is -1, 0 or 1."""

    def __init__(self, loop: ir.Operation, numbers: Sequence[int], derived: set[ir.Value]) -> None:
        *ops, end = rewrite.body_ops(loop)
        self._derived = derived
        self._accumulators = {body_of(loop).arguments[1 + n]: n for n in numbers}
        self._yielded = {n: end.operands[n] for n in numbers}
        self._case: dict[int, int] = {}
        self.candidates: dict[int, ir.Value] = {}
        self.kinds: dict[int, str] = {}
        self.folded: set[int] = set()
        for op in ops:
            if (op.name in _EXTREMES or op.name in _COMPARISONS) and op.result in derived:
                self._note_key(op)
        self.kinds = {number: kind or "s" for number, kind in self.kinds.items()}

    def takes(self, case: dict[int, int]) -> set[bool]:
        """Whether the accumulators take their candidates, for those where it can be told."""
        self._case = dict.fromkeys(self._yielded, 1) | case
        ranks = {n: self._rank(value, n) for n, value in self._yielded.items()}
        if self.kinds.keys() - self.candidates.keys():
            raise _UnknownError
        return {rank != 0 for n, rank in ranks.items() if self._case[n]}

    def _note_key(self, op: ir.Operation) -> None:
        number = self._home(op)
        if isinstance(op.operands[0].type, ir.FloatType):
            kind = "o"
        elif op.name in _EXTREMES:
            kind = op.name[-2]
        else:
            kind = predicate_of(op)[:-2]
        if kind and self.kinds.get(number) not in (None, "", kind):
            raise _UnknownError
        if op.name.endswith("imumf"):
            if op.result != self._yielded[number]:
                raise _UnknownError
            self.folded.add(number)
        self.kinds[number] = kind or self.kinds.get(number, "")
        for operand in op.operands:
            if operand not in self._derived:
                self.candidates.setdefault(number, operand)

    def _home(self, op: ir.Operation) -> int:
        """The accumulator that the operands of `op` stand for."""
        for operand in list(op.operands)[-2:]:
            if operand in self._accumulators:
                return self._accumulators[operand]
            if operand in self._derived and (inner := rewrite.defining_op(operand)) is not None:
                return self._home(inner)
        for number, candidate in self.candidates.items():
            if number in self.kinds and all(_are_equal(v, candidate) for v in op.operands):
                return number  # a test for NaN
        raise _UnknownError

    def _rank(self, value: ir.Value, number: int) -> int:
        if value not in self._derived:
            if _are_equal(value, self.candidates.setdefault(number, value)):
                return self._case[number]
        elif (op := rewrite.defining_op(value)) is None:
            if self._accumulators.get(value) == number:
                return 0
        elif op.name == "arith.select":
            return self._rank(op.operands[1 if self._holds(op.operands[0]) else 2], number)
        elif op.name in _EXTREMES and number in self.kinds:
            return _EXTREMES[op.name](self._rank(operand, number) for operand in op.operands)
        raise _UnknownError

    def _holds(self, value: ir.Value) -> bool:
        if (known := rewrite.constant_of(value)) is not None:
            return bool(known)
        if (op := rewrite.defining_op(value)) is None:
            raise _UnknownError
        if op.name in _LOGIC:
            return bool(_LOGIC[op.name](*map(self._holds, op.operands)))
        if op.name == "arith.select":
            return self._holds(op.operands[1 if self._holds(op.operands[0]) else 2])
        if op.name not in _COMPARISONS:
            raise _UnknownError
        number, predicate = self._home(op), predicate_of(op)
        left, right = (self._rank(operand, number) for operand in op.operands)
        if predicate in ("ord", "uno", "true", "false"):
            return predicate in ("ord", "true")
        return (left > right) - (left < right) in _HOLDS_FOR[predicate[-2:]]


def _are_equal(one: ir.Value, other: ir.Value) -> bool:
    """Whether both are computed in the same way, in a body that writes nothing."""
    if one == other:
        return True
    first, second = rewrite.defining_op(one), rewrite.defining_op(other)
    if first is None or second is None or len(first.regions) or len(first.results) != 1:
        return False
    attributes = [{key: op.attributes[key] for key in op.attributes} for op in (first, second)]
    return (
        (first.name, one.type, len(first.operands))
        == (second.name, other.type, len(second.operands))
        and attributes[0] == attributes[1]
        and all(map(_are_equal, first.operands, second.operands))
    )
