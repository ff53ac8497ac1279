"""LLVM's optimizer and back ends. llvmlite loads on first use, since many jobs never need it."""

from __future__ import annotations

import functools
from collections.abc import Collection
from typing import TYPE_CHECKING, Literal

from mlir import ir

from gpubuild.api.rewrite import find, run_passes
from gpubuild.model.diagnostics import BuildError, position_of
from gpubuild.model.options import option
from gpubuild.model.values import frozen
from gpubuild.model.variant_names import file_of

if TYPE_CHECKING:
    from llvmlite import binding as llvm


@frozen
class KernelOptions:
    """The options of a step that compiles kernels with LLVM."""

    opt_level: Literal[0, 1, 2, 3] = option(3, "How hard LLVM optimizes kernels.", debug=0)
    line_tables: bool = option(
        False, "Record the source line of each instruction.", debug=True, needs_locations=True
    )


def add_line_tables(root: ir.Operation, *, directives_only: bool = False) -> None:
    """Keep the source lines of a `builtin.module` of `llvm` ops. PTX wants `directives_only`."""
    kind = "DebugDirectivesOnly" if directives_only else "LineTablesOnly"
    functions = [(function, find(function)) for function in find(root, "llvm.func")]
    places = (op.location for _, ops in functions for op in ops if _is_in_source(op))
    if (place := next(places, None)) is None:
        return
    place = _in_files(place)
    # Code of our own has no line, or one in the text that it was parsed from. It borrows the last.
    for function, ops in functions:
        for op in (function, *ops):
            if _is_in_source(op):
                place = op.location
                if "] " in str(place):
                    op.location = place = _in_files(place)
            else:
                op.location = place
    run_passes(root, f"ensure-debug-info-scope-on-llvm-func{{emission-kind={kind}}}")


def _in_files(location: ir.Location) -> ir.Location:
    """A debugger needs the file of a variant, and not its name."""
    if location.is_a_callsite():
        return ir.Location.callsite(_in_files(location.callee), [_in_files(location.caller)])
    if (at := position_of(location)) is None or (file := file_of(at.path)) == at.path:
        return location
    return ir.Location.file(file, at.line, at.column, context=location.context)


def _is_in_source(op: ir.Operation) -> bool:
    position = position_of(op)
    return position is not None and position.path != "-" and "\n" not in position.path


def to_llvm_ir(module: ir.Operation) -> str:
    """Translate a `builtin.module` or `gpu.module` that holds only LLVM's dialects."""
    from mlir._mlir_libs._mlirDialectsLLVM import translate_module_to_llvmir

    try:
        return str(translate_module_to_llvmir(module))
    except (RuntimeError, ValueError) as error:
        raise BuildError(f"cannot translate to LLVM IR: {error}") from None


@functools.cache
def _set_options() -> None:
    """These hold for the whole process, so every back end gets them, whichever comes first."""
    from llvmlite import binding as llvm

    # A GPU has no library to convert integers of more than 64 bits to floats and back.
    llvm.set_option("gpubuild", "-expand-fp-convert-bits=64")
    # As nvcc does by default, have libdevice round its divisions and square roots correctly.
    for name in ("DIV", "SQRT"):
        llvm.set_option("gpubuild", f"-nvvm-reflect-add=__CUDA_PREC_{name}=1")


def target_machine(triple: str, chip: str, features: str, opt_level: int) -> llvm.TargetMachine:
    """LLVM's code generator for a chip. Its code is position-independent."""
    from llvmlite import binding as llvm

    _set_options()
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu=chip, features=features, opt=opt_level, reloc="pic", codemodel="default"
    )


def parse_llvm_ir(
    llvm_ir: str, machine: llvm.TargetMachine, context: llvm.ContextRef
) -> llvm.ModuleRef:
    """Parse the text of `to_llvm_ir`, with the machine's triple and data layout."""
    from llvmlite import binding as llvm

    # The layout must be in the text: parsing fixes the alignment of loads and stores by it.
    header = f'target datalayout = "{machine.target_data}"\ntarget triple = "{machine.triple}"\n'
    lines = [line for line in llvm_ir.split("\n") if not line.startswith("target ")]
    return llvm.parse_assembly(header + "\n".join(lines), context)


def optimize(
    module: llvm.ModuleRef, machine: llvm.TargetMachine, opt_level: int, keep: Collection[str]
) -> None:
    """Make every definition internal but for those in `keep`, and run LLVM's pipeline."""
    from llvmlite import binding as llvm

    for value in (*module.functions, *module.global_variables):
        if not (value.is_declaration or value.name in keep or value.name.startswith("llvm.")):
            value.linkage = llvm.Linkage.internal
    tuning = llvm.create_pipeline_tuning_options(opt_level)
    if machine.triple.startswith(("nvptx", "amdgcn")):
        # The loop vectorizer could only pair narrow numbers, and its two cost models disagree on
        # some loops of f16, which fails an assertion.
        tuning.loop_vectorization = False
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)


def host_object(llvm_ir: str, opt_level: int, keep: Collection[str]) -> bytes:
    """Compile for any machine of this one's kind. Only `keep` can be seen, and only by the link."""
    from llvmlite import binding as llvm

    machine = target_machine(llvm.get_process_triple(), "", "", opt_level)
    llvm.initialize_native_asmparser()
    module = parse_llvm_ir(llvm_ir, machine, llvm.create_context())
    for value in (*module.functions, *module.global_variables):
        if value.name in keep:
            value.visibility = "hidden"
    optimize(module, machine, opt_level, keep)
    return bytes(machine.emit_object(module))
