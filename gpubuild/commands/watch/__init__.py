"""`gpubuild watch`: build on every change, with the plugins loaded and the workers warm."""

from __future__ import annotations

import gc
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from gpubuild.cache.memory import RememberingStore
from gpubuild.commands.cli.context import Session
from gpubuild.commands.goals.artifacts import require_artifacts
from gpubuild.commands.watch.files import Watched
from gpubuild.engine.engine import build
from gpubuild.engine.workshop import Workshop
from gpubuild.manifest.document import MANIFESTS, find_document
from gpubuild.manifest.project import Project
from gpubuild.manifest.request import Request
from gpubuild.model.diagnostics import BuildError, Diagnostic, ExitStatus
from gpubuild.model.events import Notice, Watching
from gpubuild.reporting.diagnostics import from_here
from gpubuild.tracing.tracer import plugin_tracer


class _Stale(Exception):
    """This process holds code that has since changed."""


def watch(session: Session, names: Sequence[str]) -> ExitStatus:
    watcher = _Watcher(session, names, _root(session))
    try:
        try:
            watcher.run()
        finally:
            watcher.close()
    except KeyboardInterrupt as interrupt:
        if interrupt.args and interrupt.args[0] != signal.SIGINT:
            raise
        return ExitStatus.DONE
    except _Stale:
        # Python cannot unload a module, so only a new process is sure to have none of the old.
        os.chdir(session.launched_in)
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def _root(session: Session) -> Path:
    """The project's folder, also if its manifest is wrong for now."""
    here = Path.cwd()
    try:
        return (find_document(here) or Project.find(session.choices)).root
    except BuildError as error:
        at = error.diagnostic.position
        holders = [f for f in (here, *here.parents) if at and (f / at.path).is_file()]
        if not holders:
            raise
        return holders[0]


class _Watcher:
    def __init__(self, session: Session, names: Sequence[str], root: Path) -> None:
        self._store = RememberingStore(session.store.folder)
        self._session, self._names, self._root = session._replace(store=self._store), names, root
        self._watched = Watched(root)
        self._workshop: Workshop | None = None
        self._has_loaded = False

    def run(self) -> NoReturn:
        while True:
            self._watched.add(MANIFESTS)
            try:
                status = self._build()
            except BrokenPipeError:
                raise
            except (BuildError, OSError) as raised:
                error = raised if isinstance(raised, BuildError) else BuildError(str(raised))
                self.close()  # its workers may be in the middle of jobs
                self._watch_cause(error.diagnostic)
                self._session.report(from_here(error.diagnostic, self._root))
                status = error.status
            self._store.rest()
            self._session.report(Watching(int(status)))
            gc.collect()  # the driver's collector is off, and here nobody waits for it
            first, *others = self._watched.wait()
            more = f" and {len(others)} more" if others else ""
            self._session.report(Notice("Changed", os.path.relpath(self._root / first) + more))

    def close(self) -> None:
        if self._workshop:
            self._workshop.close(wait=True)
        self._store.rest()

    def _build(self) -> ExitStatus:
        project = Project.find(self._session.choices)
        table = project.document.table
        self._watched.add(_sources({k: v for k, v in table.items() if k != "test"}))
        request = project.request(require_artifacts(project, self._names))
        self._watched.add(path for goal in request.goals for path in goal.all_sources())
        built = build(self._session._replace(workshop=self._loaded(request)), request)
        self._watched.add_seen(built.record.seen)
        for diagnostic in built.record.diagnostics:
            self._watch_cause(diagnostic)
        return built.status

    def _loaded(self, request: Request) -> Workshop:
        if self._workshop and self._workshop.serves(request):
            return self._workshop
        if self._has_loaded:
            raise _Stale
        self._has_loaded = True
        plugins = [name for name in request.plugins if name.endswith(".py")]
        self._watched.add(plugins)
        try:
            self._workshop = Workshop(self._session, request)
        except BuildError:
            # What a plugin imports is known only once it loads, and its fault may be in any.
            self._watched.add(str(Path(name).with_name("*.py")) for name in plugins)
            self._watched.add_seen(plugin_tracer().settle(self._root))
            raise
        self._watched.add_seen(self._workshop.local)
        return self._workshop

    def _watch_cause(self, diagnostic: Diagnostic) -> None:
        if diagnostic.position:
            self._watched.add([diagnostic.position.path], since_build=True)


def _sources(table: dict[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _sources(value)
        elif key == "sources":
            yield from value
