"""Empty launches, looped in C: through a generated function, and by bare cuLaunchKernel."""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_int, c_void_p
from pathlib import Path

HERE = Path(__file__).resolve().parent


class Cuda:
    """The driver, with the device's primary context current, as PyTorch and CuPy leave it."""

    def __init__(self, ordinal: int) -> None:
        self._library = ctypes.CDLL("libcuda.so.1")
        self._call("cuInit", 0)
        self._call("cuDeviceGet", byref(device := c_int()), ordinal)
        self._call("cuDeviceGetName", name := ctypes.create_string_buffer(256), 256, device)
        self._call("cuDevicePrimaryCtxRetain", byref(context := c_void_p()), device)
        self._call("cuCtxPushCurrent_v2", context)
        self.card = name.value.decode()

    def wait(self) -> None:
        self._call("cuCtxSynchronize")

    def bare_launches(self, count: int) -> Callable[[], None]:
        image = (HERE / "empty.fatbin").read_bytes()
        self._call("cuModuleLoadData", byref(module := c_void_p()), image)
        self._call("cuModuleGetFunction", byref(kernel := c_void_p()), module, b"nothing")
        return _loop("launch_bare", self._library.cuLaunchKernel, kernel, None, count)

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, name)(*arguments):
            raise RuntimeError(f"{name} failed with status {status}")


def generated_launches(function: Callable, count: int) -> Callable[[], None]:
    return _loop("launch_generated", function, count)


def _loop(name: str, *arguments: object) -> Callable[[], None]:
    loop = getattr(ctypes.CDLL(str(HERE / "launch.so")), name)

    def run() -> None:
        if status := loop(*arguments):
            raise RuntimeError(f"{name} failed with status {status}")

    return run
