"""`gpubuild watch`: build on every change, with the plugins loaded and the workers warm."""

from __future__ import annotations

import os
import signal
import sys
from pathlib import Path

from gpubuild.commands.cli.context import Context
from gpubuild.commands.cli.flags import Parser, add_names
from gpubuild.commands.watch.watcher import StaleCode, Watcher
from gpubuild.manifest.document import find_document
from gpubuild.model.diagnostics import BuildError, ExitStatus


def add_flags(parser: Parser) -> None:
    add_names(parser)


def run(context: Context) -> int:
    watcher = Watcher(context, _root(context))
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


def _root(context: Context) -> Path:
    """The project's folder, also if its manifest is wrong for now."""
    here = Path.cwd()
    try:
        return (find_document(here) or context.project()).root
    except BuildError as error:
        at = error.diagnostic.position
        holders = [f for f in (here, *here.parents) if at and (f / at.path).is_file()]
        if not holders:
            raise
        return holders[0]
