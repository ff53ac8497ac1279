"""Drives the job graph: each job comes from the cache or goes to the executor, once."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from gpubuild.cache.history import History
from gpubuild.cache.store import Store
from gpubuild.execution.pool import Pool
from gpubuild.planning.jobs import Job, LowerTask, Outcome, decode, encode
from gpubuild.planning.work import Failed, Shortcut, Wait, Work
from gpubuild.reporting.events import JobFinished, JobQueued, JobStarted, Reporter, Tick

if TYPE_CHECKING:
    from gpubuild.execution.jobserver import Jobserver

T = TypeVar("T")
_Then = Callable[[Any], None]
_TICK_SECONDS = 0.1


class Scheduler:
    def __init__(
        self,
        pool: Pool,
        store: Store,
        history: History,
        report: Reporter,
        jobserver: Jobserver | None,
    ) -> None:
        self._jobserver = jobserver
        self._pool, self._store, self._history, self._report = pool, store, history, report
        self._ready: deque[Callable[[], None]] = deque()
        self._queue: deque[Job] = deque()
        self._waiting: dict[str, list[_Then]] = {}
        self._outcomes: dict[str, Outcome] = {}
        self.jobs = self.ran = 0

    def run(self, work: Work[T]) -> T:
        results: list[T] = []
        self._resume(work, results.append, None)
        while not results:
            self._dispatch()
            if self._ready:
                self._ready.popleft()()
            elif self._pool.running:
                self._collect()
        return results[0]

    def _dispatch(self) -> None:
        while self._queue and self._pool.has_room:
            if self._jobserver and not self._jobserver.allows(self._pool.running + 1):
                return
            job = self._queue.popleft()
            self._report(JobStarted(job.label, self._history.why(job.label)))
            self._pool.start(job)

    def _collect(self) -> None:
        tokens = None
        if self._jobserver:
            self._jobserver.keep(self._pool.running)
            tokens = self._jobserver.descriptor if self._queue and self._pool.has_room else None
        finished = self._pool.wait(_TICK_SECONDS, or_for=tokens)
        self._dispatch()  # before the bookkeeping, so that no worker waits for it
        for one in finished:
            job, succeeded = one.job, one.outcome.result is not None
            if succeeded:
                self._store.remember(job.key, encode(one.outcome))
            self.ran += 1
            status = "ran" if succeeded else "failed"
            self._report(
                JobFinished(job.label, status, _kernels(job), one.seconds, one.lane, one.output)
            )
            self._settle(job, one.outcome)
        self._report(Tick())

    def _resume(self, work: Work[Any], then: _Then, value: Any) -> None:
        """Advance `work` until it waits, and call `then` with its result once it has one."""
        try:
            wait: Wait = work.send(value)
        except StopIteration as stop:
            return then(stop.value)
        except Failed:
            return then(None)

        def wake(result: Any) -> None:
            self._ready.append(partial(self._resume, work, then, result))

        if isinstance(wait.awaited, Job):
            return self._want(wait.awaited, wake)
        if isinstance(wait.awaited, Shortcut):
            return wake(self._shortcut(wait.awaited))
        return self._fork(wait.awaited, wake)

    def _shortcut(self, shortcut: Shortcut) -> bytes | None:
        if shortcut.result is not None:
            self._store.remember(shortcut.key, shortcut.result)
        elif (result := self._store.recall(shortcut.key)) is not None:
            self.jobs += 1
            self._report(JobQueued(shortcut.label))
            self._report(JobFinished(shortcut.label, "cached"))
            return result
        return None

    def _fork(self, works: list[Work[Any]], then: _Then) -> None:
        results: dict[int, Any] = {}

        def join(index: int, result: Any) -> None:
            results[index] = result
            if len(results) == len(works):
                then([results[index] for index in range(len(works))])

        for index, work in enumerate(works):
            self._ready.append(partial(self._resume, work, partial(join, index), None))
        if not works:
            then([])

    def _want(self, job: Job, then: _Then) -> None:
        if job.key in self._outcomes:
            return then(self._outcomes[job.key])
        if job.key in self._waiting:
            return self._waiting[job.key].append(then)
        self._waiting[job.key] = [then]
        self._history.note(job.label, job.ingredients)
        self._report(JobQueued(job.label))
        if (cached := self._recall(job)) is None:
            return self._queue.append(job)
        self._report(JobFinished(job.label, "cached", _kernels(job)))
        return self._settle(job, cached)

    def _recall(self, job: Job) -> Outcome | None:
        data = self._store.recall(job.key)
        try:
            return None if data is None else decode(data, Outcome)
        except msgspec.DecodeError:
            return None

    def _settle(self, job: Job, outcome: Outcome) -> None:
        self.jobs += 1
        self._outcomes[job.key] = outcome
        for then in self._waiting.pop(job.key):
            then(outcome)


def _kernels(job: Job) -> tuple[str, ...]:
    modules = job.task.kernels if isinstance(job.task, LowerTask) else ()
    return tuple(kernel.name for module in modules for kernel in module)
