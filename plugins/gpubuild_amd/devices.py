"""This machine's GPUs, as HIP numbers them. It finds the library as c/libhip.c does."""

from __future__ import annotations

import ctypes
import os

from gpubuild.api import Device, MissingError

_NAMES = [f"libamdhip64.so{version}" for version in (".7", ".6", ".5", "")]
# The layout of hipDeviceProp_t before HIP 6, which later versions keep under another name.
_PROPERTIES_SIZE, _MODEL, _CHIP = 792, 0, 396


def list_devices() -> list[Device]:
    hip = _load()
    hip.hipGetErrorName.restype = ctypes.c_char_p

    def check(result: int) -> None:
        if result:
            raise MissingError(f"HIP reports {hip.hipGetErrorName(result).decode()}")

    count, properties = ctypes.c_int(), ctypes.create_string_buffer(_PROPERTIES_SIZE)
    describe = getattr(hip, "hipGetDevicePropertiesR0000", None) or hip.hipGetDeviceProperties
    check(hip.hipGetDeviceCount(ctypes.byref(count)))
    found = []
    for ordinal in range(count.value):
        check(describe(properties, ordinal))
        model, chip = (
            properties.raw[at:].partition(b"\0")[0].decode(errors="replace")
            for at in (_MODEL, _CHIP)
        )
        found.append(Device(ordinal, model, chip.partition(":")[0]))
    return found


def _load() -> ctypes.CDLL:
    for folder in ("", f"{os.environ.get('ROCM_PATH') or '/opt/rocm'}/lib/"):
        for name in _NAMES:
            try:
                return ctypes.CDLL(folder + name)
            except OSError:
                continue
    raise MissingError("AMD's HIP runtime, libamdhip64, is not installed")
