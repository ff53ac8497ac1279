"""What went wrong, where, and what to do about it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal


class ExitStatus(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    MISSING = 3
    BUG = 70
    INTERRUPTED = 130


@dataclass(frozen=True)
class Position:
    """A place in a file. A line or column of 0 is unknown."""

    path: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{max(self.column, 1)}" if self.line else self.path


def position_of(at: Any) -> Position | None:
    """The position of an MLIR operation, value or location. A Position or None stays as it is."""
    if at is None or isinstance(at, Position):
        return at
    location = getattr(at, "location", at)
    if location.is_a_file():
        return Position(location.filename, location.start_line, location.start_col)
    if location.is_a_name():
        return position_of(location.child_loc)
    if location.is_a_callsite():
        return position_of(location.callee) or position_of(location.caller)
    if location.is_a_fused():
        return next(filter(None, map(position_of, location.locations)), None)
    return None


@dataclass(frozen=True)
class Diagnostic:
    severity: Literal["error", "warning"]
    message: str
    position: Position | None = None
    help: str | None = None
    notes: tuple[str, ...] = ()
    stage: str | None = None
    step: str | None = None
    kernel: str | None = None
    """The kernel that it is about, whose position stands in for a missing one."""
    status: ExitStatus = ExitStatus.FAILED


class BuildError(Exception):
    """The user's program cannot be built. `at` is an operation, value, location or Position."""

    status = ExitStatus.FAILED

    def __init__(
        self,
        message: str,
        *,
        at: Any = None,
        help: str | None = None,
        notes: Iterable[str] = (),
        kernel: str | None = None,
    ) -> None:
        super().__init__(message)
        self.diagnostic = Diagnostic(
            "error", message, position_of(at), help, tuple(notes), kernel=kernel, status=self.status
        )


class UsageError(BuildError):
    """The command line or the manifest is wrong."""

    status = ExitStatus.USAGE


class MissingError(BuildError):
    """A tool or a device is missing."""

    status = ExitStatus.MISSING


def suggest(word: str, known: Iterable[str]) -> str:
    """Help for a name that is not among `known`: the nearest one, or else the choices."""
    import difflib  # only a failing command pays for it

    choices = list(dict.fromkeys(known))
    if nearest := difflib.get_close_matches(word, choices, n=1):
        return f"did you mean `{nearest[0]}`?"
    if not choices:
        return "there are none to choose from"
    return "choose from " + ", ".join(choices[:40]) + (", …" if len(choices) > 40 else "")
