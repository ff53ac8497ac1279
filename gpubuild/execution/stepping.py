"""Runs steps on a unit, and turns whatever goes wrong in them into diagnostics."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from mlir import ir
from mlir._mlir_libs import _mlir as _cext

from gpubuild.cache.store import Store, digest
from gpubuild.execution.reproducer import with_reproducer
from gpubuild.loading.catalog import Catalog
from gpubuild.model.diagnostics import BuildError, Diagnostic, ExitStatus, message_of, position_of
from gpubuild.model.options import instantiate
from gpubuild.model.stages import PHASES
from gpubuild.model.steps import Step
from gpubuild.model.units import ModuleUnit, Unit
from gpubuild.planning.jobs import Job, Phase

# Others load when the parser, a pass or `rewrite.create` needs them. Loading all takes 15 ms a job.
_PRELOADED_DIALECTS = ("arith", "cf", "func", "gpu", "memref", "scf")
_DIALECT_PACKAGES = tuple(_cext.globals.dialect_search_modules)


class Stopped(Exception):
    """The job has failed, and its diagnostics say why."""


class Stepper:
    """The steps of one job."""

    def __init__(
        self, job: Job, catalog: Catalog, store: Store, announce: Callable[[str, str], None]
    ) -> None:
        self._job, self._catalog, self._store, self._announce = job, catalog, store, announce
        self._heard: list[Diagnostic] = []
        self.diagnostics: list[Diagnostic] = []

    @contextmanager
    def mlir(self) -> Iterator[None]:
        """A new context for each job, so that no result depends on the jobs before it."""
        context = ir.Context(load_on_create_dialects=[])
        context.enable_multithreading(False)
        context.emit_error_diagnostics = True
        for name in _PRELOADED_DIALECTS:
            context.get_dialect_descriptor(name)
        with context, ir.Location.unknown(), context.attach_diagnostic_handler(self._hear):
            yield

    def run(self, phase: Phase, unit: Unit) -> None:
        stage = PHASES[phase.name][0]
        steps = [step for step in self._catalog.steps[phase.name] if step.name in phase.steps]
        unit.cached = self._cached
        for step in steps:
            ours = self._catalog.is_builtin(step.plugin)
            self._announce(stage, step.name)
            # Unless told not to, the bindings import a dialect's classes on meeting one of its ops.
            _cext.globals.dialect_search_modules = [] if ours else list(_DIALECT_PACKAGES)
            if not ours and isinstance(unit, ModuleUnit):
                unit.module.context.load_all_available_dialects()
            self._attempt(stage, step, unit, phase)
            if isinstance(unit, ModuleUnit) and (not ours or step is steps[-1]):
                self._verify(stage, step, unit)

    def _cached(self, name: str, compute: Callable[[], bytes]) -> bytes:
        key = digest(repr((name, self._job.tools)).encode())
        if (data := self._store.recall(key)) is None:
            self._store.remember(key, data := compute())
        return data

    def _attempt(self, stage: str, step: Step, unit: Unit, phase: Phase) -> None:
        raised: list[Diagnostic] = []
        try:
            if step.options is None:
                step.run(unit)
            else:
                step.run(unit, instantiate(step.options, phase.options))
        except BuildError as error:
            raised = [error.diagnostic]
        except ir.MLIRError as error:
            if not _any_error(self._heard):
                raised = [Diagnostic("error", error.message)]
        except Exception as error:
            if isinstance(error, OSError) and self._catalog.is_builtin(step.plugin):
                raised = [Diagnostic("error", f"cannot {self._job.label}: {error}")]  # a full disk
            elif not _any_error(self._heard):  # else it is most likely the echo of that error
                raised = [self._blame(stage, step, f"raised {type(error).__name__}: {error}")]
        # A pass may print an error and still report success, so every error that is heard counts.
        found = [*self._heard, *unit.diagnostics, *raised]
        self._heard.clear()
        unit.diagnostics.clear()
        self.diagnostics += [replace(d, stage=stage, step=step.name) for d in dict.fromkeys(found)]
        if _any_error(found):
            raise Stopped

    def _verify(self, stage: str, step: Step, unit: ModuleUnit) -> None:
        try:
            unit.module.operation.verify()
        except ir.MLIRError:
            cause = next(d for d in self._heard if d.severity == "error")
            blamed = self._blame(stage, step, f"left IR that is not valid: {cause.message}")
            self.diagnostics.append(replace(blamed, position=cause.position))
            raise Stopped from None

    def _blame(self, stage: str, step: Step, what: str) -> Diagnostic:
        if self._catalog.is_builtin(step.plugin):
            message, status = f"this is a bug in gpubuild: the stage {stage} {what}", ExitStatus.BUG
        else:
            message, status = f"the step {step.name} of {step.plugin} {what}", ExitStatus.FAILED
        diagnostic = Diagnostic("error", message, stage=stage, step=step.name, status=status)
        return with_reproducer(diagnostic, self._job, traceback.format_exc(), self._store)

    def _hear(self, heard: ir.Diagnostic) -> bool:
        if heard.severity in (ir.DiagnosticSeverity.ERROR, ir.DiagnosticSeverity.WARNING):
            notes = tuple(
                f"{position}: {text}" if (position := position_of(note.location)) else text
                for note in heard.notes
                if not (text := message_of(note)).startswith("see current operation")
            )
            is_error = heard.severity == ir.DiagnosticSeverity.ERROR
            self._heard.append(
                Diagnostic(
                    "error" if is_error else "warning",
                    message_of(heard),
                    position_of(heard.location),
                    notes=notes,
                )
            )
        return True


def _any_error(diagnostics: list[Diagnostic]) -> bool:
    return any(diagnostic.severity == "error" for diagnostic in diagnostics)
