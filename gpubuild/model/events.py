"""What happens during a command."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from gpubuild.model.diagnostics import Diagnostic

DOES_NOT_BUILD = "it does not build"
"""How the `detail` of such a test starts."""


class JobQueued(NamedTuple):
    """A job is needed. Its name is a verb and then its subject, like `outline src/a.mlir`."""

    job: str


class JobStarted(NamedTuple):
    """The cache lacks a job's result, for the `reason` that `--explain` prints."""

    job: str
    reason: str


class JobFinished(NamedTuple):
    """A job has run, or has come from the cache."""

    job: str
    status: str
    """`ran`, `cached` or `failed`."""
    kernels: tuple[str, ...] = ()
    seconds: float = 0.0
    worker: int = 0
    output: str = ""
    """What its steps printed."""
    where: str = ""
    """The shared cache that had it. With an executor, the worker that ran it or `this machine`."""


class Tick(NamedTuple):
    """Time has passed while jobs run."""


class ArtifactReady(NamedTuple):
    """An artifact is up to date. `path` starts at the current folder, and `size` is in bytes."""

    name: str
    path: str
    size: int
    kernels: int
    targets: tuple[str, ...]
    changed: bool


class BuildFinished(NamedTuple):
    """The last event of a build. With nothing to do, `cached` equals `jobs`."""

    profile: str
    succeeded: bool
    seconds: float
    jobs: int
    cached: int


class TestFinished(NamedTuple):
    """One file of `gpubuild test` has run. `detail` says why it failed."""

    name: str
    status: str
    """`passed` or `failed`."""
    seconds: float
    detail: str


class Notice(NamedTuple):
    """A step of a command that is no build: `Running`, `Created`, `Removed`."""

    verb: str
    subject: str


class Row(NamedTuple):
    """Part of what a command was asked for. Without JSON, it prints a table instead."""

    kind: str
    fields: dict[str, Any]


class Output(NamedTuple):
    """A line that a plugin or a program printed, where only JSON lines may go."""

    text: str


class Watching(NamedTuple):
    """`watch` has nothing to do until a file changes."""

    status: int
    """That of the last build."""


class Finished(NamedTuple):
    """The last event of every command."""

    status: int


Event = (
    JobQueued
    | JobStarted
    | JobFinished
    | Tick
    | Diagnostic
    | ArtifactReady
    | BuildFinished
    | TestFinished
    | Notice
    | Row
    | Output
    | Watching
    | Finished
)
"""Any of the kinds below. Tell them apart with `isinstance` or `match`."""
Reporter = Callable[[Event], None]
