"""Quantized types, as the integers that store them."""

from __future__ import annotations

from mlir import ir
from mlir._mlir_libs._mlirDialectsQuant import QuantizedType

from gpubuild.api import rewrite
from gpubuild_transform.types import cast_signedness, replace_types


def store_as_integers(module: ir.Operation) -> None:
    """`quant.qcast` and `quant.dcast` become arithmetic, before any pass can cancel a pair."""
    for op in rewrite.find(module, "quant.qcast", "quant.dcast"):
        rewrite.lower_quantized_cast(op)
    replace_types(module, _storage_type)
    for op in rewrite.find(module, "quant.scast"):
        with rewrite.before(op):
            rewrite.replace_op(op, [_bitcast(op.operands[0], op.result.type)])


def _bitcast(value: ir.Value, type: ir.Type) -> ir.Value:
    if isinstance(type, ir.ShapedType) and type != value.type:
        return rewrite.create("tensor.bitcast", [value], [type]).result
    return cast_signedness(value, type)


def _storage_type(type: ir.Type) -> ir.Type:
    if not str(type).startswith(("!quant.uniform", "!quant.any")):
        return type
    quantized = QuantizedType(type)
    kind = ir.IntegerType.get_signless if quantized.is_signed else ir.IntegerType.get_unsigned
    return kind(quantized.storage_type_integral_width)
