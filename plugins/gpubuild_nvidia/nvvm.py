"""From the `gpu` dialect to NVVM, and from NVVM to what LLVM takes."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from gpubuild.api import BuildError, DeviceCode, codegen, rewrite
from gpubuild_nvidia.features import refuse_missing_ops, refuse_wide_floats
from gpubuild_nvidia.parameters import pass_as_bytes

_SUPPLIED = ("vprintf", "malloc", "free", "__assertfail", "__nvvm_reflect")
_SUPPLIED_PREFIXES = ("llvm.", "__nv_")

_SUBSTITUTES = {
    # Through libdevice, a half would be rounded twice.
    "math.fma": "llvm.intr.fma",
    # MLIR refuses these in a kernel, since NVPTX lacks most. As `math` ops they reach libdevice.
    "llvm.frem": "arith.remf",
    "llvm.intr.fabs": "math.absf",
    "llvm.intr.pow": "math.powf",
    **{
        f"llvm.intr.{name}": f"math.{name}"
        for name in (
            *("acos", "asin", "atan", "atan2", "ceil", "copysign", "cos", "cosh", "exp", "exp2"),
            *("floor", "log", "log10", "log2", "round", "roundeven", "sin", "sinh", "sqrt"),
            *("tan", "tanh"),
        )
    },
}


def _ballot(lanes: ir.Value, holds: ir.Value) -> ir.Operation:
    kind = "#nvvm<vote_sync_kind ballot>"
    return rewrite.create("nvvm.vote.sync", [lanes, holds], [lanes.type], kind=kind)


def _read_lane(lanes: ir.Value, word: ir.Value, lane: ir.Value) -> ir.Operation:
    operands = [lanes, word, lane, rewrite.constant(31, word.type)]
    return rewrite.create("nvvm.shfl.sync", operands, [word.type], kind="#nvvm<shfl_kind idx>")


# The functions that the steps before this one leave for each vendor to define.
_PRIMITIVES: dict[str, Callable[..., ir.Operation]] = {
    "gpubuild_end_thread": lambda: rewrite.create("nvvm.exit"),
    "gpubuild_ballot": _ballot,
    "gpubuild_read_lane": _read_lane,
}


def to_nvvm(code: DeviceCode) -> None:
    """Convert the kernels to the `nvvm` and `llvm` dialects."""
    root = code.module.operation
    module = code.module.body.operations[0].operation
    _resolve_declarations(code, module)
    present = rewrite.op_names(module)
    if refuse_missing_ops(code, present) or code.diagnostics:
        return
    refuse_wide_floats(code)
    if present.intersection(_SUBSTITUTES):
        _substitute(module)
    with codegen.plain_errors(code, _where(code)):
        if "nvgpu." in present:
            rewrite.run_passes(root, "convert-nvgpu-to-nvvm", "convert-scf-to-cf")
        if "vector." in present:
            rewrite.run_passes(root, "convert-vector-to-llvm")
        rewrite.run_passes(
            root,
            "gpu.module(convert-gpu-to-nvvm)",
            # What libdevice has not taken, such as `ctlz`, is an instruction.
            *(["convert-math-to-llvm"] if "math." in present else []),
            "reconcile-unrealized-casts",
        )
    if "func.func" in present:
        _drop_wrappers(module)
    if "memref.generic_atomic_rmw" in present:
        codegen.swap_floats_as_bits(module)
    _keep_only(code, ("llvm.", "nvvm."))
    if code.diagnostics:
        return
    symbols = rewrite.symbols_in(module)
    for kernel in code.kernels:
        symbols[kernel.name].attributes["nvvm.kernel"] = ir.UnitAttr.get()
        pass_as_bytes(kernel, symbols[kernel.name])


def _substitute(module: ir.Operation) -> None:
    for op in rewrite.find(module, *_SUBSTITUTES):
        with rewrite.before(op):
            new = rewrite.create(_SUBSTITUTES[op.name], list(op.operands), [op.result.type])
        rewrite.replace_op(op, new.results)


def _resolve_declarations(code: DeviceCode, module: ir.Operation) -> None:
    declared = {
        name: op
        for name, op in rewrite.symbols_in(module).items()
        if op.name.endswith(".func") and rewrite.is_declaration(op)
        if name not in _SUPPLIED and not name.startswith(_SUPPLIED_PREFIXES)
    }
    uses = rewrite.symbols_used(module) if declared else {}
    for name, declaration in declared.items():
        if name in _PRIMITIVES:
            for call in uses.get(name, ()):
                with rewrite.before(call):
                    results = _PRIMITIVES[name](*call.operands).results
                rewrite.replace_op(call, results)
            declaration.erase()
        elif name in uses:
            code.report(undefined_function(name, uses[name][0]))


def _drop_wrappers(module: ir.Operation) -> None:
    """The pass gives each `func.func` a C interface, and sends a declaration's calls through it."""
    symbols = rewrite.symbols_in(module)
    for name, function in symbols.items():
        if (wrapper := symbols.get(f"_mlir_ciface_{name}")) is not None:
            if rewrite.is_declaration(wrapper):
                kept = {key: function.attributes[key] for key in ("sym_name", "function_type")}
                with rewrite.before(function):
                    rewrite.create("llvm.func", regions=1, **kept)
                function.erase()
            wrapper.erase()


def undefined_function(name: str, call: ir.Operation) -> BuildError:
    help = "a kernel can call only functions with a body in its own file, and libdevice's"
    return BuildError(f"the device function {name} is not defined", at=call, help=help)


def inline_ptx(code: DeviceCode) -> None:
    """Turn the `nvvm` ops that LLVM has no intrinsic for into inline PTX."""
    with codegen.plain_errors(code, _where(code)):
        root = code.module.operation
        rewrite.run_passes(root, "convert-nvvm-to-llvm", "reconcile-unrealized-casts")
    _keep_only(code, ("llvm.", "nvvm."))


def _where(code: DeviceCode) -> str:
    return f"in a kernel for {code.targets[0].name}"


def _keep_only(code: DeviceCode, dialects: tuple[str, ...]) -> None:
    rewrite.refuse_leftovers(
        code,
        code.module.operation,
        lambda op: not op.name.startswith(dialects) and not op.name.endswith(".module"),
        f"cannot be lowered {_where(code)}",
        help="do without it, or lower it with a step of your own in the transform stage",
    )
