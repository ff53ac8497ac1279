"""The loaded plugins and their workers, which `watch` keeps from one build to the next."""

from __future__ import annotations

from gpubuild.cache.records import local_digests, stamps
from gpubuild.execution.pool import Pool
from gpubuild.loading.catalog import Catalog
from gpubuild.operations.session import Session
from gpubuild.planning.plan import Plan
from gpubuild.planning.request import Request


class Workshop:
    def __init__(self, session: Session, request: Request) -> None:
        self.catalog = Catalog(request, session.store)
        # Taken before any job, so that a change during a build makes its record stale.
        self.installed = self.catalog.installed
        self.local = local_digests(request.root, self.catalog.local_files())
        self._session, self._request = session, request
        self._pool: Pool | None = None

    def serves(self, request: Request) -> bool:
        """Whether a new one would load the same code, and so do the same."""
        names = ("root", "plugins", "steps", "job_timeout")
        return (
            all(getattr(request, name) == getattr(self._request, name) for name in names)
            and local_digests(request.root, self.local) == self.local
            and stamps(self.installed) == self.installed
        )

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
