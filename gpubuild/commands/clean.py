"""`gpubuild clean`."""

from __future__ import annotations

from gpubuild.commands.cli.context import Session
from gpubuild.engine.outputs import BuildFolder
from gpubuild.manifest.project import Project
from gpubuild.model.diagnostics import ExitStatus
from gpubuild.model.events import Notice
from gpubuild.reporting.text import count


def clean(session: Session) -> ExitStatus:
    folder = BuildFolder(Project.find(session.choices).root)
    removed = count(folder.clean(), "file")
    kept = "; build/ also holds files that gpubuild did not write" if folder.path.exists() else ""
    session.report(Notice("Removed", removed + kept))
    return ExitStatus.DONE
