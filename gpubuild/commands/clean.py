"""`gpubuild clean`."""

from __future__ import annotations

from gpubuild.commands.cli.context import Context
from gpubuild.engine.outputs import BuildFolder
from gpubuild.manifest.git import remove_checkouts
from gpubuild.model.diagnostics import ExitStatus
from gpubuild.model.events import Notice
from gpubuild.reporting.text import count


def run(context: Context) -> int:
    folder = BuildFolder(context.project().root)
    removed = count(remove_checkouts(folder.path) + folder.clean(), "file")
    kept = "; build/ also holds files that gpubuild did not write" if folder.path.exists() else ""
    context.report(Notice("Removed", removed + kept))
    return ExitStatus.DONE
