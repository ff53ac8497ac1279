"""`gpubuild run`."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from gpubuild.commands.cli.context import Context
from gpubuild.commands.cli.flags import Parser, add_device
from gpubuild.commands.goals.artifacts import is_file_name, program_goals
from gpubuild.execution.scratch import Scratch
from gpubuild.execution.signals import TERMINATION
from gpubuild.harness.runner import program_environment, tethered
from gpubuild.manifest.project import Project
from gpubuild.manifest.request import Goal
from gpubuild.model.diagnostics import Diagnostic, UsageError
from gpubuild.model.events import Notice, Output, Reporter


def add_flags(parser: Parser) -> None:
    help = "default: the only executable"
    parser.add_argument("name", nargs="?", metavar="NAME|FILE.mlir", help=help)
    add_device(parser)


def run(context: Context) -> int:
    name, device, arguments = context.flags.name, context.device, context.flags.arguments
    file = name if name and is_file_name(name) else None
    project = context.project(required=file is None)
    with Scratch() as folder:
        if file:
            (goal,) = program_goals(project, [project.source(file)], Path(folder), ())
        else:
            goal = _executable(project, name)
        built = context.engine.build(project.request([goal], device=device), announce=file is None)
        if built.status:
            return built.status
        program = goal.files["binary"]
        context.report(Notice("Running", file or os.path.relpath(program)))
        relay = context.report if context.json else None
        status = _wait_for([str(program), *arguments], device, relay)
    if status >= 0:
        return status
    if -status not in (*TERMINATION, signal.SIGPIPE):
        context.report(Diagnostic("error", f"{goal.name} ended on {signal.Signals(-status).name}"))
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
    handled = [n for n in TERMINATION if signal.getsignal(n) != signal.SIG_IGN]
    handlers = {n: signal.signal(n, lambda number, _: deliver(number)) for n in handled}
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
