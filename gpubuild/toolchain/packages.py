"""Installed Python distributions as tools."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

from gpubuild.model.diagnostics import MissingError
from gpubuild.model.targets import Tool


def find_metadata(name: str) -> Path | None:
    """A distribution's `.dist-info`. Importing `importlib.metadata` would add 35 ms to a build."""
    prefix = re.sub(r"[-_.]+", "_", name).lower() + "-"
    for folder in sys.path:
        entries = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
        entries = [entry for entry in entries if entry.endswith(".dist-info")]
        if found := [entry for entry in entries if entry.lower().startswith(prefix)]:
            return Path(folder, min(found)).absolute()
    return None


def package_tool(name: str, *patterns: str) -> Tool:
    """The installed distribution `name`, with the files that match `patterns` in its folder."""
    if (metadata := find_metadata(name)) is None:
        raise MissingError(f"the package {name} is not installed", help=f"run `pip install {name}`")
    files = [path for pattern in patterns for path in sorted(metadata.parent.glob(pattern))]
    return Tool(name, metadata.stem.partition("-")[2], (*files, metadata))


def core_tools() -> list[Tool]:
    """MLIR and LLVM's code generator. Any build of the bindings works, so MLIR may be unnamed."""
    from mlir import _mlir_libs

    libraries = tuple(sorted(Path(_mlir_libs.__file__).parent.glob("libMLIRPythonCAPI*")))
    try:
        packaged = package_tool("xtc-mlir-python-bindings", "mlir/_mlir_libs/libMLIRPythonCAPI*")
    except MissingError:
        packaged = None
    if packaged and packaged.files[:-1] == libraries:
        version = packaged.version
    else:
        version = "local build " + " ".join(
            f"{path.stat().st_size}-{path.stat().st_mtime_ns}" for path in libraries
        )
    return [Tool("mlir", version, libraries), package_tool("llvmlite", "llvmlite/binding/*.so")]
