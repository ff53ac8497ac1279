"""Proving that the elements of a loop can be reduced in any order."""

from __future__ import annotations

from collections.abc import Iterator

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild_parallel.builders import Values, body_of
from gpubuild_parallel.reductions.folds import Fold, find_fold
from gpubuild_parallel.reductions.selections import Selection, find_selection

_PURE = ("arith.", "math.", "complex.")


@frozen
class Reduction:
    """Its state stands for some of the elements. It is the states of its members, in order."""

    members: tuple[Fold | Selection, ...]

    @property
    def types(self) -> list[ir.Type]:
        return [type for member in self.members for type in member.types]

    @property
    def selects(self) -> bool:
        return any(isinstance(member, Selection) for member in self.members)

    @property
    def is_exact(self) -> bool:
        """Whether every order gives the same bits."""
        return all(isinstance(member, Selection) or member.is_exact for member in self.members)

    def identity(self) -> Values:
        return [value for member in self.members for value in member.identity()]

    def combine(self, one: Values, other: Values) -> Values:
        pairs = zip(self.split(one), self.split(other), strict=True)
        return [value for (member, a), (_, b) in pairs for value in member.combine(a, b)]

    def split(self, state: Values) -> Iterator[tuple[Fold | Selection, Values]]:
        for member in self.members:
            yield member, state[: len(member.types)]
            state = state[len(member.types) :]


def find_reduction(loop: ir.Operation) -> Reduction | None:
    """None unless every accumulator of the `scf.for` is in a fold or a selection."""
    block = body_of(loop)
    accumulators, yielded = list(block.arguments)[1:], list(rewrite.body_ops(block)[-1].operands)
    derived = []
    for accumulator in accumulators:
        if not _can_shuffle(accumulator.type) or (values := _derived(accumulator, loop)) is None:
            return None
        derived.append(values)
    groups: list[set[int]] = []
    for number, values in enumerate(derived):
        group = {number} | {n for n, value in enumerate(yielded) if value in values}
        joined = [other for other in groups if other & group]
        groups = [other for other in groups if other not in joined] + [group.union(*joined)]
    members = []
    for numbers in sorted(map(sorted, groups)):
        member = _member(loop, numbers, set().union(*(derived[n] for n in numbers)))
        if member is None:
            return None
        members.append(member)
    return Reduction(tuple(members))


def _member(
    loop: ir.Operation, numbers: list[int], derived: set[ir.Value]
) -> Fold | Selection | None:
    if len(numbers) == 1 and (fold := find_fold(loop, numbers[0], derived)):
        return fold
    selection = find_selection(loop, numbers, derived)
    if selection and len(numbers) == len(selection.keys) == 1:
        (key,) = selection.keys
        if key.kind != "o":
            return Fold(numbers[0], key.extreme, key.candidate.type)
    return selection


def _can_shuffle(type: ir.Type) -> bool:
    if isinstance(type, ir.ComplexType):
        return _can_shuffle(type.element_type)
    if isinstance(type, ir.IntegerType):
        return bool(type.is_signless and type.width <= 64)
    return isinstance(type, ir.IndexType | ir.F16Type | ir.BF16Type | ir.F32Type | ir.F64Type)


def _derived(accumulator: ir.Value, loop: ir.Operation) -> set[ir.Value] | None:
    """The values that depend on it. None if one of them is stored, or decides what runs."""
    found, pending = {accumulator}, [accumulator]
    for value in pending:
        for use in value.uses:
            op, number = use.owner.operation, use.operand_number
            if op.name == "scf.yield":
                if (op := op.parent) == loop:
                    continue
            elif op.name == "scf.for" and number >= 3:
                number -= 3
            elif op.name.startswith(_PURE):
                number = None
            else:
                return None
            if number is None:
                more = list(op.results)
            elif op.name == "scf.for":
                more = [op.results[number], body_of(op).arguments[1 + number]]
            elif op.name == "scf.if":
                more = [op.results[number]]
            else:
                return None
            pending += [result for result in more if result not in found]
            found.update(more)
    return found
