"""The shared cache, as the scheduler sees it: it never blocks, and its faults are misses.

It holds no result of over 250 MiB, nor one that depends on files of this machine: the user's C and
C++, and a link with C++, `link-flags` or a library that the linker finds by name.
"""

from __future__ import annotations

import os
import select
import time
from collections import deque
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

from gpubuild.cache.store import Store, digest
from gpubuild.loading.hooks import Hooks
from gpubuild.model.diagnostics import Diagnostic, UsageError
from gpubuild.model.events import Reporter, Tick
from gpubuild.planning.coroutines import Batch
from gpubuild.planning.jobs import CTask, Job, LinkTask
from gpubuild.remote.addresses import connect, seconds_from, shown_address
from gpubuild.remote.io_process import Fault, IOProcess
from gpubuild.toolchain.cc import cc_command

_ADDRESS = "GPUBUILD_SHARED_CACHE"
_AT_ONCE = 32
_PROMPT_SECONDS = 0.25  # waits for younger requests are free, or no large build could use the cache
_TICK_SECONDS = 0.1
_BATCH_SECONDS = 0.5
_LARGEST = 250 << 20


class _Request(NamedTuple):
    key: str
    data: bytes | None
    """What to put; None to get."""
    then: Callable[[bytes | None], None]


class SharedCacheClient:
    def __init__(
        self, hooks: Hooks, store: Store, report: Reporter, changed_code: Callable[[], object]
    ) -> None:
        """`changed_code` is true once a tool or a plugin is no longer what the keys say."""
        self._changed_code, self._checked = changed_code, time.monotonic()
        self._unverified: list[_Request] = []
        self._hooks, self._store, self._report = hooks, store, report
        self.name = shown_address(_ADDRESS)
        self._writes = _is_on(f"{_ADDRESS}_WRITE")
        self._timeout = seconds_from(f"{_ADDRESS}_TIMEOUT", 5)
        self._waited = 0.0
        self._process: IOProcess | None = None
        self._queue: deque[_Request] = deque()
        self._sent: dict[int, tuple[_Request, float]] = {}
        self._is_dropped = False
        self._damaged: list[str] = []
        self.lookups = 0
        """Those that are still to be answered."""

    def look_up(self, wanted: Job | Batch, then: Callable[[bytes | None], None]) -> None:
        if self._is_dropped or (key := self._key(wanted)) is None:
            return then(None)
        self.lookups += 1
        self._queue.appendleft(_Request(key, None, then))
        return self._send()

    def upload(self, made: Job | Batch, data: bytes, *, is_new: bool) -> None:
        """A result that `is_new` has just been made. An older one is put only once."""
        if not self._writes or self._is_dropped or (key := self._key(made)) is None:
            return
        if len(data) <= _LARGEST and (
            is_new or self._store.recall(self._uploaded_key(key)) is None
        ):
            self._unverified.append(_Request(key, _checksum(key, data) + data, lambda _: None))
        if time.monotonic() - self._checked > _BATCH_SECONDS:
            self._release()

    def descriptors(self) -> list[int]:
        return [self._process.fileno()] if self._process and self._sent else []

    def collect(self, idled: float) -> None:
        """Take the answers that have come, after a wait that has left cores `idled` seconds."""
        if not self._process or not self._sent:
            return
        oldest = time.monotonic() - next(iter(self._sent.values()))[1]
        self._waited += max(0.0, min(idled, oldest - _PROMPT_SECONDS))
        try:
            for call_id, answer in self._process.answers():
                self._take(self._sent.pop(call_id)[0], answer)
        except EOFError:
            self._drop("its plugin has crashed")
        if self._sent and self._waited > self._timeout:
            help = f"{_ADDRESS}_TIMEOUT allows more"
            self._drop(f"the build has waited {self._timeout:g} s for it", help)
        self._send()

    def finish(self) -> None:
        """Wait for the uploads."""
        self._release()
        while descriptors := self.descriptors():
            began, poll = time.monotonic(), select.poll()
            poll.register(descriptors[0], select.POLLIN)
            poll.poll(_TICK_SECONDS * 1000)
            self.collect(time.monotonic() - began)
            self._report(Tick())
        if self._damaged and not self._is_dropped:
            message = f"the shared cache at {self.name} has damaged entries, which were not used"
            notes = (f"{len(self._damaged)} in all; the first: {self._damaged[0]}",)
            help = None if self._writes else "a build that may write to it replaces them"
            self._report(Diagnostic("warning", message, notes=notes, help=help))

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.close()

    @cached_property
    def _machine(self) -> str:
        """With `-march=native`, one compiler makes other code on each machine."""
        return os.uname().nodename if any(w.endswith("=native") for w in cc_command()) else ""

    def _key(self, of: Job | Batch) -> str | None:
        """None if the result depends on files of this machine that no key names."""
        task = of.task if isinstance(of, Job) else None
        links = task.user_code if isinstance(task, LinkTask) else None
        if isinstance(task, CTask) or (links and (links.link_flags or links.has_cxx)):
            return None
        return digest(ascii(("gpubuild", of.key, self._machine)).encode())

    def _uploaded_key(self, key: str) -> str:
        """The local key that says that the shared cache has had this one."""
        return digest(ascii(("shared", os.environ[_ADDRESS], key)).encode())

    def _release(self) -> None:
        """An upload cannot be taken back, so it waits for proof that the right code has made it."""
        held, self._unverified, self._checked = self._unverified, [], time.monotonic()
        if held and self._changed_code():
            self._writes = False
        elif not self._is_dropped:
            self._queue += held
            self._send()

    def _send(self) -> None:
        while self._queue and len(self._sent) < _AT_ONCE:
            if self._process is None:
                self._process = IOProcess(partial(connect, self._hooks, "shared-cache", _ADDRESS))
            key, data, _ = request = self._queue.popleft()
            call = ("get", key) if data is None else ("put", key, data)
            self._sent[self._process.call(*call)] = request, time.monotonic()

    def _take(self, request: _Request, answer: bytes | Fault | None) -> None:
        found = None
        if isinstance(answer, Fault):
            if answer.kind == "setup":
                raise answer.error()
            if answer.kind == "damaged":
                self._damaged.append(answer.diagnostic.message)
            else:
                self._drop(answer.diagnostic.message, answer.diagnostic.help)
        elif answer is not None:
            checksum, data = answer[:64], answer[64:]
            if checksum == _checksum(request.key, data):
                found = data
            else:
                self._damaged.append(f"the entry {request.key} is not what was put there")
        if self._writes and (found is not None or (request.data is not None and answer is None)):
            self._store.remember(self._uploaded_key(request.key), b"")
        self.lookups -= request.data is None
        request.then(found)

    def _drop(self, reason: str, help: str | None = None) -> None:
        if self._is_dropped:
            return
        self._is_dropped = True
        self.close()
        message = f"going on without the shared cache at {self.name}: {reason}"
        self._report(Diagnostic("warning", message, help=help))
        unanswered = [*(request for request, _ in self._sent.values()), *self._queue]
        self._sent.clear()
        self._queue.clear()
        for request in unanswered:
            self.lookups -= request.data is None
            request.then(None)


def _checksum(key: str, data: bytes) -> bytes:
    """It binds a result to its key, so that a sound entry in the wrong place is refused too."""
    return digest(f"{key} {digest(data)}".encode()).encode()


def _is_on(variable: str) -> bool:
    value = os.environ.get(variable, "").strip().lower()
    if value not in ("", "0", "false", "1", "true"):
        raise UsageError(f"${variable} must be 1 or true, or 0 or false")
    return value in ("1", "true")
