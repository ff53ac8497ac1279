"""`gpubuild cmake-dir`, for where CMake's own search does not find the package."""

from __future__ import annotations

from pathlib import Path

import gpubuild
from gpubuild.commands.cli.context import Session
from gpubuild.model.diagnostics import ExitStatus


def print_cmake_folder(session: Session) -> ExitStatus:
    folder = str(Path(gpubuild.__file__).with_name("cmake"))
    session.tell("cmake-dir", folder, path=folder)
    return ExitStatus.DONE
