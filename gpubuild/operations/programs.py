"""Source files as programs of their own, for `run`, `test` and `inspect`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from gpubuild.manifest.document import Key
from gpubuild.manifest.project import Project
from gpubuild.planning.request import Goal


def is_file_name(name: str) -> bool:
    """Whether an argument means a source rather than an artifact."""
    is_other_kind = "." in name and os.path.isfile(name)
    return name.endswith((".mlir", ".mlirbc")) or os.sep in name or is_other_kind


def chosen_device(flag: str | None) -> str:
    return flag or os.environ.get("GPUBUILD_DEVICE") or "auto"


def program_goals(project: Project, sources: Sequence[str], folder: Path, key: Key) -> list[Goal]:
    """An executable in `folder` for each source. It may call the project's functions."""
    libraries = project.artifacts()
    goals = []
    for index, source in enumerate(sources):
        name = Path(source).stem
        files = {"binary": folder / str(index) / name}
        goals.append(
            project.goal(name, "executable", [source], files, key=key, libraries=libraries)
        )
    return goals
