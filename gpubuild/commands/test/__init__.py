"""`gpubuild test`: build programs and functions to call, and run them here or bundle them."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpubuild.commands.cli.context import Session
from gpubuild.commands.goals.artifacts import chosen_device, program_goals
from gpubuild.commands.goals.variants import distinct, variants_of
from gpubuild.commands.test import calls as test_calls
from gpubuild.engine.clashes import identity
from gpubuild.engine.engine import build
from gpubuild.engine.outputs import Output, write_output
from gpubuild.engine.results import Built
from gpubuild.execution.jobserver import free_jobs
from gpubuild.execution.scratch import Scratch
from gpubuild.harness import runner as test_runner
from gpubuild.harness.runner import Case, Result
from gpubuild.manifest.project import Project
from gpubuild.model.diagnostics import ExitStatus, UsageError
from gpubuild.model.events import Notice, TestFinished
from gpubuild.model.text import lines_of
from gpubuild.model.weights import weights_file
from gpubuild.reporting.text import count
from gpubuild.toolchain.file_check import find_file_check

_IGNORED = re.compile(r"\s*//+\s*(RUN|COM):")


def test(
    session: Session,
    files: Sequence[str],
    device: str | None,
    junit: str | None,
    bundle: str | None,
    flags: test_calls.Flags,
) -> int:
    project = Project.find(session.choices, required=not files)
    named = list(dict.fromkeys(map(project.source, files)))
    calls = test_calls.find_calls(project, named, flags)
    listed = project.tests() if not flags.data and (calls or not named) else []
    called = {call.source for call in calls}.difference(listed)
    sources = [] if flags.data or flags.entry else [s for s in named or listed if s not in called]
    if not sources and not calls:
        help = 'name some files, or add [test] with sources = ["tests/*.mlir"]'
        raise UsageError("there are no tests", help=help)
    inputs = [*files, *(call.data for call in calls)]
    if bundle:
        _check_bundle_folder(Path(bundle), junit)
    session = session.writing([junit, *(_bundle_files(Path(bundle)) if bundle else ())], inputs)
    if junit:
        _check_report(Path(junit))
    file_check, timeout = find_file_check(), project.setting("test", "timeout", 120)

    with Scratch() as folder:
        plain = program_goals(project, sources, Path(folder), test_calls.TEST)
        programs = [variants_of(project, goal) for goal in plain]
        libraries = test_calls.call_goals(project, calls, Path(folder))
        goals = [one.goal for variants in (*programs, *libraries.values()) for one in variants]
        # A bundle's device is on another machine, so only `cpu` says which target it needs.
        here = chosen_device(device) if not bundle or device == "cpu" else None
        built = build(session, project.request(goals, device=here), announce=False)
        cases = [
            Case(source, goal.files["binary"], _checks(project.root / source), (), artifact)
            for source, variants in zip(sources, programs, strict=True)
            for artifact, goal in distinct(built, goals, variants)
        ]
        for number, call in enumerate(calls):
            stem = Path(folder, f"call{number}")
            cases += test_calls.call_cases(call, built, goals, libraries[call.source], stem)
        if bundle:
            return built.status or _bundle(session, built, cases, Path(bundle), device, timeout)

        def run(case: Case) -> Result:
            if not case.program.exists():
                return Result(case.title, 0.0, _build_failure(built, case))
            return test_runner.run_case(case, chosen_device(device), timeout, file_check)

        results = []
        with free_jobs(min(session.jobs, len(cases)), session.jobserver()) as jobs:
            pool = ThreadPoolExecutor(jobs)
            try:
                for result in pool.map(run, cases):
                    results.append(result)
                    name, seconds, failure, _ = result
                    verdict = "passed" if failure is None else "failed"
                    session.report(TestFinished(name, verdict, seconds, failure or ""))
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
                test_runner.kill_running()

    if junit:
        write_output(Path(junit), test_runner.junit(results))
    line, status = test_runner.tally(results)
    session.report(Notice("Failed" if status else "Tested", line))
    return max(status, built.status)


def _checks(source: Path) -> str:
    """The source's comments, each on its own line, so that a mismatch names the right one."""
    lines = lines_of(source.read_bytes())
    return "\n".join(line if "//" in line and not _IGNORED.match(line) else "" for line in lines)


def _build_failure(built: Built, case: Case) -> str:
    errors = [d for d in built.record.diagnostics if d.severity == "error"]
    own = [d for d in errors if d.position and d.position.path == case.name] or errors
    return "\n".join(["it does not build", *(f"{d.position or 'error'}: {d.message}" for d in own)])


def _check_report(path: Path) -> None:
    """It may be an input of the project that only a build of all of it would come upon."""
    if path.suffix != ".xml" and path.is_file() and not Output(path, b"").is_special():
        with path.open("rb") as file:
            if file.read(1) not in (b"", b"<"):
                help = "name a new file, or one that ends in .xml"
                raise UsageError(f"--junit {path} would replace what is no report", help=help)


def _check_bundle_folder(folder: Path, junit: str | None) -> None:
    if junit:
        raise UsageError("--bundle runs no test", help="pass --junit to the bundle's run.py")
    is_ours = (folder / "bundle.json").is_file()
    if folder.exists() and not is_ours and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is neither an empty folder nor a bundle")


def _bundle_files(folder: Path) -> list[str]:
    """What a new bundle would replace or remove."""
    parts = ("calls/**/*", "harness/*.py", "programs/[0-9]*-*", "programs/[0-9]*-*/*")
    found = (file for part in (*test_runner.BUNDLE_FILES, *parts) for file in folder.glob(part))
    return [str(file) for file in {identity(f): f for f in found if f.is_file()}.values()]


def _bundle(
    session: Session,
    built: Built,
    cases: Sequence[Case],
    folder: Path,
    device: str | None,
    timeout: int,
) -> ExitStatus:
    tests = []
    for stale in (folder / "programs").glob("[0-9]*-*"):
        shutil.rmtree(stale) if stale.is_dir() else stale.unlink()
    shutil.rmtree(folder / "calls", ignore_errors=True)
    for index, case in enumerate(cases):
        if case.harness:
            test_calls.bundle_call(case, folder, program := f"calls/{index}.json")
        else:
            program = f"programs/{index}-{case.program.name}"
            weights = case.program.with_name(weights_file(case.program.name))
            if weights.exists():  # in a folder, since another program's may have the same name
                write_output(folder / program / weights.name, weights.read_bytes())
                program += f"/{case.program.name}"
            write_output(folder / program, case.program.read_bytes(), executable=True)
        kind = {"checks": case.checks, "is_call": bool(case.harness)}
        tests.append({"name": case.name, "artifact": case.artifact, "program": program, **kind})
    # `auto` could pass on the cpu device, when the point of a bundle is the GPU.
    device = device or next(iter(built.record.gpu_platforms), "cpu")
    index_file = {
        "format": test_runner.BUNDLE_FORMAT,
        "device": device,
        "targets": built.record.targets[0],
        "timeout": timeout,
        "tests": tests,
    }
    write_output(folder / "FileCheck", find_file_check().read_bytes(), executable=True)
    write_output(folder / "run.py", Path(test_runner.__file__).read_bytes(), executable=True)
    write_output(folder / "bundle.json", json.dumps(index_file, indent=1).encode())
    command = f"python3 {os.path.join(folder, 'run.py')}"
    session.report(Notice("Bundled", f"{count(len(cases), 'test')}; run them with `{command}`"))
    return ExitStatus.DONE
