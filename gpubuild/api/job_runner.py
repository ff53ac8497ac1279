"""A worker machine's side of an executor."""

from __future__ import annotations

import contextlib
import pickle
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection

_POLL_SECONDS = 0.2


class JobRunner:
    """Runs the jobs that an `Executor` has carried to this machine. Keep one for a worker's life.

    Threads may share it. Each job runs in another process, so one that aborts or hangs harms
    nothing here. Those processes stay warm for five minutes, and end when this one does.
    """

    def __init__(self) -> None:
        self._idle: list[_Server] = []
        self._lock = threading.Lock()

    def run(self, job: bytes, is_wanted: Callable[[], bool] = lambda: True) -> bytes:
        """The job's result, or why this machine cannot run it. It ends early unless `is_wanted`."""
        setup, work = pickle.loads(job)
        if (warm := self._take(setup)) is not None:
            with contextlib.suppress(EOFError):  # it has retired, or its code has been upgraded
                return self._ask(warm, work, is_wanted)
        try:
            return self._ask(_Server(setup), work, is_wanted)
        except EOFError:
            raise RuntimeError("gpubuild's process ended early; see the worker's log") from None

    def _take(self, setup: object) -> _Server | None:
        with self._lock:
            fitting = [server for server in self._idle if server.setup == setup]
            if not self._idle:
                return None
            self._idle.remove(server := fitting[-1] if fitting else self._idle[0])
        if fitting:
            return server
        server.close()  # so there are never more processes than jobs have run at once
        return None

    def _ask(self, server: _Server, work: bytes, is_wanted: Callable[[], bool]) -> bytes:
        try:
            reply = server.ask(work, is_wanted)
        except BaseException:
            server.close()
            raise
        with self._lock:
            self._idle.append(server)
        return reply


class _Server:
    def __init__(self, setup: object) -> None:
        self.setup, self._is_told = setup, False
        ours, theirs = socket.socketpair()
        with theirs:
            module = ["-P", "-X", "utf8", "-m", "gpubuild.remote.server"]
            self._process = subprocess.Popen(
                [sys.executable, *module], stdin=theirs.fileno(), start_new_session=True
            )
        self._channel = Connection(ours.detach())

    def ask(self, work: bytes, is_wanted: Callable[[], bool]) -> bytes:
        try:
            if not self._is_told:
                self._channel.send(self.setup)
                self._is_told = True
            self._channel.send_bytes(work)
            while not self._channel.poll(_POLL_SECONDS):
                if not is_wanted():
                    raise RuntimeError("the job is no longer wanted")
            return self._channel.recv_bytes()
        except OSError:
            raise EOFError from None

    def close(self) -> None:
        """It sees the channel close, ends its job and removes its files."""
        self._channel.close()
        try:
            self._process.wait(5)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
