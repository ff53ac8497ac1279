"""Drives the job graph: each job comes from a cache or goes to a worker, once."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from gpubuild.cache.dependencies import Dependencies, changed, merge
from gpubuild.cache.history import History
from gpubuild.cache.store import Store
from gpubuild.execution.pool import Finished, Pool
from gpubuild.model.events import JobFinished, JobQueued, JobStarted, Notice, Reporter, Tick
from gpubuild.planning.coroutines import Batch, Failed, Order, Wait, Work
from gpubuild.planning.jobs import Job, LowerTask, Outcome, decode, encode

if TYPE_CHECKING:
    from gpubuild.execution.jobserver import Jobserver
    from gpubuild.remote.cluster import Cluster
    from gpubuild.remote.shared_cache import SharedCacheClient

T = TypeVar("T")
_Callback = Callable[[Any], None]
_TICK_SECONDS = 0.1
_HERE = "this machine"


class Scheduler:
    def __init__(
        self,
        pool: Pool,
        store: Store,
        root: Path,
        history: History,
        report: Reporter,
        jobserver: Jobserver | None,
        shared_cache: SharedCacheClient | None = None,
        cluster: Cluster | None = None,
    ) -> None:
        self._jobserver, self._shared_cache, self._cluster = jobserver, shared_cache, cluster
        self._pool, self._store, self._history, self._report = pool, store, history, report
        self._ready: deque[Callable[[], None]] = deque()
        self._queue: deque[Job] = deque()
        self._waiting: dict[str, list[_Callback]] = {}
        self._orders: set[Order] = set()
        self._outcomes: dict[str, Outcome] = {}
        self.jobs = self.ran = 0
        self.dependencies: Dependencies = {}
        """All that the jobs have read besides their inputs."""
        self._root, self._states = root, Dependencies()

    def run(self, work: Work[T], on_wait: Callable[[Collection[Order]], None]) -> T:
        """Whenever nothing can go on, `on_wait` is told the order of each coroutine that waits."""
        results: list[T] = []
        self._resume(work, (0,), results.append, None)
        while not results:
            self._dispatch()
            if self._ready:
                self._ready.popleft()()
            else:
                on_wait(self._orders)
                self._collect()
        if self._shared_cache:
            self._shared_cache.finish()
        return results[0]

    def _dispatch(self) -> None:
        for job in self._cluster.dispatch() if self._cluster else ():
            self._report(JobStarted(job.label, self._history.why(job.label)))
        while self._queue and self._pool.has_capacity:
            if self._jobserver and not self._jobserver.allows(self._pool.running + 1):
                return
            job = self._queue.popleft()
            self._report(JobStarted(job.label, self._history.why(job.label)))
            self._pool.start(job)

    def _collect(self) -> None:
        shared_cache, cluster = self._shared_cache, self._cluster
        others = [
            one for remote in (shared_cache, cluster) if remote for one in remote.descriptors()
        ]
        if self._jobserver:
            self._jobserver.keep(self._pool.running)
            if self._queue and self._pool.has_capacity and self._jobserver.descriptor is not None:
                others.append(self._jobserver.descriptor)
        is_held_up = (
            shared_cache and shared_cache.lookups and self._pool.has_capacity and not self._queue
        )
        began, here = time.monotonic(), _HERE if cluster else ""
        finished = [(one, here) for one in self._pool.wait(_TICK_SECONDS, or_for=others)]
        if shared_cache:
            shared_cache.collect(time.monotonic() - began if is_held_up else 0.0)
        if cluster:
            finished += cluster.collect()
        self._dispatch()  # before the bookkeeping, so that no worker waits for it
        for one, where in finished:
            self._finish(one, where)
        self._report(Tick())

    def _finish(self, one: Finished, where: str) -> None:
        job, succeeded = one.job, one.outcome.result is not None
        read_there = one.outcome.dependencies if where not in ("", _HERE) else {}
        if differing := changed(self._root, read_there, self._states):
            why = f"it read {differing[0]}, which differs on {where}"
            self._report(Notice("Repeating", f"{job.label} on {_HERE}: {why}"))
            return self._queue.append(job)
        if succeeded:
            self._store.remember(job.key, data := encode(one.outcome))
            self._upload(job, data, is_new=True)
        self.ran += 1
        status, kernels = "ran" if succeeded else "failed", _kernels(job)
        self._report(
            JobFinished(job.label, status, kernels, one.seconds, one.slot, one.output, where)
        )
        return self._complete(job, one.outcome)

    def _resume(self, work: Work[Any], order: Order, then: _Callback, value: Any) -> None:
        """Advance `work` until it waits, and call `then` with its result once it has one."""
        try:
            wait: Wait = work.send(value)
            while wait.awaited is None:
                wait = work.send(order)
        except StopIteration as stop:
            return then(stop.value)
        except Failed:
            return then(None)

        def wake(result: Any) -> None:
            self._orders.discard(order)
            later = (*order[:-1], order[-1] + 1)
            self._ready.append(partial(self._resume, work, later, then, result))

        if isinstance(wait.awaited, list):
            return self._fork(wait.awaited, order, wake)
        self._orders.add(order)
        if isinstance(wait.awaited, Job):
            return self._request(wait.awaited, wake)
        return self._batch(wait.awaited, wake)

    def _batch(self, batch: Batch, then: _Callback) -> None:
        def answer(data: bytes | None, where: str = "") -> None:
            if (outcome := self._valid_outcome(batch, data)) is not None:
                self.jobs += 1
                merge(self.dependencies, outcome.dependencies)
                self._report(JobQueued(batch.label))
                self._report(JobFinished(batch.label, "cached", where=where))
            then(outcome)

        if batch.outcome is None:
            return then(None) if self._store.is_distrusted else self._find(batch, answer)
        self._store.remember(batch.key, data := encode(batch.outcome))
        self._upload(batch, data, is_new=True)
        return then(None)

    def _find(self, wanted: Job | Batch, then: Callable[[bytes | None, str], None]) -> None:
        """Call `then` with what a cache has, if any, and the name of that cache if it is shared."""
        shared_cache = None if self._store.is_distrusted else self._shared_cache
        if (data := self._store.recall(wanted.key)) is not None:
            self._upload(wanted, data, is_new=False)
        if data is not None or shared_cache is None:
            return then(data, "")

        def fetched(data: bytes | None) -> None:
            if data is not None:
                self._store.remember(wanted.key, data)
            then(data, shared_cache.name)

        return shared_cache.look_up(wanted, fetched)

    def _upload(self, made: Job | Batch, data: bytes, *, is_new: bool) -> None:
        if self._shared_cache:
            self._shared_cache.upload(made, data, is_new=is_new)

    def _fork(self, works: list[Work[Any]], order: Order, then: _Callback) -> None:
        results: dict[int, Any] = {}

        def join(index: int, result: Any) -> None:
            results[index] = result
            if len(results) == len(works):
                then([results[index] for index in range(len(works))])

        for index, work in enumerate(works):
            start = (*order, index, 0)
            self._ready.append(partial(self._resume, work, start, partial(join, index), None))
        if not works:
            then([])

    def _request(self, job: Job, then: _Callback) -> None:
        if job.key in self._outcomes:
            return then(self._outcomes[job.key])
        if job.key in self._waiting:
            return self._waiting[job.key].append(then)
        self._waiting[job.key] = [then]
        self._history.note(job.label, job.key_parts)
        self._report(JobQueued(job.label))
        return self._find(job, partial(self._use_or_queue, job))

    def _valid_outcome(self, wanted: Job | Batch, data: bytes | None) -> Outcome | None:
        """A cached outcome, unless something that it has read has changed."""
        if data is None:
            return None
        try:
            outcome = decode(data, Outcome)
            stale = changed(self._root, outcome.dependencies, self._states)
        except (msgspec.DecodeError, AttributeError, TypeError, ValueError):
            return None
        self._history.note_stale(wanted.label, stale)
        return None if stale else outcome

    def _use_or_queue(self, job: Job, data: bytes | None, where: str) -> None:
        if (cached := self._valid_outcome(job, data)) is not None:
            self._report(JobFinished(job.label, "cached", _kernels(job), where=where))
            self._complete(job, cached)
        elif self._cluster and self._cluster.takes(job):
            self._cluster.add(job)
        else:
            self._queue.append(job)

    def _complete(self, job: Job, outcome: Outcome) -> None:
        self.jobs += 1
        self._outcomes[job.key] = outcome
        merge(self.dependencies, outcome.dependencies)
        for then in self._waiting.pop(job.key):
            then(outcome)


def _kernels(job: Job) -> tuple[str, ...]:
    modules = job.task.kernels if isinstance(job.task, LowerTask) else ()
    return tuple(kernel.name for module in modules for kernel in module)
