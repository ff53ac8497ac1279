"""`gpubuild test`: build programs and functions to call, and run them here or bundle them."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import filterfalse
from pathlib import Path

from gpubuild.commands.cli.context import Context
from gpubuild.commands.cli.flags import Parser, add_call_flags, add_device
from gpubuild.commands.test.bundles import bundle_files, check_bundle_folder, write_bundle
from gpubuild.commands.test.calls import find_calls
from gpubuild.commands.test.selection import select, wanted
from gpubuild.commands.test.suite import Suite
from gpubuild.engine.outputs import Output, write_output
from gpubuild.engine.results import Built
from gpubuild.execution.jobserver import free_jobs
from gpubuild.execution.scratch import Scratch
from gpubuild.harness import runner
from gpubuild.harness.runner import Case, Result
from gpubuild.manifest.request import is_foreign
from gpubuild.model.diagnostics import UsageError
from gpubuild.model.events import DOES_NOT_BUILD, Notice, TestFinished
from gpubuild.toolchain.file_check import find_file_check


def add_flags(parser: Parser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE.mlir", help="default: those of [test]")
    add_run_flags(parser)
    parser.add_argument("--bundle", metavar="DIR", help="write a folder that runs them elsewhere")


def add_run_flags(parser: Parser) -> None:
    """Those that `watch test` has too."""
    help = "only the tests whose names hold TEXT; repeats"
    parser.add_argument("-k", dest="texts", action="append", default=[], metavar="TEXT", help=help)
    add_device(parser)
    help = "do not have the cpu device look for races, overruns and uninitialized memory"
    parser.add_argument("--no-checks", action="store_true", help=help)
    parser.add_argument("--junit", metavar="FILE", help="write the results as JUnit XML")
    data = "a .npz: call the function on in0, in1… and compare with out0, out1…; repeats"
    add_call_flags(parser, "the only public one", data)


def run(context: Context) -> int:
    flags = context.flags
    files, junit, bundle = flags.files, flags.junit, flags.bundle
    project = context.project(required=not files)
    named = list(dict.fromkeys(map(project.source, files)))
    foreign, named = list(filter(is_foreign, named)), list(filterfalse(is_foreign, named))
    calls = find_calls(project, named, flags)
    listed = project.tests() if not flags.data and (calls or not named) else []
    listed = list(filterfalse(is_foreign, listed))
    called = {call.source for call in calls}.difference(listed)
    sources = [] if flags.data or flags.entry else [s for s in named or listed if s not in called]
    if not sources and not calls:
        help = 'name some files, or add [test] with sources = ["tests/*.mlir"]'
        raise UsageError("there are no tests", help=help)
    inputs = [*files, *(call.data for call in calls)]
    if bundle:
        check_bundle_folder(Path(bundle), junit)
    context.engine.reserve([junit, *(bundle_files(Path(bundle)) if bundle else ())], inputs)
    if junit:
        _check_report(Path(junit))
    is_checked = not flags.no_checks and project.setting("test", "checks", True)
    conditions = runner.Conditions(project.setting("test", "timeout", 120), is_checked)
    suite = Suite(context, project, *select(context, project, sources, calls), foreign, is_checked)

    with Scratch() as folder:
        built, cases = suite.build(Path(folder))
        cases = wanted(flags.texts, cases)
        if bundle:
            return built.status or write_bundle(context, built, cases, conditions)
        results = _run_cases(context, built, cases, conditions)

    if junit:
        write_output(Path(junit), runner.junit(results))
    line, status = runner.tally(results)
    context.report(Notice("Failed" if status else "Tested", line))
    return max(status, built.status)


def _run_cases(
    context: Context, built: Built, cases: Sequence[Case], conditions: runner.Conditions
) -> list[Result]:
    file_check = find_file_check()

    def run_case(case: Case) -> Result:
        if not case.program.exists():
            return Result(case.title, 0.0, _build_failure(built, case))
        return runner.run_case(case, context.device, conditions, file_check)

    results = []
    with free_jobs(min(context.engine.jobs, len(cases)), context.engine.jobserver()) as jobs:
        pool = ThreadPoolExecutor(jobs)
        try:
            for result in pool.map(run_case, cases):
                results.append(result)
                name, seconds, failure, _ = result
                verdict = "passed" if failure is None else "failed"
                context.report(TestFinished(name, verdict, seconds, failure or ""))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            runner.kill_running()
    return results


def _build_failure(built: Built, case: Case) -> str:
    errors = [d for d in built.record.diagnostics if d.severity == "error"]
    own = [d for d in errors if d.position and d.position.path == case.name] or errors
    return "\n".join([DOES_NOT_BUILD, *(f"{d.position or 'error'}: {d.message}" for d in own)])


def _check_report(path: Path) -> None:
    """It may be an input of the project that only a build of all of it would come upon."""
    if path.suffix != ".xml" and path.is_file() and not Output(path, b"").is_special():
        with path.open("rb") as file:
            if file.read(1) not in (b"", b"<"):
                help = "name a new file, or one that ends in .xml"
                raise UsageError(f"--junit {path} would replace what is no report", help=help)
