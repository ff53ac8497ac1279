"""Build after build in one process, until the code that it has loaded changes."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from gpubuild.commands.cli.context import Context
from gpubuild.commands.goals.artifacts import require_artifacts
from gpubuild.commands.watch.files import WatchedFiles
from gpubuild.manifest.document import MANIFESTS
from gpubuild.manifest.request import Request
from gpubuild.model.diagnostics import BuildError, Diagnostic, ExitStatus
from gpubuild.model.events import Notice, Watching
from gpubuild.reporting.diagnostics import from_here
from gpubuild.tracing.tracer import plugin_tracer

if TYPE_CHECKING:
    from gpubuild.engine.session import Session


class StaleCode(Exception):
    """This process holds code that has since changed."""


class Watcher:
    def __init__(self, context: Context, root: Path) -> None:
        self._context, self._root = context, root
        self._watched = WatchedFiles(root)
        self._session: Session | None = None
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
                self._context.report(from_here(error.diagnostic, self._root))
                status = error.status
            self._context.report(Watching(int(status)))
            gc.collect()  # the driver's collector is off, and here nobody waits for it
            first, *others = self._watched.wait()
            more = f" and {len(others)} more" if others else ""
            self._context.report(Notice("Changed", os.path.relpath(self._root / first) + more))

    def close(self) -> None:
        if self._session:
            self._session.close(wait=True)

    def _build(self) -> ExitStatus:
        project = self._context.project()
        table = project.document.table
        self._watched.add(_sources({k: v for k, v in table.items() if k != "test"}))
        request = project.request(require_artifacts(project, self._context.flags.names))
        self._watched.add(path for goal in request.goals for path in goal.all_sources())
        self._load(request)
        built = self._context.engine.build(request)
        self._watched.add_dependencies(built.record.dependencies)
        for diagnostic in built.record.diagnostics:
            self._watch_cause(diagnostic)
        return built.status

    def _load(self, request: Request) -> None:
        if self._session and self._session.serves(request):
            return
        if self._has_loaded:
            raise StaleCode
        self._has_loaded = True
        plugins = [name for name in request.plugins if name.endswith(".py")]
        self._watched.add(plugins)
        try:
            self._session = self._context.engine.open_session(request)
        except BuildError:
            # What a plugin imports is known only once it loads, and its fault may be in any.
            self._watched.add(str(Path(name).with_name("*.py")) for name in plugins)
            self._watched.add_dependencies(plugin_tracer().resolve(self._root))
            raise
        self._watched.add_dependencies(self._session.dependencies)

    def _watch_cause(self, diagnostic: Diagnostic) -> None:
        if diagnostic.position:
            self._watched.add([diagnostic.position.path], since_build=True)


def _sources(table: dict[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _sources(value)
        elif key == "sources":
            yield from value
