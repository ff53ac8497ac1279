"""What jobs leave besides their results: diagnostics, and the files that --emit keeps."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import NoReturn, TypeVar

from gpubuild.cache.dependencies import Dependencies, merge
from gpubuild.manifest.variants import merge_variants
from gpubuild.model.diagnostics import BuildError, Diagnostic, Position
from gpubuild.model.kernels import Kernel
from gpubuild.planning.coroutines import Failed, Order, current_order, outcome_of
from gpubuild.planning.jobs import CTask, HostTask, Job, OutlineTask, decode

T = TypeVar("T")


class Journal:
    """Its order is that of the graph, whichever job finishes first."""

    def __init__(
        self,
        report: Callable[[Diagnostic], None],
        locate: Callable[[Diagnostic], Diagnostic] = lambda diagnostic: diagnostic,
    ) -> None:
        """`locate` moves a diagnostic from a variant to its file."""
        self.diagnostics: list[Diagnostic] = []
        """Those that have been reported."""
        self.dependencies: Dependencies = {}
        """Those of steps, and not of the C compiler."""
        self._emitted: list[tuple[Order, object, dict[str, bytes]]] = []
        self._pending: list[tuple[Order, Diagnostic, str]] = []
        self._report, self._locate = report, locate
        self._first_jobs: dict[object, str] = {}

    @property
    def emitted(self) -> dict[str, bytes]:
        """Of two jobs that do the same with other options, the later's files stand."""
        last = {subject: files for _, subject, files in sorted(self._emitted, key=itemgetter(0))}
        return {name: data for files in last.values() for name, data in files.items()}

    @property
    def has_diagnostics(self) -> bool:
        return bool(self.diagnostics or self._pending)

    async def result(
        self,
        job: Job,
        type: type[T],
        *,
        about: Sequence[Kernel] = (),
        emit_as: str = "",
        emit_for: str = "",
        warnings: bool = True,
    ) -> T:
        """Wait for a job, and keep what it leaves. `about` are the kernels that it compiles.

        Its files are named for the source or artifact `emit_as`, and for its part `emit_for`.
        """
        data = await self.encoded_result(job, about, emit_as, emit_for, warnings=warnings)
        return decode(data, type)

    async def encoded_result(
        self,
        job: Job,
        about: Sequence[Kernel] = (),
        emit_as: str = "",
        emit_for: str = "",
        *,
        warnings: bool = True,
    ) -> bytes:
        outcome, order = await outcome_of(job), await current_order()
        if job.phases:
            merge(self.dependencies, outcome.dependencies)
        for diagnostic in outcome.diagnostics:
            if warnings or diagnostic.severity == "error":
                position = diagnostic.position or _fallback(diagnostic, job, about)
                label = job.label if about else ""
                self._pending.append((order, replace(diagnostic, position=position), label))
        if emit_as and outcome.emitted:
            files = {_name(emit_as, emit_for, end): data for end, data in outcome.emitted.items()}
            self._emitted.append((order, (emit_as, emit_for, job.phases[0].name), files))
        if outcome.result is None:
            raise Failed
        return outcome.result

    async def fail(self, error: BuildError) -> NoReturn:
        self._pending.append((await current_order(), error.diagnostic, ""))
        raise Failed

    def release(self, waiting: Collection[Order] = ()) -> None:
        """Report the diagnostics that come before all work that is still `waiting`."""
        first = min(waiting, default=None) if self._pending else None
        self._pending.sort(key=itemgetter(0))
        ready = []
        while self._pending and (first is None or self._pending[0][0] < first):
            _, diagnostic, label = self._pending[0]
            located = self._locate(diagnostic)
            if first is not None and located is not diagnostic:
                break  # other variants may yet say the same
            del self._pending[0]
            # Every target would say of a kernel what the first one said, each in its own words.
            subject = (diagnostic.position, diagnostic.severity, diagnostic.step)
            if not label or self._first_jobs.setdefault(subject, label) == label:
                ready.append(located)
        for diagnostic in merge_variants(ready):
            self.report(diagnostic)

    def report(self, diagnostic: Diagnostic) -> None:
        if (diagnostic := self._locate(diagnostic)) not in self.diagnostics:
            self.diagnostics.append(diagnostic)
            self._report(diagnostic)


def _name(owner: str, part: str, end: str) -> str:
    """The steps of a source and of its kernels share a folder, whose listing gives their order."""
    part = part and f".{part}"
    if not end.startswith("/"):
        return owner + part + end
    step, dot, suffix = end.partition(".")
    return owner + step + part + dot + suffix


def _fallback(diagnostic: Diagnostic, job: Job, about: Sequence[Kernel]) -> Position | None:
    if isinstance(job.task, HostTask):
        return Position(job.task.source)
    if isinstance(job.task, OutlineTask | CTask):
        return Position(job.task.path)
    named = [kernel for kernel in about if kernel.name == diagnostic.kernel]
    return next((kernel.position for kernel in [*named, *about]), None)
