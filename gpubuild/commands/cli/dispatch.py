"""From a command line to its exit status: parse it, set up reporters, and run the command."""

from __future__ import annotations

import contextlib
import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import gpubuild
from gpubuild.cache.store import Store
from gpubuild.commands.cli.context import Context, human_reporter
from gpubuild.commands.cli.flags import reporting_flags
from gpubuild.commands.cli.parser import COMMANDS, command_parser
from gpubuild.engine.engine import Engine
from gpubuild.engine.outputs import BuildFolder
from gpubuild.engine.results import warnings_denied
from gpubuild.execution.signals import status_after, unwind_on_termination
from gpubuild.manifest.document import find_document
from gpubuild.model.diagnostics import BuildError, Diagnostic, ExitStatus, UsageError
from gpubuild.model.events import Finished, Notice, Reporter
from gpubuild.reporting.diagnostics import from_here
from gpubuild.reporting.reporters import Reporters


def dispatch(arguments: Sequence[str], store: Store, receipt_key: str | None) -> int:
    unwind_on_termination()
    refusal = None
    try:
        flags = _parse(arguments)
    except BuildError as error:
        flags, refusal = reporting_flags(arguments), error
    human = human_reporter(flags, animate=sys.stderr.isatty() and os.environ.get("TERM") != "dumb")
    report = Reporters(_reporters(flags, human))
    try:
        with _json_alone(flags, report):
            status = _attempt(flags, refusal, Engine(store, report, flags.jobs), receipt_key)
    except KeyboardInterrupt as interrupt:
        status = status_after(interrupt)
    finally:
        human.close()
    report(Finished(int(status or report.status)))
    return status or report.status


def _parse(arguments: Sequence[str]) -> Namespace:
    first = arguments[0] if arguments else None
    if first == "run":
        end = [*arguments, "--"].index("--")
        passed = Namespace(arguments=arguments[end + 1 :])
        return command_parser(first).parse_intermixed_args(arguments[1:end], passed)
    if first in COMMANDS:
        return command_parser(first).parse_intermixed_args(arguments[1:])
    if first == "help" and len(arguments) > 1:
        return _parse([arguments[1], "--help"])
    if first in ("-V", "--version"):
        print(f"gpubuild {gpubuild.__version__}")
        raise SystemExit(0)
    from gpubuild.commands.cli import plugin_commands  # may load the project's plugins

    if first in (None, "-h", "--help", "help"):
        print("usage: gpubuild COMMAND [FLAGS]\n\nCargo for MLIR GPU programs.\n")
        print("\n".join(f"  {name:12}{help}" for name, help in COMMANDS.items()))
        print(f"{plugin_commands.listing()}\n`gpubuild COMMAND --help` lists a command's flags.")
        raise SystemExit(2 if first is None else 0)
    if first.startswith("-"):
        raise UsageError(f"`{first}` comes before any command", help="flags go after the command")
    return plugin_commands.parse(first, arguments[1:])


def _attempt(
    flags: Namespace, refusal: BuildError | None, engine: Engine, receipt_key: str | None
) -> int:
    try:
        if refusal:
            raise refusal
        context = Context(flags, engine, _change_folder(flags.directory), receipt_key)
        engine.denies_warnings = flags.deny_warnings
        if flags.no_cache:
            engine.store.distrust()
        status = _run_timed(context) if flags.timings else int(flags.gpubuild_run(context))
        # Commands and caches warn too, outside any build.
        if (
            flags.deny_warnings
            and not status
            and (denial := warnings_denied(engine.report.warnings))
        ):
            engine.report(denial)
            return denial.status
        return status
    except BuildError as error:
        engine.report(from_here(error.diagnostic, _manifest_folder(error.diagnostic)))
        return error.status
    except BrokenPipeError:
        raise
    except OSError as error:
        engine.report(Diagnostic("error", str(error)))
        return ExitStatus.FAILED
    except Exception as error:
        import traceback

        trace = tuple(traceback.format_exc().splitlines()) if flags.verbose else ()
        message = f"this is a bug in gpubuild: {type(error).__name__}: {error}"
        help = "-v shows where; please report it"
        engine.report(Diagnostic("error", message, notes=trace, help=help))
        return ExitStatus.BUG


@contextlib.contextmanager
def _json_alone(flags: Namespace, report: Reporter) -> Iterator[None]:
    """Keep what plugins print out of a stream of JSON lines."""
    with contextlib.ExitStack() as stack:
        if flags.message_format == "json":
            from gpubuild.reporting.json_lines import StrayOutput

            stray: Any = stack.enter_context(StrayOutput(report))
            stack.enter_context(contextlib.redirect_stdout(stray))
            if flags.command == "run":
                stack.enter_context(contextlib.redirect_stderr(stray))
        yield


def _reporters(flags: Namespace, human: Reporter) -> list[Reporter]:
    stream = sys.stderr if flags.command == "run" else sys.stdout  # a program owns its stdout
    if flags.message_format == "json":
        from gpubuild.reporting.json_lines import JsonReporter

        return [JsonReporter(stream)]
    if flags.message_format == "github":
        from gpubuild.reporting.github import GithubReporter

        return [human, GithubReporter(stream)]
    return [human]


def _change_folder(folder: str | None) -> str:
    """Returns the folder that it has left."""
    left = "."
    with contextlib.suppress(OSError):  # -C can lead out of a folder that has been removed
        left = os.getcwd()
    try:
        os.chdir(folder or ".")
    except OSError as error:
        raise UsageError(f"-C {folder}: {error.strerror}") from None
    return left


def _manifest_folder(diagnostic: Diagnostic) -> Path:
    """The folder that the path of an error in the manifest starts from."""
    here, position = Path.cwd(), diagnostic.position
    holders = (f for f in (here, *here.parents) if position and (f / position.path).exists())
    return next(holders, here)


def _run_timed(context: Context) -> int:
    from gpubuild.reporting.timings import TimingsReporter

    flags, engine = context.flags, context.engine
    engine.report.ours.append(timings := TimingsReporter())
    document = None if flags.command == "compile" else find_document(Path.cwd())
    folder = BuildFolder(document.root if document else Path.cwd())
    path = folder.path / flags.profile / "timings.json"
    engine.outputs.append(str(path))
    status = int(flags.gpubuild_run(context))
    folder.write(path, timings.trace())
    engine.report(Notice("Timed", os.path.relpath(path)))
    return status
