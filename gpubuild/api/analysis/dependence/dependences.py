"""Whether a loop carries a dependence through memory.

Two tests can show that different iterations touch different elements of a buffer. The range test
bounds what one iteration covers along an axis, also by sizes that only the run time knows. The
constraint test takes all axes, bounds and conditions together, where they are linear.

MLIR's own test is not used: it ignores `else` branches, and takes some varying values for
constants.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from mlir import ir

from gpubuild.api.analysis.dataflow.variance import Variance
from gpubuild.api.analysis.dependence.constraints import ONE, Row, is_unsolvable
from gpubuild.api.analysis.dependence.subscripts import is_element_access, subscripts_of
from gpubuild.api.analysis.indices.bounds import Bounds, Offset, bounds_of, conditions_at
from gpubuild.api.analysis.indices.polynomials import Forms, Polynomial, Quotient, Term
from gpubuild.api.analysis.memory.aliases import may_overlap
from gpubuild.api.analysis.memory.effects import Access, Effects, conflicts
from gpubuild.api.analysis.memory.op_effects import Effect
from gpubuild.api.analysis.memory.views import overlaps_itself
from gpubuild.api.ir.queries import ancestors, body_arguments, defining_op

_MAX_PAIRS, _MAX_ATOMS = 1024, 64


class Disjoint(NamedTuple):
    """Two memrefs that must share no memory; or else be the same view, if they are `in_step`."""

    first: ir.Value
    second: ir.Value
    in_step: bool = False


class Injective(NamedTuple):
    """A memref whose elements must all have different addresses."""

    memref: ir.Value


Assumption = Disjoint | Injective
"""A condition that an answer depends on, and that must be tested at run time."""


class _Footprint(NamedTuple):
    subscripts: tuple[Polynomial, ...]
    conditions: tuple[Polynomial, ...]
    writes: bool


class Dependences:
    """For the loops of one nest. Its answers hold only if `assumptions()` do when the nest runs."""

    def __init__(self, nest: ir.Operation, effects: Effects) -> None:
        self._nest, self._effects = nest, effects
        self._forms = Forms(products=True, quotients=True)

    def carried_by(self, loop: ir.Operation, *, anywhere: bool = False) -> str | None:
        """Why the iterations of an `affine.for` or `scf.for` must run in order, or None.

        They are compared within one iteration of the loops around, or with `anywhere` across the
        whole nest. The values that the loop carries are not considered.
        """
        if self._effects.of(loop) & (Effect.PRINT | Effect.SYNCHRONIZE):
            return "its iterations have effects whose order matters"
        shared = [access for access in self._effects.accesses(loop) if not access.is_local_to(loop)]
        buffers, untraced = self._by_base(shared)
        for access, _ in conflicts(untraced, shared):
            return f"`{access.op.name}` in it uses memory that cannot be told apart from the rest"
        test = _DependenceTest(loop, self._nest if anywhere else loop, self._forms, self._effects)
        for base, accesses in buffers.items():
            if not any(access.writes for access in accesses):
                continue
            if overlaps_itself(base) or not isinstance(base.type, ir.MemRefType):
                return "it writes a memref whose elements share addresses"
            footprints = {self._footprint(access): access.op for access in accesses}
            if not test.separates([*footprints]):
                for footprint, op in footprints.items():
                    if test.is_irregular(footprint):
                        return f"it writes a buffer that `{op.name}` uses with no affine subscript"
                return "an iteration may use memory that another one writes"
        return None

    def assumptions(self) -> list[Assumption]:
        """What must hold of the memrefs that the nest takes from outside."""
        nest = self._nest
        buffers, _ = self._by_base(
            a for a in self._effects.accesses(nest) if not a.is_local_to(nest)
        )
        written = {base for base, accesses in buffers.items() if any(a.writes for a in accesses)}
        found: list[Assumption] = [
            Injective(base) for base in buffers if base in written and overlaps_itself(base) is None
        ]
        for first, second in itertools.combinations(buffers, 2):
            if (first in written or second in written) and may_overlap(first, second):
                found.append(Disjoint(first, second, self._are_in_step(buffers, first, second)))
        return found

    def _by_base(
        self, accesses: Iterable[Access]
    ) -> tuple[dict[ir.Value, list[Access]], list[Access]]:
        buffers: dict[ir.Value, list[Access]] = {}
        untraced: list[Access] = []
        for access in accesses:
            base = access.base_in(self._nest)
            (untraced if base is None else buffers.setdefault(base, [])).append(access)
        return buffers, untraced

    def _footprint(self, access: Access) -> _Footprint:
        subscripts = subscripts_of(access, self._nest, self._forms)
        conditions = conditions_at(access.op, self._nest, self._forms)
        return _Footprint(tuple(subscripts), tuple(conditions), access.writes)

    def _are_in_step(self, buffers: dict[ir.Value, list[Access]], *bases: ir.Value) -> bool:
        """Whether all their accesses go to the same subscript under the same conditions."""
        accesses = [access for base in bases for access in buffers[base]]
        if not all(
            is_element_access(a.op) and a.op.block == accesses[0].op.block for a in accesses
        ):
            return False
        return len({self._footprint(access).subscripts for access in accesses}) == 1


class _DependenceTest:
    """Compares two iterations of `loop`. All that varies in `scope` may differ between them."""

    def __init__(
        self, loop: ir.Operation, scope: ir.Operation, forms: Forms, effects: Effects
    ) -> None:
        self._induction = body_arguments(loop)[0]
        self._forms, self._variance = forms, Variance.within(scope, effects)
        self._bounds: dict[Hashable, Bounds] = {}

    def separates(self, footprints: Sequence[_Footprint]) -> bool:
        """Whether no iteration touches an element that another writes."""
        if any(
            map(self._ranges_are_disjoint, zip(*(f.subscripts for f in footprints), strict=True))
        ):
            return True
        writes = [footprint for footprint in footprints if footprint.writes]
        if len(writes) * len(footprints) > _MAX_PAIRS:
            return False
        pairs = itertools.product(footprints, repeat=2)
        return all(self._are_independent(a, b) for a, b in pairs if a.writes or b.writes)

    def is_irregular(self, footprint: _Footprint) -> bool:
        """Whether a subscript varies in a way that is not known."""
        atoms = (atom for subscript in footprint.subscripts for atom in subscript.atoms)
        values = (atom for atom in atoms if not isinstance(atom, Offset | Quotient))
        return any(self._varies(value) and not any(self._bounds_of(value)) for value in values)

    def _varies(self, atom: Any) -> bool:
        if isinstance(atom, Quotient):
            return any(map(self._varies, atom.dividend.atoms))
        return isinstance(atom, Offset) or self._variance(atom)

    def _bounds_of(self, atom: Hashable) -> Bounds:
        if atom not in self._bounds:
            self._bounds[atom] = bounds_of(atom, self._forms)
        return self._bounds[atom]

    def _ranges_are_disjoint(self, subscripts: Sequence[Polynomial]) -> bool:
        """Whether an iteration covers less of this axis than lies between it and the next."""
        own = self._bounds_of(self._induction)
        is_regular = own.step is not None and not any(map(self._varies, own.lower[0].atoms))
        step = own.step if own.step is not None and is_regular else Polynomial.of(1)
        slopes, lows, highs = set(), set(), set()
        certain: set[Hashable] | None = None
        for subscript in dict.fromkeys(subscripts):
            positive = self._positive_for([*subscript.atoms, self._induction])
            certain = positive if certain is None else certain & positive
            low, high = self._least(subscript, positive), self._least(-subscript, positive)
            first = None if low is None else low.split(self._induction)
            last = None if high is None else (-high).split(self._induction)
            if first is None or last is None:
                return False
            slopes |= {first[0], last[0]}
            lows.add(first[1])
            highs.add(last[1])
        distance = slopes.pop() * step
        if slopes or any(map(self._varies, distance.atoms)):
            return False
        widths = [high - low + 1 for high in _extremes(highs, 1) for low in _extremes(lows, -1)]
        return any(
            all(_is_never_negative(gap - width, certain or set()) for width in widths)
            for gap in (distance, -distance)
        )

    def _positive_for(self, atoms: Iterable[Hashable]) -> set[Hashable]:
        """The sizes that are at least 1, since these atoms count up to them from 0 or more."""
        found: set[Hashable] = set()
        for lower, upper, _ in map(self._bounds_of, atoms):
            if any(not start.atoms and start.constant >= 0 for start in lower):
                sizes = (last + 1 for last in upper)
                found.update(a for n in sizes for a in n.atoms if n == Polynomial.of(a))
        return found

    def _least(self, subscript: Polynomial, positive: set[Hashable]) -> Polynomial | None:
        """A lower bound in which nothing varies but the loop's own induction variable."""
        for _ in range(_MAX_ATOMS):
            varying = [a for a in subscript.atoms if a not in {self._induction} and self._varies(a)]
            if not varying:
                return subscript
            atom = max(varying, key=_depth)  # its bounds may have the outer ones
            if (parts := subscript.split(atom)) is None:
                return None
            (slope, rest), (lower, upper, step) = parts, self._bounds_of(atom)
            if _is_never_negative(slope, positive) and lower:
                subscript = slope * lower[0] + rest
            elif _is_never_negative(-slope, positive) and upper:
                last = upper[0]
                if step is not None and not step.atoms and not (span := last - lower[0]).atoms:
                    last -= span.constant % max(step.constant, 1)
                subscript = slope * last + rest
            else:
                return None
        return None

    def _are_independent(self, earlier: _Footprint, later: _Footprint) -> bool:
        """Whether `earlier` and `later` differ whenever they are in iterations in that order."""
        numbers: dict[Hashable, int] = {Term(): ONE}
        atoms: dict[tuple[Any, int], None] = {}

        def row(*sides: tuple[Polynomial, int]) -> Row:
            """A product counts as a variable of its own."""
            found: Row = {}
            for polynomial, side in sides:
                for term, coefficient in polynomial.terms.items():
                    key = (term, side) if any(map(self._varies, term)) else term
                    number = numbers.setdefault(key, len(numbers))
                    found[number] = found.get(number, 0) + coefficient
                    atoms.update({(a, side if self._varies(a) else 0): None for a in term})
            return {number: n for number, n in found.items() if n}

        induction = Polynomial.of(self._induction)
        pairs = zip(earlier.subscripts, later.subscripts, strict=True)
        equations = [row((one, 0), (-other, 1)) for one, other in pairs]
        inequalities = [row((induction - 1, 1), (-induction, 0))]
        for side, footprint in enumerate((earlier, later)):
            inequalities += [row((condition, side)) for condition in footprint.conditions]
        done = 0
        while done < min(len(atoms), _MAX_ATOMS):
            atom, side = list(atoms)[done]
            done, own = done + 1, Polynomial.of(atom)
            lower, upper, step = self._bounds_of(atom)
            facts = [own - bound for bound in lower] + [bound - own for bound in upper]
            if isinstance(atom, Quotient):
                rest = atom.dividend - own * atom.divisor
                facts += [rest, -rest + (atom.divisor - 1)]
            inequalities += [row((fact, side)) for fact in facts]
            if step is not None and not step.atoms and step.constant > 1:
                count = numbers[atom, side, "count"] = len(numbers)
                equations.append(row((own - lower[0], side)) | {count: -step.constant})
        return is_unsolvable(equations, inequalities)


def _depth(atom: Any) -> float:
    if isinstance(atom, Offset | Quotient):
        return float("inf")
    op = defining_op(atom)
    return len(list(ancestors(atom.owner.owner.operation if op is None else op)))


def _extremes(polynomials: Iterable[Polynomial], sign: int) -> list[Polynomial]:
    """Of those that differ only by a constant, the largest; or with a `sign` of -1 the least."""
    best: dict[Polynomial, int] = {}
    for each in polynomials:
        key = each - each.constant
        best[key] = max(each.constant * sign, best.get(key, each.constant * sign))
    return [key + constant * sign for key, constant in best.items()]


def _is_never_negative(polynomial: Polynomial, positive: set[Hashable]) -> bool:
    """Given that each of `positive` is at least 1."""
    others = [(term, number) for term, number in polynomial.terms.items() if term]
    is_rising = all(number > 0 and positive.issuperset(term) for term, number in others)
    return is_rising and polynomial.constant + sum(number for _, number in others) >= 0
