"""GNU Make's jobserver: a pipe of tokens, each of which allows one job beyond the first.

It is an inherited pipe up to Make 4.3, and a named one from 4.4. An explicit `-j` overrides it.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import signal
import stat
from collections.abc import Callable, Iterator

from gpubuild.execution.signals import TERMINATION
from gpubuild.model.diagnostics import Diagnostic


class Jobserver:
    """With no `path` it has no tokens, and so allows one job at a time."""

    def __init__(self, path: str | None) -> None:
        # Our own opening of the pipe can be non-blocking without making it so for the others.
        self.descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK) if path else None
        self._held = bytearray()

    def allows(self, jobs: int) -> bool:
        """Whether that many jobs may run at once. It takes the tokens for them, and never waits."""
        while self.descriptor is not None and len(self._held) < jobs - 1:
            with _uninterrupted():
                try:
                    self._held += os.read(self.descriptor, 1)
                except BlockingIOError:
                    break
        return len(self._held) >= jobs - 1

    def keep(self, jobs: int) -> None:
        """Give back the tokens that that many jobs do not need: the same bytes that were taken."""
        while self.descriptor is not None and len(self._held) > max(jobs - 1, 0):
            with _uninterrupted():
                os.write(self.descriptor, bytes([self._held.pop()]))

    def close(self) -> None:
        with _uninterrupted():
            self.keep(0)
        if self.descriptor is not None:
            os.close(self.descriptor)
            self.descriptor = None


def find_jobserver(report: Callable[[Diagnostic], None]) -> Jobserver | None:
    """The one that MAKEFLAGS names, if it names one."""
    words = re.findall(r"(?:\\.|\S)+", os.environ.get("MAKEFLAGS", ""))
    flags = words[: words.index("--")] if "--" in words else words  # variables follow
    named = [m[1] for flag in flags if (m := re.fullmatch("--jobserver-(?:auth|fds)=(.*)", flag))]
    if not named:
        return None
    with contextlib.suppress(OSError, ValueError, OverflowError):
        return Jobserver(_pipe(re.sub(r"\\(.)", r"\1", named[-1])))
    message = "Make's jobserver is out of reach, so gpubuild runs one job at a time"
    report(Diagnostic("warning", message, help="start the recipe's line with `+`, or pass -j"))
    return Jobserver(None)


@contextlib.contextmanager
def free_jobs(most: int, jobserver: Jobserver | None) -> Iterator[int]:
    """Hold as many jobs as are free now, up to `most`."""
    if jobserver is None:
        yield most
        return
    with contextlib.closing(jobserver):
        yield next(jobs for jobs in range(most, 0, -1) if jobserver.allows(jobs))


def _pipe(name: str) -> str:
    if name.startswith("fifo:"):
        path = name.removeprefix("fifo:")
    else:
        # Make names the descriptors to recipes for which it closes them. Their numbers may then
        # stand for other files, which are hardly the two inherited ends of one pipe.
        reader, writer = map(int, name.split(","))
        for end, wrong in ((reader, os.O_WRONLY), (writer, os.O_RDONLY)):
            if not os.get_inheritable(end) or fcntl.fcntl(end, fcntl.F_GETFL) & 3 == wrong:
                raise ValueError(name)
        if not os.path.sameopenfile(reader, writer):
            raise ValueError(name)
        path = f"/proc/self/fd/{reader}"
    if not stat.S_ISFIFO(os.stat(path).st_mode):
        raise ValueError(name)
    return path


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """A token that Ctrl-C caught between the pipe and our count would be lost to the whole make."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, TERMINATION)
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
