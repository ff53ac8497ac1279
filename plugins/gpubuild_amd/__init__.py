"""AMD GPUs: lowering to ROCDL, code objects, and the HIP driver.

Every build loads this, so each step imports its module only when it runs.
"""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from gpubuild.api import (
    DeviceCode,
    Image,
    Registry,
    RuntimeSources,
    Steps,
    codegen,
    frozen,
    hookimpl,
    option,
)
from gpubuild_amd.platform import PLATFORM
from gpubuild_amd.tools import DEVICE_LIBRARIES, LINKER


@frozen
class WaveSizeOptions:
    subgroup_check: Literal["error", "warn", "allow"] = option(
        "error", "What to do with a kernel that counts on 32 lanes, on a chip with 64."
    )


@frozen
class AssemblerOptions:
    opt_level: Literal[0, 1, 2, 3] = option(3, "How hard LLVM optimizes kernels.", debug=0)


def check_width(code: DeviceCode, options: WaveSizeOptions) -> None:
    """Find kernels that count on subgroups of 32 lanes."""
    from gpubuild_amd import wave_size

    if options.subgroup_check != "allow":
        wave_size.check(code, refuse=options.subgroup_check == "error")


def to_rocdl(code: DeviceCode) -> None:
    """Convert the kernels to the `rocdl` and `llvm` dialects."""
    from gpubuild_amd import rocdl

    rocdl.convert(code)


def emit_amdgpu(code: DeviceCode, options: codegen.KernelOptions) -> None:
    """Link ROCm's device libraries, optimize, and write LLVM IR for the chip."""
    from gpubuild_amd import llvm_ir

    llvm_ir.emit(code, options.opt_level, options.line_tables)


def link_hsaco(image: Image, options: AssemblerOptions) -> None:
    """Compile and link a code object, and read what its kernels take."""
    from gpubuild_amd import hsaco

    hsaco.link(image, options.opt_level)


@hookimpl
def gpubuild_register(registry: Registry) -> None:
    registry.add_platform(PLATFORM)
    registry.add_runtime(RuntimeSources(Path(__file__).with_name("c"), platform="rocm"))
    registry.add_optional_tool(LINKER)
    registry.add_optional_tool(DEVICE_LIBRARIES)


@hookimpl
def gpubuild_schedule(steps: Steps[DeviceCode]) -> None:
    # These two add subgroup ops of their own, which fit any width and must not be judged.
    later = ("map-threads", "expand-collectives")
    steps.add("check-width", check_width, options=WaveSizeOptions, before=later, only="wave64")


@hookimpl
def gpubuild_lower(steps: Steps[DeviceCode]) -> None:
    steps.add("to-rocdl", to_rocdl, after="number-spaces", only="rocm")
    options = codegen.KernelOptions
    steps.add("emit-amdgpu", emit_amdgpu, options=options, after="to-rocdl", only="rocm")


@hookimpl
def gpubuild_serialize(steps: Steps[Image]) -> None:
    steps.add("link-hsaco", link_hsaco, options=AssemblerOptions, only="rocm")
