"""`gpubuild bench`: time functions, and say what their kernels take."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from gpubuild.commands.bench.measurement import Bench, bench_goals
from gpubuild.commands.bench.report import show_comparison, show_run
from gpubuild.commands.bench.runs import check_destination, load_runs, save_runs
from gpubuild.commands.cli.context import Context
from gpubuild.commands.cli.flags import (
    Parser,
    add_call_flags,
    add_device,
    add_input_flags,
    positive,
)
from gpubuild.commands.goals.functions import Callee, choose_function, functions_of, names_a_call
from gpubuild.execution.scratch import Scratch
from gpubuild.manifest.project import Project, require_files
from gpubuild.model.diagnostics import BuildError, ExitStatus, UsageError
from gpubuild.model.events import Notice


def add_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("name", nargs="?", metavar="NAME|FILE.mlir", help="default: every library")
    add_device(parser)
    data = "a .npz with in0, in1… and any results to check, or the next argument's .npy; repeats"
    add_call_flags(parser, "a program's main, or else each one", data)
    add_input_flags(parser)
    help = "time N calls; default: 5 to 1000, to fill half a second"
    add("--runs", type=positive, metavar="N", help=help)
    add("--save", metavar="FILE", help="write the run as JSON")
    add("--compare", metavar="FILE", help="compare with a saved run")


def run(context: Context) -> int:
    flags = context.flags
    require_files(flags.data)
    if not flags.data and (flags.rtol, flags.atol) != (None, None):
        raise UsageError("--rtol and --atol are for the results in --data")
    saved = load_runs(flags.compare) if flags.compare else None
    if flags.save:
        check_destination(flags.save)
    arrays = [flag.partition("=")[2] for flag in flags.inputs]
    context.engine.reserve([flags.save], [*flags.data, *arrays])
    runs, status = [], ExitStatus.DONE
    with Scratch() as name:
        folder = Path(name)
        project, goals = bench_goals(context.choices, flags.name, folder, counting=False)
        request = project.request(goals, device=context.device)
        built = context.engine.build(request, announce=False)
        if built.status:
            return built.status
        bench = Bench(context, goals, folder)
        for callee in _callees(functions_of(built, goals, goals) or [], project, flags):
            try:
                timed = bench.measure(callee)
                try:
                    timed = bench.trace(callee, timed)
                finally:  # a race leaves the kernels' figures worth seeing
                    show_run(context, timed, built.kernels(goals.index(callee.goal)))
                runs.append(timed)
            except BuildError as error:
                context.report(error.diagnostic)
                status = max(status, error.status)
    if saved is not None:
        show_comparison(context, runs, saved, str(flags.compare))
    if flags.save and not status:
        save_runs(Path(flags.save), runs)
        context.report(Notice("Saved", flags.save))
    return status


def _callees(functions: Sequence[Callee], project: Project, flags: Namespace) -> Sequence[Callee]:
    """With no `--entry`: a program's own entry, or else every function."""
    if flags.entry is None and not names_a_call(flags):
        libraries = project.document.table.get("library", {})
        starts = [f for f in functions if f.name == f.goal.entry and f.goal.name not in libraries]
        if found := starts or functions:
            return found
    return choose_function(functions, flags.entry, flags.name or "the project")[:1]
