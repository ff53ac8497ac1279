"""The reporters of one command, as one."""

from __future__ import annotations

from gpubuild.model.diagnostics import BuildError, Diagnostic, ExitStatus
from gpubuild.model.events import Event, Notice, Reporter, Watching


class Reporters:
    def __init__(self, ours: list[Reporter], plugins: list[Reporter] | None = None) -> None:
        self.ours = ours
        self.plugins = plugins
        """None until the command's first build has asked the plugins for theirs."""
        self.status = ExitStatus.DONE
        """A reporter that raises fails the command, which goes on without it."""
        self.warnings: list[Diagnostic] = []
        self._notes: list[Notice] = []

    def __call__(self, event: Event) -> None:
        if self._is_repeat(event):
            return
        for reporter in self.ours:
            reporter(event)
        for reporter in self.plugins or ():
            try:
                reporter(event)
            except BuildError as error:
                self.status = error.status
                self(error.diagnostic)

    def _is_repeat(self, event: Event) -> bool:
        """A command may build or call many times, and says each warning and note once."""
        if isinstance(event, Watching):
            self.warnings, self._notes = [], []
        elif isinstance(event, Diagnostic) and event.severity == "warning":
            if event in self.warnings:
                return True
            self.warnings.append(event)
        elif isinstance(event, Notice) and event.verb in ("Note", "Counting"):
            if event in self._notes:
                return True
            self._notes.append(event)
        return False
