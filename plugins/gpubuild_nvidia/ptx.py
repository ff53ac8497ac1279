"""From LLVM IR to the PTX that a family of chips shares."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from gpubuild.api import BuildError, DeviceCode, codegen, option, rewrite
from gpubuild_nvidia.chips import Architecture
from gpubuild_nvidia.libdevice import link_libdevice

_SYSTEM_CALLS = ("vprintf", "malloc", "free", "__assertfail", "__nvvm_reflect")


@dataclass(frozen=True)
class PtxOptions:
    opt_level: Literal[0, 1, 2, 3] = option(3, "How hard LLVM optimizes kernels.", debug=0)


def emit_ptx(code: DeviceCode, options: PtxOptions) -> None:
    """Link libdevice, optimize, and write PTX for the family's oldest chip."""
    from llvmlite import binding as llvm

    oldest = Architecture.of(code.targets[0])
    machine = codegen.target_machine(
        "nvptx64-nvidia-cuda", oldest.sm, f"+ptx{oldest.ptx}", options.opt_level
    )
    source = code.module.body.operations[0].operation
    context = llvm.create_context()
    module = codegen.parse_llvm_ir(codegen.to_llvm_ir(source), machine, context)
    link_libdevice(code, module, context)

    missing = [f.name for f in module.functions if f.is_declaration]
    missing = [name for name in missing if not name.startswith(("llvm.", *_SYSTEM_CALLS))]
    for name, users in rewrite.symbols_used(source).items() if missing else ():
        if name in missing:
            help = "a kernel can call only functions with a body in its own file, and libdevice's"
            raise BuildError(f"the device function {name} is not defined", at=users[0], help=help)

    codegen.optimize(module, machine, options.opt_level, {kernel.name for kernel in code.kernels})
    code.code, code.suffix = machine.emit_assembly(module).encode(), ".ptx"
