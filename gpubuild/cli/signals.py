"""Signals that end a command."""

from __future__ import annotations

import signal
from typing import NoReturn


def unwind_on_termination() -> None:
    """As for Ctrl-C, which ends our processes and removes our temporary files."""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
            signal.signal(ending, _interrupt)


def status_after(interrupt: KeyboardInterrupt) -> int:
    return 128 + int(interrupt.args[0] if interrupt.args else signal.SIGINT)


def _interrupt(number: int, _: object) -> NoReturn:
    raise KeyboardInterrupt(number)
