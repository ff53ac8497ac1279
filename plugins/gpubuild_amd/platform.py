"""The `rocm` platform: its targets, its file of kernels, and this machine's GPUs."""

from __future__ import annotations

from gpubuild.api import Device, KernelFormat, Limits, Platform, Target
from gpubuild_amd.chips import CHIPS, KIB, Chip


def _target(name: str, chip: Chip) -> Target:
    limits = Limits(
        grid=(2**31 - 1, 65535, 65535),
        block=(1024, 1024, 1024),
        threads=1024,
        subgroup=chip.lanes,
        static_shared=chip.shared * KIB,
        shared=chip.shared * KIB,
        private=chip.scratch // chip.lanes,
        cluster=0,
        span=2**32 - 1,
    )
    # The conversion and the device libraries both depend on the chip, so each is its own family.
    return Target(name, "rocm", name, limits, ("llvm", f"wave{chip.lanes}"), features=chip.features)


def _devices() -> list[Device]:
    from gpubuild_amd.devices import list_devices

    return list_devices()


PLATFORM = Platform(
    name="rocm",
    targets=tuple(_target(name, chip) for name, chip in CHIPS.items()),
    devices=_devices,
    section=".hip_fatbin",  # where `llvm-objdump --offloading` looks
    formats=(KernelFormat(".hsaco", False, lambda target: target.name),),
)
