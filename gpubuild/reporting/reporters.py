"""All who hear a command's events."""

from __future__ import annotations

from gpubuild.model.diagnostics import BuildError, ExitStatus
from gpubuild.model.events import Event, Reporter


class Audience:
    def __init__(self, ours: list[Reporter]) -> None:
        self.ours = ours
        self.plugins: list[Reporter] | None = None
        """None until the command's first build has asked the plugins for theirs."""
        self.status = ExitStatus.DONE
        """A reporter that raises fails the command, which goes on without it."""

    def __call__(self, event: Event) -> None:
        for reporter in self.ours:
            reporter(event)
        for reporter in self.plugins or ():
            try:
                reporter(event)
            except BuildError as error:
                self.status = error.status
                self(error.diagnostic)
