"""`gpubuild bench`: time functions, and say what their kernels take."""

from __future__ import annotations

import json
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gpubuild.commands.bench import report as bench_report
from gpubuild.commands.bench import runs as bench_runs
from gpubuild.commands.bench.runs import Run
from gpubuild.commands.cli.context import Session
from gpubuild.commands.goals import functions as callables
from gpubuild.commands.goals.artifacts import chosen_device, is_file_name, require_artifacts
from gpubuild.commands.goals.functions import Callee, CallFlags
from gpubuild.engine.engine import build
from gpubuild.execution.scratch import Scratch
from gpubuild.harness.runner import program_environment, tethered
from gpubuild.manifest.project import Choices, Project, require_files
from gpubuild.manifest.request import Goal
from gpubuild.model.diagnostics import BuildError, Diagnostic, ExitStatus, MissingError, UsageError
from gpubuild.model.events import Notice
from gpubuild.model.values import frozen


@frozen
class Flags(CallFlags):
    runs: int | None
    save: str | None
    compare: str | None


def bench(session: Session, flags: Flags) -> int:
    require_files(flags.data)
    if not flags.data and (flags.rtol, flags.atol) != (None, None):
        raise UsageError("--rtol and --atol are for the results in --data")
    saved = bench_runs.load(flags.compare) if flags.compare else None
    if flags.save:
        bench_runs.check_destination(flags.save)
    arrays = [flag.partition("=")[2] for flag in flags.inputs]
    session = session.writing([flags.save], [*flags.data, *arrays])
    runs, status = [], ExitStatus.DONE
    with Scratch() as name:
        folder = Path(name)
        project, goals = _goals(session.choices, flags.name, folder, counting=False)
        request = project.request(goals, device=chosen_device(flags.device))
        built = build(session, request, announce=False)
        if built.status:
            return built.status
        bench = _Bench(session, flags, goals, folder)
        for callee in _callees(callables.functions_of(built, goals, goals) or [], project, flags):
            try:
                run = bench.measure(callee)
                try:
                    run = bench.trace(callee, run)
                finally:  # a race leaves the kernels' figures worth seeing
                    outputs = built.record.outputs[goals.index(callee.goal)] or {}
                    bench_report.show(session, run, built.contents(outputs["kernels"]))
                runs.append(run)
            except BuildError as error:
                session.report(error.diagnostic)
                status = max(status, error.status)
    if saved is not None:
        bench_report.compare(session, runs, saved, str(flags.compare))
    if flags.save and not status:
        bench_runs.save(Path(flags.save), runs)
        session.report(Notice("Saved", flags.save))
    return status


def _goals(
    choices: Choices, name: str | None, folder: Path, *, counting: bool
) -> tuple[Project, list[Goal]]:
    """Counting is slow, so it has a build of its own."""
    option = f"stage.lower.count-accesses={str(counting).lower()}"
    choices = choices._replace(assignments=(*choices.assignments, option))
    if counting:
        choices = choices._replace(targets=("cpu",), emit=())
    if name and is_file_name(name):
        project = Project.find(choices, required=False)
        return project, [callables.file_goal(project, project.source(name), folder, ())]
    project = Project.find(choices)
    libraries = [] if name else project.artifacts(table="library")
    artifacts = libraries or require_artifacts(project, [name] if name else [])
    return project, callables.artifact_goals(project, artifacts, folder)


def _callees(functions: Sequence[Callee], project: Project, flags: Flags) -> Sequence[Callee]:
    """With no `--entry`: a program's own entry, or else every function."""
    if flags.entry is None and not (flags.data or flags.inputs):
        libraries = project.document.table.get("library", {})
        starts = [f for f in functions if f.name == f.goal.entry and f.goal.name not in libraries]
        if found := starts or functions:
            return found
    return callables.choose(functions, flags.entry, flags.name or "the project")[:1]


class _Bench:
    def __init__(self, session: Session, flags: Flags, goals: Sequence[Goal], folder: Path) -> None:
        self._session, self._flags, self._goals, self._folder = session, flags, goals, folder
        self._counting: dict[int, Goal] = {}

    def measure(self, callee: Callee) -> Run:
        self._session.report(Notice("Timing", f"@{callee.name}"))
        flags = self._flags
        job = self._job(callee, "measure", runs=flags.runs, rtol=flags.rtol, atol=flags.atol)
        answer = json.loads(self._do(job, chosen_device(flags.device), {}).read_bytes())
        for notice in answer["notices"]:
            self._session.report(Notice("Note", notice))
        if answer["refusal"]:
            message = f"@{callee.name} is timed on inputs in host memory, so copies are included"
            notes = (f"on the device: {answer['refusal']}",)
            self._session.report(Diagnostic("warning", message, notes=notes))
        return bench_runs.summarize(callee, answer)

    def trace(self, callee: Callee, run: Run) -> Run:
        """One more call tells which kernels it launches, and on the cpu device their counts."""
        if run.device == "cpu":
            callee = callee._replace(goal=self._counting_twin(callee.goal))
        trace = self._folder / "trace.jsonl"
        trace.write_bytes(b"")
        job = self._job(callee, "call", on_device=run.inputs_on_device)
        self._do(job, run.device, {"GPUBUILD_TRACE": str(trace)})
        with trace.open(encoding="utf-8", errors="replace") as lines:
            return bench_runs.with_kernels(run, map(json.loads, lines))

    def _counting_twin(self, goal: Goal) -> Goal:
        if (index := self._goals.index(goal)) not in self._counting:
            session, folder = self._session, self._folder / "counting"
            session.report(Notice("Counting", "memory accesses, and looking for races"))
            project, goals = _goals(session.choices, self._flags.name, folder, counting=True)
            if build(session, project.request([goals[index]]), announce=False).status:
                raise BuildError("the kernels cannot be built with count-accesses")
            self._counting[index] = goals[index]
        return self._counting[index]

    def _job(self, callee: Callee, do: str, **more: Any) -> dict[str, Any]:
        flags = self._flags
        return callee.job(do, flags.data, inputs=flags.inputs, size=flags.size, **more)

    def _do(self, job: Mapping[str, Any], device: str, variables: Mapping[str, str]) -> Path:
        """Gives the file of the answer. What the function prints is dropped."""
        path = self._folder / "job.json"
        path.write_text(json.dumps(job), encoding="utf-8")
        with tethered(
            [*callables.HARNESS, path],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env={**program_environment(device), **variables},
        ) as process:
            said = process.communicate()[1][-8000:].decode(errors="replace")
        if process.returncode:
            raise _failure(job, process.returncode, said)
        return path.with_suffix(".answer")


def _failure(job: Mapping[str, Any], status: int, said: str) -> BuildError:
    function, lines = job["function"], said.splitlines()
    if status < 0:
        lines.insert(0, f"it ended on {signal.Signals(-status).name}")
    first, *notes = lines or [f"it ended the process with status {status}"]
    is_generated = function["arguments"] and not job["data"] and ": race on " not in first
    help = "if the generated inputs do not suit it, see --input, --size and --data"
    kinds: dict[int, type[BuildError]] = {kind.status: kind for kind in (UsageError, MissingError)}
    kind, message = kinds.get(status, BuildError), f"@{function['name']}: {first}"
    return kind(message, notes=notes, help=help if is_generated and kind is BuildError else None)
