"""From the `gpu` dialect to NVVM, and from NVVM to what LLVM takes."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from gpubuild.api import DeviceCode, codegen, rewrite
from gpubuild.api.kernel import BALLOT, END_THREAD, READ_LANE
from gpubuild_nvidia.dynamic_shared import declare_dynamic_shared
from gpubuild_nvidia.mma_sync import lower_mma_sync
from gpubuild_nvidia.nvgpu_types import convert_nvgpu_types, pass_tensor_maps, takes_tensor_maps
from gpubuild_nvidia.op_support import refuse_missing_ops
from gpubuild_nvidia.wmma import lower_fragments, unwrap_single_registers

_SUPPLIED = ("vprintf", "malloc", "free", "__assertfail", "__nvvm_reflect")
_SUPPLIED_PREFIXES = ("llvm.", "__nv_")


def _ballot(mask: ir.Value, predicate: ir.Value) -> ir.Operation:
    kind = "#nvvm<vote_sync_kind ballot>"
    return rewrite.create("nvvm.vote.sync", [mask, predicate], [mask.type], kind=kind)


def _read_lane(mask: ir.Value, word: ir.Value, lane: ir.Value) -> ir.Operation:
    operands = [mask, word, lane, rewrite.constant(31, word.type)]
    return rewrite.create("nvvm.shfl.sync", operands, [word.type], kind="#nvvm<shfl_kind idx>")


_PRIMITIVES: dict[str, Callable[..., ir.Operation]] = {
    END_THREAD: lambda: rewrite.create("nvvm.exit"),
    BALLOT: _ballot,
    READ_LANE: _read_lane,
}


def to_nvvm(code: DeviceCode) -> None:
    """Convert the kernels to the `nvvm` and `llvm` dialects."""
    module = code.module.body.operations[0].operation
    codegen.resolve_declarations(code, _PRIMITIVES, _is_supplied, "libdevice")
    present = rewrite.op_names(module)
    if refuse_missing_ops(code, present) or code.diagnostics:
        return
    for op in rewrite.find(module, "llvm.atomicrmw") if "llvm.atomicrmw" in present else ():
        _fence_atomic(op)
    if "nvgpu." in present or any(map(takes_tensor_maps, code.kernels)):
        _lower_nvgpu(code, module)
        present = rewrite.op_names(module)
    if any(name.startswith("gpu.subgroup_mma_") for name in present):
        lower_fragments(module)
        present = rewrite.op_names(module)
    codegen.convert_kernels(
        code,
        present,
        "nvvm.",
        *(["convert-vector-to-llvm"] if "vector." in present else []),
        "gpu.module(convert-gpu-to-nvvm)",
    )
    if code.diagnostics:
        return
    symbols = rewrite.symbols_in(module)
    for kernel in code.kernels:
        symbols[kernel.name].attributes["nvvm.kernel"] = ir.UnitAttr.get()
        codegen.pass_as_bytes(kernel, symbols[kernel.name])
        pass_tensor_maps(kernel, symbols[kernel.name])
    declare_dynamic_shared(symbols.values(), present, any(k.tensor_maps for k in code.kernels))


def _fence_atomic(op: ir.Operation) -> None:
    """LLVM's back end would drop its ordering, and leave a relaxed `atom`."""
    from mlir.dialects.llvm import AtomicOrdering as Ordering

    ordering = op.attributes["ordering"]
    scope = {key: op.attributes[key] for key in ("syncscope",) if key in op.attributes}
    for place, weaker in ((rewrite.before, Ordering.acquire), (rewrite.after, Ordering.release)):
        if ordering.value > Ordering.monotonic and ordering.value != weaker:
            with place(op):
                rewrite.create("llvm.fence", ordering=ordering, **scope)


def _lower_nvgpu(code: DeviceCode, module: ir.Operation) -> None:
    lower_mma_sync(module)
    with codegen.plain_errors(code, f"in a kernel for {code.targets[0].name}"):
        rewrite.run_passes(code.module.operation, "convert-nvgpu-to-nvvm", "convert-scf-to-cf")
    convert_nvgpu_types(module)


def _is_supplied(name: str) -> bool:
    return name in _SUPPLIED or name.startswith(_SUPPLIED_PREFIXES)


def inline_ptx(code: DeviceCode) -> None:
    """Turn the `nvvm` ops that LLVM has no intrinsic for into inline PTX."""
    unwrap_single_registers(code.module.operation)
    codegen.convert_kernels(code, (), "nvvm.", "convert-nvvm-to-llvm")
