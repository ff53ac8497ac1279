"""`gpubuild watch`: build or test on every change, with the plugins loaded and the workers warm."""

from __future__ import annotations

import os
import signal
import sys
from argparse import Namespace
from pathlib import Path

from gpubuild.commands import test
from gpubuild.commands.cli.context import Context
from gpubuild.commands.cli.flags import Parser
from gpubuild.commands.goals.artifacts import require_artifacts
from gpubuild.commands.watch.watcher import StaleCode, Watcher
from gpubuild.manifest.document import find_document
from gpubuild.model.diagnostics import BuildError, ExitStatus, UsageError


def add_flags(parser: Parser) -> None:
    help = "the artifacts, by default all; or `test`, and then any test files"
    parser.add_argument("names", nargs="*", metavar="NAME|test", help=help)
    test.add_run_flags(parser)


def run(context: Context) -> int:
    flags = context.flags
    if flags.names[:1] == ["test"]:
        files = flags.names[1:]
        context = context._replace(flags=Namespace(**vars(flags), files=files, bundle=None))
        root = _root(context, required=not files)
        watcher = Watcher(context, root, test.run, test_files=[*files, *flags.data])
    else:
        _refuse_test_flags(flags)
        watcher = Watcher(context, _root(context, required=True), _build)
    try:
        try:
            watcher.run()
        finally:
            watcher.close()
    except KeyboardInterrupt as interrupt:
        if interrupt.args and interrupt.args[0] != signal.SIGINT:
            raise
        return ExitStatus.DONE
    except StaleCode:
        # Python cannot unload a module, so only a new process is sure to have none of the old.
        os.chdir(context.launched_in)
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def _build(context: Context) -> int:
    project = context.project()
    goals = require_artifacts(project, context.flags.names)
    return context.engine.build(project.request(goals)).status


def _refuse_test_flags(flags: Namespace) -> None:
    test.add_run_flags(parser := Parser(add_help=False))
    for action in parser._actions:
        if getattr(flags, action.dest) != action.default:
            raise UsageError(f"{action.option_strings[0]} is for `gpubuild watch test`")


def _root(context: Context, *, required: bool) -> Path:
    """The project's folder, also if its manifest is wrong for now."""
    here = Path.cwd()
    try:
        return (find_document(here) or context.project(required=required)).root
    except BuildError as error:
        at = error.diagnostic.position
        holders = [f for f in (here, *here.parents) if at and (f / at.path).is_file()]
        if not holders:
            raise
        return holders[0]
