"""How LLVM writes and lays out the types of MLIR's `llvm` dialect."""

from __future__ import annotations

import re

from mlir import ir

from gpubuild.api import codegen, frozen, rewrite

# What NVPTX and the hosts agree on.
DATA_LAYOUT = "e-i64:64-i128:128-n32:64-S128"

_FLOATS = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double", "f128": "fp128"}


@frozen
class Layout:
    size: int
    """The distance between two values in an array."""
    stored: int
    """The bytes that a load or store touches."""
    alignment: int


def integer(width: int) -> ir.Type:
    return ir.IntegerType.get_signless(width)


def flat_pointer() -> ir.Type:
    return ir.Type.parse("!llvm.ptr")


def is_pointer(type: ir.Type) -> bool:
    """Also for a vector of pointers."""
    return str(getattr(type, "element_type", type)).startswith("!llvm.ptr")


def llvm_type(type: ir.Type) -> str:
    """For scalars, vectors, and structs of those."""
    if isinstance(type, ir.VectorType):
        return f"<{type.shape[0]} x {llvm_type(type.element_type)}>"
    text = str(type)
    if space := re.fullmatch(r"!llvm\.ptr<(\d+)>", text):
        return f"ptr addrspace({space[1]})"
    if members := re.fullmatch(r"!llvm\.struct<\((.*)\)>", text):
        return f"{{ {', '.join(llvm_type(ir.Type.parse(m)) for m in members[1].split(', '))} }}"
    return _FLOATS.get(text, text.removeprefix("!llvm."))


class Layouts:
    """The layouts of types, each worked out once."""

    def __init__(self) -> None:
        self._known: dict[ir.Type, Layout] = {}

    def __getitem__(self, type: ir.Type) -> Layout:
        if type not in self._known:
            self._known[type] = _layout_of(type)
        return self._known[type]


def _layout_of(type: ir.Type) -> Layout:
    size = rewrite.byte_size(type)
    if size is None:
        return _ask_llvm(type)
    lanes = type.shape[0] if isinstance(type, ir.VectorType) else 1
    bits = getattr(getattr(type, "element_type", type), "width", 64)
    return Layout(size, -(-lanes * bits // 8), size)


def _ask_llvm(type: ir.Type) -> Layout:
    """The bindings cannot look inside arrays and structs."""
    from llvmlite import binding as llvm

    probe = ir.Module.parse(f"llvm.mlir.global external @probe() : {type}")
    module = llvm.parse_assembly(codegen.to_llvm_ir(probe.operation), llvm.create_context())
    value_type = module.get_global_variable("probe").global_value_type
    data = llvm.create_target_data(DATA_LAYOUT)
    size = data.get_abi_size(value_type)
    return Layout(size, size, data.get_abi_alignment(value_type))
