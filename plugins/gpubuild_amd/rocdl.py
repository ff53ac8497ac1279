"""From the `gpu` dialect to ROCDL."""

from __future__ import annotations

import re

from mlir import ir

from gpubuild.api import DeviceCode, Kernel, codegen, rewrite
from gpubuild.api.kernel import END_THREAD
from gpubuild_amd import address_spaces, lanes, op_support
from gpubuild_amd.chips import CHIPS
from gpubuild_amd.thread_exit import end_threads_by_returning

LIBRARY = "ROCm's device libraries"

_SUPPLIED = (END_THREAD, "malloc", "free")
_SUPPLIED_PREFIXES = ("llvm.", "__ocml_", "__ockl_")
_HOST_SERVICES = re.compile(r"malloc$|free$|__ockl_.*(printf|hostcall|host_function|dm_|devmem)")


def convert(code: DeviceCode) -> None:
    module, target = code.module.body.operations[0].operation, code.targets[0]
    codegen.resolve_declarations(code, lanes.PRIMITIVES, _is_supplied, LIBRARY)
    present = rewrite.op_names(module)
    op_support.refuse_foreign_ops(code, present)
    if code.diagnostics:
        return
    for op in rewrite.find(module, "gpu.shuffle") if "gpu.shuffle" in present else ():
        lanes.lower_shuffle(op, target.limits.subgroup)
    if "amdgpu.lds_barrier" in present and not CHIPS[target.chip].has_lds_barrier:
        _use_full_barriers(module)
    address_spaces.allocate_private_buffers(module)

    # Atomics keep MLIR's system scope, so that they hold for host memory too.
    chip = f"chipset={target.chip}"
    codegen.convert_kernels(
        code,
        present,
        "rocdl.",
        *([f"amdgpu-emulate-atomics{{{chip}}}"] if "amdgpu." in present else []),
        *(["convert-vector-to-llvm"] if "vector." in present else []),
        f"gpu.module(convert-gpu-to-rocdl{{{chip} runtime=HIP}})",
    )
    if not code.diagnostics and present.intersection(("rocdl.", "amdgpu.")):
        op_support.refuse_missing_instructions(code)
    if code.diagnostics:
        return
    symbols = rewrite.symbols_in(module)
    for kernel in code.kernels:
        _mark_kernel(symbols[kernel.name], target.limits.threads)
        _declare_unused_features(kernel, symbols)
        codegen.pass_as_bytes(kernel, symbols[kernel.name])
    if END_THREAD in symbols:
        end_threads_by_returning(module)
    address_spaces.place_memory(module)


def _use_full_barriers(module: ir.Operation) -> None:
    for op in rewrite.find(module, "amdgpu.lds_barrier"):
        with rewrite.before(op):
            rewrite.create("gpu.barrier")
        op.erase()


def _is_supplied(name: str) -> bool:
    is_nvidias = name.startswith("llvm.nvvm.")
    return name in _SUPPLIED or (name.startswith(_SUPPLIED_PREFIXES) and not is_nvidias)


def _mark_kernel(function: ir.Operation, most_threads: int) -> None:
    attributes, names = function.attributes, list(function.attributes)
    for name in (name for name in names if name.startswith("nvvm.")):
        del attributes[name]
    attributes["rocdl.kernel"] = ir.UnitAttr.get()
    # Left to itself, MLIR promises at most 256 threads, and HIP would refuse a larger block.
    if not {"rocdl.flat_work_group_size", "rocdl.max_flat_work_group_size"}.intersection(names):
        attributes["rocdl.flat_work_group_size"] = ir.StringAttr.get(f"1,{most_threads}")


def _declare_unused_features(kernel: Kernel, symbols: dict[str, ir.Operation]) -> None:
    """Say what the kernel does without. LLVM assumes the worst where it does not optimize.

    Without PCIe atomics, HIP launches no kernel that may use hostcall. And it gives one that may
    recurse at most 16 KiB of stack, whatever it is known to need.
    """
    names = list(rewrite.symbols_reached(symbols, [kernel.name]))
    if not any(map(_HOST_SERVICES.match, names)):
        unused = ("hostcall-ptr", "heap-ptr", "default-queue", "completion-action")
        _pass_through(symbols[kernel.name], [f"amdgpu-no-{name}" for name in unused])
    if kernel.stack is None or not kernel.stack.depth:
        for function in (symbols[name] for name in names):
            if function.name == "llvm.func" and not rewrite.is_declaration(function):
                _pass_through(function, ["norecurse"])


def _pass_through(function: ir.Operation, names: list[str]) -> None:
    attributes, key = function.attributes, "passthrough"
    given = list(attributes[key]) if key in attributes else []
    attributes[key] = ir.ArrayAttr.get([*given, *map(ir.StringAttr.get, names)])
