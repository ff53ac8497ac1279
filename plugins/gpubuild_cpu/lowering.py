"""From a module of `llvm` and `nvvm` ops to LLVM IR for the host."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, DeviceCode, codegen, rewrite
from gpubuild_cpu import faults, library, matrices, nvvm, tables
from gpubuild_cpu.accesses import WIDEST_ACCESS, Accesses
from gpubuild_cpu.instrumentation import instrument
from gpubuild_cpu.program import Program, alignment_of, is_external, is_shared, referent
from gpubuild_cpu.routines import Routines
from gpubuild_cpu.shared_memory import place_shared_memory
from gpubuild_cpu.types import DATA_LAYOUT, integer, is_pointer, llvm_type

_HELP = "build for a GPU target only, or do without it where the cpu device must run the kernel"

# Intrinsics that take a pointer without reading or writing through it.
_INERT = tuple(
    f"llvm.intr.{name}"
    for name in (
        *("assume", "dbg.", "invariant.", "is.constant", "lifetime.", "objectsize", "prefetch"),
        *("ptr.annotation", "ptrmask", "stackrestore", "var.annotation"),
    )
)


def lower(unit: DeviceCode, line_tables: bool = False, count_accesses: bool = False) -> str | None:
    """None if the unit has been told why the cpu device cannot run it."""
    (module,) = (op.operation for op in unit.module.body.operations if op.name == "gpu.module")
    # This exposes the variable behind a memref. It must not merge blocks, and with them barriers.
    rewrite.run_passes(module, "canonicalize{region-simplify=disabled}")
    program, routines = Program(module), Routines(module)
    accesses = Accesses(program, routines)
    reported = len(unit.diagnostics)
    _refuse_foreign_code(unit, program, accesses)
    places = instrument(program, routines) if count_accesses else []
    faults.bound_stacks(program, routines)
    matrices.start_without_copies(program, routines)
    lowerings = nvvm.lowerings() | matrices.lowerings(accesses) | faults.lowerings()
    for op in (op for ops in program.bodies.values() for op in ops):
        name = op.name
        if guard := accesses.guards.get(name):
            with rewrite.before(op):
                guard(op)
        elif lowering := lowerings.get(name):
            lowering(routines, op)
        elif name == "llvm.call" and (callee := referent(op)) and callee not in program.bodies:
            _call_library(unit, op, callee, routines, accesses)
    rewrite.refuse_leftovers(
        unit,
        module,
        lambda op: op != module and not op.name.startswith("llvm."),
        "cannot run on the cpu device",
        _HELP,
    )
    if len(unit.diagnostics) > reported:
        return None
    shared = place_shared_memory(program, routines)
    program.rename_definitions()
    description = tables.describe(program, shared, accesses.span_count, places)
    _fit_symbols_to_host(program)
    if line_tables:
        codegen.add_line_tables(unit.module.operation)
    return routines.link(codegen.to_llvm_ir(module)) + description


def _refuse_foreign_code(unit: DeviceCode, program: Program, accesses: Accesses) -> None:
    refused: dict[str, ir.Operation] = {}
    for op in (op for ops in program.bodies.values() for op in ops):
        name = op.name
        if name == "llvm.inline_asm":
            refused.setdefault("inline PTX", op)
        elif name == "llvm.call_intrinsic":
            intrinsic = op.attributes["intrin"].value
            if intrinsic.startswith("llvm.nvvm.") or _takes_pointer(op):
                refused.setdefault(f"the intrinsic `{intrinsic}`", op)
        elif name.startswith("llvm.intr."):
            if name not in accesses.guards and not name.startswith(_INERT) and _takes_pointer(op):
                refused.setdefault(f"`{name}`", op)
        elif name == "llvm.mlir.addressof":
            symbol = program.symbols[used := referent(op) or ""]
            if is_external(symbol) and not is_shared(symbol):
                refused.setdefault(f"code that takes the address of the undefined `{used}`", op)
    for what, op in refused.items():
        unit.report(BuildError(f"{what} cannot run on the cpu device", at=op, help=_HELP))


def _takes_pointer(op: ir.Operation) -> bool:
    return any(is_pointer(operand.type) for operand in op.operands)


def _call_library(
    unit: DeviceCode, call: ir.Operation, callee: str, routines: Routines, accesses: Accesses
) -> None:
    function = library.functions().get(callee)
    if function is None:
        unit.report(BuildError(f"the cpu device has no function `{callee}`", at=call, help=_HELP))
        return
    result = llvm_type(call.result.type) if len(call.results) else "void"
    parameters = tuple(llvm_type(operand.type) for operand in call.operands)
    if (result, parameters) != (function.result, function.parameters):
        message = f"`{callee}` is declared as {result}({', '.join(parameters)})"
        message += f", but is {function.result}({', '.join(function.parameters)})"
        unit.report(BuildError(message, at=call))
        return
    with rewrite.before(call):
        for index, parameter in enumerate(parameters):
            if parameter == "ptr" and function.writes:
                accesses.guard(call, index, function.writes, function.writes, writes=True)
    routines.replace(call, function.body, declarations=function.declarations)


def _fit_symbols_to_host(program: Program) -> None:
    program.module.attributes["llvm.data_layout"] = ir.StringAttr.get(DATA_LAYOUT)
    for name, symbol in program.symbols.items():
        attributes = symbol.attributes
        if name in program.bodies:
            for key in list(attributes):
                # Among the arguments' is `noalias`, which would let accesses cross a barrier.
                if "." in key or key in ("arg_attrs", "target_cpu", "target_features"):
                    del attributes[key]
        elif name in program.own_variables:
            layout = program.layouts[attributes["global_type"].value]
            alignment = max(alignment_of(symbol), layout.alignment, WIDEST_ACCESS)
            attributes["alignment"] = ir.IntegerAttr.get(integer(64), alignment)
        elif symbol.name in ("llvm.func", "llvm.mlir.global"):
            symbol.erase()
