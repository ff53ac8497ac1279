"""The `vulkan` and `opencl` platforms, which have one target each."""

from __future__ import annotations

from collections.abc import Callable

from gpubuild.api import Device, KernelFormat, Limits, MissingError, Platform, Target

# What the better devices allow. The runtime checks each launch against the device that it meets.
LIMITS = Limits(
    grid=(2**31 - 1, 65535, 65535),
    block=(1024, 1024, 1024),
    threads=1024,
    subgroup=32,
    static_shared=64 * 1024,
    shared=64 * 1024,
    private=64 * 1024,
    cluster=0,
)


def _vulkan_devices() -> list[Device]:
    from gpubuild_spirv.devices import list_devices

    return list_devices()


def _opencl_devices() -> list[Device]:
    raise MissingError("its SPIR-V is for a SYCL or Level Zero host to load")


def _platform(name: str, devices: Callable[[], list[Device]]) -> Platform:
    return Platform(
        name,
        (Target(name, platform=name, family=name, limits=LIMITS, traits=("spirv",)),),
        devices,
        is_native=False,
        formats=(KernelFormat(".spv", False, lambda target: target.name),),
    )


PLATFORMS = (_platform("vulkan", _vulkan_devices), _platform("opencl", _opencl_devices))
