"""The messages between the driver and a worker on another machine."""

from __future__ import annotations

import os
import pickle
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from gpubuild.execution.reproducer import StepState
from gpubuild.loading.catalog import Catalog
from gpubuild.manifest.request import Request
from gpubuild.planning import jobs
from gpubuild.planning.jobs import Job, Outcome

# The others run the C compiler, which reads this machine's headers and libraries.
_REMOTABLE = (jobs.OutlineTask, jobs.LowerTask, jobs.SerializeTask, jobs.PackTask, jobs.HostTask)
_LARGEST_SOURCE = 64 << 20  # more is a model's weights, which each hop would hold in memory


class Setup(NamedTuple):
    """All that a worker needs to load the project's plugins."""

    request: Request
    files: dict[str, bytes]
    """By their whole path on the driver's machine."""
    fingerprints: dict[str, str]


class Reply(NamedTuple):
    """The first field keeps its place in every version, so that any two can tell they differ."""

    refusal: tuple[str, ...] = ()
    outcome: Outcome | None = None
    output: str = ""
    failure: tuple[int, StepState, str] | None = None
    """The index of the diagnostic that needs a reproducer, its state and its log."""


def is_remotable(job: Job) -> bool:
    reads_files = any(name.startswith("files of step ") for name in job.tools)
    is_huge = isinstance(job.task, jobs.OutlineTask) and len(job.task.source) > _LARGEST_SOURCE
    return isinstance(job.task, _REMOTABLE) and not (reads_files or is_huge or job.project)


def encode_setup(catalog: Catalog) -> tuple[str, bytes]:
    """The digest of gpubuild's code, and what only that same code can read."""
    request = catalog.request
    shaping = {step.plugin for _, step in catalog.layers}
    shaping |= {plugin.name for plugin in catalog.hooks.implementers("register")}
    plugins = [p for p in catalog.plugins.values() if p.name in shaping and not p.builtin]
    # The steps that read files stay here. On a worker they only hold their places in the order.
    files = {str(path): b"" for path in catalog.inputs.files}
    files |= {f: Path(f).read_bytes() for p in plugins if p.origin == "local" for f in p.files}
    steps = {stage: list(map(_without_files, tables)) for stage, tables in request.steps.items()}
    names = tuple(dict.fromkeys(plugin.written for plugin in plugins))
    request = replace(request, plugins=names, steps=steps, goals=(), dependencies={})
    files = {os.path.normpath(path): data for path, data in files.items()}
    setup = Setup(request, files, fingerprints(catalog))
    return setup.fingerprints["gpubuild"], pickle.dumps(setup)


def encode_job(setup: tuple[str, bytes], job: Job) -> bytes:
    return pickle.dumps((setup, pickle.dumps(Job(job.label, job.task, job.phases, job.tools))))


def fingerprints(catalog: Catalog) -> dict[str, str]:
    """Of gpubuild, the tools that every job has, and each plugin that has a step."""
    layers = [(phase, step._replace(inputs=())) for phase, step in catalog.layers]
    return catalog.fingerprints(pair for pair in layers if pair[1].definition is None)


def differences(drivers: Mapping[str, str], workers: Mapping[str, str]) -> tuple[str, ...]:
    def describe(name: str) -> str:
        if name not in drivers or name not in workers:
            return f"the {name} is only {'here' if name in drivers else 'on the worker'}"
        if name.startswith("tool "):
            return f"the {name} is `{workers[name]}` on the worker, and `{drivers[name]}` here"
        subject = name if name == "gpubuild" else f"the {name}"
        return f"{subject} has the digest {workers[name][:12]} there, and {drivers[name][:12]} here"

    return tuple(describe(n) for n in {**drivers, **workers} if drivers.get(n) != workers.get(n))


def _without_files(table: dict[str, Any]) -> dict[str, Any]:
    kept = {k: v for k, v in table.items() if k not in ("script", "command", "inputs")}
    return {"passes": [], **kept}
