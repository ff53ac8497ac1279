"""WMMA fragments: the registers behind a `!gpu.mma_matrix`, and the elementwise ops on them.

Upstream's pass takes any shape on trust, has five of the elementwise ops, and aborts on the rest.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from mlir import ir

from gpubuild.api import BuildError, codegen, frozen, rewrite

_SHAPES = ((16, 16, 16), (32, 8, 16), (8, 32, 16))
# The type of the operands, those of the accumulator, and m, n and k.
_MMAS = (
    ("f16", ("f16", "f32"), _SHAPES),
    ("si8", ("i32",), _SHAPES),
    ("ui8", ("i32",), _SHAPES),
    ("f32", ("f32",), ((16, 16, 8),)),
    ("f64", ("f64",), ((8, 8, 4),)),
)
_PACKED = {"f16": ("vector<2xf16>", 2), "si8": ("vector<4xi8>", 4), "ui8": ("vector<4xi8>", 4)}
_ARITHMETIC = {
    **{name: name for name in ("addf", "subf", "mulf", "divf", "addi", "subi", "muli")},
    "maxf": "maximumf",
    "minf": "minimumf",
    "negatef": "negf",
    "negates": "subi",
    "divs": "divsi",
    "divu": "divui",
}
_HELP = (
    "m, n and k are 16x16x16, 32x8x16 or 8x32x16 for f16, si8 and ui8; "
    "16x16x8 for f32; and 8x8x4 for f64"
)


@frozen
class _Fragment:
    rows: int
    columns: int
    element: str
    operand: str

    @classmethod
    def of(cls, type: ir.Type) -> _Fragment | None:
        found = re.fullmatch(r'!gpu\.mma_matrix<(\d+)x(\d+)x(\w+), "(\w)Op">', str(type))
        return cls(int(found[1]), int(found[2]), found[3], found[4]) if found else None

    @property
    def values(self) -> ir.Type:
        """What one register holds."""
        return ir.Type.parse(_PACKED.get(self.element, (self.element,))[0])

    @property
    def register(self) -> ir.Type:
        is_word = self.operand != "C" and self.element not in ("f16", "f64")
        return ir.IntegerType.get_signless(32) if is_word else self.values

    @property
    def count(self) -> int:
        if self.element == "f16" and self.operand != "C":
            return 8
        return self.rows * self.columns // 32 // _PACKED.get(self.element, ("", 1))[1]

    @property
    def is_struct(self) -> bool:
        return self.element != "f64" or self.operand == "C"

    @property
    def lowered(self) -> ir.Type:
        members = ", ".join([str(self.register)] * self.count)
        return ir.Type.parse(f"!llvm.struct<({members})>") if self.is_struct else self.register


def lower_fragments(module: ir.Operation) -> None:
    """Refuse what tensor cores lack, and turn constants and elementwise ops into arithmetic."""
    mmas = [
        (_Fragment(m, k, operand, "A"), _Fragment(k, n, operand, "B"), _Fragment(m, n, acc, "C"))
        for operand, accumulators, shapes in _MMAS
        for acc in accumulators
        for m, n, k in shapes
    ]
    known = {fragment for mma in mmas for fragment in mma}
    for op in rewrite.find(module):
        if not op.name.startswith("gpu.subgroup_mma_"):
            continue
        types = [value.type for value in (*op.operands, *op.results)]
        fragments = {type: found for type in types if (found := _Fragment.of(type))}
        for type in (type for type, fragment in fragments.items() if fragment not in known):
            raise BuildError(f"tensor cores have no {type}", at=op, help=_HELP)
        if op.name.endswith("_compute") and tuple(map(_Fragment.of, types[:3])) not in mmas:
            message = f"tensor cores have no matmul of {types[0]} and {types[1]} into {types[2]}"
            raise BuildError(message, at=op, help=_HELP)
        if op.name.endswith(("_elementwise", "_constant_matrix")):
            fragment = fragments[op.result.type]
            with rewrite.before(op):
                lower = _elementwise if op.name.endswith("_elementwise") else _constant
                result = _cast(_pack(lower(op, fragment), fragment), op.result.type)
            rewrite.replace_op(op, [result])


def _constant(op: ir.Operation, fragment: _Fragment) -> list[ir.Value]:
    value, type = op.operands[0], fragment.values
    if isinstance(type, ir.VectorType):
        value = rewrite.create("vector.broadcast", [_cast(value, type.element_type)], [type]).result
    return [value] * fragment.count


def _elementwise(op: ir.Operation, fragment: _Fragment) -> list[ir.Value]:
    kind = codegen.case_of(op, "opType")
    if kind not in _ARITHMETIC or op.operands[0].type != op.result.type:
        message = "a matrix cannot change its type: tensor cores lay out each in its own way"
        raise BuildError(message, at=op, help="store it, convert the elements, and load those")
    wanted = 1 if kind.startswith("negate") else 2
    if len(op.operands) != wanted or kind.endswith("f") != fragment.element.startswith("f"):
        message = f"`{kind}` cannot work on {len(op.operands)} matrices of {fragment.element}"
        raise BuildError(message, at=op)
    operands = [_unpack(value, fragment) for value in op.operands]
    if kind == "negates":
        operands.insert(0, [rewrite.constant(0, fragment.values)] * fragment.count)
    return [
        rewrite.create(f"arith.{_ARITHMETIC[kind]}", values, [fragment.values]).result
        for values in zip(*operands, strict=True)
    ]


def _unpack(matrix: ir.Value, fragment: _Fragment) -> list[ir.Value]:
    whole = _cast(matrix, fragment.lowered)
    if not fragment.is_struct:
        return [whole]
    registers = (
        rewrite.create("llvm.extractvalue", [whole], [fragment.register], position=_at(index))
        for index in range(fragment.count)
    )
    return [_bits(register.result, fragment.values) for register in registers]


def _pack(values: Sequence[ir.Value], fragment: _Fragment) -> ir.Value:
    if not fragment.is_struct:
        return values[0]
    whole = rewrite.create("llvm.mlir.poison", (), [fragment.lowered]).result
    for index, value in enumerate(values):
        operands = [whole, _bits(value, fragment.register)]
        whole = rewrite.create(
            "llvm.insertvalue", operands, [whole.type], position=_at(index)
        ).result
    return whole


def _at(index: int) -> ir.Attribute:
    return ir.DenseI64ArrayAttr.get([index])


def _bits(value: ir.Value, type: ir.Type) -> ir.Value:
    return value if value.type == type else rewrite.create("llvm.bitcast", [value], [type]).result


def _cast(value: ir.Value, type: ir.Type) -> ir.Value:
    name = "builtin.unrealized_conversion_cast"
    return value if value.type == type else rewrite.create(name, [value], [type]).result


def unwrap_single_registers(module: ir.Operation) -> None:
    """LLVM's load of a fragment with one register gives it bare, and MLIR expects a struct."""
    for op in rewrite.find(module, "nvvm.wmma.load"):
        if str(op.result.type) != "!llvm.struct<(i32)>":
            continue
        m, n, k = (op.attributes[name].value for name in "mnk")
        part, layout, element = (codegen.case_of(op, key) for key in ("frag", "layout", "eltype"))
        name = f"llvm.nvvm.wmma.m{m}n{n}k{k}.load.{part}.{layout}.stride.{element}"
        with rewrite.before(op):
            word = rewrite.create(
                "llvm.call_intrinsic",
                list(op.operands),
                [ir.IntegerType.get_signless(32)],
                intrin=ir.StringAttr.get(name),
                operandSegmentSizes=[2, 0],
                op_bundle_sizes=ir.DenseI32ArrayAttr.get([]),
            ).result
            empty = rewrite.create("llvm.mlir.poison", (), [op.result.type]).result
            whole = rewrite.create("llvm.insertvalue", [empty, word], [empty.type], position=_at(0))
        rewrite.replace_op(op, whole.results)
