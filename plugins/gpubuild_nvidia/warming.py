"""Loading the compilers ahead of need. The first use of each costs more than a small job."""

from __future__ import annotations

from gpubuild.api import codegen

_EMPTY_KERNEL = b".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }\n\0"


def load_llvm() -> None:
    codegen.target_machine("nvptx64-nvidia-cuda", "sm_80", "", 3)


def load_assembler() -> None:
    from cuda.bindings import nvfatbin, nvjitlink

    nvfatbin.version()
    handle = nvjitlink.create(2, ["-arch=sm_80", "-no-cache"])
    nvjitlink.add_data(handle, nvjitlink.InputType.PTX, _EMPTY_KERNEL, len(_EMPTY_KERNEL), "k")
    nvjitlink.complete(handle)
    nvjitlink.destroy(handle)
