"""From the `gpu` dialect to NVVM, and from NVVM to what LLVM takes."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import DeviceCode, rewrite

_END_THREAD = "gpubuild_end_thread"


def to_nvvm(code: DeviceCode) -> None:
    """Convert the kernels to the `nvvm` and `llvm` dialects."""
    root = code.module.operation
    module = code.module.body.operations[0].operation
    if (end_thread := rewrite.symbols_in(module).get(_END_THREAD)) is not None:
        for call in rewrite.symbols_used(module)[_END_THREAD]:
            with rewrite.before(call):
                rewrite.create("nvvm.exit")
            call.erase()
        end_thread.erase()
    present = rewrite.op_names(module)
    if "gpu.printf" in present:
        _widen_printed_integers(module)
    if "nvgpu." in present:
        rewrite.run_passes(root, "convert-nvgpu-to-nvvm", "convert-scf-to-cf")
    if "vector." in present:
        rewrite.run_passes(root, "convert-vector-to-llvm")
    rewrite.run_passes(root, "gpu.module(convert-gpu-to-nvvm)", "reconcile-unrealized-casts")

    symbols = rewrite.symbols_in(module)
    for kernel in code.kernels:
        symbols[kernel.name].attributes["nvvm.kernel"] = ir.UnitAttr.get()
    _keep_only(code, ("llvm.", "nvvm."))


def _widen_printed_integers(module: ir.Operation) -> None:
    """vprintf reads at least 32 bits for each argument, and MLIR widens only floats."""
    word = ir.IntegerType.get_signless(32)
    for op in rewrite.find(module, "gpu.printf"):
        for index, value in enumerate(op.operands):
            type = value.type
            if isinstance(type, ir.IntegerType) and type.is_signless and type.width < 32:
                with rewrite.before(op):
                    cast = "arith.extui" if type.width == 1 else "arith.extsi"
                    op.operands[index] = rewrite.create(cast, [value], [word]).result


def inline_ptx(code: DeviceCode) -> None:
    """Turn the `nvvm` ops that LLVM has no intrinsic for into inline PTX."""
    root = code.module.operation
    rewrite.run_passes(root, "convert-nvvm-to-llvm", "reconcile-unrealized-casts")
    _keep_only(code, ("llvm.", "nvvm."))


def _keep_only(code: DeviceCode, dialects: tuple[str, ...]) -> None:
    rewrite.refuse_leftovers(
        code,
        code.module.operation,
        lambda op: not op.name.startswith(dialects) and not op.name.endswith(".module"),
        f"cannot be lowered in a kernel for {code.targets[0].name}",
        help="do without it, or lower it with a step of your own in the transform stage",
    )
