"""Which constants are weights.

Splats stay in the code, and so do constants of the `llvm` dialect, of vector type or in a
`gpu.module`. In a model, small parameters become weights too. A source is a model if it has a
weight, an `ml_program.global`, or a constant for which `is_exported_parameter` holds.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from mlir import ir

from gpubuild.api import rewrite

VALUE_ATTRIBUTES = {
    **dict.fromkeys(("arith.constant", "ml_program.global"), "value"),
    **dict.fromkeys(("llvm.mlir.constant", "llvm.mlir.global"), "value"),
    "memref.global": "initial_value",
}
"""The ops that can hold a weight, and the attribute that it is in."""

_MAX_INLINE_BYTES = 4096  # bytes; up to here, a kernel gains from a copy of its own
_MAX_PRINTED_ELEMENTS = 100  # MLIR prints no more elements than this one by one


class Constant(NamedTuple):
    op: ir.Operation
    type: ir.Type
    value: ir.Attribute | None
    """None for `dense` complex numbers, which the bindings cannot give."""
    resource: str | None
    """The name, if it is a `dense_resource`."""


def weight_of(op: ir.Operation) -> Constant | None:
    """The op's `dense_resource` of any size, or its large `dense` value."""
    if op.name == "arith.constant" and not isinstance(op.result.type, ir.ShapedType):
        return None
    if VALUE_ATTRIBUTES[op.name] not in op.attributes:
        return None
    try:
        value = op.attributes[VALUE_ATTRIBUTES[op.name]]
    except TypeError:
        return _complex_weight(op)
    if isinstance(value, ir.DenseElementsAttr):
        is_weight = not value.is_splat and _is_large(value.type)
        return Constant(op, value.type, value, None) if is_weight else None
    if type(value) not in (ir.Attribute, ir.DenseResourceElementsAttr):  # a resource may be either
        return None
    kind, _, rest = str(value).partition("<")
    name = rest.partition("> : ")[0].strip('"')
    return Constant(op, value.type, value, name) if kind == "dense_resource" else None


def is_parameter(op: ir.Operation) -> bool:
    """Whether `op` is a small constant that training may change, if this is a model.

    Splats, scalars, and integers, which may be shapes, are better left for the compiler to see.
    """
    if op.name != "arith.constant" or not isinstance(type := op.result.type, ir.RankedTensorType):
        return False
    count, element = math.prod(type.shape), str(type.element_type)
    is_float = element in ("f16", "f32", "f64") or (element == "bf16" and count == 1)
    if not is_float or not type.rank or not count or type.encoding is not None or _is_large(type):
        return False
    value = op.attributes[VALUE_ATTRIBUTES[op.name]]
    return isinstance(value, ir.DenseElementsAttr) and (count == 1 or not value.is_splat)


def is_exported_parameter(op: ir.Operation) -> bool:
    """Whether `op` is a parameter that is too long for a hand-typed stencil or test input."""
    is_long = is_parameter(op) and math.prod(op.result.type.shape) > _MAX_PRINTED_ELEMENTS
    return is_long and any(map(_takes_tensors, rewrite.ancestors(op)))


def _takes_tensors(op: ir.Operation) -> bool:
    if op.name != "func.func" or not rewrite.is_public(op):
        return False
    inputs = op.attributes["function_type"].value.inputs
    return any(isinstance(type, ir.RankedTensorType) for type in inputs)


def _complex_weight(op: ir.Operation) -> Constant | None:
    if op.name.startswith("llvm."):
        return None
    type = op.result.type if len(op.results) else op.attributes["type"].value
    if not type.has_static_shape or not _is_large(type):
        return None
    is_splat = b"dense<(" in op.get_asm(binary=True, large_elements_limit=1, use_local_scope=True)
    return None if is_splat else Constant(op, type, None, None)


def _is_large(type: ir.Type) -> bool:
    count, size = math.prod(type.shape), rewrite.byte_size(type.element_type) or 0
    return bool(count > _MAX_PRINTED_ELEMENTS and count * size > _MAX_INLINE_BYTES)
