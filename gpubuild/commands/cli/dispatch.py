"""One command line: sets up reporting, calls the operation, and gives the exit status."""

from __future__ import annotations

import contextlib
import io
import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from gpubuild.cache.store import Store
from gpubuild.commands.cli.context import Counter, Session
from gpubuild.commands.cli.parser import parse, reporting_flags
from gpubuild.commands.commands import operate
from gpubuild.execution.cores import usable_cores
from gpubuild.execution.signals import status_after, unwind_on_termination
from gpubuild.manifest.document import find_document
from gpubuild.manifest.project import Choices
from gpubuild.model.diagnostics import BuildError, Diagnostic, ExitStatus, UsageError
from gpubuild.model.events import Event, Finished, Notice, Reporter
from gpubuild.reporting.diagnostics import from_here
from gpubuild.reporting.human import HumanReporter
from gpubuild.reporting.reporters import Audience
from gpubuild.reporting.text import Painter


def execute(arguments: Sequence[str], store: Store, receipt: str | None) -> int:
    """`receipt` is the key under which the command may leave one."""
    unwind_on_termination()
    refusal = None
    try:
        options = parse(arguments)
    except BuildError as error:
        options, refusal = reporting_flags(arguments), error
    human = _human(options, animate=sys.stderr.isatty() and os.environ.get("TERM") != "dumb")
    report = Audience(_reporters(options, human))
    try:
        with _json_alone(options, report):
            status = _attempt(options, refusal, report, store, receipt)
    except KeyboardInterrupt as interrupt:
        status = status_after(interrupt)
    finally:
        human.close()
    report(Finished(int(status or report.status)))
    return status or report.status


def _attempt(
    options: Namespace,
    refusal: BuildError | None,
    report: Audience,
    store: Store,
    receipt: str | None,
) -> int:
    try:
        if refusal:
            raise refusal
        session = _session(options, report, store)
        if receipt and options.message_format == "human" and not options.timings:
            session = session._replace(counter=_counter(options, session, receipt))
        return _timed(session, options) if options.timings else operate(session, options)
    except BuildError as error:
        report(from_here(error.diagnostic, _manifest_folder(error.diagnostic)))
        return error.status
    except BrokenPipeError:
        raise
    except OSError as error:
        report(Diagnostic("error", str(error)))
        return ExitStatus.FAILED
    except Exception as error:
        import traceback

        trace = tuple(traceback.format_exc().splitlines()) if options.verbose else ()
        message = f"this is a bug in gpubuild: {type(error).__name__}: {error}"
        report(Diagnostic("error", message, notes=trace, help="-v shows where; please report it"))
        return ExitStatus.BUG


@contextlib.contextmanager
def _json_alone(options: Namespace, report: Reporter) -> Iterator[None]:
    """Keep what plugins print out of a stream of JSON lines."""
    with contextlib.ExitStack() as stack:
        if options.message_format == "json":
            from gpubuild.reporting.machines import StrayOutput

            stray: Any = stack.enter_context(StrayOutput(report))
            stack.enter_context(contextlib.redirect_stdout(stray))
            if options.command == "run":
                stack.enter_context(contextlib.redirect_stderr(stray))
        yield


def _painter(choice: str, stream: TextIO) -> Painter:
    suits = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Painter(choice == "always" or (choice == "auto" and suits))


def _reporters(options: Namespace, human: Reporter) -> list[Reporter]:
    if options.message_format == "human":
        return [human]
    from gpubuild.reporting.machines import GithubReporter, JsonReporter

    stream = sys.stderr if options.command == "run" else sys.stdout  # a program owns its stdout
    if options.message_format == "json":
        return [JsonReporter(stream)]
    return [human, GithubReporter(stream)]


def _human(options: Namespace, *, animate: bool) -> HumanReporter:
    return HumanReporter(
        _painter(options.color, sys.stderr),
        verbosity=-1 if options.quiet else int(options.verbose),
        explain=options.explain,
        animate=animate,
    )


def _counter(options: Namespace, session: Session, key: str) -> Counter:
    def word(events: Iterable[Event]) -> str:
        human = _human(options, animate=False)
        with contextlib.redirect_stderr(io.StringIO()) as text:
            for event in events:
                human(event)
        return text.getvalue()

    return Counter(key, os.path.join(session.launched_in, options.directory or "."), word)


def _session(options: Namespace, report: Audience, store: Store) -> Session:
    launched_in = "."
    with contextlib.suppress(OSError):  # -C can lead out of a folder that has been removed
        launched_in = os.getcwd()
    try:
        os.chdir(options.directory or ".")
    except OSError as error:
        raise UsageError(f"-C {options.directory}: {error.strerror}") from None
    choices = Choices(
        options.profile, tuple(options.target), tuple(options.set), tuple(options.emit)
    )
    json, paint = options.message_format == "json", _painter(options.color, sys.stdout)
    jobs = options.jobs or usable_cores()
    return Session(choices, store, report, jobs, json, paint, not options.jobs, launched_in)


def _manifest_folder(diagnostic: Diagnostic) -> Path:
    """The folder that the path of an error in the manifest starts from."""
    here, position = Path.cwd(), diagnostic.position
    holders = (f for f in (here, *here.parents) if position and (f / position.path).exists())
    return next(holders, here)


def _timed(session: Session, options: Namespace) -> int:
    from gpubuild.engine.outputs import BuildFolder
    from gpubuild.reporting.machines import TimingsReporter

    session.report.ours.append(timings := TimingsReporter())
    document = None if options.command == "compile" else find_document(Path.cwd())
    folder = BuildFolder(document.root if document else Path.cwd())
    path = folder.path / options.profile / "timings.json"
    status = operate(session._replace(outputs=(str(path),)), options)
    folder.write(path, timings.trace())
    session.report(Notice("Timed", os.path.relpath(path)))
    return status
