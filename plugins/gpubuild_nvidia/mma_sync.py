"""From `nvgpu.mma.sync` and its sparse form to NVVM.

Upstream's pass has no bf16, and writes the sparse form as inline PTX, which only a GPU can run.
"""

from __future__ import annotations

from typing import Any

from mlir import ir

from gpubuild.api import BuildError, rewrite

_PTX_TYPES = {"f16": "f16", "bf16": "bf16", "f32": "tf32", "f64": "f64", "i8": "s8", "i4": "s4"}
# Each m and k, by the bits of an operand's element. n is always 8.
_DENSE_SHAPES = {
    4: ((8, 32), (16, 32), (16, 64)),
    8: ((8, 16), (16, 16), (16, 32)),
    16: ((16, 8), (16, 16)),
    32: ((16, 4), (16, 8)),
    64: ((8, 4),),
}
_ACCUMULATORS = {"f16": ("f16", "f32"), "f64": ("f64",), "i8": ("i32",), "i4": ("i32",)}


def lower_mma_sync(module: ir.Operation) -> None:
    """Also checks each `nvgpu.ldmatrix`."""
    for op in rewrite.find(module, "nvgpu.mma.sync", "nvgpu.mma.sp.sync", "nvgpu.ldmatrix"):
        if op.name == "nvgpu.ldmatrix":
            if (count := op.attributes["numTiles"].value) not in (1, 2, 4):
                raise BuildError(f"`{op.name}` loads 1, 2 or 4 tiles, not {count}", at=op)
            continue
        _check(op)
        with rewrite.before(op):
            result = _lower(op)
        rewrite.replace_op(op, [result])


def _selector(op: ir.Operation) -> int:
    return op.attributes["sparsitySelector"].value if "sparsitySelector" in op.attributes else 0


def _check(op: ir.Operation) -> None:
    """What MLIR's verifier lets pass, and LLVM would crash on."""
    operand, accumulator = (str(op.operands[index].type.element_type) for index in (0, 2))
    if operand == "f32" and "tf32Enabled" not in op.attributes:
        message = f"`{op.name}` of f32 rounds its operands to TF32, which it must ask for"
        raise BuildError(message, at=op, help="give it the attribute `tf32Enabled`")
    if accumulator not in (allowed := _ACCUMULATORS.get(operand, ("f32",))):
        message = f"tensor cores accumulate {operand} in {' or '.join(allowed)}"
        raise BuildError(f"{message}, not in {accumulator}", at=op)
    m, n, k = (size.value for size in op.attributes["mmaShape"])
    bits = op.operands[0].type.element_type.width
    is_dense = op.name == "nvgpu.mma.sync"
    shapes = _DENSE_SHAPES[bits] if is_dense else ((16, 256 // bits), (16, 512 // bits))
    if n != 8 or (m, k) not in shapes:
        known = ", ".join(f"[{rows}, 8, {depth}]" for rows, depth in shapes)
        message = f"`{op.name}` of {operand} has no shape [{m}, {n}, {k}]"
        raise BuildError(message, at=op, help=f"its shapes are {known}")
    if bits <= 8 and k * bits == 512 and _selector(op):
        message = "every lane gives metadata for this shape, so its `sparsitySelector` must be 0"
        raise BuildError(message, at=op)


def _lower(op: ir.Operation) -> ir.Value:
    operand, accumulator = (str(op.operands[index].type.element_type) for index in (0, 2))
    groups = [_operand_registers(op.operands[0]), _operand_registers(op.operands[1])]
    groups.append(_registers(op.operands[2]))
    m, n, k = (size.value for size in op.attributes["mmaShape"])
    attributes: dict[str, Any] = {"shape": f"#nvvm.shape<m = {m}, n = {n}, k = {k}>"}
    for side in "AB":
        attributes[f"multiplicand{side}PtxType"] = f"#nvvm.mma_type<{_PTX_TYPES[operand]}>"
    if accumulator == "i32":
        attributes["intOverflowBehavior"] = "#nvvm.mma_int_overflow<satfinite>"
    if op.name == "nvgpu.mma.sync":
        attributes |= {"layoutA": "#nvvm.mma_layout<row>", "layoutB": "#nvvm.mma_layout<col>"}
    else:
        metadata = _as_word(op.operands[3])
        groups += [[metadata], [rewrite.constant(_selector(op), metadata.type)]]
    members = [register.type for register in groups[2]]
    mma = rewrite.create(
        op.name.replace("nvgpu.", "nvvm."),
        [register for group in groups for register in group],
        [ir.Type.parse(f"!llvm.struct<({', '.join(map(str, members))})>")],
        operandSegmentSizes=[len(group) for group in groups],
        **attributes,
    ).result
    result = op.operands[2]
    for index, at in enumerate(_register_positions(result.type)):
        position = ir.DenseI64ArrayAttr.get([index])
        member = rewrite.create("llvm.extractvalue", [mma], [members[index]], position=position)
        operands = [member.result, result]
        result = rewrite.create("vector.insert", operands, [result.type], static_position=at).result
    return result


def _register_positions(type: ir.VectorType) -> list[ir.Attribute]:
    """Of an accumulator's registers, each of which has a row of f16 or one of any other type."""
    rows, columns = map(range, type.shape)
    if isinstance(type.element_type, ir.F16Type):
        return [ir.DenseI64ArrayAttr.get([row]) for row in rows]
    return [ir.DenseI64ArrayAttr.get([row, column]) for row in rows for column in columns]


def _extract(vector: ir.Value, at: ir.Attribute) -> ir.Value:
    element = vector.type.element_type
    type = element if len(at) == 2 else ir.VectorType.get(vector.type.shape[1:], element)
    return rewrite.create("vector.extract", [vector], [type], static_position=at).result


def _registers(vector: ir.Value) -> list[ir.Value]:
    return [_extract(vector, at) for at in _register_positions(vector.type)]


def _operand_registers(vector: ir.Value) -> list[ir.Value]:
    if isinstance(vector.type.element_type, ir.F16Type | ir.F64Type):
        return _registers(vector)
    rows = range(vector.type.shape[0])
    return [_as_word(_extract(vector, ir.DenseI64ArrayAttr.get([row]))) for row in rows]


def _as_word(row: ir.Value) -> ir.Value:
    return rewrite.create("llvm.bitcast", [row], [ir.IntegerType.get_signless(32)]).result
