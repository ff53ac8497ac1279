"""Demotion of f64 arithmetic to f32. Signatures, memrefs and calls keep f64, through casts."""

from __future__ import annotations

import struct

from mlir import ir

from gpubuild.api import BuildError, rewrite

_COMPUTING = ("arith.", "math.", "linalg.", "tensor.", "scf.")
_BITCASTS = ("arith.bitcast", "tensor.bitcast")
_FLOAT_CASTS = ("arith.extf", "arith.truncf")
_LARGEST_F32 = 3.4028234663852886e38


def demote(module: ir.Operation) -> None:
    # Not a set, since an op's hash changes with its types.
    plan = [(op, _may_demote(op)) for op in rewrite.find(module)]
    narrowed: set[ir.Value] = set()
    for op in (op for op, is_chosen in plan if is_chosen):
        for value in rewrite.defined_by(op):
            if _is_f64(value.type):
                value.set_type(rewrite.with_element(value.type, ir.F32Type.get()))
                narrowed.add(value)
    for op, is_chosen in plan:
        for index, value in enumerate(op.operands):
            if is_chosen and _is_f64(value.type):
                op.operands[index] = _cast("truncf", value, ir.F32Type.get())
            elif not is_chosen and value in narrowed:
                op.operands[index] = _cast("extf", value, ir.F64Type.get())
    for op in (op for op, is_chosen in plan if is_chosen):
        if op.name == "arith.constant" and op.result in narrowed:
            op.attributes["value"] = _rounded(op)
        elif op.name in _FLOAT_CASTS and op.operands[0].type == op.result.type:
            narrowed.discard(op.result)
            rewrite.replace_op(op, [op.operands[0]])


def _may_demote(op: ir.Operation) -> bool:
    if not op.name.startswith(_COMPUTING) or op.name in _BITCASTS:
        return False
    if op.name.endswith((".yield", ".condition", ".in_parallel", ".reduce.return")):
        return _may_demote(op.parent)
    if op.name == "arith.constant" and _is_f64(op.result.type):
        return isinstance(op.attributes["value"], ir.FloatAttr | ir.DenseFPElementsAttr)
    types = [value.type for value in (*op.operands, *op.results)]
    return all(_is_f64(type) or "f64" not in str(type) for type in types)


def _is_f64(type: ir.Type) -> bool:
    if isinstance(type, ir.RankedTensorType) and type.encoding is None:
        type = type.element_type
    return isinstance(type, ir.F64Type)


def _cast(name: str, value: ir.Value, element: ir.Type) -> ir.Value:
    with rewrite.after_definition(value):
        return rewrite.cast(name, value, element)


def _rounded(constant: ir.Operation) -> ir.Attribute:
    value, type = constant.attributes["value"], constant.result.type
    is_scalar = isinstance(value, ir.FloatAttr)
    numbers = [value.value] if is_scalar else [value[0]] if value.is_splat else list(value)
    if large := [number for number in numbers if _LARGEST_F32 < abs(number) < float("inf")]:
        raise BuildError(
            f"the constant {large[0]:g} is too large for f32",
            at=constant,
            help="build this source without stage.transform.demote-f64",
        )
    with constant.location:
        if is_scalar:
            return ir.FloatAttr.get(type, numbers[0])
        if value.is_splat:
            return ir.DenseElementsAttr.get_splat(type, ir.FloatAttr.get_f32(numbers[0]))
        return ir.DenseElementsAttr.get(struct.pack(f"{len(numbers)}f", *numbers), type=type)
