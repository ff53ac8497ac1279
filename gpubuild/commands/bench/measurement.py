"""Timing a function in the harness, and tracing one more call for its kernels' counts."""

from __future__ import annotations

import json
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gpubuild.commands.bench.runs import Run, summarize, with_kernels
from gpubuild.commands.cli.context import Context
from gpubuild.commands.goals.artifacts import is_file_name, require_artifacts
from gpubuild.commands.goals.functions import HARNESS, Callee, artifact_libraries, file_library
from gpubuild.harness.runner import program_environment, tethered
from gpubuild.manifest.project import Choices, Project
from gpubuild.manifest.request import Goal
from gpubuild.model.diagnostics import BuildError, Diagnostic, MissingError, UsageError
from gpubuild.model.events import Notice


def bench_goals(
    choices: Choices, name: str | None, folder: Path, *, counting: bool
) -> tuple[Project, list[Goal]]:
    """Counting is slow, so it has a build of its own."""
    option = f"stage.lower.count-accesses={str(counting).lower()}"
    choices = choices._replace(assignments=(*choices.assignments, option))
    if counting:
        choices = choices._replace(targets=("cpu",), emit=())
    if name and is_file_name(name):
        project = Project.find(choices, required=False)
        return project, [file_library(project, project.source(name), folder, ())]
    project = Project.find(choices)
    libraries = [] if name else project.artifacts(table="library")
    artifacts = libraries or require_artifacts(project, [name] if name else [])
    return project, artifact_libraries(project, artifacts, folder)


class Bench:
    def __init__(self, context: Context, goals: Sequence[Goal], folder: Path) -> None:
        self._context, self._flags = context, context.flags
        self._goals, self._folder = goals, folder
        self._counting: dict[int, Goal] = {}

    def measure(self, callee: Callee) -> Run:
        self._context.report(Notice("Timing", f"@{callee.name}"))
        flags = self._flags
        job = self._job(callee, "measure", runs=flags.runs, rtol=flags.rtol, atol=flags.atol)
        answer = json.loads(self._run(job, self._context.device, {}).read_bytes())
        for notice in answer["notices"]:
            self._context.report(Notice("Note", notice))
        if answer["refusal"]:
            message = f"@{callee.name} is timed on inputs in host memory, so copies are included"
            notes = (f"on the device: {answer['refusal']}",)
            self._context.report(Diagnostic("warning", message, notes=notes))
        return summarize(callee, answer)

    def trace(self, callee: Callee, run: Run) -> Run:
        """One more call tells which kernels it launches, and on the cpu device their counts."""
        if run.device == "cpu":
            callee = callee._replace(goal=self._counting_goal(callee.goal))
        trace = self._folder / "trace.jsonl"
        trace.write_bytes(b"")
        job = self._job(callee, "call", on_device=run.inputs_on_device)
        self._run(job, run.device, {"GPUBUILD_TRACE": str(trace)})
        with trace.open(encoding="utf-8", errors="replace") as lines:
            return with_kernels(run, map(json.loads, lines))

    def _counting_goal(self, goal: Goal) -> Goal:
        if (index := self._goals.index(goal)) not in self._counting:
            context, folder = self._context, self._folder / "counting"
            context.report(Notice("Counting", "memory accesses, and looking for races"))
            project, goals = bench_goals(context.choices, self._flags.name, folder, counting=True)
            if context.engine.build(project.request([goals[index]]), announce=False).status:
                raise BuildError("the kernels cannot be built with count-accesses")
            self._counting[index] = goals[index]
        return self._counting[index]

    def _job(self, callee: Callee, do: str, **more: Any) -> dict[str, Any]:
        flags = self._flags
        return callee.job(do, flags.data, inputs=flags.inputs, size=flags.size, **more)

    def _run(self, job: Mapping[str, Any], device: str, variables: Mapping[str, str]) -> Path:
        """Gives the file of the answer. What the function prints is dropped."""
        path = self._folder / "job.json"
        path.write_text(json.dumps(job), encoding="utf-8")
        with tethered(
            [*HARNESS, path],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env={**program_environment(device), **variables},
        ) as process:
            stderr = process.communicate()[1][-8000:].decode(errors="replace")
        if process.returncode:
            raise _failure(job, process.returncode, stderr)
        return path.with_suffix(".answer")


def _failure(job: Mapping[str, Any], status: int, stderr: str) -> BuildError:
    function, lines = job["function"], stderr.splitlines()
    if status < 0:
        lines.insert(0, f"it ended on {signal.Signals(-status).name}")
    first, *notes = lines or [f"it ended the process with status {status}"]
    is_generated = function["arguments"] and not job["data"] and ": race on " not in first
    help = "if the generated inputs do not suit it, see --input, --size and --data"
    kinds: dict[int, type[BuildError]] = {kind.status: kind for kind in (UsageError, MissingError)}
    kind, message = kinds.get(status, BuildError), f"@{function['name']}: {first}"
    return kind(message, notes=notes, help=help if is_generated and kind is BuildError else None)
