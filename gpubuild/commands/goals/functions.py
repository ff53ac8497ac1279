"""The functions that `test`, `bench` and `verify` call, each in a shared library of its own."""

from __future__ import annotations

import json
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from gpubuild.engine.results import Built
from gpubuild.manifest.document import Key
from gpubuild.manifest.project import Project
from gpubuild.manifest.request import Goal, language_of
from gpubuild.model.diagnostics import UsageError, suggest

HARNESS = (sys.executable, "-P", "-m", "gpubuild.harness")


class Callee(NamedTuple):
    goal: Goal
    signature: dict[str, Any]
    """As the library's `signatures` has them."""

    @property
    def name(self) -> str:
        return str(self.signature["name"])

    def job(self, do: str, data: Sequence[str], **more: Any) -> dict[str, Any]:
        """What the harness is to do. `data` are files, from the current folder."""
        return {
            "do": do,
            "module": str(self.goal.files["python"]),
            "function": self.signature,
            "data": [(file, os.path.abspath(file)) for file in data],
            **more,
        }


def file_library(project: Project, source: str, folder: Path, key: Key) -> Goal:
    """A library of one file, which may call the project's functions."""
    if language_of(source):
        raise UsageError(f"{source} is not MLIR")
    files = _files(folder, Path(source).stem)
    sources = project.sources_of(source)
    goal = project.goal("file", "shared", sources, files, key=key, libraries=project.artifacts())
    return replace(goal, budgets=())


def artifact_libraries(project: Project, artifacts: Sequence[Goal], folder: Path) -> list[Goal]:
    """Each artifact as a shared library, with its own settings."""
    goals = []
    for index, one in enumerate(artifacts):
        sources, files = [*one.sources, *one.c.sources], _files(folder / str(index), one.name)
        goal = project.goal(one.name, "shared", sources, files, key=one.key)
        goals.append(replace(goal, layers=one.layers, depends=one.depends, budgets=()))
    return goals


def _files(folder: Path, name: str) -> dict[str, Path]:
    return {"binary": folder / f"lib{name}.so", "python": folder / "module.py"}


def functions_of(
    built: Built, goals: Sequence[Goal], wanted: Sequence[Goal]
) -> list[Callee] | None:
    """Those of `wanted`, which are among the `goals` of the build. None if one did not build."""
    found = []
    for goal in wanted:
        if not (signatures := built.output(goals.index(goal), "signatures")):
            return None
        listed = json.loads(signatures)
        found += [
            Callee(goal, signature) for signature in listed if signature["source"] in goal.sources
        ]
    return found


def names_a_call(flags: Namespace) -> bool:
    return bool(flags.entry or flags.data or flags.inputs)


def choose_function(functions: Sequence[Callee], entry: str | None, owner: str) -> list[Callee]:
    """One function, from each library that has it."""
    names = list(dict.fromkeys(function.name for function in functions))
    if not names:
        raise UsageError(f"{owner} has no public function that can be called")
    if entry is None and len(names) > 1:
        help = f"name one as the entry: {', '.join(names)}"
        raise UsageError(f"{owner} has several public functions", help=help)
    if entry is not None and entry not in names:
        raise UsageError(f"{owner} has no public function `{entry}`", help=suggest(entry, names))
    chosen = [function for function in functions if entry in (None, function.name)]
    if len(sources := dict.fromkeys(one.signature["source"] for one in chosen)) > 1:
        message = f"{' and '.join(sources)} each have a function `{entry}`"
        raise UsageError(message, help="name the file too")
    return chosen
