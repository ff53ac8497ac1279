"""NVIDIA's compiler libraries, from the wheels whose versions are in the cache keys."""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from gpubuild.api import MissingError, Tool, codegen, package_tool

_SEARCH = "cuda.pathfinder"
_FILES = {"nvjitlink": "libnvJitLink.so.*", "nvfatbin": "libnvfatbin.so.*"}
_EMPTY_KERNEL = b".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }\n\0"


def library_tool(name: str) -> Tool:
    return package_tool(f"nvidia-{name}", f"nvidia/cu13/lib/{_FILES[name]}")


@functools.cache
def bindings(name: str) -> Any:
    """cuda-python's module for a library. Left to itself, it might load a toolkit's copy."""
    import ctypes

    try:
        ctypes.CDLL(str(library_tool(name).files[0]), ctypes.RTLD_GLOBAL)
        with _search_deferred():
            return importlib.import_module(f"cuda.bindings.{name}")
    except (ImportError, OSError) as error:
        help = f"run `pip install --force-reinstall cuda-bindings nvidia-{name}`"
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


def read_libdevice() -> bytes:
    tool = package_tool("nvidia-nvvm", "nvidia/cu13/nvvm/libdevice/libdevice*.bc")
    files = [file for file in tool.files if file.suffix == ".bc"]
    if not files:
        raise MissingError("libdevice is missing", help="install nvidia-nvvm again")
    return files[-1].read_bytes()


def warm_up_llvm() -> None:
    codegen.target_machine("nvptx64-nvidia-cuda", "sm_80", "", 3)


def warm_up_assembler() -> None:
    """Its first use costs more than a small job."""
    bindings("nvfatbin").version()
    nvjitlink = bindings("nvjitlink")
    handle = nvjitlink.create(2, ["-arch=sm_80", "-no-cache"])
    nvjitlink.add_data(handle, nvjitlink.InputType.PTX, _EMPTY_KERNEL, len(_EMPTY_KERNEL), "k")
    nvjitlink.complete(handle)
    nvjitlink.destroy(handle)
