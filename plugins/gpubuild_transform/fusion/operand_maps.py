"""Composing an operand's indexing map with the transposes, broadcasts and reshapes that make it.

An affine map cannot multiply by a dynamic size. So where several loops index one axis, they are
kept apart as digits, and the tensor is expanded to have an axis for each.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Index
from gpubuild_transform.fusion.elements import (
    is_extended,
    is_rearranged,
    under_views,
    unextended,
    views_of,
)


class Digit(NamedTuple):
    expression: ir.AffineExpr
    size: Index = 1
    """Its range, which matters only if its subscript has other digits."""


Subscript = list[Digit]
"""The most significant digit first."""


class Read(NamedTuple):
    """Where an operand's element comes from."""

    tensor: ir.Value
    subscripts: list[Subscript]
    extensions: tuple[tuple[str, ir.Type], ...] = ()

    @property
    def expressions(self) -> list[ir.AffineExpr]:
        """The results of the indexing map of `operand()`."""
        return [digit.expression for digits in self.subscripts for digit in digits]

    def operand(self) -> ir.Value:
        """Emit the tensor with an axis for each digit."""
        tensor, unknown = self.tensor, ir.ShapedType.get_dynamic_size()
        if all(len(digits) == 1 for digits in self.subscripts):
            return tensor
        groups = [
            [digit.size for digit in digits] if len(digits) > 1 else [rewrite.size_of(tensor, axis)]
            for axis, digits in enumerate(self.subscripts)
        ]
        sizes, numbers = [size for group in groups for size in group], itertools.count()
        shape = [unknown if rewrite.dynamic_entries(g) else math.prod(g) for g in groups]
        element, static = tensor.type.element_type, rewrite.static_entries(sizes)
        source = rewrite.cast_tensor(tensor, ir.RankedTensorType.get(shape, element))
        return rewrite.create(
            "tensor.expand_shape",
            [source, *rewrite.dynamic_entries(sizes)],
            [ir.RankedTensorType.get(static, element)],
            reassociation=str([[next(numbers) for _ in group] for group in groups]),
            static_output_shape=ir.DenseI64ArrayAttr.get(static),
        ).result

    def extend(self, element: ir.Value) -> ir.Value:
        """Emit the casts from an element of the tensor to one of the operand."""
        for name, type in self.extensions:
            element = rewrite.cast(name.removeprefix("arith."), element, type)
        return element


def trace(read: Read) -> Read:
    """The same element, from before any transposes, broadcasts and extensions."""
    tensor, subscripts, extensions = read
    if is_rearranged(source := under_views(tensor)):
        op = source.owner.operation
        positions = (result.position for result in rewrite.indexing_maps(op)[-1].results)
        loops = dict(zip(positions, unview(tensor, subscripts), strict=True))
        if (composed := compose(op, 0, [loops[n] for n in sorted(loops)])) is not None:
            casts = [(cast.name, cast.result.type) for cast in rewrite.body_ops(op)[:-1]]
            return trace(Read(op.operands[0], composed, (*casts, *extensions)))
    if is_extended(tensor):
        extension = "arith.extf", tensor.type.element_type
        return Read(unextended(tensor), subscripts, (extension, *extensions))
    return read


def unview(tensor: ir.Value, at: list[Subscript]) -> list[Subscript]:
    """The subscripts of the same element in the tensor under its views."""
    for view in views_of(tensor):
        groups = view.attributes["reassociation"] if view.name != "tensor.cast" else ()
        if view.name == "tensor.expand_shape":
            sizes = rewrite.mixed_operands(view, "static_output_shape", list(view.operands)[1:])
            sized = [
                digits if len(digits) > 1 else [Digit(digits[0].expression, size)]
                for digits, size in zip(at, sizes, strict=True)
            ]
            at = [[digit for axis in group for digit in sized[axis.value]] for group in groups]
        elif view.name == "tensor.collapse_shape":
            kept = {axis.value: i for group, i in zip(groups, at, strict=True) for axis in group}
            zero, shape = [Digit(ir.AffineConstantExpr.get(0))], view.operands[0].type.shape
            at = [zero if size == 1 else kept[axis] for axis, size in enumerate(shape)]
    return at


def compose(op: ir.Operation, operand: int, loops: Sequence[Subscript]) -> list[Subscript] | None:
    """An operand's subscripts at these values of the op's loops. None if no map can give them."""
    found, shape = [], op.operands[operand].type.shape
    for result, size in zip(rewrite.indexing_maps(op)[operand].results, shape, strict=True):
        if isinstance(result, ir.AffineDimExpr):
            found.append(loops[result.position])
            continue
        if (expression := _substitute(result, loops)) is None:
            return None
        # `row + window` at row 0 is a bare loop, which linalg takes to be as long as the axis.
        is_bare = isinstance(expression.maybe_downcast(), ir.AffineDimExpr)
        if is_bare and size != _static_range(op, loops, expression):
            return None
        found.append([Digit(expression)])
    return found


def _static_range(op: ir.Operation, loops: Sequence[Subscript], loop: ir.AffineExpr) -> int | None:
    """The size of a new loop, if it is one of the op's own and an operand's type gives that."""
    for operand, map in zip(op.operands, rewrite.indexing_maps(op), strict=True):
        for axis, result in enumerate(map.results):
            digits = loops[result.position] if isinstance(result, ir.AffineDimExpr) else ()
            if [d.expression for d in digits] == [loop] and not operand.type.is_dynamic_dim(axis):
                return int(operand.type.shape[axis])
    return None


def _substitute(expression: ir.AffineExpr, loops: Sequence[Subscript]) -> ir.AffineExpr | None:
    """None if it would multiply by a dynamic size."""
    expression = expression.maybe_downcast()
    if isinstance(expression, ir.AffineConstantExpr):
        return expression
    if isinstance(expression, ir.AffineDimExpr):
        (merged, _), *rest = loops[expression.position]
        for digit, size in rest:
            if not isinstance(size, int):
                return None
            merged = merged * size + digit
        return merged
    left, right = (_substitute(side, loops) for side in (expression.lhs, expression.rhs))
    return None if left is None or right is None else type(expression).get(left, right)
