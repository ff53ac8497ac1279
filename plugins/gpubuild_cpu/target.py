"""The one target and the one device."""

from __future__ import annotations

import os

from gpubuild.api import Device, Limits, Platform, Target

# Those of sm_90. The driver's copy is in c/core/grid.h.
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


def _list_devices() -> list[Device]:
    return [Device(0, f"{os.uname().machine} host", "cpu")]


PLATFORM = Platform(
    "cpu",
    (Target("cpu", "cpu", "cpu", LIMITS),),
    _list_devices,
    is_gpu=False,
    emulates=("compute_80", "compute_90a"),
)
