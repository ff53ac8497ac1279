"""Vendors' libraries of bitcode, linked in so that their functions can be inlined."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from gpubuild.api.codegen.machine import target_machine
from gpubuild.api.ir.queries import symbols_used
from gpubuild.model.diagnostics import BuildError
from gpubuild.model.units import DeviceCode

if TYPE_CHECKING:
    from llvmlite import binding as llvm


def link_library(
    code: DeviceCode,
    module: llvm.ModuleRef,
    context: llvm.ContextRef,
    prefix: str,
    read: Callable[[], bytes],
) -> None:
    """Define each function that the module declares with this prefix, if the library has it.

    `read` gives the library, which must be a registered tool. It is called only when needed.
    """
    from llvmlite import binding as llvm

    needed = [f.name for f in module.functions if f.is_declaration and f.name.startswith(prefix)]

    # Parsing a whole library takes longer than compiling a group, so its functions are cached.
    @functools.cache
    def all_needed() -> bytes:
        return _extract(read(), needed, module.triple)

    def extract_one(name: str) -> bytes:
        return _extract(all_needed(), [name], module.triple)

    for name in needed:
        bitcode = code.cached(f"function {name}", functools.partial(extract_one, name))
        part = llvm.parse_bitcode(bitcode, context)
        part.triple, part.data_layout = module.triple, module.data_layout
        declared = str(module.get_function(name).global_value_type)
        for real in (str(f.global_value_type) for f in part.functions if f.name == name):
            if real != declared:  # LLVM would crash, or pass it garbage
                call = symbols_used(code.module.body.operations[0].operation)[name][0]
                raise BuildError(f"`{name}` is declared as {declared}, but is {real}", at=call)
        module.link_in(part)


def _extract(bitcode: bytes, names: list[str], triple: str) -> bytes:
    """The named functions, with private copies of what they use."""
    from llvmlite import binding as llvm

    context = llvm.create_context()
    library = llvm.parse_bitcode(bitcode, context)
    for value in (*library.functions, *library.global_variables):
        if not value.is_declaration:
            value.linkage = llvm.Linkage.external if value.name in names else llvm.Linkage.internal
    builder = llvm.create_pass_builder(
        target_machine(triple, "", "", 0),
        llvm.create_pipeline_tuning_options(0),
    )
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(library, builder)
    # Through text, so that nothing of how it was cut out, such as the order of uses, remains.
    return bytes(llvm.parse_assembly(str(library), llvm.create_context()).as_bitcode())
