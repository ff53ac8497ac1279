"""What a build has made."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from gpubuild.engine.records import Record
from gpubuild.manifest.request import Request
from gpubuild.model.diagnostics import Diagnostic, ExitStatus
from gpubuild.model.events import ArtifactReady
from gpubuild.reporting.text import count

if TYPE_CHECKING:  # a recorded build does not import it
    from gpubuild.model.kernels import BuiltKernel


class Built(NamedTuple):
    record: Record
    contents: Callable[[str], bytes | None]
    """Gives what a digest in the record stands for."""
    sources: Mapping[str, str]
    """The digest of each source, as it was read."""

    @property
    def status(self) -> ExitStatus:
        errors = (d.status for d in self.record.diagnostics if d.severity == "error")
        return max(errors, default=ExitStatus.DONE)

    def output(self, index: int, role: str) -> bytes:
        """One of a goal's outputs; empty if it has none, or has failed."""
        name = (self.record.outputs[index] or {}).get(role)
        return (name and self.contents(name)) or b""

    def kernels(self, index: int) -> tuple[BuiltKernel, ...]:
        from gpubuild.model.kernels import BuiltKernel
        from gpubuild.planning.jobs import decode

        data = self.output(index, "kernels")
        return decode(data, tuple[BuiltKernel, ...]) if data else ()

    def identity(self, index: int) -> tuple[str | None, ...]:
        """Equal for two goals that run alike."""
        outputs = self.record.outputs[index] or {}
        return outputs.get("binary"), outputs.get("weights")

    def of_goal(self, index: int) -> Built:
        """As if that goal had been built alone."""
        names = ("outputs", "kernel_counts", "targets")
        own: dict[str, Any] = {name: [getattr(self.record, name)[index]] for name in names}
        return self._replace(record=self.record._replace(**own))

    def failed_by(self, error: Diagnostic) -> Built:
        """With no file to write, or Make would take it for good. `inspect` keeps its figures."""
        outputs = [
            {role: name for role, name in made.items() if role in ("kernels", "routes")}
            if made
            else None
            for made in self.record.outputs
        ]
        diagnostics = [*self.record.diagnostics, error]
        return self._replace(record=self.record._replace(outputs=outputs, diagnostics=diagnostics))

    def announcement(self, request: Request, index: int, *, changed: bool) -> ArtifactReady:
        """That a goal's binary is in place."""
        goal, record = request.goals[index], self.record
        path, data = goal.files["binary"], self.output(index, "binary")
        shown = os.path.relpath(path) if path.is_relative_to(request.root) else str(path)
        kernels, targets = record.kernel_counts[index], tuple(record.targets[index])
        return ArtifactReady(goal.name, shown, len(data), kernels, targets, changed)


def warnings_denied(diagnostics: Iterable[Diagnostic]) -> Diagnostic | None:
    """The error that `--deny-warnings` makes of these."""
    number = sum(one.severity == "warning" for one in diagnostics)
    message = f"--deny-warnings fails the command on {count(number, 'warning')}"
    return Diagnostic("error", message) if number else None
