"""SPIR-V: the `vulkan` target with its driver, and the `opencl` target for other hosts."""

from __future__ import annotations

from pathlib import Path

from gpubuild.api import DeviceCode, Image, Registry, RuntimeSources, Steps, hookimpl
from gpubuild_spirv.platforms import PLATFORMS


def structure(code: DeviceCode) -> None:
    """Make each kernel one function of `llvm` ops, with structured control flow."""
    from gpubuild_spirv import structurizer

    structurizer.structure(code)


def emit_spirv(code: DeviceCode) -> None:
    """Write a SPIR-V module, with the capabilities that its kernels turn out to need."""
    from gpubuild_spirv.emitter import kernels

    kernels.emit(code)


def keep_module(image: Image) -> None:
    """Use the SPIR-V as it is, since the device's driver compiles it."""
    image.data = image.code


@hookimpl
def gpubuild_register(registry: Registry) -> None:
    for platform in PLATFORMS:
        registry.add_platform(platform)
        registry.add_runtime(RuntimeSources(Path(__file__).with_name(platform.name), platform.name))


@hookimpl
def gpubuild_lower(steps: Steps[DeviceCode]) -> None:
    steps.add("structure", structure, after="widen-buffers", only="spirv")
    steps.add("emit-spirv", emit_spirv, after="structure", only="spirv")


@hookimpl
def gpubuild_serialize(steps: Steps[Image]) -> None:
    steps.add("spirv-image", keep_module, only="spirv")
