"""What a worker with nothing to do loads ahead of its use."""

from __future__ import annotations

from gpubuild.api import codegen

_EMPTY_KERNEL = b".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }\n\0"


def warm_up_llvm() -> None:
    codegen.target_machine("nvptx64-nvidia-cuda", "sm_80", "", 3)


def warm_up_assembler() -> None:
    """Its first use costs more than a small job."""
    codegen.cuda_library("nvfatbin").version()
    nvjitlink = codegen.cuda_library("nvjitlink")
    handle = nvjitlink.create(2, ["-arch=sm_80", "-no-cache"])
    nvjitlink.add_data(handle, nvjitlink.InputType.PTX, _EMPTY_KERNEL, len(_EMPTY_KERNEL), "k")
    nvjitlink.complete(handle)
    nvjitlink.destroy(handle)
