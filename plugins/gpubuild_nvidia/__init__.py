"""NVIDIA GPUs: lowering to NVVM and PTX, cubins, and the CUDA driver."""

from __future__ import annotations

from pathlib import Path

from gpubuild.api import (
    DeviceCode,
    ForeignCode,
    Image,
    Registry,
    RuntimeSources,
    Steps,
    codegen,
    hookimpl,
    package_tool,
)
from gpubuild_nvidia.assembler import AssembleOptions, assemble, warm_up_assembler
from gpubuild_nvidia.foreign import ForeignOptions, load_foreign, tools
from gpubuild_nvidia.nvvm import inline_ptx, to_nvvm
from gpubuild_nvidia.platform import PLATFORM
from gpubuild_nvidia.ptx import emit_ptx, warm_up_llvm
from gpubuild_nvidia.ptxas import ptxas_tool


@hookimpl
def gpubuild_register(registry: Registry) -> None:
    registry.add_platform(PLATFORM)
    on_demand = (("sparse", ("gb_sparse_",)),)
    registry.add_runtime(RuntimeSources(Path(__file__).with_name("c"), "cuda", on_demand=on_demand))
    registry.add_warm_up("cuda", warm_up_llvm)
    registry.add_warm_up("cuda", warm_up_assembler)
    registry.add_tool(ptxas_tool())
    registry.add_tool(package_tool("nvidia-nvvm", "nvidia/cu13/nvvm/libdevice/*.bc"))
    for tool in tools.ALL:
        registry.add_optional_tool(tool)


@hookimpl
def gpubuild_lower(steps: Steps[DeviceCode], foreign: Steps[ForeignCode]) -> None:
    foreign.add(
        tools.STEP, load_foreign, options=ForeignOptions, before="check-target", only="cuda"
    )
    steps.add("to-nvvm", to_nvvm, after="number-spaces", only="nvvm")
    steps.add("inline-ptx", inline_ptx, after="to-nvvm", only="cuda")
    steps.add("emit-ptx", emit_ptx, options=codegen.KernelOptions, after="inline-ptx", only="cuda")


@hookimpl
def gpubuild_serialize(steps: Steps[Image]) -> None:
    steps.add("assemble", assemble, options=AssembleOptions, only="cuda")
