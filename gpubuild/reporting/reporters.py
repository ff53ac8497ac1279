"""The reporters of one command, as one."""

from __future__ import annotations

from gpubuild.model.diagnostics import BuildError, ExitStatus
from gpubuild.model.events import Event, Reporter


class Reporters:
    def __init__(self, ours: list[Reporter], plugins: list[Reporter] | None = None) -> None:
        self.ours = ours
        self.plugins = plugins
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
