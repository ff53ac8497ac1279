"""Operands that are more than a load: padded with zeros, or dequantized."""

from __future__ import annotations

from collections.abc import Iterator

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild_matmul.recognition.accesses import Access, Scope, Term
from gpubuild_matmul.recognition.conversions import Conversion

_SCALAR_CODE = ("arith.", "affine.apply", "linalg.index", "memref.load")
_MOST_OPS = 96


@frozen
class Guard:
    """An `arith.cmpi` of two sums."""

    predicate: str
    left: list[Term]
    right: list[Term]

    def uses(self, dimension: int) -> bool:
        return any(term.dimension == dimension for term in self.left + self.right)


@frozen
class PaddedAccess:
    """An access where all its guards hold, and a zero elsewhere."""

    inside: Access
    guards: list[Guard]

    @classmethod
    def of(cls, value: ir.Value, scope: Scope) -> PaddedAccess | None:
        if (op := rewrite.defining_op(value, "scf.if")) is None or len(op.results) != 1:
            return None
        then, otherwise = (rewrite.body_ops(r.blocks[0])[-1].operands[0] for r in op.regions)
        load, zero = rewrite.defining_op(then, "memref.load"), rewrite.defining_op(otherwise)
        if load is None or load.parent != op or zero is None or zero.name != "arith.constant":
            return None
        if str(getattr(zero.attributes["value"], "value", None)) not in ("0", "0.0"):
            return None
        access, guards = Access.of_op(load, scope), list(_guards(op.operands[0], scope))
        return cls(access, [*filter(None, guards)]) if access and all(guards) else None

    @property
    def element(self) -> ir.Type:
        return self.inside.element

    @property
    def element_size(self) -> int:
        return self.inside.element_size

    def uses(self, dimension: int) -> bool:
        return self.inside.uses(dimension) or any(guard.uses(dimension) for guard in self.guards)


@frozen
class Computation:
    """Scalar code that gives each element. A tile holds its results, after `casts`."""

    element: ir.Type
    dimensions: frozenset[int]
    casts: Conversion

    @property
    def element_size(self) -> int:
        return int(self.element.width) // 8

    def uses(self, dimension: int) -> bool:
        return dimension in self.dimensions


def backward_slice(value: ir.Value, scope: Scope, most: float = _MOST_OPS) -> list[ir.Value] | None:
    """The values in the scope that it comes from, if they are a little arithmetic and loads."""
    found = [value]
    for each in found:
        op = rewrite.defining_op(each)
        if op is not None and rewrite.is_inside(each, scope.root):
            if not op.name.startswith(_SCALAR_CODE) or len(found) > most:
                return None
            found += [operand for operand in dict.fromkeys(op.operands) if operand not in found]
    return [each for each in found if rewrite.is_inside(each, scope.root)]


def _guards(condition: ir.Value, scope: Scope) -> Iterator[Guard | None]:
    if (op := rewrite.defining_op(condition, "arith.andi", "arith.cmpi")) is None:
        yield None
    elif op.name == "arith.andi":
        for operand in op.operands:
            yield from _guards(operand, scope)
    elif not isinstance(op.operands[0].type, ir.IndexType):
        yield None
    else:
        left, right = map(scope.terms, op.operands)
        yield (
            None if left is None or right is None else Guard(rewrite.predicate_of(op), left, right)
        )
