"""The commands that a project's plugins add."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gpubuild.commands.cli.context import Session
from gpubuild.commands.goals.artifacts import require_artifacts
from gpubuild.engine.engine import build
from gpubuild.loading.discovery import Plugin, blamed
from gpubuild.manifest.project import Project
from gpubuild.model.commands import BuildResult, BuiltArtifact, Command
from gpubuild.model.diagnostics import BuildError
from gpubuild.model.kernels import BuiltKernel
from gpubuild.planning.jobs import decode


def run_command(session: Session, flags: Namespace, plugin: Plugin, command: Command) -> int:
    project = Project.find(session.choices, required=False)
    with blamed(plugin, f"running `{command.name}`", BuildError):
        status = command.run(_Invocation(flags, project, session))
        if not isinstance(status, int | None):
            raise TypeError(f"a command returns an exit status or None, not {status!r}")
    return status or 0


class _Invocation(NamedTuple):
    flags: Namespace
    project: Project
    session: Session

    @property
    def root(self) -> Path:
        return self.project.root

    def build(self, *names: str) -> BuildResult:
        goals = require_artifacts(self.project, names)
        built = build(self.session, self.project.request(goals))
        record = built.record
        artifacts = tuple(
            BuiltArtifact(
                goal.name,
                goal.kind,
                {role: path for role, path in goal.files.items() if role in outputs},
                tuple(targets),
                decode(built.contents(outputs["kernels"]) or b"", tuple[BuiltKernel, ...]),
            )
            for goal, outputs, targets in zip(goals, record.outputs, record.targets, strict=True)
            if outputs
        )
        return BuildResult(int(built.status), artifacts, tuple(record.diagnostics))

    def show(self, kind: str, rows: Sequence[Mapping[str, Any]]) -> None:
        self.session.show(kind, rows)
