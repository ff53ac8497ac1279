"""Goals for the artifacts that a command names, and for a source file by itself."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gpubuild.manifest.document import Key
from gpubuild.manifest.project import Choices, Project
from gpubuild.manifest.request import Goal, is_foreign, language_of
from gpubuild.model.diagnostics import Position, UsageError


def is_file_name(name: str) -> bool:
    """Whether an argument means a source rather than an artifact."""
    is_other_kind = "." in name and os.path.isfile(name)
    return name.endswith((".mlir", ".mlirbc")) or os.sep in name or is_other_kind


def require_artifacts(project: Project, names: Sequence[str]) -> list[Goal]:
    for name in names:
        tables = (project.document.table.get(kind, {}) for kind in ("library", "executable"))
        if is_file_name(name) and not any(name in table for table in tables):
            help = f"name an artifact, or use `gpubuild compile {name} -o OUT`"
            raise UsageError(f"{name} is a file, and not an artifact of the project", help=help)
    if goals := project.artifacts(names):
        return goals
    help = "add a [library.NAME] or an [executable.NAME] with `sources`"
    raise UsageError(
        "there is nothing to build", at=Position(str(project.document.name)), help=help
    )


def unwritten_goals(choices: Choices, names: Sequence[str]) -> tuple[Project, list[Goal]]:
    """Goals that write nothing, for these artifacts and for each of these files by itself."""
    files = [name for name in names if is_file_name(name)]
    artifacts = [name for name in names if name not in files]
    project = Project.find(choices, required=not files or bool(artifacts))
    goals = require_artifacts(project, artifacts) if artifacts or not files else []
    for source in dict.fromkeys(map(project.source, files)):
        if language_of(source):
            raise UsageError(f"{source} is not MLIR", help="`gpubuild build` compiles C and C++")
        goals += _file_goals(project, source)
    return project, [replace(goal, files={}) for goal in goals]


def _file_goals(project: Project, source: str) -> list[Goal]:
    """One for each way in which the artifacts that list the file build it."""
    name, owners = Path(source).stem, project.owners_of(source)
    files = {"binary": Path(f"{name}.o")}
    plain = project.goal(name, "object", project.sources_of(source), files, libraries=owners)
    ways: dict[str, Goal] = {}
    for owner in owners:
        variants = {name: one for name, one in owner.variants.items() if one.file == source}
        sources = tuple(variants) or (source,)
        renames = {path: names for path, names in owner.renames.items() if path in sources}
        options = [(layer.function, layer.stages) for layer in owner.layers if layer.stages]
        libraries = (owner, *(other for other in owners if other is not owner))
        goal = replace(plain, name=owner.name, layers=owner.layers, libraries=libraries)
        goal = replace(goal, sources=sources, variants=variants, renames=renames)
        ways.setdefault(repr((sources, renames, options)), goal)
    goals = [*ways.values()] or [plain]
    return [replace(one, name=one.name if goals[1:] else name, exports=()) for one in goals]


def program_goals(project: Project, sources: Sequence[str], folder: Path, key: Key) -> list[Goal]:
    """An executable in `folder` for each source. It may call the project's functions."""
    libraries = project.artifacts()
    goals = []
    for index, source in enumerate(sources):
        name = Path(source).stem
        files = {"binary": folder / str(index) / name}
        own = project.sources_of(source)
        goals.append(project.goal(name, "executable", own, files, key=key, libraries=libraries))
    return goals


def with_foreign(project: Project, goal: Goal, named: Sequence[str]) -> Goal:
    """With the `.cu` and `.ptx` files that are `named` or in [test], unless a library has them."""
    patterns = project.setting("test", "sources", ())
    listed = project.expand(("test", "sources"), [p for p in patterns if not p.endswith(".mlir")])
    known = {*goal.sources, *(path for library in goal.libraries for path in library.sources)}
    added = (path for path in (*named, *listed) if is_foreign(path) and path not in known)
    return replace(goal, sources=(*goal.sources, *dict.fromkeys(added)))
