"""Quantization, lowered before its casts can cancel.

MLIR's own lowering is not used: it clamps only after it has converted, so large values wrap.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from mlir import ir

from gpubuild.api.ir.arithmetic import cast, compare, compute, select
from gpubuild.api.ir.builders import before, constant, create, replace_op
from gpubuild.api.ir.indices import load
from gpubuild.api.ir.linalg import loop_index, map_elements
from gpubuild.api.ir.types import with_element
from gpubuild.model.diagnostics import BuildError


def lower_cast(op: ir.Operation) -> None:
    """Quantizing rounds to the nearest level, and a tie to the even one."""
    from mlir._mlir_libs import _mlirDialectsQuant  # noqa: F401  (gives the types their fields)

    value, result = op.operands[0], op.result.type
    quantizes = op.name == "quant.qcast"
    container = result if quantizes else value.type
    type = getattr(container, "element_type", container)
    if isinstance(container, ir.UnrankedTensorType):
        raise BuildError(f"`{op.name}` needs a ranked tensor", at=op, help="cast it to one first")
    if not hasattr(type, "scale") and not hasattr(type, "scales"):
        raise BuildError(f"`{op.name}` needs a `!quant.uniform` type", at=op)
    with before(op):
        stored = with_element(container, type.storage_type)
        if quantizes:
            levels = _map(partial(_quantize, type), type, value, stored)
            new = create("quant.scast", [levels], [result]).result
        else:
            levels = create("quant.scast", [value], [stored]).result
            new = _map(partial(_dequantize, type), type, levels, result)
    replace_op(op, [new])


def _quantize(type: Any, value: ir.Value, scale: ir.Value, zero: ir.Value) -> ir.Value:
    steps = compute("math.roundeven", cast("extf", compute("divf", value, scale), zero.type))
    level = compute("addf", steps, zero)
    level = select(compare("ogt", level, type.storage_type_min), level, type.storage_type_min)
    level = select(compare("olt", level, type.storage_type_max), level, type.storage_type_max)
    return cast("fptosi" if type.is_signed else "fptoui", level, type.storage_type)


def _dequantize(type: Any, level: ir.Value, scale: ir.Value, zero: ir.Value) -> ir.Value:
    steps = compute("subf", cast("sitofp" if type.is_signed else "uitofp", level, zero.type), zero)
    return cast("truncf", compute("mulf", steps, cast("extf", scale, zero.type)), scale.type)


def _map(
    convert: Callable[[ir.Value, ir.Value, ir.Value], ir.Value],
    type: Any,
    value: ir.Value,
    result: ir.Type,
) -> ir.Value:
    """Convert each element, with its scale and its zero point."""
    if not isinstance(result, ir.RankedTensorType):
        return convert(value, *_parameters(type))
    return map_elements(lambda element: convert(element, *_parameters(type)), [value], result)


def _parameters(type: Any) -> list[ir.Value]:
    """The scale and the zero point of the current element. The second's type holds every level."""
    is_wide = type.storage_type.width > 24 or type.expressed_type.width > 32
    elements = (type.expressed_type, ir.F64Type.get() if is_wide else ir.F32Type.get())
    if hasattr(type, "scale"):
        return list(map(constant, (type.scale, type.zero_point), elements))
    if hasattr(type, "quantized_dimension"):
        scales, zeros = type.scales, type.zero_points
        shape, position = [len(scales)], [_block(type.quantized_dimension, 1)]
    else:
        scales, zeros = (
            ir.DenseFPElementsAttr(type.scales),
            ir.DenseIntElementsAttr(type.zero_points),
        )
        shape = scales.type.shape
        sizes = dict(zip(type.quantized_dimensions, type.block_sizes, strict=True))
        position = [_block(n, sizes[n]) if n in sizes else 0 for n in range(len(shape))]
        modulus = 2**type.storage_type.width
        zeros = [zero if type.is_signed else zero % modulus for zero in zeros]
    found = []
    for numbers, element in zip((scales, zeros), elements, strict=True):
        table = ir.RankedTensorType.get(shape, element)
        items = [ir.FloatAttr.get(element, float(number)) for number in numbers]
        value = ir.DenseElementsAttr.get(items, table)
        literal = create("arith.constant", (), [table], value=value).result
        found.append(load(literal, position))
    return found


def _block(axis: int, size: int) -> ir.Value:
    return compute("divui", loop_index(axis), size)
