"""Forked processes that may die without taking the driver with them."""

from __future__ import annotations

import contextlib
import fcntl
import gc
import os
import pickle
import select
import signal
import socket
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from gpubuild.execution.heap import prepare_heap
from gpubuild.execution.signals import TERMINATION
from gpubuild.model.failures import ProcessExit

In = TypeVar("In")
Out = TypeVar("Out")


class Worker(Generic[In, Out]):
    """Calls one function in a child process. Fork it only while the driver has no threads."""

    def __init__(
        self,
        function: Callable[[In], Out],
        warm_ups: Sequence[Callable[[], None]] = (),
        *,
        is_spare: bool = False,
    ) -> None:
        """It runs `warm_ups` while no call waits. Only a spare does so before its first call."""
        self._is_spare = is_spare
        self._socket, theirs = socket.socketpair()
        self._is_overdue = False
        self._log = os.memfd_create("gpubuild-worker")
        parent_pipe, self._parent_pipe = os.pipe()
        sys.stdout.flush()
        sys.stderr.flush()
        # A child that Ctrl-C reached before `_serve` would unwind as a second driver.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, ())
        try:
            signal.pthread_sigmask(signal.SIG_BLOCK, TERMINATION)
            self._pid: int | None = os.fork()
            if self._pid == 0:
                self._serve(function, list(warm_ups), theirs, parent_pipe)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        os.close(parent_pipe)
        with contextlib.suppress(OSError):
            os.setpgid(self._pid, self._pid)
        theirs.close()
        self._stream = self._socket.makefile("rwb")

    def fileno(self) -> int:
        return self._socket.fileno()

    def send(self, argument: In) -> None:
        with contextlib.suppress(OSError):  # `receive` reports its death
            pickle.dump(argument, self._stream)
            self._stream.flush()

    def receive(self) -> Out | ProcessExit:
        try:
            result: Out = pickle.load(self._stream)
        except (EOFError, OSError, pickle.UnpicklingError):
            status = self._reap()
            return ProcessExit(-signal.SIGALRM if self._is_overdue else status)
        return result

    def expire(self) -> None:
        """End one that has outlived its own alarm, by ignoring it or by being stopped."""
        self._is_overdue = True
        if self._pid:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._pid, signal.SIGKILL)

    def take_output(self) -> str:
        """What it has printed since this was last called."""
        output = os.pread(self._log, os.fstat(self._log).st_size, 0)
        os.ftruncate(self._log, 0)
        os.lseek(self._log, 0, os.SEEK_SET)
        return output.decode(errors="replace")

    def close(self, *, wait: bool = True) -> None:
        """End it, and the programs that it has started."""
        if self._pid is not None:
            self._reap(wait=wait)
        with contextlib.suppress(OSError):
            self._stream.close()
        self._socket.close()
        os.close(self._log)
        os.close(self._parent_pipe)

    def _reap(self, *, wait: bool = True) -> int:
        pid, self._pid = self._pid, None
        assert pid
        # Its teardown must not take the core from the driver's last steps. With SCHED_IDLE it
        # would keep its memory and the caller's pipes for as long as the machine is busy.
        if not wait:
            with contextlib.suppress(OSError):
                os.sched_setscheduler(pid, os.SCHED_BATCH, os.sched_param(0))
        with contextlib.suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)  # one that is already dying keeps its own status
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0 if wait else os.WNOHANG)[1])

    def _serve(
        self,
        function: Callable[[Any], Any],
        warm_ups: list[Callable[[], None]],
        channel: socket.socket,
        parent_pipe: int,
    ) -> None:
        status = 1
        try:
            os.setpgid(0, 0)  # Ctrl-C reaches the driver alone, which then ends the whole group
            _die_with_parent(parent_pipe)
            os.close(self._parent_pipe)
            self._socket.close()
            # A child of ours that kept the channel open would hide our death from the driver.
            os.register_at_fork(after_in_child=lambda: os.dup2(0, channel.fileno()))
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            for descriptor in (1, 2):
                os.dup2(self._log, descriptor)
            sys.stdout = sys.stderr = open(2, "w", 1, errors="backslashreplace")  # noqa: SIM115
            for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGALRM):
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [*TERMINATION, signal.SIGALRM])
            # When memory runs out, the kernel must spare the driver, which will report it.
            with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "wb", 0) as score:
                score.write(b"1000")
            gc.freeze()  # or each collection would touch, and so copy, all of the driver's pages
            gc.enable()
            prepare_heap()
            stream = channel.makefile("rwb")
            if not self._is_spare:
                select.select([channel], [], [])
            while True:
                while warm_ups and not select.select([channel], [], [], 0)[0]:
                    with contextlib.suppress(Exception):  # the job that needs it will say why
                        warm_ups.pop(0)()
                if not stream.peek(1):
                    break
                pickle.dump(function(pickle.load(stream)), stream)
                stream.flush()
            status = 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)


def _die_with_parent(parent_pipe: int) -> None:
    """Have the kernel kill our process group once the pipe's other end closes, as with the driver.

    PR_SET_PDEATHSIG would spare the compilers that we have started. Younger workers hold that end
    too, so they go first.
    """
    fcntl.fcntl(parent_pipe, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(parent_pipe, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(parent_pipe, fcntl.F_SETFL, os.O_ASYNC)
