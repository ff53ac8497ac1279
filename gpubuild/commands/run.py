"""`gpubuild run`."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from gpubuild.commands.cli.context import Session
from gpubuild.commands.goals.artifacts import chosen_device, is_file_name, program_goals
from gpubuild.engine.engine import build
from gpubuild.execution.scratch import Scratch
from gpubuild.harness.runner import program_environment, tethered
from gpubuild.manifest.project import Project
from gpubuild.manifest.request import Goal
from gpubuild.model.diagnostics import Diagnostic, UsageError
from gpubuild.model.events import Notice, Output, Reporter

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run(session: Session, name: str | None, device: str | None, arguments: Sequence[str]) -> int:
    device = chosen_device(device)
    file = name if name and is_file_name(name) else None
    project = Project.find(session.choices, required=file is None)
    with Scratch() as folder:
        if file:
            (goal,) = program_goals(project, [project.source(file)], Path(folder), ())
        else:
            goal = _executable(project, name)
        built = build(session, project.request([goal], device=device), announce=file is None)
        if built.status:
            return built.status
        program = goal.files["binary"]
        session.report(Notice("Running", file or os.path.relpath(program)))
        relay = session.report if session.json else None
        status = _wait_for([str(program), *arguments], device, relay)
    if status >= 0:
        return status
    if -status not in (*_ENDINGS, signal.SIGPIPE):
        session.report(Diagnostic("error", f"{goal.name} ended on {signal.Signals(-status).name}"))
    return 128 - status


def _executable(project: Project, name: str | None) -> Goal:
    names = [name] if name else list(project.document.table.get("executable", {}))
    if not names:
        help = "add an [executable.NAME], or name a .mlir file"
        raise UsageError("the project has no executable", help=help)
    if len(names) > 1:
        raise UsageError(
            "the project has several executables", help=f"name one: {', '.join(names)}"
        )
    return project.artifacts(names, "executable")[0]


def _wait_for(command: Sequence[str], device: str, relay: Reporter | None) -> int:
    """Run the program, and pass on the signals that would end us, also those before it starts."""
    early: list[int] = []
    deliver: Callable[[int], None] = early.append
    endings = [n for n in _ENDINGS if signal.getsignal(n) != signal.SIG_IGN]
    handlers = {n: signal.signal(n, lambda number, _: deliver(number)) for n in endings}
    try:
        env, errors = program_environment(device), subprocess.PIPE if relay else None
        with tethered(command, env=env, stderr=errors) as process:
            deliver = process.send_signal
            for number in early:
                deliver(number)
            if relay and process.stderr:  # our stderr is for JSON lines alone
                for line in process.stderr:
                    relay(Output(line.decode(errors="replace").removesuffix("\n")))
            return process.wait()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
