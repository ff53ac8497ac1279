"""Building the tests: once, and for the cpu device once more for each older family of GPUs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gpubuild.commands.cli.context import Context
from gpubuild.commands.goals.artifacts import program_goals, with_foreign
from gpubuild.commands.goals.variants import distinct, variants_of
from gpubuild.commands.test.calls import TEST, Call, call_cases, call_goals
from gpubuild.engine.results import Built
from gpubuild.harness import runner
from gpubuild.harness.runner import Case
from gpubuild.manifest.project import Project
from gpubuild.manifest.request import Goal, Layer
from gpubuild.model.diagnostics import BuildError, Position
from gpubuild.model.text import SAVE_AS_UTF8, UNDECODED, lines_of

_IGNORED = re.compile(r"\s*//+\s*(RUN|COM):")
_CHECKED = Layer((), {"lower": {"check-indices": True}})


class Suite(NamedTuple):
    context: Context
    project: Project
    sources: Sequence[str]
    calls: Sequence[Call]
    foreign: Sequence[str]
    is_checked: bool

    def build(self, folder: Path) -> tuple[Built, list[Case]]:
        """A test of an older family's code has the name of that family's oldest target."""
        built, cases = self._build_family(folder, "")
        known = [_identities(built)]
        for number, target in enumerate(() if built.status else built.record.emulated[:-1]):
            older, found = self._build_family(folder / f"family{number}", target)
            if _identities(older) not in known:
                known.append(_identities(older))
                found = [case for case in found if not _is_among(case, cases)]
                cases += [c._replace(artifact=f"{c.artifact} {target}".lstrip()) for c in found]
            built = older if older.status else built
        return built, cases

    def _build_family(self, folder: Path, target: str) -> tuple[Built, list[Case]]:
        context, project = self.context, self.project
        plain = program_goals(project, self.sources, folder, TEST)
        programs = [variants_of(project, goal) for goal in plain]
        libraries = call_goals(project, self.calls, folder)
        goals = [one.goal for variants in (*programs, *libraries.values()) for one in variants]
        given = [with_foreign(project, goal, self.foreign) for goal in goals]
        given = [goal.with_layers([_CHECKED]) if self.is_checked else goal for goal in given]
        # A bundle's device is on another machine, so only `cpu` says which target it needs.
        flags = context.flags
        here = context.device if not flags.bundle or flags.device == "cpu" else None
        request = replace(project.request(given, device=here), emulated=target)
        built = context.engine.build(request, announce=False)

        def checks(source: str, goal: Goal) -> str:
            printed = built.output(goals.index(goal), "printed")
            return _checks(source, printed or (project.root / source).read_bytes())

        cases = [
            Case(source, goal.files["binary"], checks(source, goal), (), artifact)
            for source, variants in zip(self.sources, programs, strict=True)
            for artifact, goal in distinct(built, goals, variants)
        ]
        for number, call in enumerate(self.calls):
            stem = folder / f"call{number}"
            cases += call_cases(call, built, goals, libraries[call.source], stem)
        return built, cases


def _identities(built: Built) -> list[object]:
    return [built.identity(index) for index in range(len(built.record.outputs))]


def _is_among(case: Case, others: Sequence[Case]) -> bool:
    programs = (one.program for one in others if one.name == case.name and one.program.exists())
    return case.program.exists() and case.program.read_bytes() in map(Path.read_bytes, programs)


def _checks(source: str, data: bytes) -> str:
    """The source's comments, each on its own line, so that a mismatch names the right one."""
    lines = lines_of(data)
    lines = [line if "//" in line and not _IGNORED.match(line) else "" for line in lines]
    for number, line in enumerate(lines if UNDECODED.encode() not in data else (), 1):
        if UNDECODED in line and runner.CHECK.search(line):  # a CHECK-NOT would pass for nothing
            at = Position(source, number, line.index(UNDECODED) + 1)
            raise BuildError("this is not valid UTF-8", at=at, help=SAVE_AS_UTF8)
    return "\n".join(lines)
