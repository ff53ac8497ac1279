"""How a step or a process fails when the user's source is not at fault."""

from __future__ import annotations

import signal
from typing import NamedTuple


class StepFailure(Exception):
    """`what` completes "the step X of Y …". `log` goes into the reproducer."""

    def __init__(self, what: str, notes: tuple[str, ...] = (), log: str = "") -> None:
        self.what, self.notes, self.log = what, notes, log


class ProcessExit(NamedTuple):
    """How a process ended in the middle of its work."""

    status: int
    """An exit status, or minus the number of a signal."""

    def __str__(self) -> str:
        if self.status == -signal.SIGALRM:
            return "ran out of time"
        if self.status == -signal.SIGKILL:
            return "was killed, perhaps for lack of memory"
        if self.status < 0:
            return f"crashed ({signal.Signals(-self.status).name})"
        return f"exited with status {self.status}"
