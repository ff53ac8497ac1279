"""From ROCDL to optimized LLVM IR that needs nothing from outside."""

from __future__ import annotations

import re

from llvmlite import binding as llvm
from mlir import ir

from gpubuild.api import DeviceCode, MissingError, Target, codegen, rewrite
from gpubuild_amd.chips import isa_version
from gpubuild_amd.rocdl import LIBRARY
from gpubuild_amd.target_machine import machine_for
from gpubuild_amd.tools import find_libraries

_CODE_OBJECT_VERSION = 500  # the newest that every supported HIP loads
_PREFIXES = ("__ocml_", "__ockl_")  # in the order of `find_libraries`
# Older libraries hold the optimizer back with assembly that is only a comment. We have no
# assembler, and an empty text does the same without one.
_COMMENT = re.compile(r'asm sideeffect ";[^"\\]*"')
# The optimizer infers an alignment for a buffer's descriptor, on which the back end then aborts.
_BUFFER_ALIGNMENT = re.compile(r"align \d+ (?=ptr addrspace\([789]\) @)")


def _implicit_argument(name: str, type: str, offset: int) -> str:
    """A function of an axis, which reads the launch's size from behind the kernel's arguments."""
    return f"""
declare ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
define i64 @{name}(i32 %axis) alwaysinline {{
  %all = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %sizes = getelementptr inbounds i8, ptr addrspace(4) %all, i64 {offset}
  %place = getelementptr inbounds {type}, ptr addrspace(4) %sizes, i32 %axis
  %size = load {type}, ptr addrspace(4) %place, !invariant.load !{{}}
  %wide = zext {type} %size to i64
  ret i64 %wide
}}"""


# MLIR takes the first two from the libraries, which nearly every kernel would then need.
_DEFINITIONS = {
    "__ockl_get_num_groups": _implicit_argument("__ockl_get_num_groups", "i32", 0),
    "__ockl_get_local_size": _implicit_argument("__ockl_get_local_size", "i16", 12),
    "malloc": """
declare ptr addrspace(1) @__ockl_dm_alloc(i64)
define ptr @malloc(i64 %bytes) {
  %global = call ptr addrspace(1) @__ockl_dm_alloc(i64 %bytes)
  %data = addrspacecast ptr addrspace(1) %global to ptr
  ret ptr %data
}""",
    "free": """
declare void @__ockl_dm_dealloc(i64)
define void @free(ptr %data) {
  %address = ptrtoint ptr %data to i64
  call void @__ockl_dm_dealloc(i64 %address)
  ret void
}""",
}


def _library_controls(target: Target) -> str:
    """The `__oclc_` constants by which the libraries are configured. Math keeps to IEEE 754."""
    lanes = target.limits.subgroup
    values = {
        "ABI_version": f"i32 {_CODE_OBJECT_VERSION}",
        "ISA_version": f"i32 {isa_version(target.chip)}",
        "wavefrontsize64": f"i8 {int(lanes == 64)}",
        "wavefrontsize_log2": f"i32 {lanes.bit_length() - 1}",
        "correctly_rounded_sqrt32": "i8 1",
        **dict.fromkeys(("daz_opt", "finite_only_opt", "unsafe_math_opt"), "i8 0"),
    }
    lines = [f"@__oclc_{n} = linkonce_odr addrspace(4) constant {v}" for n, v in values.items()]
    lines.append("!llvm.module.flags = !{!0}")
    lines.append(f'!0 = !{{i32 1, !"amdhsa_code_object_version", i32 {_CODE_OBJECT_VERSION}}}')
    return "\n".join(lines)


def emit(code: DeviceCode, opt_level: int, line_tables: bool) -> None:
    target, source = code.targets[0], code.module.body.operations[0].operation
    machine, context = machine_for(target, opt_level), llvm.create_context()
    if line_tables:
        codegen.add_line_tables(code.module.operation)
    module = codegen.parse_llvm_ir(codegen.to_llvm_ir(source), machine, context)
    for name in (name for name in _undefined(module) if name in _DEFINITIONS):
        module.link_in(codegen.parse_llvm_ir(_DEFINITIONS[name], machine, context))
    for index, prefix in enumerate(_PREFIXES):
        if needed := [name for name in _undefined(module) if name.startswith(prefix)]:
            try:
                library = find_libraries().files[index]
            except MissingError as error:
                at, help = _first_call(source, needed[0]), error.diagnostic.help
                raise MissingError(f"on {target.name}, {error}", at=at, help=help) from None
            codegen.link_library(code, module, context, prefix, library.read_bytes)
    for name in _undefined(module):
        raise codegen.undefined_function(name, _first_call(source, name), LIBRARY)
    module.link_in(codegen.parse_llvm_ir(_library_controls(target), machine, context))
    codegen.optimize(module, machine, opt_level, {kernel.name for kernel in code.kernels})
    text = _BUFFER_ALIGNMENT.sub("", _COMMENT.sub('asm sideeffect ""', str(module)))
    code.code, code.suffix = text.encode(), ".ll"


def _undefined(module: llvm.ModuleRef) -> list[str]:
    names = (function.name for function in module.functions if function.is_declaration)
    return [name for name in names if not name.startswith("llvm.")]


def _first_call(module: ir.Operation, name: str) -> ir.Operation | None:
    name = {"__ockl_dm_alloc": "malloc", "__ockl_dm_dealloc": "free"}.get(name, name)
    return next(iter(rewrite.symbols_used(module).get(name, ())), None)
