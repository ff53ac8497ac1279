"""The task that runs on a Dask worker's thread."""

from __future__ import annotations

import functools

from distributed import get_worker

from gpubuild.api.remote import JobRunner


@functools.cache
def _runner() -> JobRunner:
    return JobRunner()


def perform(job: bytes) -> bytes:
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    # Dask cannot stop a thread. It only marks the task of a build that has gone.
    return _runner().run(job, lambda: task.state != "cancelled")
