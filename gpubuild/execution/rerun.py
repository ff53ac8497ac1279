"""A rerun of a reproducer's job, where a debugger can see it."""

from __future__ import annotations

import faulthandler
import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from gpubuild.cache.store import Store
from gpubuild.loading.catalog import Catalog
from gpubuild.manifest.document import Document
from gpubuild.manifest.project import Choices, Project
from gpubuild.model.diagnostics import BuildError, ExitStatus
from gpubuild.planning import jobs
from gpubuild.reporting.diagnostics import from_here, render
from gpubuild.reporting.text import Painter


def rerun(folder: Path) -> int:
    """Returns the exit status. What a step raises is not caught."""
    saved = json.loads((folder / "job.json").read_bytes())
    project, root = saved["project"], Path(saved["project"]["root"])
    request = Project(Document(root), Choices()).request([])
    request = replace(request, plugins=tuple(project["plugins"]), steps=project["steps"])
    task = jobs.decode((folder / "task.msgpack").read_bytes(), getattr(jobs, saved["task"]))
    phases = tuple(jobs.Phase(**phase) for phase in saved["phases"])
    faulthandler.enable()
    try:
        catalog = Catalog(request)
    except BuildError as error:
        print(render(error.diagnostic, Painter(False)), file=sys.stderr)
        return error.status

    from gpubuild.execution.tasks import TaskRunner  # only once the catalog has loaded MLIR

    with tempfile.TemporaryDirectory(prefix="gpubuild-") as cache:
        runner = TaskRunner(catalog, Store(cache), None)
        outcome = runner.run(jobs.Job(saved["job"], task, phases, saved["tools"]))
    for diagnostic in outcome.diagnostics:
        print(render(from_here(diagnostic, root), Painter(False)), file=sys.stderr)
    print(f"{saved['job']}: {'failed' if outcome.result is None else 'done'}", file=sys.stderr)
    return ExitStatus.FAILED if outcome.result is None else ExitStatus.DONE
