"""The linker and ROCm's device libraries, which no wheel brings."""

from __future__ import annotations

import functools
import os
import re
from pathlib import Path

from gpubuild.api import MissingError, OptionalTool, Tool

_VARIABLES = ("ROCM_PATH", "XDG_DATA_HOME", "HOME", "CONDA_PREFIX", "PATH")
SYSTEM_ROCM = "/opt/rocm"
_OLDEST_LINKER = 14
_LIBRARIES = ("ocml.bc", "ockl.bc")


def _own_prefix() -> Path:
    data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return Path(data, "gpubuild", "rocm")


def _program_folders() -> list[Path]:
    """In order of preference. ROCM_PATH is a choice, so nothing stands in for what it lacks."""
    chosen, conda = os.environ.get("ROCM_PATH"), os.environ.get("CONDA_PREFIX")
    prefixes = [chosen] if chosen else [str(_own_prefix()), SYSTEM_ROCM, conda]
    folders = [Path(p, part) for p in prefixes if p for part in ("llvm/bin", "lib/llvm/bin", "bin")]
    if not chosen:
        folders += map(Path, filter(None, os.get_exec_path()))
        versioned = sorted(Path("/usr/lib").glob("llvm-[0-9][0-9]"), reverse=True)
        folders += (prefix / "bin" for prefix in (*versioned, Path("/usr")))
    return list(dict.fromkeys(folder.absolute() for folder in folders))


def _missing(problem: str, notes: list[str]) -> MissingError:
    import shlex

    chosen = os.environ.get("ROCM_PATH")
    prefix = shlex.quote(str(_own_prefix()))
    command = f"run `micromamba create -y -p {prefix} -c conda-forge lld=22 rocm-device-libs`"
    if chosen:
        problem, command = f"{problem} under ROCM_PATH ({chosen})", f"unset it, and {command}"
    return MissingError(problem, help=command, notes=notes)


def _linker_places() -> list[Path]:
    return [folder / "ld.lld" for folder in _program_folders()]


@functools.cache
def find_linker() -> Tool:
    import subprocess

    notes = []
    for path in (path for path in _linker_places() if os.access(path, os.X_OK)):
        try:
            said = subprocess.run([path, "--version"], capture_output=True, check=False).stdout
        except OSError:
            said = b""
        found = re.search(r"LLD ((\d+)[\d.]*)", said.decode(errors="replace"))
        if found and int(found[2]) >= _OLDEST_LINKER:
            # The whole line goes into each code object.
            return Tool("ld.lld", said.decode(errors="replace").partition(" (compat")[0], (path,))
        notes.append(f"{path} " + (f"is version {found[1]}" if found else "does not run"))
    raise _missing(f"AMD targets need ld.lld {_OLDEST_LINKER} or later, which is missing", notes)


def _library_places() -> list[Path]:
    """Where ROCm, conda-forge, Debian, Fedora and builds beside a clang keep them."""
    parts = ("", "lib", f"lib/{os.uname().machine}-linux-gnu", "lib64")
    folders = []
    for prefix in dict.fromkeys(folder.parent for folder in _program_folders()):
        folders += [prefix / part for part in parts]
        versions = sorted((prefix / "lib/clang").glob("[0-9]*"), reverse=True)
        folders += [version / part for version in versions for part in ("", "lib")]
    return [folder / "amdgcn" / "bitcode" for folder in folders]


def find_libraries() -> Tool:
    """Its files are the math library and the kernel library. They carry no version of their own."""
    import hashlib

    for folder in _library_places():
        files = tuple(folder / name for name in _LIBRARIES)
        if all(os.access(file, os.R_OK) for file in files):
            digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
            return Tool("rocm-device-libs", f"sha256 {digest[:16]}", files)
    raise _missing("math, printf and malloc need ROCm's device libraries, which are missing", [])


# A new /usr/lib/llvm-NN shows as a change to /usr/lib.
LINKER = OptionalTool(
    "ld.lld", "link-hsaco", find_linker, lambda: [*_linker_places(), Path("/usr/lib")], _VARIABLES
)
DEVICE_LIBRARIES = OptionalTool(
    "rocm-device-libs", "emit-amdgpu", find_libraries, _library_places, _VARIABLES
)
