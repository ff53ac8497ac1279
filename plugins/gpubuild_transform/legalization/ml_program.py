"""Globals of `ml_program`, in the one form that gets a buffer: a static tensor with a value."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, rewrite

_ACCESSES = ("ml_program.global_load", "ml_program.global_load_const", "ml_program.global_store")


def normalize_globals(module: ir.Operation) -> None:
    """One with no value starts as zeros, and a number becomes a tensor of rank 0."""
    boxed = {}
    for name, op in rewrite.symbols_in(module).items():
        if op.name != "ml_program.global":
            continue
        type, attributes = op.attributes["type"].value, op.attributes
        if isinstance(type, ir.IntegerType | ir.FloatType | ir.IndexType):
            boxed[name] = type = ir.RankedTensorType.get([], type)
            attributes["type"] = ir.TypeAttr.get(type)
            if "value" in attributes and hasattr(attributes["value"], "value"):
                attributes["value"] = ir.DenseElementsAttr.get_splat(type, attributes["value"])
        if not isinstance(type, ir.RankedTensorType) or not type.has_static_shape:
            message = f"a global must be a number or a tensor of static shape, not a {type}"
            raise BuildError(message, at=op)
        if "value" not in attributes:
            attributes["value"] = ir.Attribute.parse(f"dense<{_zero(type.element_type)}> : {type}")
    for op in rewrite.find(module, *_ACCESSES) if boxed else ():
        if (type := boxed.get(op.attributes["global"].value)) is None:
            continue
        with rewrite.before(op):
            if len(op.operands):
                op.operands[0] = rewrite.create("tensor.from_elements", op.operands, [type]).result
            else:
                box = rewrite.create(op.name, (), [type], **{"global": op.attributes["global"]})
                rewrite.replace_op(op, [rewrite.load(box.result)])


def _zero(type: ir.Type) -> str:
    if isinstance(type, ir.ComplexType):
        return f"({_zero(type.element_type)}, {_zero(type.element_type)})"
    return "0.0" if isinstance(type, ir.FloatType) else "0"
