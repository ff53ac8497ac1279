"""From LLVM IR to the PTX that a family of chips shares."""

from __future__ import annotations

import re
from collections.abc import Iterable

from mlir import ir

from gpubuild.api import DeviceCode, Kernel, MissingError, codegen, package_tool, rewrite
from gpubuild_nvidia.chips import ARCHITECTURES

UNOPTIMIZED = b"// LLVM has not optimized these kernels.\n"

_TRIPLE = "nvptx64-nvidia-cuda"
# What a later version of PTX added for chips that were there before it. Only a kernel that has one
# asks for that version, so that the others' PTX still loads on older drivers.
_LATER_ADDITIONS = {
    r"read\.ptx\.sreg\.aggr|f2tf32\.rna\.satfinite|.*e[45]m[23]x2": 81,
    r"fence\.proxy\.tensormap": 83,
    r"mma\.sp\.ordered": 85,
    r"fence\..*sync_restrict|cp\.async\.bulk\.(global\.to\.shared|tensor\.g2s)\.cta": 86,
}
_PLAIN_PARAMETERS, _LARGE_PARAMETERS_VERSION = 4096, 81


def _parameter_bytes(kernel: Kernel) -> int:
    """No fewer than it has, with their padding and the two for assertions."""
    sizes = {"memref": 8, "tensor-map": 256}
    types = codegen.parameter_types(kernel)
    added = 16 + len(kernel.tensor_maps) * sizes["tensor-map"]
    return added + sum(sizes.get(type.kind) or max(8, 2 * type.size) for type in types)


def _read_libdevice() -> bytes:
    tool = package_tool("nvidia-nvvm", "nvidia/cu13/nvvm/libdevice/libdevice*.bc")
    files = [file for file in tool.files if file.suffix == ".bc"]
    if not files:
        raise MissingError("libdevice is missing", help="install nvidia-nvvm again")
    return files[-1].read_bytes()


def _version_for(kernels: Iterable[Kernel], llvm_ir: str) -> int:
    names = re.findall(r"^declare [^@\n]*@llvm\.nvvm\.([\w.]+)", llvm_ir, re.MULTILINE)
    versions = [
        v for start, v in _LATER_ADDITIONS.items() for name in names if re.match(start, name)
    ]
    if any(_parameter_bytes(kernel) > _PLAIN_PARAMETERS for kernel in kernels):
        versions.append(_LARGE_PARAMETERS_VERSION)
    return max(versions, default=0)


def warm_up_llvm() -> None:
    codegen.target_machine(_TRIPLE, "sm_80", "", 3)


def emit_ptx(code: DeviceCode, options: codegen.KernelOptions) -> None:
    """Link libdevice, optimize, and write PTX for the family's oldest chip."""
    from llvmlite import binding as llvm

    oldest = ARCHITECTURES[code.targets[0].chip]
    machine = codegen.target_machine(_TRIPLE, oldest.sm, f"+ptx{oldest.ptx}", options.opt_level)
    source = code.module.body.operations[0].operation
    if options.line_tables or "cpu" in code.targets[0].traits:  # whose reports give lines
        codegen.add_line_tables(code.module.operation, directives_only=True)
    # Translation writes each access's alignment, and without a layout that of an i64 is 4.
    source.attributes["llvm.data_layout"] = ir.StringAttr.get(str(machine.target_data))
    context = llvm.create_context()
    text = codegen.to_llvm_ir(source)
    if (version := _version_for(code.kernels, text)) > oldest.ptx:
        machine = codegen.target_machine(_TRIPLE, oldest.sm, f"+ptx{version}", options.opt_level)
    module = codegen.parse_llvm_ir(text, machine, context)
    codegen.link_library(code, module, context, "__nv_", _read_libdevice)

    for function in module.functions:
        if function.is_declaration and (name := function.name).startswith("__nv_"):
            call = rewrite.symbols_used(source)[name][0]
            raise codegen.undefined_function(name, call, "libdevice")

    codegen.optimize(module, machine, options.opt_level, {kernel.name for kernel in code.kernels})
    code.code, code.suffix = machine.emit_assembly(module).encode(), ".ptx"
    if not options.opt_level:
        code.code += UNOPTIMIZED
