"""What happens during a command."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from gpubuild.model.diagnostics import Diagnostic


class JobQueued(NamedTuple):
    job: str


class JobStarted(NamedTuple):
    job: str
    reason: str


class JobFinished(NamedTuple):
    job: str
    status: str
    """`ran`, `cached` or `failed`."""
    kernels: tuple[str, ...] = ()
    seconds: float = 0.0
    worker: int = 0
    output: str = ""
    """What its steps printed."""


class Tick(NamedTuple):
    """Time has passed."""


class ArtifactReady(NamedTuple):
    name: str
    path: str
    size: int
    kernels: int
    targets: tuple[str, ...]
    changed: bool


class BuildFinished(NamedTuple):
    profile: str
    succeeded: bool
    seconds: float
    jobs: int
    cached: int


class TestFinished(NamedTuple):
    name: str
    status: str
    """`passed` or `failed`."""
    seconds: float
    detail: str


class Notice(NamedTuple):
    """A step of a command that is no build: `Running`, `Created`, `Removed`."""

    verb: str
    subject: str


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
)
Reporter = Callable[[Event], None]
