"""Builders of bit casts, calls and element-by-element work, at the insertion point."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import TypeAlias

from mlir import ir

from gpubuild.api import rewrite

Operand: TypeAlias = ir.Value | int | float


def integer(width: int) -> ir.Type:
    return ir.IntegerType.get_signless(width)


def element_of(type: ir.Type) -> ir.Type:
    return type.element_type if isinstance(type, ir.VectorType) else type


def width_of(type: ir.Type) -> int:
    """The bits of a scalar, or of a vector's element."""
    return int(getattr(element_of(type), "width", 64))


def combine(kind: str, left: ir.Value, right: ir.Value) -> ir.Value:
    """By a kind of reduction of `gpu` or `vector`, such as `add` or `maxsi`."""
    if kind in ("add", "mul", "and", "or", "xor"):
        kind += "f" if isinstance(element_of(left.type), ir.FloatType) else "i"
    return rewrite.compute(kind, left, right)


def resize(value: ir.Value, width: int) -> ir.Value:
    """An unsigned integer in another width."""
    return rewrite.cast(
        "extui" if width > width_of(value.type) else "trunci", value, integer(width)
    )


def to_bits(value: ir.Value, width: int) -> ir.Value:
    """The bits of an integer, index or float, in an integer that is at least as wide."""
    name = "index_cast" if isinstance(element_of(value.type), ir.IndexType) else "bitcast"
    return resize(rewrite.cast(name, value, integer(width_of(value.type))), width)


def from_bits(bits: ir.Value, element: ir.Type) -> ir.Value:
    name = "index_cast" if isinstance(element, ir.IndexType) else "bitcast"
    return rewrite.cast(name, resize(bits, width_of(element)), element)


def elements_of(vector: ir.Value) -> list[ir.Value]:
    """In row-major order."""
    return [
        rewrite.create(
            "vector.extract",
            [vector],
            [vector.type.element_type],
            static_position=ir.DenseI64ArrayAttr.get(list(position)),
        ).result
        for position in itertools.product(*map(range, vector.type.shape))
    ]


def for_each_element(function: Callable[..., ir.Value], *operands: ir.Value) -> ir.Value:
    """Apply a function of scalars to scalars, or to vectors of one shape."""
    if not isinstance(operands[0].type, ir.VectorType):
        return function(*operands)
    results = [function(*scalars) for scalars in zip(*map(elements_of, operands), strict=True)]
    type = rewrite.with_element(operands[0].type, results[0].type)
    return rewrite.create("vector.from_elements", results, [type]).result


def call(name: str, operands: Sequence[ir.Value], results: Sequence[ir.Type]) -> ir.Operation:
    """Call a function that is defined elsewhere, and declare it if the module has not."""
    op = rewrite.create("func.call", operands, results, callee=ir.FlatSymbolRefAttr.get(name))
    module = module_of(op)
    if name not in ir.SymbolTable(module):
        type = ir.FunctionType.get([operand.type for operand in operands], list(results))
        rewrite.declare(module, f"func.func private @{name}{type}")
    return op


def module_of(op: ir.Operation) -> ir.Operation:
    return next(outer for outer in rewrite.ancestors(op) if outer.name.endswith(".module"))
