"""Computing in f32 what a source computes in f64. Whatever else can see a value still sees f64."""

from __future__ import annotations

import struct

from mlir import ir

from gpubuild.api import BuildError, rewrite

_COMPUTING = ("arith.", "math.", "linalg.", "tensor.", "scf.")
_BY_BITS = ("arith.bitcast", "tensor.bitcast")
_RESIZING = ("arith.extf", "arith.truncf")
_LARGEST_F32 = 3.4028234663852886e38


def demote(module: ir.Operation) -> None:
    ops = rewrite.find(module)
    chosen = {op for op in ops if _may_demote(op)}
    plan = [(op, op in chosen) for op in ops]  # an op's hash changes with its types
    narrowed: set[ir.Value] = set()
    for op in (op for op, is_chosen in plan if is_chosen):
        arguments = (a for region in op.regions for b in region.blocks for a in b.arguments)
        for value in (*op.results, *arguments):
            if _is_wide(value.type):
                value.set_type(_with_element(value.type, ir.F32Type.get()))
                narrowed.add(value)
    for op, is_chosen in plan:
        for index, value in enumerate(op.operands):
            if is_chosen and _is_wide(value.type):
                op.operands[index] = _resized("arith.truncf", value, ir.F32Type.get())
            elif not is_chosen and value in narrowed:
                op.operands[index] = _resized("arith.extf", value, ir.F64Type.get())
    for op in (op for op, is_chosen in plan if is_chosen):
        if op.name == "arith.constant" and op.result in narrowed:
            op.attributes["value"] = _rounded(op)
        elif op.name in _RESIZING and op.operands[0].type == op.result.type:
            narrowed.discard(op.result)
            rewrite.replace_op(op, [op.operands[0]])


def _may_demote(op: ir.Operation) -> bool:
    if not op.name.startswith(_COMPUTING) or op.name in _BY_BITS:
        return False
    if op.name.endswith((".yield", ".condition", ".in_parallel", ".reduce.return")):
        return _may_demote(op.parent)
    if op.name == "arith.constant" and _is_wide(op.result.type):
        return isinstance(op.attributes["value"], ir.FloatAttr | ir.DenseFPElementsAttr)
    types = [value.type for value in (*op.operands, *op.results)]
    return all(_is_wide(type) or "f64" not in str(type) for type in types)


def _is_wide(type: ir.Type) -> bool:
    if isinstance(type, ir.RankedTensorType) and type.encoding is None:
        type = type.element_type
    return isinstance(type, ir.F64Type)


def _with_element(type: ir.Type, element: ir.Type) -> ir.Type:
    is_tensor = isinstance(type, ir.RankedTensorType)
    return ir.RankedTensorType.get(type.shape, element) if is_tensor else element


def _resized(name: str, value: ir.Value, element: ir.Type) -> ir.Value:
    owner = value.owner
    is_argument = isinstance(owner, ir.Block)
    place = (
        ir.InsertionPoint.at_block_begin(owner) if is_argument else ir.InsertionPoint.after(owner)
    )
    with place, value.location:
        return rewrite.create(name, [value], [_with_element(value.type, element)]).result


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
