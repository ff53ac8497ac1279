"""For a plugin that keeps results or runs jobs on other machines.

gpubuild calls the hook, and the object that it returns, in a process of their own, and kills that
process when the build ends or tires of waiting. So methods may block and start threads, and need no
timeouts. Many threads call them at once. The text of what they raise is shown to the user.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol

from gpubuild.api.job_runner import JobRunner

__all__ = ["DamagedEntry", "Executor", "JobRunner", "SharedCache", "WorkerLost"]


class SharedCache(Protocol):
    """Bytes under keys of 64 hexadecimal digits. If a method raises, the build goes on without it.

    gpubuild checks that what comes back is what it put under that key.
    """

    def get(self, key: str) -> bytes | None:
        """What was put under `key`, or None."""

    def put(self, key: str, data: bytes) -> None:
        """Keep `data`, in place of any other. It is called only if the user has allowed writing."""


class DamagedEntry(Exception):
    """From `SharedCache.get`: this entry is of no use, but others may be."""


class Executor(Protocol):
    """Carries jobs to workers. gpubuild chooses the worker, and checks its tools and plugins.

    A `BuildError` from either method ends the build.
    """

    def workers(self) -> Mapping[str, int]:
        """How many jobs each worker can run at once, by its name. It is asked again and again."""

    def run(self, worker: str, job: bytes) -> bytes:
        """What `JobRunner.run` gives for `job` on that worker. If it raises, others get the job."""


class WorkerLost(Exception):
    """From `Executor.run`: the worker went away. If `workers` lists it again, it is used again."""
