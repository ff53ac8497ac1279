"""Upper bounds on the work in a loop nest of the host, which can be computed before it starts."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.analysis import Polynomial, Quotient
from gpubuild.api.kernel import StructuredOp, is_structured
from gpubuild.api.rewrite import Number, product
from gpubuild_parallel.builders import body_of
from gpubuild_parallel.indices import size_of
from gpubuild_parallel.loops.scf import can_hoist, hoist

Bound = Number | None
"""None if there is none."""
Calls = tuple[ir.Operation, ...]
"""Those by which an op is reached from the nest, outermost first."""

_HUGE = 1 << 30  # at which counts stop, so that their products cannot overflow
_SAME_SIZES = ("memref.cast", "memref.assume_alignment", "memref.memory_space_cast")


class Estimates:
    """Each method emits its answer at the current insertion point."""

    def __init__(self, nest: ir.Operation, symbols: analysis.Symbols) -> None:
        self._nest, self._symbols = nest, symbols
        self._forms = analysis.Forms(products=True, quotients=True)

    def work(self, op: ir.Operation, calls: Calls) -> Bound:
        """The innermost iterations of one run of `op`. 0 if it has no loops."""
        if op.name == "func.call":
            callee = self._symbols.target_of(op)
            return None if callee is None or op in calls else self.work(callee, (*calls, op))
        inner = total(self.work(each, calls) for each in rewrite.child_ops(op))
        if (counts := self.counts(op, calls)) is None:
            return inner
        return None if inner is None else times(n and n.at_least(1) for n in [*counts, inner])

    def counts(self, op: ir.Operation, calls: Calls) -> list[Bound] | None:
        """Its iterations in each dimension, if it is a loop or works as one."""
        if is_structured(op):
            structured = StructuredOp(op)
            if not all(
                map.is_projected_permutation for map in structured.maps[structured.inputs :]
            ):
                return [None, None]  # its output may be far larger than what it writes
            return [self._size(value, axis, calls) for value, axis in structured.axes()]
        if op.name in ("memref.copy", "linalg.softmax"):
            memref = op.operands[0]
            rank = getattr(memref.type, "rank", None)
            return [None] if rank is None else [self._size(memref, n, calls) for n in range(rank)]
        if op.name not in analysis.LOOPS:
            return None
        if op.name == "scf.while":
            return [None]
        variables = rewrite.body_arguments(op)[: 1 if op.name.endswith(".for") else None]
        return [self._iterations(variable, calls) for variable in variables]

    def elements(self, memref: ir.Value) -> Bound:
        """Of one that the nest itself makes, or whose shape is static."""
        return times(self._size(memref, axis, ()) for axis in range(memref.type.rank))

    def _iterations(self, variable: ir.Value, calls: Calls) -> Bound:
        lower, upper, step = analysis.bounds_of(variable, self._forms)
        by = step.constant if step is not None and not step.atoms and step.constant > 0 else 1
        spans = (self._extreme(b - a + by, 1, calls) for a, b in itertools.product(lower, upper))
        span = _tightest(spans, 1)
        return None if span is None else span.at_least(0) // by

    def _size(self, memref: ir.Value, axis: int, calls: Calls) -> Bound:
        if not isinstance(type := memref.type, ir.MemRefType):
            return None
        if not type.is_dynamic_dim(axis) or not (calls or rewrite.is_inside(memref, self._nest)):
            return size_of(memref, axis)
        if (op := rewrite.defining_op(memref)) is None:
            passed = _passed(memref, calls)
            return None if passed is None else self._size(passed, axis, calls[:-1])
        if op.name in _SAME_SIZES:
            return self._size(op.operands[0], axis, calls)
        if op.name == "memref.collapse_shape":
            group = op.attributes["reassociation"][axis]
            return times(self._size(op.operands[0], n.value, calls) for n in group)
        if op.name in ("memref.subview", "memref.reinterpret_cast"):
            sizes = rewrite.operand_groups(op)[2]
        elif op.name == "memref.expand_shape" or analysis.is_allocation(memref):
            sizes = list(op.operands)[op.name == "memref.expand_shape" :]
        else:
            return None
        return self._extreme(
            self._forms(sizes[sum(map(type.is_dynamic_dim, range(axis)))]), 1, calls
        )

    def _extreme(self, form: Polynomial, sign: int, calls: Calls) -> Bound:
        """Its greatest value if `sign` is 1, and its least if that is -1."""
        found = Number(0)
        for term, factor in form.terms.items():
            # The factors of a product are sizes, and so not negative.
            factors = [self._of_atom(atom, sign if factor > 0 else -sign, calls) for atom in term]
            if any(each is None for each in factors):
                return None
            found += product(filter(None, factors)) * factor
        return found

    def _of_atom(self, atom: ir.Value | Quotient, sign: int, calls: Calls) -> Bound:
        if isinstance(atom, Quotient):
            dividend = self._extreme(atom.dividend, sign, calls)
            return None if dividend is None else dividend.at_least(0) // atom.divisor
        if not calls and can_hoist(atom, self._nest):
            hoist(atom, self._nest)
            return Number(atom)
        if (passed := _passed(atom, calls)) is not None:
            return self._extreme(self._forms(passed), sign, calls[:-1])
        op = rewrite.defining_op(atom)
        if sign > 0 and op is not None and op.name == "memref.dim":
            axis = rewrite.constant_of(op.operands[1])
            return None if axis is None else self._size(op.operands[0], axis, calls)
        lower, upper, _ = analysis.bounds_of(atom, self._forms)
        found = [self._extreme(form, sign, calls) for form in (upper if sign > 0 else lower)]
        if abs(limit := analysis.range_of(atom)[sign > 0]) < _HUGE:
            found.append(Number(int(limit)))
        return _tightest(found, sign)


def times(bounds: Iterable[Bound]) -> Bound:
    found = Number(1)
    for bound in bounds:
        if bound is None:
            return None
        found = (found * bound.at_most(_HUGE)).at_most(_HUGE)
    return found


def total(bounds: Iterable[Bound]) -> Bound:
    found = Number(0)
    for bound in bounds:
        if bound is None:
            return None
        found += bound
    return found


def _tightest(bounds: Iterable[Bound], sign: int) -> Bound:
    known = list(filter(None, bounds))
    return (
        functools.reduce(Number.at_most if sign > 0 else Number.at_least, known) if known else None
    )


def _passed(value: ir.Value, calls: Calls) -> ir.Value | None:
    """What the last call gives for it, if it is an argument of a function."""
    if not calls or rewrite.defining_op(value) is not None:
        return None
    owner = value.owner.owner.operation
    is_argument = owner.name == "func.func" and value.owner == body_of(owner)
    return calls[-1].operands[ir.BlockArgument(value).arg_number] if is_argument else None
