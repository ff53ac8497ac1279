"""NVIDIA's compiler libraries, from the wheels whose versions are in the cache keys."""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from gpubuild.model.diagnostics import MissingError
from gpubuild.model.targets import Tool
from gpubuild.toolchain.packages import package_tool

_SEARCH = "cuda.pathfinder"
_WHEELS = {
    "nvfatbin": ("nvidia-nvfatbin", "libnvfatbin.so.*"),
    "nvrtc": ("nvidia-cuda-nvrtc", "libnvrtc.so.*"),
}


def cuda_library_tool(name: str) -> Tool:
    """The wheel of "nvfatbin" or "nvrtc", for the plugin that uses it to register."""
    wheel, file = _WHEELS[name]
    return package_tool(wheel, f"nvidia/cu13/lib/{file}")


@functools.cache
def cuda_library(name: str) -> Any:
    """cuda-python's module for one of those, bound to the library of its wheel."""
    import ctypes

    try:
        # Left to itself, it might load a toolkit's copy, whose version is in no key.
        ctypes.CDLL(str(cuda_library_tool(name).files[0]), ctypes.RTLD_GLOBAL)
        with _search_deferred():
            return importlib.import_module(f"cuda.bindings.{name}")
    except (ImportError, OSError) as error:
        help = f"run `pip install --force-reinstall cuda-bindings {_WHEELS[name][0]}`"
        raise MissingError(f"{name} does not load: {error}", help=help) from None


@contextlib.contextmanager
def _search_deferred() -> Iterator[None]:
    """The bindings search for a library only if the process lacks it, yet always import the code
    for that, which takes longer than assembling a group. Let them import it when they call it."""
    if _SEARCH in sys.modules:
        yield
        return

    def real(name: str) -> Any:
        if name.startswith("__"):  # the import system is only asking
            raise AttributeError(name)
        if sys.modules.get(_SEARCH) is stand_in:
            del sys.modules[_SEARCH]
        return getattr(importlib.import_module(_SEARCH), name)

    def load(*arguments: Any, **keywords: Any) -> Any:
        return real("load_nvidia_dynamic_lib")(*arguments, **keywords)

    sys.modules[_SEARCH] = stand_in = ModuleType(_SEARCH)
    vars(stand_in).update(__getattr__=real, load_nvidia_dynamic_lib=load)
    try:
        yield
    finally:
        if sys.modules.get(_SEARCH) is stand_in:
            del sys.modules[_SEARCH]
