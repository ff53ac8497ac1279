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
from gpubuild.execution.reproducer import StepTracker, with_reproducer
from gpubuild.execution.scratch import Scratch
from gpubuild.execution.workers import Worker
from gpubuild.model.diagnostics import Diagnostic
from gpubuild.model.failures import ProcessExit
from gpubuild.planning.jobs import Job, Outcome, OutlineTask
from gpubuild.planning.plan import Plan

_GRACE_SECONDS = 3  # a worker's alarm starts only once it has warmed up
_MOST_WORKERS = 200  # each takes four of the 1024 files that a process may usually have open


class Finished(NamedTuple):
    job: Job
    outcome: Outcome
    slot: int
    seconds: float
    output: str


class _Slot:
    """A worker, and the step that it is in."""

    def __init__(self, number: int, plan: Plan, store: Store, scratch: str) -> None:
        from gpubuild.execution.tasks import TaskRunner  # imports MLIR

        self.number = number
        self.tracker = StepTracker()
        runner = TaskRunner(plan.catalog, store, self.tracker.write)

        self._sources = plan.sources

        def run(message: tuple[Job, bool]) -> Outcome:
            job, has_source = message
            if has_source and isinstance(task := job.task, OutlineTask):
                job = replace(job, task=task._replace(source=plan.sources[task.path]))
            os.environ["TMPDIR"] = tempfile.tempdir = scratch
            signal.alarm(plan.request.job_timeout)
            outcome = runner.run(job)
            signal.alarm(0)
            return outcome

        # The first worker starts on a source, so it is needed only for the last stage.
        warm_ups = plan.catalog.warm_ups(plan.platforms)
        self.worker = Worker(run, warm_ups if number else warm_ups[-1:], is_spare=number > 0)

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
    def __init__(self, size: int, plan: Plan, store: Store) -> None:
        self._plan, self._store, self._timeout = plan, store, plan.request.job_timeout
        # A worker that is killed cannot remove its temporary files, nor its C compiler's.
        self._scratch = Scratch()
        self._unused = list(range(min(size, _MOST_WORKERS)))
        self._idle: deque[_Slot] = deque()
        self._busy: dict[_Slot, tuple[Job, float]] = {}

    @property
    def has_capacity(self) -> bool:
        return bool(self._idle or self._unused)

    @property
    def running(self) -> int:
        return len(self._busy)

    def start(self, job: Job) -> None:
        if not self._idle:
            self._fork()
        slot = self._idle.popleft()
        self._busy[slot] = job, time.perf_counter()
        slot.send(job)
        if self._unused and not self._idle:  # a spare warms up for the job that follows this one
            self._fork()

    def wait(self, seconds: float, or_for: Sequence[int] = ()) -> list[Finished]:
        """The jobs that finish first; none after `seconds`, or once one `or_for` can be read."""
        poll = select.poll()
        for descriptor in or_for:
            poll.register(descriptor, select.POLLIN)
        for slot in self._busy:
            poll.register(slot, select.POLLIN)
        ready = {descriptor for descriptor, _ in poll.poll(seconds * 1000)}
        overdue = time.perf_counter() - self._timeout - _GRACE_SECONDS
        for slot, (_, started) in self._busy.items():
            if started < overdue and slot.fileno() not in ready:
                slot.worker.expire()
        return [self._finish(slot) for slot in list(self._busy) if slot.fileno() in ready]

    def close(self, *, wait: bool = False) -> None:
        """Unmapping LLVM takes a while, so only a driver that lives on should `wait` for it."""
        for slot in self._busy:
            slot.worker.close()
        for slot in self._idle:
            slot.worker.close(wait=wait)
        for slot in (*self._busy, *self._idle):
            slot.tracker.close()
        self._scratch.cleanup()

    def _fork(self) -> None:
        number, scratch = self._unused.pop(0), self._scratch.name
        self._idle.append(_Slot(number, self._plan, self._store, scratch))

    def _finish(self, slot: _Slot) -> Finished:
        outcome = slot.worker.receive()
        job, started = self._busy.pop(slot)
        output = slot.worker.take_output()
        if isinstance(outcome, ProcessExit):
            outcome, output = self._crash_outcome(slot, job, outcome, output), ""
            slot.worker.close()
            slot.tracker.close()
            self._unused.append(slot.number)
        else:
            self._idle.append(slot)
        return Finished(job, outcome, slot.number, time.perf_counter() - started, output)

    def _crash_outcome(self, slot: _Slot, job: Job, exit: ProcessExit, output: str) -> Outcome:
        stage, step, plugin, *_ = state = slot.tracker.read()
        who = f"the step {step} of {plugin}" if plugin else "the compiler"
        diagnostic = Diagnostic(
            "error",
            f"{who} {exit} on this code",
            notes=tuple(line[:400] for line in output.splitlines()[-8:] if line.strip()),
            stage=stage or None,
            step=step or None,
        )
        request = self._plan.catalog.of_project(job.project).request
        diagnostic = with_reproducer(diagnostic, job, state, output, request, self._store)
        return Outcome(None, (diagnostic,), {})
