"""What comes before and after each vendor's conversion of kernels to the `llvm` dialect."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.codegen.conversion import plain_errors, swap_floats_as_bits
from gpubuild.model.diagnostics import BuildError
from gpubuild.model.units import DeviceCode

_FLOAT_OPS = frozenset(
    f"arith.{name}"
    for name in (
        *("addf", "subf", "mulf", "divf", "cmpf", "extf", "truncf"),
        *("sitofp", "uitofp", "fptosi", "fptoui"),
    )
)
_SUBSTITUTES = {
    # Through a math library, an f16 would be rounded twice.
    "math.fma": "llvm.intr.fma",
    # MLIR refuses these in a kernel, since GPUs lack most. As `math` ops they reach a library.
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


def resolve_declarations(
    code: DeviceCode,
    primitives: Mapping[str, Callable[..., ir.Operation]],
    is_supplied: Callable[[str], bool],
    library: str,
) -> None:
    """Replace each call of a primitive with the op that it builds from the call's operands.

    Any other function with no body is an error, unless the back end or the `library` supplies it.
    """
    module = code.module.body.operations[0].operation
    declared = {
        name: op
        for name, op in rewrite.symbols_in(module).items()
        if op.name.endswith(".func") and rewrite.is_declaration(op) and not is_supplied(name)
    }
    uses = rewrite.symbols_used(module) if declared else {}
    for name, declaration in declared.items():
        if name in primitives:
            for call in uses.get(name, ()):
                with rewrite.before(call):
                    results = primitives[name](*call.operands).results
                rewrite.replace_op(call, results)
            declaration.erase()
        elif name in uses:
            code.report(undefined_function(name, uses[name][0], library))


def undefined_function(name: str, call: ir.Operation | None, library: str) -> BuildError:
    """The error for a kernel's call of a function that neither it nor `library` defines."""
    help = f"a kernel can call only functions with a body in its own file, and those of {library}"
    return BuildError(f"the device function {name} is not defined", at=call, help=help)


def convert_kernels(
    code: DeviceCode, present: Collection[str], dialect: str, *pipeline: str
) -> None:
    """Run a vendor's passes, and refuse any op that is left outside `llvm` and its `dialect`.

    `present` is the module's `rewrite.op_names`.
    """
    root, module = code.module.operation, code.module.body.operations[0].operation
    if "arith." in present:
        _refuse_wide_floats(code)
    if any(name in present for name in _SUBSTITUTES):
        _substitute(module)
    where = f"in a kernel for {code.targets[0].name}"
    with plain_errors(code, where):
        rewrite.run_passes(
            root,
            *pipeline,
            # What the vendor's library has not taken, such as `ctlz`, is an instruction.
            *(["convert-math-to-llvm"] if "math." in present else []),
            "reconcile-unrealized-casts",
        )
    if "func.func" in present:
        _drop_wrappers(module)
    if "memref.generic_atomic_rmw" in present:
        swap_floats_as_bits(module)
    rewrite.refuse_leftovers(
        code,
        root,
        lambda op: not op.name.startswith(("llvm.", dialect)) and not op.name.endswith(".module"),
        f"cannot be lowered {where}",
        help="do without it, or lower it with a step of your own in the transform stage",
    )


def _refuse_wide_floats(code: DeviceCode) -> None:
    """No GPU has a float wider than f64, and LLVM would abort for want of a library to call."""
    for op in rewrite.find(code.module.operation, *_FLOAT_OPS):
        for value in (op.operands[0], op.results[0]):
            type = getattr(value.type, "element_type", value.type)
            if str(type) in ("f80", "f128"):
                message = f"`{op.name}` works on {type}, which {code.targets[0].name} lacks"
                raise BuildError(message, at=op, help="use f64 in kernels")


def _substitute(module: ir.Operation) -> None:
    for op in rewrite.find(module, *_SUBSTITUTES):
        with rewrite.before(op):
            new = rewrite.create(_SUBSTITUTES[op.name], list(op.operands), [op.result.type])
        rewrite.replace_op(op, new.results)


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
