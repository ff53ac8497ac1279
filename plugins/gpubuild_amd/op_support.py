"""The ops that a chip lacks."""

from __future__ import annotations

import functools
import os
import resource
import signal
from collections.abc import Collection

from mlir import ir

from gpubuild.api import BuildError, DeviceCode, Target, codegen, rewrite
from gpubuild_amd.target_machine import machine_for

_PORTABLE = "use the ops of the `gpu` dialect, or build only for that vendor's targets"
_FOREIGN = (
    (("nvvm.", "nvgpu."), "is for NVIDIA's GPUs", _PORTABLE),
    (("spirv.", "xegpu.", "xevm."), "is for another vendor's GPUs", _PORTABLE),
    (("gpu.cluster_",), "needs clusters", "build for targets that have them, such as sm_90"),
    (
        ("gpu.subgroup_mma_",),
        "needs NVIDIA's matrix fragments",
        "use vector.contract, amdgpu.mfma or amdgpu.wmma",
    ),
    (
        ("llvm.inline_asm",),
        "needs an inline assembler",
        "use the ops of the `rocdl` and `amdgpu` dialects",
    ),
)
# What the conversion makes of portable ops, and every chip has.
_UNIVERSAL = tuple(
    f"rocdl.{name}" for name in ("work", "grid.", "mbcnt.", "ballot", "barrier", "ds_bpermute")
)


def refuse_foreign_ops(code: DeviceCode, present: Collection[str]) -> None:
    root, target = code.module.operation, code.targets[0].name
    for name in sorted(name for name in present if not name.endswith(".")):
        for prefixes, reason, help in _FOREIGN:
            if name.startswith(prefixes):
                message = f"`{name}` {reason}; {target} lacks it"
                code.report(BuildError(message, at=rewrite.find(root, name)[0], help=help))
    for call in rewrite.find(root, "llvm.call_intrinsic") if "llvm." in present else ():
        if (name := call.attributes["intrin"].value).startswith("llvm.nvvm."):
            message = f"{name} is for NVIDIA's GPUs; {target} lacks it"
            code.report(BuildError(message, at=call, help=_PORTABLE))


def refuse_missing_instructions(code: DeviceCode) -> None:
    """LLVM knows which of some 300 `rocdl` ops a chip has, but tells only by ending the process."""
    target, tried = code.targets[0], set()
    for op in rewrite.find(code.module.operation):
        if not op.name.startswith(("rocdl.", "llvm.inline_asm")) or op.name.startswith(_UNIVERSAL):
            continue
        if (kernel := _trial_kernel(op)) not in tried:
            tried.add(kernel)
            trial = functools.partial(_compiles, kernel, target)
            if not code.cached(f"{target.name} compiles {kernel}", trial)[0]:
                message = f"{target.name} lacks `{op.name}`, or lacks it for these types"
                raise BuildError(message, at=op, help="build only for targets that have it")


def _trial_kernel(op: ir.Operation) -> str:
    """A kernel that does just this op, with its constants, and stores what it gives."""
    types = ", ".join(["!llvm.ptr", *(str(value.type) for value in op.operands)])
    with ir.Location.unknown():
        module = ir.Module.create()
        with ir.InsertionPoint(module.body):
            kernel = rewrite.create(
                "llvm.func",
                regions=1,
                sym_name='"trial"',
                function_type=f"!llvm.func<void ({types})>",
                CConv="#llvm.cconv<amdgpu_kernelcc>",
            )
        block = kernel.regions[0].blocks.append(
            ir.Type.parse("!llvm.ptr"), *(value.type for value in op.operands)
        )
        with ir.InsertionPoint(block) as place:
            operands = list(block.arguments)[1:]
            for index, source in enumerate(map(rewrite.defining_op, op.operands)):
                if source is not None and source.name == "llvm.mlir.constant":
                    operands[index] = source.clone(place).result
            copy = op.clone(place).operation
            for index, value in enumerate(operands):
                copy.operands[index] = value
            for result in copy.results:
                rewrite.create("llvm.store", [result, block.arguments[0]])
            rewrite.create("llvm.return")
    return str(module)


def _compiles(kernel: str, target: Target) -> bytes:
    from llvmlite import binding as llvm

    machine = machine_for(target, 1)
    if (child := os.fork()) == 0:
        try:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            text = codegen.to_llvm_ir(ir.Module.parse(kernel).operation)
            module = codegen.parse_llvm_ir(text, machine, llvm.create_context())
            module.verify()
            machine.emit_object(module)
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == -signal.SIGKILL:  # which is no answer, and must not be cached as one
        raise BuildError("the compiler was killed, perhaps for lack of memory")
    return bytes([status == 0])
