"""From LLVM IR to the PTX that a family of chips shares."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from mlir import ir

from gpubuild.api import DeviceCode, codegen, option, rewrite
from gpubuild_nvidia.chips import Architecture
from gpubuild_nvidia.libraries import read_libdevice


@dataclass(frozen=True)
class PtxOptions:
    opt_level: Literal[0, 1, 2, 3] = option(3, "How hard LLVM optimizes kernels.", debug=0)
    line_tables: bool = option(
        False, "Record the source line of each instruction.", debug=True, needs_locations=True
    )


def emit_ptx(code: DeviceCode, options: PtxOptions) -> None:
    """Link libdevice, optimize, and write PTX for the family's oldest chip."""
    from llvmlite import binding as llvm

    oldest = Architecture.of(code.targets[0])
    machine = codegen.target_machine(
        "nvptx64-nvidia-cuda", oldest.sm, f"+ptx{oldest.ptx}", options.opt_level
    )
    source = code.module.body.operations[0].operation
    if options.line_tables:
        codegen.add_line_tables(code.module.operation, directives_only=True)
    # Translation writes each access's alignment, and without a layout that of an i64 is 4.
    source.attributes["llvm.data_layout"] = ir.StringAttr.get(str(machine.target_data))
    context = llvm.create_context()
    module = codegen.parse_llvm_ir(codegen.to_llvm_ir(source), machine, context)
    codegen.link_library(code, module, context, "__nv_", read_libdevice)

    for function in module.functions:
        if function.is_declaration and (name := function.name).startswith("__nv_"):
            call = rewrite.symbols_used(source)[name][0]
            raise codegen.undefined_function(name, call, "libdevice")

    codegen.optimize(module, machine, options.opt_level, {kernel.name for kernel in code.kernels})
    code.code, code.suffix = machine.emit_assembly(module).encode(), ".ptx"
