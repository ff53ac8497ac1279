"""The wheels that only foreign kernels need, so that no other build looks for them."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from gpubuild.api import OptionalTool, codegen, package_tool
from gpubuild_nvidia.ptxas import ptxas_tool

STEP = "load-cuda"


def _places() -> list[Path]:
    """A wheel that is installed beside NVIDIA's others changes their folder."""
    return [ptxas_tool().files[-1].parent]


def _wheel(name: str, file: str) -> OptionalTool:
    return OptionalTool(name, STEP, partial(package_tool, name, f"nvidia/cu13/{file}"), _places)


NVRTC = OptionalTool(
    "nvidia-cuda-nvrtc", STEP, partial(codegen.cuda_library_tool, "nvrtc"), _places
)
HEADERS = (
    _wheel("nvidia-cuda-runtime", "include/cuda_fp16.h"),
    _wheel("nvidia-cuda-crt", "include/crt"),
    _wheel("nvidia-cuda-cccl", "include/cccl"),
)
"""The first file of each lies in a folder to search."""
CUOBJDUMP = _wheel("nvidia-cuda-cuobjdump", "bin/cuobjdump")
ALL = (NVRTC, *HEADERS, CUOBJDUMP)
