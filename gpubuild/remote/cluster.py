"""An executor's workers, as the scheduler sees them: like the local pool, but they come and go."""

from __future__ import annotations

import time
from collections import Counter, deque
from functools import partial
from typing import Any, NamedTuple

from gpubuild.cache.store import Store
from gpubuild.execution.pool import Finished
from gpubuild.execution.reproducer import with_reproducer
from gpubuild.loading.catalog import Catalog
from gpubuild.model.diagnostics import Diagnostic, MissingError
from gpubuild.model.events import Reporter
from gpubuild.planning.jobs import Job, Outcome, decode
from gpubuild.remote.addresses import connect, seconds_from, shown_address
from gpubuild.remote.io_process import Fault, IOProcess
from gpubuild.remote.messages import Reply, encode_job, encode_setup, is_remotable

_ADDRESS = "GPUBUILD_EXECUTOR"
_LOCALLY = f"unset {_ADDRESS} to build on this machine"
_POLL_SECONDS = 0.5
_MOST_LOSSES = 3
_MOST_JOBS = 2000


class _Sent(NamedTuple):
    job: Job
    slot: tuple[str, int]
    """A worker, and one of its slots."""
    time: float


class Cluster:
    def __init__(self, catalog: Catalog, store: Store, report: Reporter, first_slot: int) -> None:
        self._catalog, self._store, self._report = catalog, store, report
        self._name = f"the executor at {shown_address(_ADDRESS)}"
        self._timeout = seconds_from(f"{_ADDRESS}_TIMEOUT", 10)
        self._process: IOProcess | None = None
        self._setup = ("", b"")
        self._queue: deque[Job] = deque()
        self._sent: dict[int, _Sent] = {}
        self._workers: dict[str, int] = {}
        self._refused: dict[str, tuple[str, ...]] = {}
        self._warned: set[str] = set()
        self._losses: Counter[str] = Counter()
        self._first_slot, self._slots = first_slot, dict[tuple[str, int], int]()
        self._poll: int | None = None
        self._polled = self._had_worker = 0.0
        """When the workers were last asked for, and when one last could take jobs."""

    takes = staticmethod(is_remotable)

    @property
    def is_busy(self) -> bool:
        return bool(self._queue or self._sent)

    def add(self, job: Job) -> None:
        if self._process is None:
            self._setup = encode_setup(self._catalog)
            self._process = IOProcess(partial(connect, self._catalog.hooks, "executor", _ADDRESS))
        if not self.is_busy:
            self._had_worker = self._polled = time.monotonic()
            if self._poll is None and not self._workers:
                self._poll = self._process.call("workers")
        self._queue.append(job)

    def dispatch(self) -> list[Job]:
        """Send the jobs that there is room for. Returns those that go out for the first time."""
        if not self._queue or not self._process:
            return []
        taken = {sent.slot for sent in self._sent.values()}
        slots = ((name, slot) for name in self._usable() for slot in range(self._workers[name]))
        free = sorted((slot for slot in slots if slot not in taken), key=lambda slot: slot[1])
        started = []
        for slot in free[: min(len(self._queue), _MOST_JOBS - len(self._sent))]:
            job = self._queue.popleft()
            call_id = self._process.call("run", slot[0], encode_job(self._setup, job))
            self._sent[call_id] = _Sent(job, slot, time.monotonic())
            if job.key not in self._losses:
                self._losses[job.key] = 0
                started.append(job)
        return started

    def descriptors(self) -> list[int]:
        return [self._process.fileno()] if self._process and self.is_busy else []

    def collect(self) -> list[tuple[Finished, str]]:
        """The jobs that have finished, each with its worker."""
        if not self._process or not self.is_busy:
            return []
        finished = []
        try:
            for call_id, answer in self._process.answers():
                if call_id == self._poll:
                    self._take_workers(answer)
                elif (sent := self._sent.pop(call_id, None)) and (one := self._take(sent, answer)):
                    finished.append((one, sent.slot[0]))
        except EOFError:
            raise MissingError(f"the plugin for {self._name} has crashed", help=_LOCALLY) from None
        self._check_timeouts(self._process)
        return finished

    def close(self) -> None:
        if self._process:
            self._process.close()

    def _usable(self) -> list[str]:
        return [w for w, slots in self._workers.items() if slots > 0 and w not in self._refused]

    def _take_workers(self, answer: dict[str, int] | Fault) -> None:
        if isinstance(answer, Fault):
            if answer.kind == "setup":
                raise answer.error()
            message = f"cannot use {self._name}: {answer.diagnostic.message}"
            raise MissingError(message, help=answer.diagnostic.help or _LOCALLY)
        self._workers, self._poll, self._polled = answer, None, time.monotonic()

    def _take(self, sent: _Sent, answer: bytes | Fault) -> Finished | None:
        if not isinstance(answer, Fault):
            # Another version's reply may have other fields.
            refusal = tuple(decode(answer, list[Any])[0])
            if not refusal:
                return self._finished(sent, decode(answer, Reply))
        elif answer.kind == "lost":
            self._lose(sent, "was lost")
            return None
        elif answer.kind == "refusal":
            self._take_workers(answer)
        else:
            refusal = (answer.diagnostic.message,)
        self._refused.setdefault(sent.slot[0], refusal)
        self._queue.appendleft(sent.job)
        return None

    def _finished(self, sent: _Sent, reply: Reply) -> Finished:
        assert reply.outcome
        diagnostics = list(reply.outcome.diagnostics)
        if reply.failure:
            index, state, log = reply.failure
            if state.file not in ("", "before.txt", "before.mlir"):
                state = state._replace(file="")
            diagnostics[index] = with_reproducer(
                diagnostics[index], sent.job, state, log, self._catalog.request, self._store
            )
        outcome: Outcome = reply.outcome._replace(diagnostics=tuple(diagnostics))
        slot = self._first_slot + self._slots.setdefault(sent.slot, len(self._slots))
        self._warn_of_refusals()
        return Finished(sent.job, outcome, slot, time.monotonic() - sent.time, reply.output)

    def _lose(self, sent: _Sent, how: str) -> None:
        job, worker = sent.job, sent.slot[0]
        self._losses[job.key] += 1
        if self._losses[job.key] == _MOST_LOSSES:
            message = f"{self._name} has lost {_MOST_LOSSES} workers that were to {job.label}"
            raise MissingError(message, help=_LOCALLY)
        self._workers.pop(worker, None)
        self._queue.appendleft(job)
        self._warn(worker, f"the worker {worker} {how}, so its jobs run again")

    def _warn_of_refusals(self) -> None:
        """Only once another worker has served: if none can, one error says it all."""
        for worker, reasons in self._refused.items():
            self._warn(worker, f"the worker {worker} differs, and gets no jobs", reasons)

    def _warn(self, worker: str, message: str, notes: tuple[str, ...] = ()) -> None:
        if worker not in self._warned:
            self._warned.add(worker)
            self._report(Diagnostic("warning", message, notes=notes))

    def _check_timeouts(self, process: IOProcess) -> None:
        now, help = time.monotonic(), f"{_ADDRESS}_TIMEOUT waits longer; {_LOCALLY}"
        if self._poll is None and now - self._polled > _POLL_SECONDS:
            self._poll, self._polled = process.call("workers"), now
        if self._poll is not None and now - self._polled > self._timeout:
            raise MissingError(f"{self._name} has not answered in {self._timeout:g} s", help=help)
        # A worker ends an overdue job itself, but it may first have had another build's to do.
        longest = 2 * self._catalog.request.job_timeout + self._timeout
        for call_id, sent in list(self._sent.items()):
            if now - sent.time > longest:
                self._refused[sent.slot[0]] = (f"it has not answered in {longest:g} s",)
                self._lose(self._sent.pop(call_id), "does not answer")
        if self._usable() or self._sent or not self._queue:
            self._had_worker = now
            return
        is_late = now - self._had_worker > self._timeout
        if is_late and not self._refused and self._poll is None:
            raise MissingError(f"{self._name} has had no worker for {self._timeout:g} s", help=help)
        if self._refused and (is_late or not any(self._losses.values())):  # a lost one may return
            notes = [f"{name}: {why}" for name, reasons in self._refused.items() for why in reasons]
            raise MissingError(
                f"{self._name} has no worker with this machine's tools and plugins",
                notes=notes[:20],
                help=f"install the same versions on both, or {_LOCALLY}",
            )
