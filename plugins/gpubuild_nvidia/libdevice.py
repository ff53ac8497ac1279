"""NVIDIA's math library, linked as bitcode so that it can be inlined."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from gpubuild.api import DeviceCode, MissingError, codegen, package_tool

if TYPE_CHECKING:
    from llvmlite import binding as llvm


def link_libdevice(code: DeviceCode, module: llvm.ModuleRef, context: llvm.ContextRef) -> None:
    """Define each `__nv_` function that the module declares and libdevice has."""
    from llvmlite import binding as llvm

    needed = [f.name for f in module.functions if f.is_declaration and f.name.startswith("__nv_")]

    # Parsing all of libdevice takes longer than compiling a group, so its functions are cached.
    @functools.cache
    def all_needed() -> bytes:
        tool = package_tool("nvidia-nvvm", "nvidia/cu13/nvvm/libdevice/libdevice*.bc")
        files = [file for file in tool.files if file.suffix == ".bc"]
        if not files:
            raise MissingError("libdevice is missing", help="install nvidia-nvvm again")
        return _extract(files[-1].read_bytes(), needed)

    def alone(name: str) -> bytes:
        return _extract(all_needed(), [name])

    for name in needed:
        bitcode = code.cached(f"libdevice {name}", functools.partial(alone, name))
        part = llvm.parse_bitcode(bitcode, context)
        part.triple, part.data_layout = module.triple, module.data_layout
        module.link_in(part)


def _extract(bitcode: bytes, names: list[str]) -> bytes:
    """The named functions, with private copies of what they use."""
    from llvmlite import binding as llvm

    context = llvm.create_context()
    library = llvm.parse_bitcode(bitcode, context)
    for value in (*library.functions, *library.global_variables):
        if not value.is_declaration and value.name not in names:
            value.linkage = llvm.Linkage.internal
    builder = llvm.create_pass_builder(
        codegen.target_machine("nvptx64-nvidia-cuda", "", "", 0),
        llvm.create_pipeline_tuning_options(0),
    )
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(library, builder)
    # Through text, so that nothing of how it was cut out, such as the order of uses, remains.
    return bytes(llvm.parse_assembly(str(library), llvm.create_context()).as_bitcode())
