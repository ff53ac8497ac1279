"""What a job that broke down leaves for whoever looks into it."""

from __future__ import annotations

import json
from dataclasses import replace

from gpubuild.cache.store import Store
from gpubuild.model.diagnostics import Diagnostic
from gpubuild.planning.jobs import (
    HostTask,
    Job,
    LowerTask,
    OutlineTask,
    RuntimeTask,
    SerializeTask,
)


def with_reproducer(diagnostic: Diagnostic, job: Job, log: str, store: Store) -> Diagnostic:
    """Save the job's input, steps, options and log, and say where in the diagnostic."""
    description = {
        "job": job.label,
        "failed": {"stage": diagnostic.stage, "step": diagnostic.step},
        "phases": [phase._asdict() for phase in job.phases],
        "tools": dict(job.tools),
    }
    files = {"job.json": json.dumps(description, indent=2).encode(), "log.txt": log.encode()}
    folder = store.folder / "reproducers" / job.key[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in (files | _inputs(job)).items():
            (folder / name).write_bytes(data)
    except OSError as error:
        return replace(diagnostic, help=f"no reproducer could be written: {error}")
    return replace(diagnostic, help=f"a reproducer is in {folder}")


def _inputs(job: Job) -> dict[str, bytes]:
    match job.task:
        case OutlineTask(source=source):
            return {"input.mlir": source}
        case RuntimeTask(source=source):
            return {"input.c": source}
        case HostTask(code=code):
            return {"input.mlirbc": code}
        case LowerTask(code=modules):
            return {f"input-{index}.mlirbc": code for index, code in enumerate(modules)}
        case SerializeTask(code=code):
            return {"input": code}
    return {}
