"""Installed Python distributions as tools."""

from __future__ import annotations

from importlib import metadata
from pathlib import Path

from gpubuild.model.diagnostics import MissingError
from gpubuild.model.targets import Tool


def package_tool(name: str, *patterns: str) -> Tool:
    """The installed distribution `name`, with the files that match `patterns` in its folder."""
    try:
        package = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        raise MissingError(
            f"the package {name} is not installed", help=f"run `pip install {name}`"
        ) from None
    # `package.version` would parse the whole description as an e-mail.
    header = (package.read_text("METADATA") or "").partition("\nVersion:")[2]
    root = Path(str(package.locate_file("")))
    files = tuple(path for pattern in patterns for path in sorted(root.glob(pattern)))
    return Tool(name, header.partition("\n")[0].strip() or package.version, files)


def core_tools() -> list[Tool]:
    """MLIR and LLVM's code generator. Any build of the bindings works, so MLIR may be unnamed."""
    from mlir import _mlir_libs

    libraries = tuple(sorted(Path(_mlir_libs.__file__).parent.glob("libMLIRPythonCAPI*")))
    try:
        packaged = package_tool("xtc-mlir-python-bindings", "mlir/_mlir_libs/libMLIRPythonCAPI*")
    except MissingError:
        packaged = None
    if packaged and packaged.files == libraries:
        version = packaged.version
    else:
        version = "local build " + " ".join(
            f"{path.stat().st_size}-{path.stat().st_mtime_ns}" for path in libraries
        )
    return [Tool("mlir", version, libraries), package_tool("llvmlite", "llvmlite/binding/*.so")]
