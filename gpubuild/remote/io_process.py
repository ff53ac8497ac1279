"""The I/O process, which makes a plugin's blocking calls on threads.

The driver forks workers, so it can have no thread itself. And a process can be ended at once,
whatever it waits for.
"""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, Pipe
from typing import Any, Literal, NamedTuple

from gpubuild.api.remote import DamagedEntry, WorkerLost
from gpubuild.execution.workers import Worker
from gpubuild.model.diagnostics import BuildError, Diagnostic

_MOST_THREADS = 2048


class Fault(NamedTuple):
    kind: Literal["setup", "refusal", "damaged", "lost", "other"]
    """A `BuildError` is `setup` if the hook raised it, and `refusal` if a method did."""
    diagnostic: Diagnostic

    def error(self) -> BuildError:
        error = BuildError(self.diagnostic.message)
        error.diagnostic, error.status = self.diagnostic, self.diagnostic.status
        return error


class IOProcess:
    def __init__(self, connect: Callable[[], object]) -> None:
        """`connect` gives the object whose methods are called."""
        self._channel, theirs = Pipe()
        self._call_ids = itertools.count()

        def serve(_: None) -> None:
            self._channel.close()
            _serve(theirs, connect)

        self._worker = Worker(serve)
        theirs.close()
        self._worker.send(None)

    def fileno(self) -> int:
        return self._channel.fileno()

    def call(self, method: str, *arguments: object) -> int:
        """Returns the id that its answer will have."""
        call_id = next(self._call_ids)
        with contextlib.suppress(OSError):  # `answers` reports its death
            self._channel.send((call_id, method, arguments))
        return call_id

    def answers(self) -> Iterator[tuple[int, Any]]:
        """The results or faults that have come. It raises EOFError if the process has died."""
        try:
            while not self._channel.closed and self._channel.poll():
                yield self._channel.recv()
        except OSError:
            raise EOFError from None

    def close(self) -> None:
        self._worker.close()
        self._channel.close()


def _serve(channel: Connection[Any, Any], connect: Callable[[], object]) -> None:
    from concurrent.futures import ThreadPoolExecutor

    threads, sending = ThreadPoolExecutor(_MOST_THREADS), threading.Lock()
    connected = threads.submit(connect)

    def answer(call_id: int, method: str, arguments: tuple[object, ...]) -> None:
        try:
            value = getattr(connected.result(), method)(*arguments)
            if method == "workers":
                value = {str(name): int(slots) for name, slots in value.items()}
            elif method == "put":
                value = None
            elif not isinstance(value, bytes) and (method, value) != ("get", None):
                raise TypeError(f"`{method}` gave {type(value).__name__}, and not bytes")
        except BaseException as error:
            value = _fault(error, is_setup=connected.exception() is not None)
        with sending:
            channel.send((call_id, value))

    # This thread only reads, so the driver never waits to write.
    with contextlib.suppress(EOFError, OSError):
        while True:
            threads.submit(answer, *channel.recv())


def _fault(error: BaseException, *, is_setup: bool) -> Fault:
    if isinstance(error, BuildError):
        return Fault("setup" if is_setup else "refusal", error.diagnostic)
    if isinstance(error, DamagedEntry | WorkerLost):
        diagnostic = Diagnostic("error", str(error))
        return Fault("damaged" if isinstance(error, DamagedEntry) else "lost", diagnostic)
    return Fault("other", Diagnostic("error", f"{type(error).__name__}: {error}"))
