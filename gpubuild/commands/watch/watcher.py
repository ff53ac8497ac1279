"""Build after build in one process, until the code that it has loaded changes."""

from __future__ import annotations

import gc
import glob
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from gpubuild.commands.cli.context import Context
from gpubuild.commands.watch.files import WatchedFiles
from gpubuild.engine.results import Built
from gpubuild.manifest.dependencies import Dependencies
from gpubuild.manifest.document import MANIFESTS
from gpubuild.manifest.request import Request
from gpubuild.model.diagnostics import BuildError, Diagnostic
from gpubuild.model.events import Notice, Watching
from gpubuild.reporting.diagnostics import from_here
from gpubuild.tracing.tracer import plugin_tracer

if TYPE_CHECKING:
    from gpubuild.engine.session import Session


class StaleCode(Exception):
    """This process holds code that has since changed."""


class Watcher:
    def __init__(
        self,
        context: Context,
        root: Path,
        command: Callable[[Context], int],
        *,
        test_files: Sequence[str] | None = None,
    ) -> None:
        """With `test_files`, it watches those and the manifest's tests too."""
        self._context, self._root, self._command = context, root, command
        self._test_files, self._outputs = test_files, list(context.engine.outputs)
        context.engine.observer = self
        self._watched = WatchedFiles(root)
        self._session: Session | None = None
        self._has_loaded = False

    def run(self) -> NoReturn:
        while True:
            self._watched.add(MANIFESTS)
            try:
                status = self._run_command()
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

    def before_build(self, request: Request) -> None:
        self._watched.add(
            glob.escape(path) for goal in request.goals for path in goal.all_sources()
        )
        self._load(request)

    def after_build(self, built: Built) -> None:
        self._watched.add_dependencies(built.record.dependencies)
        for diagnostic in built.record.diagnostics:
            self._watch_cause(diagnostic)

    def _run_command(self) -> int:
        files = self._test_files
        self._watched.add(glob.escape(os.path.relpath(file, self._root)) for file in files or ())
        project = self._context.project(required=not files)
        table = project.document.table
        self._watched.add(_patterns(table if files is not None else table | {"test": {}}))
        self._watch_dependencies(project.dependencies)
        self._context.engine.outputs = list(self._outputs)  # the command reserves its own anew
        return self._command(self._context)

    def _watch_dependencies(self, dependencies: Dependencies) -> None:
        """Also one that is missing or wrong for now. One from git cannot change."""
        try:
            dependencies.load()
        finally:
            patterns = [*map(glob.escape, dependencies.manifests())]
            for folder, document in dependencies.documents.items():
                if folder and str(document.root) in dependencies.paths.values():
                    found = _patterns(document.table | {"test": {}})
                    patterns += [os.path.join(glob.escape(folder), pattern) for pattern in found]
            self._watched.add(patterns, since_build=True)

    def _load(self, request: Request) -> None:
        if self._session and self._session.serves(request):
            return
        if self._has_loaded:
            raise StaleCode
        self._has_loaded = True
        named = ((one.document.folder, name) for one in request.projects for name in one.plugins)
        plugins = [os.path.join(folder, name) for folder, name in named if name.endswith(".py")]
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


def _patterns(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _patterns(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _patterns(item, key)
    elif isinstance(value, str) and key in ("sources", "source", "data", "inputs"):
        yield value
