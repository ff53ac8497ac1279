"""From LLVM IR to the PTX that a family of chips shares."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import DeviceCode, codegen, rewrite
from gpubuild_nvidia.chips import Architecture
from gpubuild_nvidia.libraries import read_libdevice


def emit_ptx(code: DeviceCode, options: codegen.KernelOptions) -> None:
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
