"""A build that the cache has no record of: load the plugins, plan, and run the jobs."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing

from gpubuild.cache.history import History
from gpubuild.cache.records import Record, local_digests, stamps
from gpubuild.execution.pool import Pool
from gpubuild.execution.scheduler import Scheduler
from gpubuild.loading.catalog import Catalog
from gpubuild.operations.session import Session
from gpubuild.planning.graph import Graph
from gpubuild.planning.jobs import encode
from gpubuild.planning.journal import Journal
from gpubuild.planning.plan import make_plan
from gpubuild.planning.request import Request
from gpubuild.reporting.diagnostics import from_here


def run_jobs(
    session: Session, request: Request, sources: Mapping[str, bytes]
) -> tuple[Record, dict[str, bytes], int]:
    """The build's record, the contents that it names, and how many jobs ran."""
    catalog = Catalog(request)
    # Taken before the jobs, so that a change during the build makes the record stale.
    installed = stamps(catalog.installed_files())
    local = local_digests(request.root, catalog.local_files())
    plan = make_plan(request, catalog, sources)
    journal = Journal(lambda diagnostic: session.report(from_here(diagnostic, request.root)))
    history = History(session.store, request)
    with closing(Pool(session.jobs, plan, session.store, request.job_timeout)) as pool:
        scheduler = Scheduler(pool, session.store, history, session.report)
        products = scheduler.run(Graph(plan, journal).build_all())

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
        local_files=local,
        installed_files=installed,
    )
    return record, contents, scheduler.ran
