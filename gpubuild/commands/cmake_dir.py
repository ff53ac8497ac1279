"""`gpubuild cmake-dir`, for where CMake's own search does not find the package."""

from __future__ import annotations

from pathlib import Path

import gpubuild
from gpubuild.commands.cli.context import Context
from gpubuild.model.diagnostics import ExitStatus


def run(context: Context) -> int:
    folder = str(Path(gpubuild.__file__).with_name("cmake"))
    context.print("cmake-dir", folder, path=folder)
    return ExitStatus.DONE
