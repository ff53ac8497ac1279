"""The `cpu` device: kernels as scheduled for NVIDIA, compiled for the host and checked there."""

from __future__ import annotations

import os
from pathlib import Path

from gpubuild.api import Device, Limits, Platform, Registry, RuntimeSources, Target, hookimpl

# Those of sm_90. The driver's copy is in c/device.h.
LIMITS = Limits(
    grid=(2**31 - 1, 65535, 65535),
    block=(1024, 1024, 64),
    threads=1024,
    subgroup=32,
    static_shared=48 * 1024,
    shared=227 * 1024,
    private=512 * 1024,
    cluster=8,
)


def list_devices() -> list[Device]:
    return [Device(0, f"{os.uname().machine} host", "cpu")]


@hookimpl
def gpubuild_register(registry: Registry) -> None:
    target = Target("cpu", platform="cpu", family="cpu", limits=LIMITS, traits=("nvvm",))
    registry.add_platform(Platform("cpu", (target,), list_devices, is_gpu=False, section=None))
    registry.add_runtime(RuntimeSources(Path(__file__).parent / "c", platform="cpu"))
