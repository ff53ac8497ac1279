"""Signals that end a command."""

from __future__ import annotations

import signal
import sys
from typing import NoReturn

TERMINATION = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def unwind_on_termination() -> None:
    """As for Ctrl-C, which ends our processes and removes our temporary files."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _interrupt)
    sys.unraisablehook = _interrupt_again


def status_after(interrupt: KeyboardInterrupt) -> int:
    return 128 + int(interrupt.args[0] if interrupt.args else signal.SIGINT)


def _interrupt(number: int, _: object) -> NoReturn:
    raise KeyboardInterrupt(number)


def _interrupt_again(dropped: sys.UnraisableHookArgs) -> None:
    """Python drops what is raised in a finalizer or a callback, such as those of each import."""
    if not isinstance(interrupt := dropped.exc_value, KeyboardInterrupt):
        sys.__unraisablehook__(dropped)
        return
    number = status_after(interrupt) - 128
    signal.signal(signal.SIGALRM, lambda *_: _interrupt(number, None))
    signal.setitimer(signal.ITIMER_REAL, 0.01)
