"""Linalg's structured ops, named or generic, read as loop nests."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.analysis import Assumption, Disjoint, Effects, Injective
from gpubuild.api.rewrite import Number, compute, copy_here
from gpubuild_parallel import nests
from gpubuild_parallel.builders import Mapping, Values, body_of, load, ops_of, store
from gpubuild_parallel.indices import size_of
from gpubuild_parallel.regions import is_structured


class Structured:
    def __init__(self, op: ir.Operation) -> None:
        self.op = op
        self.maps = rewrite.indexing_maps(op)
        self.inputs = len(op.operands) - len(ops_of(body_of(op))[-1].operands)
        self._kept = [[dimension_of(e) for e in map.results] for map in self.maps[self.inputs :]]
        # A dimension that no output has is carried through them, whatever its iterator type says.
        dimensions = range(self.maps[0].n_dims)
        self.parallel = [n for n in dimensions if any(n in kept for kept in self._kept)]
        if not self._kept:
            self.parallel = [n for n in dimensions if self._is_declared_parallel(n)]
        self.reduced = [n for n in dimensions if n not in self.parallel]

    def is_regular(self) -> bool:
        """Whether each point of the parallel dimensions has its own element of every output."""
        outputs = zip(self._kept, self.maps[self.inputs :], self.outputs, strict=True)
        return all(map(self._is_declared_parallel, self.parallel)) and all(
            set(self.parallel) <= set(kept)
            and all(dimension_of(e) is not None or _constant(e) is not None for e in map.results)
            and not analysis.overlaps_itself(output)
            for kept, map, output in outputs
        )

    def assumptions(self, effects: Effects) -> list[Assumption] | None:
        """What must hold for threads to run its points as loops would. None if that cannot.

        Its operands are kept in registers while its body runs, so the body must not meet them in
        memory. But an op that only gathers may read an output: it is given a copy of that.
        """
        op = self.op
        found: list[Assumption] = [
            Injective(output) for output in self.outputs if analysis.overlaps_itself(output) is None
        ]
        accesses = [access for access in effects.accesses(op) if not access.is_local_to(op)]
        own, inner = ([a for a in accesses if (a.op == op) is side] for side in (True, False))
        is_gather = not self.reduced and not any(access.writes for access in inner)
        for access in inner if self.maps[0].n_dims else ():
            base = access.base_in(op)
            for other in filter(access.conflicts_with, own):
                if base is None or (base == other.memref and not is_gather):
                    return None
                if not is_gather or not isinstance(base.type, ir.MemRefType):
                    found.append(Disjoint(base, other.memref))
        return found

    def _is_declared_parallel(self, dimension: int) -> bool:
        key, attributes = "iterator_types", self.op.attributes
        return key not in attributes or "parallel" in str(attributes[key][dimension])

    def is_read(self, operand: int) -> bool:
        arguments = body_of(self.op).arguments
        return operand < len(arguments) and bool(rewrite.users(arguments[operand]))

    def extents(self) -> list[Number]:
        return [size_of(*axis) for axis in self.axes()]

    def axes(self) -> list[tuple[ir.Value, int]]:
        """For each dimension, an operand and its axis that is as long."""
        sources: dict[int, list[tuple[bool, int, int]]] = {}
        for number, (operand, map) in enumerate(zip(self.op.operands, self.maps, strict=True)):
            for axis, result in enumerate(map.results):
                if (n := dimension_of(result)) is not None:
                    source = operand.type.is_dynamic_dim(axis), number, axis
                    sources.setdefault(n, []).append(source)
        best = [min(sources[n]) for n in range(self.maps[0].n_dims)]
        return [(self.op.operands[number], axis) for _, number, axis in best]

    def as_nest(self) -> nests.Nest:
        """Emit loops that do what the op does."""
        extents = self.extents()
        with nests.new_nest([extents[n] for n in self.parallel]) as nest:
            at = dict(zip(self.parallel, nest.outputs, strict=False))
            numbers = range(self.inputs, len(self.op.operands))
            initial = [self._element(n, at) for n in numbers if self.reduced or self.is_read(n)]

            def element(positions: Values, carried: Values) -> Values:
                held = [n for n in numbers if self.reduced or self.is_read(n)]
                point = at | dict(zip(self.reduced, positions, strict=True))
                return self.body(point, dict(zip(held, carried, strict=True)))

            results = nests.reduce([extents[n] for n in self.reduced], initial, element)
            for number, result in zip(numbers, results, strict=True):
                store(result, self.op.operands[number], self.indices(number, at))
        return nest

    @property
    def outputs(self) -> Values:
        return list(self.op.operands)[self.inputs :]

    def body(self, at: dict[int, ir.Value], outputs: dict[int, ir.Value]) -> Values:
        """Emit it for one point. `outputs` has the operands' elements that are not to be loaded."""
        mapping: Mapping = {}
        for number, argument in enumerate(body_of(self.op).arguments):
            if self.is_read(number):
                is_output = number in outputs
                mapping[argument] = outputs[number] if is_output else self._element(number, at)
        *ops, end = ops_of(body_of(self.op))
        for op in rewrite.find(self.op, "linalg.index"):
            if next(o for o in rewrite.ancestors(op) if is_structured(o)) == self.op:
                mapping[op.result] = at[op.attributes["dim"].value]
        for copy in copy_here([op for op in ops if op.name != "linalg.index"], mapping):
            for op in rewrite.find(copy, "linalg.index") if len(copy.regions) else ():
                if not any(map(is_structured, rewrite.ancestors(op))):
                    rewrite.replace_op(op, [at[op.attributes["dim"].value]])
        return [mapping.get(value, value) for value in end.operands]

    def _element(self, number: int, at: dict[int, ir.Value]) -> ir.Value:
        operand = self.op.operands[number]
        if not rewrite.is_memref(operand.type):
            return operand
        return load(operand, self.indices(number, at))

    def indices(self, number: int, at: dict[int, ir.Value]) -> Sequence[Number]:
        return [_evaluate(result, at) for result in self.maps[number].results]


def dimension_of(expression: ir.AffineExpr) -> int | None:
    expression = expression.maybe_downcast()
    return int(expression.position) if isinstance(expression, ir.AffineDimExpr) else None


def _constant(expression: ir.AffineExpr) -> int | None:
    expression = expression.maybe_downcast()
    return int(expression.value) if isinstance(expression, ir.AffineConstantExpr) else None


def _evaluate(expression: ir.AffineExpr, at: dict[int, ir.Value]) -> Number:
    if (n := dimension_of(expression)) is not None:
        return Number(at[n])
    if (number := _constant(expression)) is not None:
        return Number(number)
    expression = expression.maybe_downcast()
    left, right = _evaluate(expression.lhs, at), _evaluate(expression.rhs, at)
    if isinstance(expression, ir.AffineAddExpr):
        return left + right
    if isinstance(expression, ir.AffineMulExpr):
        return left * right
    if isinstance(expression, ir.AffineCeilDivExpr):
        return Number(compute("ceildivsi", left.value, right.value))
    quotient = Number(compute("floordivsi", left.value, right.value))
    return left - quotient * right if isinstance(expression, ir.AffineModExpr) else quotient
