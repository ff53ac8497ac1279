"""Tests that call a function on the arrays of a file: from `--data`, or from `[[test.cases]]`."""

from __future__ import annotations

import json
import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gpubuild.commands.goals.functions import (
    HARNESS,
    artifact_libraries,
    choose_function,
    file_library,
    functions_of,
)
from gpubuild.commands.goals.variants import Variant, distinct, variants_of, with_options
from gpubuild.engine.results import Built
from gpubuild.harness.runner import Case
from gpubuild.manifest.project import Project, require_files
from gpubuild.manifest.request import Goal
from gpubuild.model.diagnostics import UsageError

TEST = ("test",)


class Call(NamedTuple):
    source: str | None
    """None for a function of the project's libraries."""
    entry: str | None
    data: str
    """From the current folder."""
    rtol: float | None
    atol: float | None

    @property
    def name(self) -> str:
        return " ".join(filter(None, [self.source, self.entry and f"@{self.entry}", self.data]))


def find_calls(project: Project, sources: Sequence[str], flags: Namespace) -> list[Call]:
    """Those of the command line, or else the manifest's that its files and flags select."""
    entry, data, rtol, atol = flags.entry, flags.data, flags.rtol, flags.atol
    if data:
        require_files(data)
        files: Sequence[str | None] = sources or [None]
        return [Call(source, entry, file, rtol, atol) for source in files for file in data]
    calls = [
        call._replace(
            rtol=call.rtol if rtol is None else rtol, atol=call.atol if atol is None else atol
        )
        for call in _from_manifest(project)
        if (not sources or call.source in sources) and entry in (None, call.entry)
    ]
    if not calls and (entry, rtol, atol) != (None, None, None):
        help = "add --data FILE.npz, with the arrays in0, in1… and out0, out1…"
        raise UsageError("--entry, --rtol and --atol are for a test with data", help=help)
    return calls


def _from_manifest(project: Project) -> Iterator[Call]:
    for index, case in enumerate(project.setting("test", "cases", ())):
        key = ("test", "cases", str(index))
        for name in ("rtol", "atol"):
            if not 0 <= case.get(name, 0) < float("inf"):
                raise project.document.error((*key, name), f"`{name}` must be a number from 0 up")
        sources = project.expand((*key, "source"), [case["source"]]) if "source" in case else [None]
        for file in project.expand((*key, "data"), [case["data"]]):
            data = os.path.relpath(project.root / file)
            for source in sources:
                yield Call(source, case.get("entry"), data, case.get("rtol"), case.get("atol"))


def call_goals(
    project: Project, calls: Sequence[Call], folder: Path
) -> dict[str | None, list[Variant]]:
    """The libraries in which to look for the function of each source."""
    found: dict[str | None, list[Variant]] = {}
    for index, source in enumerate(dict.fromkeys(call.source for call in calls)):
        place = folder / f"called{index}"
        if source is not None:
            found[source] = variants_of(project, file_library(project, source, place, TEST))
        elif artifacts := project.artifacts(table="library") or project.artifacts():
            goals = artifact_libraries(project, with_options(project, artifacts, TEST), place)
            found[source] = [Variant(goal.name, goal) for goal in goals]
        else:
            raise UsageError("the project has no library", help="name the function's .mlir file")
    return found


def call_cases(
    call: Call, built: Built, goals: Sequence[Goal], own: Sequence[Variant], stem: Path
) -> Iterator[Case]:
    """One for each library that has the function. If that did not build, no job is written."""

    def case(entry: str | None, number: int, artifact: str) -> Case:
        name = call._replace(entry=entry).name
        return Case(name, Path(f"{stem}-{number}.json"), "", HARNESS, artifact)

    own = distinct(built, goals, own) if call.source else own
    if (functions := functions_of(built, goals, [one.goal for one in own])) is None:
        yield case(call.entry, 0, "")
        return
    callees = choose_function(functions, call.entry, call.source or "the project")
    for number, callee in enumerate(callees):
        artifact = next(one.artifact for one in own if one.goal is callee.goal)
        made = case(callee.name, number, artifact if len(callees) > 1 else "")
        fields = callee.job("check", [call.data], rtol=call.rtol, atol=call.atol)
        made.program.write_text(json.dumps(fields), encoding="utf-8")
        yield made
