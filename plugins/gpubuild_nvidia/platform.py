"""The `cuda` platform: its targets, its files of kernels, and this machine's GPUs."""

from __future__ import annotations

from typing import Any

from gpubuild.api import Device, KernelFormat, Limits, MissingError, Platform, Target
from gpubuild_nvidia.chips import ARCHITECTURES, KIB, Architecture


def _target(name: str, architecture: Architecture) -> Target:
    chip = architecture.chip
    limits = Limits(
        grid=(2**31 - 1, 65535, 65535),
        block=(1024, 1024, 64),
        threads=1024,
        subgroup=32,
        static_shared=48 * KIB,
        shared=chip.shared * KIB - chip.reserved_shared,
        private=512 * KIB,
        cluster=chip.cluster,
    )
    traits = "llvm", "nvvm"
    # PTX also serves later chips, which lack what is specific to this one.
    has_more = chip.specific and not architecture.suffix and not architecture.virtual
    features, specific = architecture.features, f"{name}a" if has_more else ""
    return Target(name, "cuda", architecture.family, limits, traits, "", features, specific)


def _devices() -> list[Device]:
    from cuda.bindings import driver

    def call(function: Any, *arguments: object) -> Any:
        try:
            status, *results = function(*arguments)
        except (RuntimeError, OSError):
            raise MissingError("NVIDIA's driver, libcuda.so.1, is not installed") from None
        if status != driver.CUresult.CUDA_SUCCESS:
            raise MissingError(f"NVIDIA's driver reports {status.name}")
        return results[0] if results else None

    call(driver.cuInit, 0)
    # c/images.c has the same rule.
    kind = "sm" if call(driver.cuDriverGetVersion) >= 13000 else "compute"
    found = []
    for ordinal in range(call(driver.cuDeviceGetCount)):
        device = call(driver.cuDeviceGet, ordinal)
        model = call(driver.cuDeviceGetName, 128, device).partition(b"\0")[0].decode()
        major, minor = (
            call(driver.cuDeviceGetAttribute, driver.CUdevice_attribute[name], device)
            for name in (f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{p}" for p in ("MAJOR", "MINOR"))
        )
        found.append(Device(ordinal, model, f"{kind}_{major}{minor}"))
    return found


def _list_kernels(data: bytes) -> list[dict[str, str | int]]:
    from gpubuild_nvidia.foreign.cubins import list_kernels  # no build needs it

    return list_kernels(data)


PLATFORM = Platform(
    name="cuda",
    targets=tuple(_target(*entry) for entry in ARCHITECTURES.items()),
    devices=_devices,
    section=".nv_fatbin",  # where cuobjdump and the profilers look
    formats=(
        KernelFormat(".fatbin", True, lambda target: target.name, _list_kernels),
        KernelFormat(
            ".cubin",
            False,
            lambda t: None if ARCHITECTURES[t.chip].virtual else t.name,
            _list_kernels,
        ),
        KernelFormat(".ptx", False, lambda target: target.chip.replace("sm_", "compute_")),
    ),
)
