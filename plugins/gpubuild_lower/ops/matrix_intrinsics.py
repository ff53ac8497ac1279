"""LLVM's matrix intrinsics, which no back end takes. A matrix is a vector of its columns."""

from __future__ import annotations

import functools

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_lower import values

_PREFIX = "llvm.intr.matrix."


def expand(op: ir.Operation) -> None:
    with rewrite.before(op):
        elements = _ELEMENTS[op.name.removeprefix(_PREFIX)](op)
        made = [rewrite.create("vector.from_elements", elements, [t]) for t in op.results.types]
    rewrite.replace_op(op, [each.result for each in made])


def _transpose(op: ir.Operation) -> list[ir.Value]:
    rows, elements = op.attributes["rows"].value, values.elements_of(op.operands[0])
    return [element for row in range(rows) for element in elements[row::rows]]


def _multiply(op: ir.Operation) -> list[ir.Value]:
    rows, inner = (op.attributes[name].value for name in ("lhs_rows", "lhs_columns"))
    left, right = map(values.elements_of, op.operands)
    add, multiply = (functools.partial(values.combine, kind) for kind in ("add", "mul"))
    return [
        functools.reduce(add, map(multiply, left[row::rows], right[start : start + inner]))
        for start in range(0, len(right), inner)
        for row in range(rows)
    ]


def _addresses(op: ir.Operation, element: ir.Type) -> list[ir.Value]:
    *_, base, stride = op.operands
    stride, unknown = values.resize(stride, 64), ir.DenseI32ArrayAttr.get([-(2**31)])
    offsets = (
        rewrite.compute("addi", rewrite.compute("muli", stride, column), row)
        for column in range(op.attributes["columns"].value)
        for row in range(op.attributes["rows"].value)
    )
    attributes = {"elem_type": ir.TypeAttr.get(element), "rawConstantIndices": unknown}
    return [
        rewrite.create("llvm.getelementptr", [base, offset], [base.type], **attributes).result
        for offset in offsets
    ]


def _volatility(op: ir.Operation) -> dict[str, ir.Attribute]:
    return {"volatile_": ir.UnitAttr.get()} if op.attributes["isVolatile"].value else {}


def _load(op: ir.Operation) -> list[ir.Value]:
    element, flags = op.result.type.element_type, _volatility(op)
    places = _addresses(op, element)
    return [rewrite.create("llvm.load", [at], [element], **flags).result for at in places]


def _store(op: ir.Operation) -> list[ir.Value]:
    elements = values.elements_of(op.operands[0])
    for pair in zip(elements, _addresses(op, elements[0].type), strict=True):
        rewrite.create("llvm.store", pair, **_volatility(op))
    return []


_ELEMENTS = {
    "column.major.load": _load,
    "column.major.store": _store,
    "multiply": _multiply,
    "transpose": _transpose,
}
OPS = tuple(_PREFIX + name for name in _ELEMENTS)
