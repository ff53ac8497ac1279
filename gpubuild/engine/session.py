"""A build that the cache has no record of: load the plugins, plan, and run the jobs."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from gpubuild.cache.dependencies import merge
from gpubuild.cache.history import History
from gpubuild.cache.store import Store
from gpubuild.commands.cli.context import Session
from gpubuild.engine.records import Record
from gpubuild.engine.scheduler import Scheduler
from gpubuild.engine.workshop import Workshop
from gpubuild.manifest.request import Request
from gpubuild.model.diagnostics import Diagnostic
from gpubuild.planning.graph import Graph, Product
from gpubuild.planning.jobs import encode
from gpubuild.planning.journal import Journal
from gpubuild.planning.plan import make_plan
from gpubuild.reporting.diagnostics import from_here

if TYPE_CHECKING:
    from gpubuild.remote.cluster import Cluster
    from gpubuild.remote.shared_cache import Sharing

_WRITE = "GPUBUILD_SHARED_CACHE_WRITE"


def run_jobs(
    session: Session, request: Request, sources: Mapping[str, bytes]
) -> tuple[Record, dict[str, bytes], int]:
    """The build's record, the contents that it names, and how many jobs ran."""
    began = time.time()
    workshop = session.workshop or Workshop(session, request)
    catalog, installed, seen = workshop.catalog, workshop.installed, dict(workshop.local)
    if session.report.plugins is None:
        session.report.plugins = catalog.hooks.reporters()
    plan = make_plan(request, catalog, sources)
    journal = Journal(lambda diagnostic: session.report(from_here(diagnostic, request.root)))
    history = History(session.store, request)
    with ExitStack() as stack:
        stack.callback(_distrust_if_upgraded, workshop, session.store, journal, began)
        if workshop is not session.workshop:
            stack.callback(workshop.close)
        if jobserver := session.jobserver():
            stack.callback(jobserver.close)
        remotes = _remotes(session, workshop, stack)
        scheduler = Scheduler(
            workshop.pool(plan),
            session.store,
            request.root,
            history,
            session.report,
            jobserver,
            *remotes,
        )
        stack.callback(journal.release)
        products = scheduler.run(Graph(plan, journal).build_all(), journal.release)
    merge(seen, scheduler.seen)
    has_plugins = not all(plugin.builtin for plugin in catalog.plugins.values())
    if has_plugins and journal.seen_by_steps.items() - workshop.local.items():
        workshop.close(wait=True)  # a plugin may hold what it has read in a worker's memory
    if any(goal.budgets for goal in request.goals):
        products = _within_budgets(request, products, journal)

    contents: dict[str, bytes] = {}

    def keep(files: Mapping[str, bytes]) -> dict[str, str]:
        names = {key: session.store.put(data) for key, data in files.items()}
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
        emitted=keep(journal.emitted),
        diagnostics=journal.diagnostics,
        jobs=scheduler.jobs,
        history=session.store.put(history.encode()),
        seen=seen,
        reporters=[plugin.written for plugin in catalog.hooks.answering("reporter")],
        installed_files=installed | catalog.optional_tools.files,
        # A build that may write has results to offer, even if an equal one has been done.
        variables=catalog.optional_tools.variables | {_WRITE: os.environ.get(_WRITE)},
    )
    return record, contents, scheduler.ran


def _remotes(
    session: Session, workshop: Workshop, stack: ExitStack
) -> tuple[Sharing | None, Cluster | None]:
    catalog, sharing, cluster = workshop.catalog, None, None
    if os.environ.get("GPUBUILD_SHARED_CACHE"):
        from gpubuild.remote.shared_cache import Sharing

        sharing = Sharing(catalog.hooks, session.store, session.report, workshop.changed_code)
        stack.enter_context(closing(sharing))
    if os.environ.get("GPUBUILD_EXECUTOR"):
        from gpubuild.remote.cluster import Cluster

        cluster = Cluster(catalog, session.store, session.report, first_lane=session.jobs)
        stack.enter_context(closing(cluster))
    return sharing, cluster


def _distrust_if_upgraded(workshop: Workshop, store: Store, journal: Journal, began: float) -> None:
    """What new code has made must not stay under the keys of the old, nor the other way round."""
    if changed := workshop.changed_code():
        from gpubuild.cache.eviction import forget_since

        store.rest()
        forget_since(store, began - 2)  # some file systems round their times down
        workshop.installed[changed] = [-1]  # no file has this stamp, so the record is stale
        message = f"{changed} changed during the build, which may have used either version"
        journal.note(Diagnostic("warning", message, help="build again"))


def _within_budgets(
    request: Request, products: list[Product | None], journal: Journal
) -> list[Product | None]:
    """A product that fails its budgets keeps only its kernels' figures, for `inspect`."""
    from gpubuild.planning.budgets import judge, judge_names

    kernels = [kernel for product in products if product for kernel in product.kernels]
    unknown = list(judge_names(request, kernels)) if all(products) else []
    judged = []
    for goal, product in zip(request.goals, products, strict=True):
        found = [*unknown, *judge(request, goal, product.kernels)] if product else []
        for diagnostic in found:
            journal.note(diagnostic)
        fails = any(diagnostic.severity == "error" for diagnostic in found)
        judged.append(product._replace(outputs={}) if product and fails else product)
    return judged
