"""What is known of sizes and indices at one point in a function, so that nothing is checked twice.

Sizes are traced to the arguments and numbers that they come from. A `tensor.dim` of a computed
tensor would keep it from fusing, and would fold to whatever a later cast claims.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.analysis import range_of
from gpubuild.api.kernel import Tag
from gpubuild.api.rewrite import Flag
from gpubuild_memref.ir import indices
from gpubuild_memref.ir.indices import Index

CHECK = Tag("check", bool)
"""On each assertion that is gpubuild's own."""

_EXTENSIONS = ("arith.index_cast", "arith.extsi", "index.casts")
_SHIFTS = {"arith.addi": 1, "arith.subi": -1}
_REVERSED = {"sgt": "slt", "sge": "sle", "ugt": "ult", "uge": "ule"}
_NEGATED = {"ne": "eq", "slt": "sge", "sle": "sgt", "sgt": "sle", "sge": "slt", "uge": "ult"}


class Facts:
    """Each method that gives a size or a condition emits it, unless it has done so in scope."""

    def __init__(self, given: Iterable[ir.Value] = ()) -> None:
        self.given = frozenset(given)
        """The arguments that come from outside, and so are no part of a larger buffer."""
        self.checks: list[ir.Operation] = []
        self._shapes: dict[ir.Value, Sequence[Index]] = {}
        self._scoped: dict[Hashable, Any] = {}

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Forget at its end what holds only in a block."""
        count = len(self._scoped)
        yield
        while len(self._scoped) > count:
            self._scoped.popitem()

    def define(self, shaped: ir.Value, sizes: Sequence[Index]) -> None:
        self._shapes[shaped] = sizes

    def has_rank(self, shaped: ir.Value) -> bool:
        return shaped.type.has_rank or shaped in self._shapes

    def sizes(self, shaped: ir.Value) -> list[Index]:
        """The sizes of a value that `has_rank`."""
        if shaped in self._shapes:
            return list(self._shapes[shaped])
        shape = indices.static(shaped.type.shape)
        return [self.dim(shaped, axis) if n is None else n for axis, n in enumerate(shape)]

    def dim(self, shaped: ir.Value, axis: int) -> ir.Value:
        if (key := ("dim", shaped, axis)) not in self._scoped:
            self._scoped[key] = query("dim", shaped, rewrite.constant(axis))
        return self._scoped[key]

    def number(self, value: ir.Value) -> Index:
        """An index, as a constant or as the size that it is."""
        if (found := dim_of(value)) is not None and found[0] in self._shapes:
            sizes = self._shapes[found[0]]
            return sizes[found[1]] if 0 <= found[1] < len(sizes) else value
        return indices.folded(value)

    def mixed(self, numbers: Iterable[int], dynamic: Iterable[ir.Value]) -> list[Index]:
        given = iter(dynamic)
        return [self.number(next(given)) if n is None else n for n in indices.static(numbers)]

    def class_of(self, index: Index) -> Hashable:
        """Its equivalence class: one key for indices known to be equal, an `int` if constant."""
        while isinstance(index, ir.Value):
            op = rewrite.defining_op(index, *_EXTENSIONS)
            if op is not None and _keeps_value(op):
                index = op.operands[0]
            elif (number := self.number(index)) is not index:
                index = number
            else:
                index = dim_of(index) or index
                break
        while ("equal", index) in self._scoped:
            index = self._scoped["equal", index]
        found: Hashable = index
        return found

    def compute(self, name: str, left: Index, right: Index) -> Index:
        left, right = self._known(left), self._known(right)
        if (key := (name, self.class_of(left), self.class_of(right))) not in self._scoped:
            self._scoped[key] = rewrite.compute_index(name, left, right)
        return self._scoped[key]

    def product(self, factors: Iterable[Index]) -> Index:
        return functools.reduce(functools.partial(self.compute, "muli"), factors, 1)

    def total(self, terms: Iterable[Index]) -> Index:
        return functools.reduce(functools.partial(self.compute, "addi"), terms, 0)

    def compare(self, predicate: str, left: Index, right: Index) -> Flag:
        """The predicate is `eq`, `ult`, `ule` or `sle`."""
        left, right = self._known(left), self._known(right)
        classes = self.class_of(left), self.class_of(right)
        if classes[0] == classes[1]:
            return predicate != "ult"
        if predicate != "eq" and self._is_ordered(predicate, left, right):
            return True
        if (
            predicate == "ult"
            and (n := _modulus(left)) is not None
            and self.class_of(n) == classes[1]
        ):
            return self.compare("ult", 0, right)
        if (key := (predicate, *classes)) not in self._scoped:
            self._scoped[key] = rewrite.compare_indices(predicate, left, right)
        return self._truth(self._scoped[key])

    def all_of(self, conditions: Iterable[Flag]) -> Flag:
        return self._join(rewrite.all_of, conditions)

    def any_of(self, conditions: Iterable[Flag]) -> Flag:
        return self._join(rewrite.any_of, conditions)

    def require(self, condition: Flag, message: str) -> None:
        if condition is True:
            return
        bit = ir.IntegerType.get_signless(1)
        condition = rewrite.constant(0, bit) if condition is False else condition
        check = rewrite.create("cf.assert", [condition], msg=ir.StringAttr.get(message))
        CHECK.set(check)
        self.checks.append(check)
        self.assume(condition)

    def require_equal(self, left: Index, right: Index, message: str) -> None:
        self.require(self.compare("eq", left, right), message)

    def assume(self, condition: ir.Value, truth: bool = True) -> None:
        pending = [condition]
        for each in pending:
            if ("truth", each) in self._scoped:
                continue
            self._scoped["truth", each] = truth
            if (op := rewrite.defining_op(each)) is None:
                continue
            if op.name == ("arith.andi" if truth else "arith.ori"):
                pending += op.operands
            elif op.name == "arith.cmpi":
                predicate = rewrite.predicate_of(op)
                self.assume_comparison(
                    predicate if truth else _NEGATED.get(predicate, "ne"), *op.operands
                )

    def assume_comparison(self, predicate: str, left: Index, right: Index) -> None:
        """Assume that a comparison of `arith.cmpi` holds."""
        if predicate in _REVERSED:
            predicate, left, right = _REVERSED[predicate], right, left
        low, high = self.class_of(left), self.class_of(right)
        if predicate in ("slt", "sle") and isinstance(low, int):
            self._scoped.setdefault(("least", high), low + (predicate == "slt"))
        elif predicate in ("slt", "sle") and isinstance(high, int) and high <= range_of(left)[1]:
            self._scoped.setdefault(("most", low), high - (predicate == "slt"))
        if predicate == "eq" and low != high:
            if not isinstance(high, int):
                self._scoped["equal", high] = low
            elif not isinstance(low, int):
                self._scoped["equal", low] = high
        elif predicate == "ult" and range_of(self._known(right))[0] >= 0:
            self._scoped.setdefault(("less", low, high), True)
            self._scoped.setdefault(("natural", low), True)
        elif predicate in ("slt", "sle"):
            if predicate == "slt":
                self._scoped.setdefault(("less", low, high), True)
            if isinstance(low, int) and low + (predicate == "slt") >= 0:
                self._scoped.setdefault(("natural", high), True)

    def _known(self, index: Index) -> Index:
        found = self.class_of(index)
        return found if isinstance(found, int) else index

    def _range(self, index: Index) -> tuple[float, float]:
        """Its range, narrowed by the enclosing branches, also for a neighbour such as `i - 1`."""
        least, most = range_of(index)
        op = rewrite.defining_op(index) if isinstance(index, ir.Value) else None
        shift = 0
        if op is not None and op.name in _SHIFTS and math.isfinite(most - least):
            shift = (rewrite.constant_of(op.operands[1]) or 0) * _SHIFTS[op.name]
            index = op.operands[0] if shift else index
        found = self.class_of(index)
        least = max(least, self._scoped.get(("least", found), -math.inf) + shift)
        return least, min(most, self._scoped.get(("most", found), math.inf) + shift)

    def _is_ordered(self, predicate: str, left: Index, right: Index) -> bool:
        (least, most), limit = self._range(left), range_of(right)[0]
        low, high = self.class_of(left), self.class_of(right)
        is_signed = predicate == "sle" or least >= 0 or ("natural", low) in self._scoped
        is_less = most + (predicate == "ult") <= limit or ("less", low, high) in self._scoped
        return is_signed and is_less

    def _truth(self, condition: Flag) -> Flag:
        if isinstance(condition, bool):
            return condition
        found: Flag = self._scoped.get(("truth", condition), condition)
        return found

    def _join(self, join: Any, conditions: Iterable[Flag]) -> Flag:
        parts = tuple(dict.fromkeys(map(self._truth, conditions)))
        if (key := (join, *parts)) not in self._scoped:
            self._scoped[key] = join(parts)
        return self._truth(self._scoped[key])


def query(what: str, shaped: ir.Value, *operands: ir.Value) -> ir.Value:
    """The `dim` or the `rank` of a tensor or a memref."""
    name = f"{'memref' if rewrite.is_memref(shaped.type) else 'tensor'}.{what}"
    return rewrite.create(name, [shaped, *operands], [ir.IndexType.get()]).result


def dim_of(value: ir.Value) -> tuple[ir.Value, int] | None:
    """The tensor or memref whose size it is, and the axis."""
    if (op := rewrite.defining_op(value, "tensor.dim", "memref.dim")) is None:
        return None
    axis = rewrite.constant_of(op.operands[1])
    return None if axis is None else (op.operands[0], axis)


def _modulus(index: Index) -> ir.Value | None:
    op = rewrite.defining_op(index) if isinstance(index, ir.Value) else None
    return op.operands[1] if op is not None and op.name in ("arith.remui", "index.remu") else None


def _keeps_value(cast: ir.Operation) -> bool:
    return cast.name == "arith.extsi" or str(cast.result.type) in ("index", "i64")
