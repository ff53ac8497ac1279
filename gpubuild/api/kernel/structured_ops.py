"""Linalg's structured ops on memrefs, named or generic: their loops, and their scalar code."""

from __future__ import annotations

from collections.abc import Mapping

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.kernel.nests import Nest
from gpubuild.api.rewrite import Number, compute

Point = Mapping[int, ir.Value]


def is_structured(op: ir.Operation) -> bool:
    """Whether it is a linalg op with indexing maps and a scalar body."""
    return op.name.startswith("linalg.") and len(op.regions) == 1


def dimension_of(expression: ir.AffineExpr) -> int | None:
    """The loop that a result of an indexing map is, if it is just one."""
    expression = expression.maybe_downcast()
    return int(expression.position) if isinstance(expression, ir.AffineDimExpr) else None


class StructuredOp:
    """A view of a linalg op. A *point* gives an `index` value for each of its loops, by number."""

    op: ir.Operation
    maps: list[ir.AffineMap]
    """One for each operand."""
    inputs: int
    """How many operands come before the outputs."""
    parallel: list[int]
    """The loops that some output's subscripts use. Their sizes are `Work.extents`."""
    reduced: list[int]
    """The others, whatever their iterator types say. Their sizes are `Work.lengths`."""

    def __init__(self, op: ir.Operation) -> None:
        self.op, self.maps = op, rewrite.indexing_maps(op)
        self.inputs = len(op.operands) - len(rewrite.body_ops(op)[-1].operands)
        self._kept = [[dimension_of(e) for e in map.results] for map in self.maps[self.inputs :]]
        loops = range(self.maps[0].n_dims)
        self.parallel = [n for n in loops if any(n in kept for kept in self._kept)]
        if not self._kept:
            self.parallel = [n for n in loops if self._is_declared_parallel(n)]
        self.reduced = [n for n in loops if n not in self.parallel]

    @property
    def outputs(self) -> list[ir.Value]:
        """The operands that it writes."""
        return list(self.op.operands)[self.inputs :]

    def is_regular(self) -> bool:
        """Whether each point of the parallel loops has its own element of every output."""
        outputs = zip(self._kept, self.maps[self.inputs :], self.outputs, strict=True)
        return all(map(self._is_declared_parallel, self.parallel)) and all(
            set(self.parallel) <= set(kept)
            and all(dimension_of(e) is not None or _constant(e) is not None for e in map.results)
            and not analysis.overlaps_itself(output)
            for kept, map, output in outputs
        )

    def is_read(self, operand: int) -> bool:
        """Whether its body uses that operand's element."""
        arguments = rewrite.body_arguments(self.op)
        return operand < len(arguments) and bool(rewrite.users(arguments[operand]))

    def axes(self) -> list[tuple[ir.Value, int]]:
        """For each loop, an operand and its axis that is as long; a static one if there is any."""
        sources: dict[int, list[tuple[bool, int, int]]] = {}
        for number, (operand, map) in enumerate(zip(self.op.operands, self.maps, strict=True)):
            for axis, result in enumerate(map.results):
                if (n := dimension_of(result)) is not None:
                    source = operand.type.is_dynamic_dim(axis), number, axis
                    sources.setdefault(n, []).append(source)
        best = [min(sources[n]) for n in range(self.maps[0].n_dims)]
        return [(self.op.operands[number], axis) for _, number, axis in best]

    def extents(self) -> list[Number]:
        """Emit the size of each loop."""
        return [Number(rewrite.size_of(*axis)) for axis in self.axes()]

    def subscripts(self, operand: int, point: Point) -> list[Number]:
        """Emit those of an operand's element."""
        return [_evaluate(result, point) for result in self.maps[operand].results]

    def load(self, operand: int, point: Point) -> ir.Value:
        """Emit an operand's element. A scalar operand is its own."""
        value = self.op.operands[operand]
        if not rewrite.is_memref(value.type):
            return value
        return rewrite.load(value, (index.folded for index in self.subscripts(operand, point)))

    def store(self, values: list[ir.Value], point: Point) -> None:
        """Emit the store of an element of each output."""
        for number, value in enumerate(values, self.inputs):
            at = (index.folded for index in self.subscripts(number, point))
            rewrite.store(value, self.op.operands[number], at)

    def body(self, point: Point, given: Mapping[int, ir.Value]) -> list[ir.Value]:
        """Emit it, and give what it yields. It loads each element that is not `given`."""
        mapping = {
            argument: given[number] if number in given else self.load(number, point)
            for number, argument in enumerate(rewrite.body_arguments(self.op))
            if self.is_read(number)
        }
        *ops, end = rewrite.body_ops(self.op)
        for op in rewrite.find(self.op, "linalg.index"):
            if next(filter(is_structured, rewrite.ancestors(op))) == self.op:
                mapping[op.result] = point[op.attributes["dim"].value]
        for copy in rewrite.copy_here([op for op in ops if op.name != "linalg.index"], mapping):
            for op in rewrite.find(copy, "linalg.index") if len(copy.regions) else ():
                if not any(map(is_structured, rewrite.ancestors(op))):
                    rewrite.replace_op(op, [point[op.attributes["dim"].value]])
        return [mapping.get(value, value) for value in end.operands]

    def as_nest(self) -> Nest:
        """Emit loops that do what the op does."""
        extents = self.extents()
        with Nest.create([extents[n] for n in self.parallel]) as nest:
            outer = dict(zip(self.parallel, nest.parallel, strict=False))
            outputs = range(self.inputs, len(self.op.operands))
            held = [n for n in outputs if self.reduced or self.is_read(n)]

            def element(inner: list[ir.Value], carried: list[ir.Value]) -> list[ir.Value]:
                point = outer | dict(zip(self.reduced, inner, strict=True))
                return self.body(point, dict(zip(held, carried, strict=True)))

            initial = [self.load(n, outer) for n in held]
            self.store(Nest.reduce([extents[n] for n in self.reduced], initial, element), outer)
        return nest

    def _is_declared_parallel(self, loop: int) -> bool:
        key, attributes = "iterator_types", self.op.attributes
        return key not in attributes or "parallel" in str(attributes[key][loop])


def _constant(expression: ir.AffineExpr) -> int | None:
    expression = expression.maybe_downcast()
    return int(expression.value) if isinstance(expression, ir.AffineConstantExpr) else None


def _evaluate(expression: ir.AffineExpr, point: Point) -> Number:
    if (n := dimension_of(expression)) is not None:
        return Number(point[n])
    if (number := _constant(expression)) is not None:
        return Number(number)
    expression = expression.maybe_downcast()
    left, right = _evaluate(expression.lhs, point), _evaluate(expression.rhs, point)
    if isinstance(expression, ir.AffineAddExpr):
        return left + right
    if isinstance(expression, ir.AffineMulExpr):
        return left * right
    if isinstance(expression, ir.AffineCeilDivExpr):
        return Number(compute("ceildivsi", left.value, right.value))
    quotient = Number(compute("floordivsi", left.value, right.value))
    return left - quotient * right if isinstance(expression, ir.AffineModExpr) else quotient
