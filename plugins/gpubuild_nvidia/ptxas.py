"""NVIDIA's assembler, on a whole program.

nvJitLink needs no process, but makes relocatable code, which takes up to four times the registers,
drops `setmaxnreg` and serializes `wgmma`.
"""

from __future__ import annotations

import functools
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gpubuild.api import MissingError, Tool, package_tool

_WHEEL = "nvidia-cuda-nvcc"
# Page faults are much of its start. None of the user's variables may change its output.
_ENVIRONMENT = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=33554432"}


@functools.cache
def ptxas_tool() -> Tool:
    return package_tool(_WHEEL, "nvidia/cu13/bin/ptxas")


def run_ptxas(ptx: bytes, flags: Sequence[str]) -> tuple[bytes | None, str]:
    """The cubin and ptxas's report, or None and its errors."""
    command = [str(ptxas_tool().files[0]), *flags, "kernels.ptx", "-o", "kernels.cubin"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernels.ptx").write_bytes(ptx)
        try:
            done = subprocess.run(
                command, cwd=folder, env=_ENVIRONMENT, stdin=subprocess.DEVNULL, capture_output=True
            )
        except OSError as error:
            help = f"run `pip install --force-reinstall {_WHEEL}`"
            raise MissingError(f"ptxas does not start: {error.strerror}", help=help) from None
        log = (done.stdout + done.stderr).decode(errors="replace")
        if done.returncode < 0:
            return None, f"ptxas fatal : it was ended by signal {-done.returncode}\n{log}"
        return None if done.returncode else Path(folder, "kernels.cubin").read_bytes(), log
