"""The loaded plugins and their workers, which plan and run a build that has no record."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from gpubuild.cache.dependencies import Dependencies, changed, merge, on_files
from gpubuild.cache.history import History, history_key
from gpubuild.cache.states import stamps
from gpubuild.cache.store import Store
from gpubuild.engine.records import Record
from gpubuild.engine.scheduler import Scheduler
from gpubuild.execution.devices import probe
from gpubuild.execution.pool import Pool
from gpubuild.loading.catalog import Catalog
from gpubuild.manifest.request import Request
from gpubuild.model.diagnostics import Diagnostic
from gpubuild.planning.emulation import families_to_test
from gpubuild.planning.graph import Graph, Product
from gpubuild.planning.jobs import encode
from gpubuild.planning.journal import Journal
from gpubuild.planning.plan import make_plan
from gpubuild.reporting.diagnostics import from_here
from gpubuild.reporting.reporters import Reporters

if TYPE_CHECKING:
    from gpubuild.execution.jobserver import Jobserver
    from gpubuild.remote.cluster import Cluster
    from gpubuild.remote.shared_cache import SharedCacheClient

_WRITE = "GPUBUILD_SHARED_CACHE_WRITE"


class Session:
    def __init__(self, request: Request, store: Store, jobs: int, *, keeps_workers: bool) -> None:
        began = time.time_ns()
        self.catalog = catalog = Catalog(request, store)
        # Taken before any job, so that a change during a build makes its record stale.
        self.dependencies: Dependencies = {}
        self._installed: dict[str, list[int]] = {}
        self._code: dict[str, list[int]] = {}
        for one in catalog.family:
            self.dependencies |= on_files(request.root, one.local_files()) | one.dependencies
            self._installed |= one.installed
            local = (plugin for plugin in one.plugins.values() if plugin.origin == "local")
            self._code |= one.installed | stamps(file for plugin in local for file in plugin.files)
        self._loading = range(began, time.time_ns())
        self._store, self._jobs, self._keeps_workers = store, jobs, keeps_workers
        self._pool: Pool | None = None
        self._is_mixed = False

    def serves(self, request: Request) -> bool:
        """Whether a new session would load the same code, and so do the same."""

        def code_of(whole: Request) -> list[object]:
            return [(one.root, one.plugins, one.steps, one.job_timeout) for one in whole.projects]

        return (
            code_of(request) == code_of(self.catalog.request)
            and not changed(request.root, self.dependencies)
            and stamps(self._code) == self._code
            and not self._is_mixed
        )

    def run(
        self,
        request: Request,
        sources: Mapping[str, bytes],
        report: Reporters,
        find_jobserver: Callable[[], Jobserver | None],
    ) -> tuple[Record, dict[str, bytes], int]:
        """The build's record, the contents that it names, and how many jobs ran."""
        catalog, store = self.catalog, self._store
        assert request.dependencies.keys() <= catalog.request.dependencies.keys()
        began = time.time() if self._keeps_workers else self._loading.start / 1e9
        if report.plugins is None:
            report.plugins = catalog.hooks.reporters()
        plan = make_plan(request, catalog, sources, probe)
        journal = Journal(lambda found: report(from_here(found, request.root)), plan.in_file)
        history = History(store, history_key(request.root, request.profile))
        with ExitStack() as stack:
            stack.callback(self._discard_if_upgraded, journal, began)
            if not self._keeps_workers:
                stack.callback(self.close)
            if jobserver := find_jobserver():
                stack.callback(jobserver.close)
            remotes = self._connect(report, stack)
            self._pool = self._pool or Pool(self._jobs, plan, store)
            scheduler = Scheduler(
                self._pool, store, request.root, history, report, jobserver, *remotes
            )
            stack.callback(journal.release)
            products = scheduler.run(Graph(plan, journal).build_all(), journal.release)
        merge(dependencies := dict(self.dependencies), scheduler.dependencies)
        has_plugins = any(one.request.plugins for one in catalog.family)
        if has_plugins and journal.dependencies.items() - self.dependencies.items():
            self.close(wait=True)  # a plugin may hold what it has read in a worker's memory
        if any(goal.budgets for goal in request.goals):
            products = _within_budgets(request, products, journal)

        contents: dict[str, bytes] = {}

        def keep(files: Mapping[str, bytes]) -> dict[str, str]:
            names = {key: store.put(data) for key, data in files.items()}
            contents.update((name, files[key]) for key, name in names.items())
            return names

        record = Record(
            outputs=[
                keep(p.outputs | {"kernels": encode(p.kernels), "routes": encode(p.routes)})
                if p
                else None
                for p in products
            ],
            kernel_counts=[len(product.kernels) if product else 0 for product in products],
            targets=[[target.name for target in goal.targets] for goal in plan.goals],
            gpu_platforms=[name for name in plan.platforms if catalog.platforms[name].is_gpu],
            emulated=families_to_test(plan, probe),
            emitted=keep(journal.emitted),
            diagnostics=journal.diagnostics,
            jobs=scheduler.jobs,
            history=store.put(history.encode()),
            dependencies=dependencies,
            reporters=[plugin.written for plugin in catalog.hooks.implementers("reporter")],
            installed_files=self._installed | self._optional_files(),
            # A build that may write has results to upload, even if an equal one has been done.
            variables={
                k: v for one in catalog.family for k, v in one.optional_tools.variables.items()
            }
            | {_WRITE: os.environ.get(_WRITE)},
        )
        return record, contents, scheduler.ran

    def close(self, *, wait: bool = False) -> None:
        """End the workers. A later build forks new ones."""
        pool, self._pool = self._pool, None
        if pool:
            pool.close(wait=wait)

    def _connect(
        self, report: Reporters, stack: ExitStack
    ) -> tuple[SharedCacheClient | None, Cluster | None]:
        catalog, shared, cluster = self.catalog, None, None
        if os.environ.get("GPUBUILD_SHARED_CACHE"):
            from gpubuild.remote.shared_cache import SharedCacheClient

            shared = SharedCacheClient(catalog.hooks, self._store, report, self._changed_code)
            stack.enter_context(closing(shared))
        if os.environ.get("GPUBUILD_EXECUTOR"):
            from gpubuild.remote.cluster import Cluster

            cluster = Cluster(catalog, self._store, report, first_slot=self._jobs)
            stack.enter_context(closing(cluster))
        return shared, cluster

    def _optional_files(self) -> dict[str, list[int]]:
        return {k: v for one in self.catalog.family for k, v in one.optional_tools.files.items()}

    def _changed_code(self) -> str | None:
        """A file of a tool or a plugin of which the jobs may have run another version."""
        known = self._code | self._optional_files()
        for path, now in stamps(known).items():
            is_changed = now != known[path] or (now and now[-1] in self._loading)
            if is_changed and not os.path.isdir(path):  # Python adds its __pycache__ to folders
                self._is_mixed = True
                return path
        return None

    def _discard_if_upgraded(self, journal: Journal, began: float) -> None:
        """What new code has made must not stay under the keys of the old, nor the reverse."""
        if path := self._changed_code():
            from gpubuild.cache.eviction import forget_since

            forget_since(self._store, began - 2)  # some file systems round their times down
            self._installed[path] = [-1]  # no file has this stamp, so the record is stale
            message = f"{path} changed during the build, which may have used either version"
            journal.report(Diagnostic("warning", message, help="build again"))


def _within_budgets(
    request: Request, products: list[Product | None], journal: Journal
) -> list[Product | None]:
    """A product that fails its budgets keeps only its kernels' figures, for `inspect`."""
    from gpubuild.planning.budgets import check_budget_names, check_budgets

    kernels = [kernel for product in products if product for kernel in product.kernels]
    unknown = list(check_budget_names(request, kernels)) if all(products) else []
    checked = []
    for goal, product in zip(request.goals, products, strict=True):
        found = [*unknown, *check_budgets(request, goal, product.kernels)] if product else []
        for diagnostic in found:
            journal.report(diagnostic)
        fails = any(diagnostic.severity == "error" for diagnostic in found)
        checked.append(product._replace(outputs={}) if product and fails else product)
    return checked
