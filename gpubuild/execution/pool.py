"""The local executor: jobs on forked workers."""

from __future__ import annotations

import os
import select
import signal
import tempfile
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from gpubuild.cache.store import Store
from gpubuild.execution.reproducer import Whereabouts, with_reproducer
from gpubuild.execution.scratch import Scratch
from gpubuild.execution.workers import Death, Worker
from gpubuild.model.diagnostics import Diagnostic
from gpubuild.planning.jobs import Job, Outcome, OutlineTask
from gpubuild.planning.plan import Plan

_GRACE_SECONDS = 3  # a worker's alarm starts only once it has warmed up
_MOST_WORKERS = 200  # each takes four of the 1024 files that a process may usually have open


class Finished(NamedTuple):
    job: Job
    outcome: Outcome
    lane: int
    seconds: float
    output: str


class _Lane:
    """A worker, and the step that it is in."""

    def __init__(self, number: int, plan: Plan, store: Store, timeout: int, scratch: str) -> None:
        from gpubuild.execution.tasks import Performer  # imports MLIR

        self.number = number
        self.whereabouts = Whereabouts()
        performer = Performer(plan.catalog, store, self.whereabouts.write)

        self._sources = plan.sources

        def perform(order: tuple[Job, bool]) -> Outcome:
            job, has_source = order
            if has_source and isinstance(task := job.task, OutlineTask):
                job = replace(job, task=task._replace(source=plan.sources[task.path]))
            os.environ["TMPDIR"] = tempfile.tempdir = scratch
            signal.alarm(timeout)
            outcome = performer.perform(job)
            signal.alarm(0)
            return outcome

        # The first worker starts on a source, so it is needed only for the last stage.
        warm_ups = plan.catalog.warm_ups(plan.platforms)
        self.worker = Worker(perform, warm_ups if number else warm_ups[-1:], is_spare=number > 0)

    def send(self, job: Job) -> None:
        """A model can be gigabytes, and the worker has the sources that it was forked with."""
        task = job.task
        if isinstance(task, OutlineTask) and task.source is self._sources.get(task.path):
            self.worker.send((replace(job, task=task._replace(source=b"")), True))
        else:
            self.worker.send((job, False))

    def fileno(self) -> int:
        return self.worker.fileno()


class Pool:
    def __init__(self, size: int, plan: Plan, store: Store, timeout: int) -> None:
        self._plan, self._store, self._timeout = plan, store, timeout
        # A worker that is killed cannot remove its temporary files, nor its C compiler's.
        self._scratch = Scratch()
        self._unused = list(range(min(size, _MOST_WORKERS)))
        self._idle: deque[_Lane] = deque()
        self._busy: dict[_Lane, tuple[Job, float]] = {}

    @property
    def has_room(self) -> bool:
        return bool(self._idle or self._unused)

    @property
    def running(self) -> int:
        return len(self._busy)

    def start(self, job: Job) -> None:
        if not self._idle:
            self._fork()
        lane = self._idle.popleft()
        self._busy[lane] = job, time.perf_counter()
        lane.send(job)
        if self._unused and not self._idle:  # a spare warms up for the job that follows this one
            self._fork()

    def wait(self, seconds: float, or_for: Sequence[int] = ()) -> list[Finished]:
        """The jobs that finish first; none after `seconds`, or once one `or_for` can be read."""
        poll = select.poll()
        for descriptor in or_for:
            poll.register(descriptor, select.POLLIN)
        for lane in self._busy:
            poll.register(lane, select.POLLIN)
        ready = {descriptor for descriptor, _ in poll.poll(seconds * 1000)}
        long_ago = time.perf_counter() - self._timeout - _GRACE_SECONDS
        for lane, (_, started) in self._busy.items():
            if started < long_ago and lane.fileno() not in ready:
                lane.worker.expire()
        return [self._finish(lane) for lane in list(self._busy) if lane.fileno() in ready]

    def close(self, *, wait: bool = False) -> None:
        """Unmapping LLVM takes a while, so only a driver that lives on should `wait` for it."""
        for lane in self._busy:
            lane.worker.close()
        for lane in self._idle:
            lane.worker.close(wait=wait)
        for lane in (*self._busy, *self._idle):
            lane.whereabouts.close()
        self._scratch.cleanup()

    def _fork(self) -> None:
        number, scratch = self._unused.pop(0), self._scratch.name
        self._idle.append(_Lane(number, self._plan, self._store, self._timeout, scratch))

    def _finish(self, lane: _Lane) -> Finished:
        outcome = lane.worker.receive()
        job, started = self._busy.pop(lane)
        output = lane.worker.take_output()
        if isinstance(outcome, Death):
            outcome, output = self._obituary(lane, job, outcome, output), ""
            lane.worker.close()
            lane.whereabouts.close()
            self._unused.append(lane.number)
        else:
            self._idle.append(lane)
        return Finished(job, outcome, lane.number, time.perf_counter() - started, output)

    def _obituary(self, lane: _Lane, job: Job, death: Death, output: str) -> Outcome:
        stage, step, plugin, *_ = moment = lane.whereabouts.read()
        who = f"the step {step} of {plugin}" if plugin else "the compiler"
        diagnostic = Diagnostic(
            "error",
            f"{who} {death} on this code",
            notes=tuple(line[:400] for line in output.splitlines()[-8:] if line.strip()),
            stage=stage or None,
            step=step or None,
        )
        request = self._plan.catalog.request
        diagnostic = with_reproducer(diagnostic, job, moment, output, request, self._store)
        return Outcome(None, (diagnostic,), {})
