"""The loaded plugins and their workers, which `watch` keeps from one build to the next."""

from __future__ import annotations

import os
import time

from gpubuild.cache.dependencies import changed, sight_files
from gpubuild.commands.cli.context import Session
from gpubuild.engine.records import stamps
from gpubuild.execution.pool import Pool
from gpubuild.loading.catalog import Catalog
from gpubuild.manifest.request import Request
from gpubuild.planning.plan import Plan


class Workshop:
    def __init__(self, session: Session, request: Request) -> None:
        began = time.time_ns()
        self.catalog = Catalog(request, session.store)
        # Taken before any job, so that a change during a build makes its record stale.
        self.installed = self.catalog.installed
        self.local = sight_files(request.root, self.catalog.local_files()) | self.catalog.seen
        plugins = (plugin for plugin in self.catalog.plugins.values() if plugin.origin == "local")
        self._code = self.installed | stamps(file for plugin in plugins for file in plugin.files)
        self._loading = range(began, time.time_ns())
        self._session, self._request = session, request
        self._pool: Pool | None = None
        self._is_mixed = False

    def serves(self, request: Request) -> bool:
        """Whether a new one would load the same code, and so do the same."""
        names = ("root", "plugins", "steps", "job_timeout")
        return (
            all(getattr(request, name) == getattr(self._request, name) for name in names)
            and not changed(request.root, self.local)
            and stamps(self._code) == self._code
            and not self._is_mixed
        )

    def changed_code(self) -> str | None:
        """A file of a tool or a plugin of which the jobs may have run another version."""
        known = self._code | self.catalog.optional_tools.files
        for path, now in stamps(known).items():
            is_changed = now != known[path] or (now and now[-1] in self._loading)
            if is_changed and not os.path.isdir(path):  # Python adds its __pycache__ to folders
                self._is_mixed = True
                return path
        return None

    def pool(self, plan: Plan) -> Pool:
        if self._pool is None:
            session = self._session
            self._pool = Pool(session.jobs, plan, session.store, self._request.job_timeout)
        return self._pool

    def close(self, *, wait: bool = False) -> None:
        """End the workers. A later build forks new ones."""
        pool, self._pool = self._pool, None
        if pool:
            pool.close(wait=wait)
