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
