"""A platform's devices. Vendors' drivers start threads, so a child process asks."""

from __future__ import annotations

import signal
from contextlib import closing

from gpubuild.execution.workers import Worker
from gpubuild.model.diagnostics import MissingError
from gpubuild.model.failures import ProcessExit
from gpubuild.model.targets import Device, Platform

_SECONDS = 60
Found = tuple[tuple[Device, ...], str | None]


def probe(platform: Platform) -> Found:
    """The platform's devices, or none and the reason."""

    def ask(_: None) -> Found:
        signal.alarm(_SECONDS)
        try:
            return tuple(platform.devices()), None
        except MissingError as error:
            return (), str(error)

    with closing(Worker(ask)) as worker:
        worker.send(None)
        found = worker.receive()
    return (
        ((), f"the search for {platform.name} devices {found}")
        if isinstance(found, ProcessExit)
        else found
    )
