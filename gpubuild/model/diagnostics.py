"""What went wrong, where, and what to do about it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import field, replace
from enum import IntEnum
from typing import Any, Literal

from gpubuild.model.values import frozen

_ORIGIN = "gpubuild.origin"
_LONGEST_MESSAGE = 600


class ExitStatus(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    MISSING = 3
    BUG = 70


@frozen
class Position:
    """A place in a file. A line or column of 0 is unknown."""

    path: str
    line: int = 0
    column: int = 0
    origin: Position | None = field(default=None, compare=False, repr=False)
    """Where the source itself says that this code came from, with a `loc(…)`."""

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
        position = next(filter(None, map(position_of, location.locations)), None)
        origin = position_of(origin_of(location))
        return replace(position, origin=origin) if position and origin != position else position
    return None


def message_of(diagnostic: Any) -> str:
    """What one of MLIR's diagnostics says, as one line that is not too long."""
    try:
        text = " ".join(str(diagnostic.message).split())
    except (RuntimeError, UnicodeError):
        return "MLIR's message about this is not valid UTF-8"
    return text if len(text) <= _LONGEST_MESSAGE else text[:_LONGEST_MESSAGE] + "…"


def with_origin(own: Any, origin: Any) -> Any:
    """A location that diagnostics give as `own`, with `origin` in a note."""
    if position_of(origin) is None and not origin.is_a_name():
        return own
    return type(own).fused([own, type(own).name(_ORIGIN, origin)])


def origin_of(location: Any) -> Any:
    """The location that `with_origin` put into this one, or None."""
    while location.is_a_callsite():
        location = location.callee
    parts = location.locations if location.is_a_fused() else ()
    return next((p.child_loc for p in parts if p.is_a_name() and p.name_str == _ORIGIN), None)


@frozen
class Diagnostic:
    """An error or a warning."""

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

    def __post_init__(self) -> None:
        if self.position is not None and (origin := self.position.origin) is not None:
            object.__setattr__(self, "position", replace(self.position, origin=None))
            object.__setattr__(self, "notes", (*self.notes, f"{origin}: generated from here"))


class BuildError(Exception):
    """The user's program cannot be built. `at` is an operation, value, location or Position.

    `help` says what to do. With no `at`, the error is at the kernel named `kernel`.
    """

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
