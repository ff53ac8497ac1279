"""Accesses to memory whose subscripts are linear in a kernel's dimensions."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.analysis import Forms
from gpubuild.api.kernel import Nest, StructuredOp, dimension_of

_FAR = 1024  # the guess for a size or a factor that is not known


@frozen
class Term:
    factor: int
    symbols: tuple[ir.Value, ...] = ()
    """Further factors, from outside the kernel's op."""
    dimension: int | None = None


@frozen
class Scope:
    """An op that holds scalar code, and the dimension of each value there that is one."""

    root: ir.Operation
    variables: Mapping[ir.Value, int]

    @classmethod
    def of_nest(cls, nest: Nest) -> Scope:
        return cls(nest.root, {value: n for n, value in enumerate(nest.parallel + nest.reduced)})

    def terms(self, index: ir.Value) -> list[Term] | None:
        """None unless it is linear in the dimensions."""
        forms = Forms(lambda value: not rewrite.is_inside(value, self.root), products=True)
        terms = []
        for term, factor in forms(index).terms.items():
            own = [self.variables[atom] for atom in term if atom in self.variables]
            symbols = tuple(atom for atom in term if atom not in self.variables)
            if len(own) > 1 or any(rewrite.is_inside(value, self.root) for value in symbols):
                return None
            terms.append(Term(factor, symbols, *own))
        return terms


def is_plain_number(type: ir.Type) -> bool:
    """Whether every target can hold it in vectors and in shared memory."""
    if isinstance(type, ir.IntegerType):
        return bool(type.is_signless and type.width in (8, 16, 32, 64))
    return isinstance(type, ir.F16Type | ir.BF16Type | ir.F32Type | ir.F64Type)


def is_fp8(type: ir.Type) -> bool:
    """Whether it is one of the two 8-bit floats that tensor cores know. An f16 holds each."""
    return isinstance(type, ir.Float8E4M3FNType | ir.Float8E5M2Type)


def is_loadable(type: ir.Type) -> bool:
    return is_plain_number(type) or is_fp8(type)


@frozen
class Access:
    """To plain numbers or fp8 in a strided memref in global memory."""

    memref: ir.Value
    subscripts: list[list[Term]]

    @classmethod
    def of_operand(cls, op: StructuredOp, number: int, loops: Sequence[int]) -> Access | None:
        """`loops` gives the op's loop for each dimension."""
        sums = [_terms_of_map(result, loops) for result in op.maps[number].results]
        return cls._checked(op.op.operands[number], sums)

    @classmethod
    def of_op(cls, op: ir.Operation, within: Nest | Scope) -> Access | None:
        """For a `memref.load` or a `memref.store`."""
        scope = Scope.of_nest(within) if isinstance(within, Nest) else within
        memref, *indices = list(op.operands)[op.name == "memref.store" :]
        if rewrite.is_inside(memref, scope.root):
            return None
        return cls._checked(memref, [*map(scope.terms, indices)])

    @classmethod
    def of_memref(cls, memref: ir.Value) -> Access | None:
        """With a dimension for each of its axes."""
        return cls._checked(memref, [[Term(1, (), axis)] for axis in range(memref.type.rank)])

    @classmethod
    def _checked(cls, memref: ir.Value, sums: Sequence[list[Term] | None]) -> Access | None:
        type, subscripts = memref.type, [terms for terms in sums if terms is not None]
        is_strided = rewrite.describe_type(type).kind == "memref"
        fits = is_strided and rewrite.space_of(type) == "global" and len(subscripts) == len(sums)
        return cls(memref, subscripts) if fits and is_loadable(type.element_type) else None

    @property
    def element(self) -> ir.Type:
        return self.memref.type.element_type

    @property
    def element_size(self) -> int:
        return int(self.element.width) // 8

    def uses(self, dimension: int) -> bool:
        return any(term.dimension == dimension for terms in self.subscripts for term in terms)

    def stride(self, dimension: int) -> float:
        """About how many elements it moves in one step. Unknown strides are taken as row-major."""
        layout = rewrite.describe_type(self.memref.type)
        stated = layout.strides or [None] * len(self.subscripts)
        behind, moved = _FAR if 1 in stated else 1, 0
        for terms, size, stride in zip(
            self.subscripts[::-1], (layout.shape or ())[::-1], stated[::-1], strict=True
        ):
            steps = (t.factor * _FAR ** len(t.symbols) for t in terms if t.dimension == dimension)
            moved += sum(steps) * (behind if stride is None else stride)
            behind *= size or _FAR
        return abs(moved) or math.inf


def _terms_of_map(expression: ir.AffineExpr, loops: Sequence[int]) -> list[Term] | None:
    if (loop := dimension_of(expression)) is not None:
        return [Term(1, (), loops.index(loop))]
    expression = expression.maybe_downcast()
    if isinstance(expression, ir.AffineConstantExpr):
        return [Term(expression.value)]
    if not isinstance(expression, ir.AffineAddExpr | ir.AffineMulExpr):
        return None
    left, right = (_terms_of_map(side, loops) for side in (expression.lhs, expression.rhs))
    if left is None or right is None:
        return None
    if isinstance(expression, ir.AffineAddExpr):
        return left + right
    (constant,) = right  # MLIR keeps it on the right
    return [Term(term.factor * constant.factor, (), term.dimension) for term in left]
