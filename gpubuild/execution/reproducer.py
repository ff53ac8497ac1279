"""Reproducers: all that it takes to run a job again after a step has crashed or raised."""

from __future__ import annotations

import json
import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gpubuild.cache.store import Store, write_atomically
from gpubuild.manifest.request import Request
from gpubuild.model.diagnostics import Diagnostic
from gpubuild.planning.jobs import (
    HostTask,
    Job,
    LowerTask,
    OutlineTask,
    RuntimeTask,
    SerializeTask,
    encode,
)

_RERUN = '''\
"""Runs the job again in this process, with no cache and with the plugins as they are now.

To stop where a step raises: python -m pdb -c continue rerun.py

  before.*   what the step of a plugin was handed; before.mlir has locations
  input*     what the job started from
  job.json   its project, steps, options and tools, and the step that failed
  log.txt    the traceback, what was printed, or the IR that is not valid
"""

from pathlib import Path

from gpubuild.execution.rerun import rerun

raise SystemExit(rerun(Path(__file__).parent))
'''


class StepState(NamedTuple):
    """The step that a job is in."""

    stage: str = ""
    step: str = ""
    plugin: str = ""
    """Empty for a built-in."""
    file: str = ""
    before: bytes = b""
    """What the step was handed, to be saved as `file`. Printing it for built-ins would be slow."""


class StepTracker:
    """A worker's latest step, in memory that the driver can read after the worker's death."""

    def __init__(self) -> None:
        self._file = open(os.memfd_create("gpubuild-step"), "r+b", 0)  # noqa: SIM115

    def write(self, state: StepState) -> None:
        heading = json.dumps([*state[:-1], len(state.before)]).encode()
        os.pwritev(self._file.fileno(), [heading, b"\n", state.before], 0)

    def read(self) -> StepState:
        self._file.seek(0)
        heading, _, rest = self._file.read().partition(b"\n")
        if not heading:
            return StepState()
        stage, step, plugin, file, size = json.loads(heading)
        return StepState(stage, step, plugin, file, rest[:size])

    def close(self) -> None:
        self._file.close()


def with_reproducer(
    diagnostic: Diagnostic, job: Job, state: StepState, log: str, request: Request, store: Store
) -> Diagnostic:
    """Save all that it takes to run the job again, and say how to in the diagnostic."""
    description = {
        "job": job.label,
        "failed": {"stage": state.stage, "step": state.step, "plugin": state.plugin},
        "project": {"root": str(request.root), "plugins": request.plugins, "steps": request.steps},
        "task": type(job.task).__name__,
        "phases": [phase._asdict() for phase in job.phases],
        "tools": dict(job.tools),
    }
    files = {
        "job.json": json.dumps(description, indent=2).encode(),
        "log.txt": log.encode(errors="replace"),
        "task.msgpack": encode(job.task),
        "rerun.py": _RERUN.encode(),
        **({state.file: state.before} if state.file else {}),
    }
    folder = Path(store.home, "reproducers", job.key[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in (files | _inputs(job)).items():
            store.tally(len(data))
            write_atomically(folder / name, data)
    except OSError as error:
        return replace(diagnostic, help=f"no reproducer could be written: {error}")
    notes = [f"the step was handed {folder / state.file}"] if state.file else []
    notes.append(f"to run it again: {shlex.join([sys.executable, str(folder / 'rerun.py')])}")
    help = f"a reproducer is in {folder}"
    return replace(diagnostic, notes=(*diagnostic.notes, *notes), help=help)


def _inputs(job: Job) -> dict[str, bytes]:
    match job.task:
        case OutlineTask(path=path, source=source):
            return {f"input{os.path.splitext(path)[1]}": source}
        case RuntimeTask(source=source):
            return {"input.c": source}
        case HostTask(code=code):
            return {"input.mlirbc": code}
        case LowerTask(code=modules):
            return {f"input-{index}.mlirbc": code for index, code in enumerate(modules)}
        case SerializeTask(code=code):
            return {"input": code}
    return {}
