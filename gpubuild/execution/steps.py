"""Runs steps on a unit, and turns whatever goes wrong in them into diagnostics."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from traceback import format_exc

from mlir import ir
from mlir._mlir_libs import _mlir as _cext

from gpubuild.cache.dependencies import Dependencies, changed, merge, on_files
from gpubuild.cache.store import Store, digest
from gpubuild.execution.reproducer import StepState, with_reproducer
from gpubuild.execution.step_dumps import StepDumps, module_text
from gpubuild.loading.catalog import Catalog
from gpubuild.loading.discovery import describe_exception, raised_at
from gpubuild.model.diagnostics import BuildError, Diagnostic, ExitStatus, message_of, position_of
from gpubuild.model.failures import StepFailure
from gpubuild.model.options import instantiate, options_of
from gpubuild.model.stages import PHASES
from gpubuild.model.steps import Step
from gpubuild.model.text import LARGEST_SOURCE, read_limited
from gpubuild.model.units import Artifact, DeviceCode, Image, ModuleUnit, Source, Unit
from gpubuild.planning.jobs import Job, Phase
from gpubuild.tracing.audit import listening
from gpubuild.tracing.tracer import Tracer, plugin_tracer

# Others load when the parser, a pass or `rewrite.create` needs them. Loading all takes 15 ms a job.
_PRELOADED_DIALECTS = ("arith", "cf", "func", "gpu", "memref", "scf")
_DIALECT_PACKAGES = tuple(_cext.globals.dialect_search_modules)
_STRING = "-"  # what MLIR calls text that came from no file
_MOST_FRAMES = 5000  # a step may take several for each of the 500 levels that a source may nest
_PRODUCTS = {"module": ir.Module, "data": bytes, "code": bytes, "object": bytes}


class JobFailed(BaseException):
    """The job has failed, and its diagnostics say why. No wrapper's `except` should take this."""


class StepRunner:
    """The steps of one job."""

    def __init__(
        self, job: Job, catalog: Catalog, store: Store, track: Callable[[StepState], None] | None
    ) -> None:
        """`track` is told of each step. Without it, what a step raises is left to the caller."""
        self._job, self._catalog, self._store, self._track = job, catalog, store, track
        self._from_mlir: list[Diagnostic] = []
        self.diagnostics: list[Diagnostic] = []
        self.dependencies: Dependencies = {}
        self._tracer: Tracer | None = None
        if track:
            track(StepState())

    @contextmanager
    def mlir(self) -> Iterator[None]:
        """A new context for each job, so that no result depends on the jobs before it."""
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _MOST_FRAMES))
        context = ir.Context(load_on_create_dialects=[])
        context.enable_multithreading(False)
        context.emit_error_diagnostics = True
        for name in _PRELOADED_DIALECTS:
            context.get_dialect_descriptor(name)
        with context, ir.Location.unknown(), context.attach_diagnostic_handler(self._on_diagnostic):
            yield

    @contextmanager
    def traced(self, tracer: Tracer | None, known: Sequence[str] = ()) -> Iterator[None]:
        """Add what is read to `dependencies`, but for the `known` files, which keys have."""
        outer, self._tracer = self._tracer, tracer
        try:
            with tracer.tracing() if tracer else listening(None):
                yield
        finally:
            self._tracer = outer
            if tracer:
                document = self._catalog.request.document
                merge(self.dependencies, tracer.resolve(document.top, known, document.root))

    def read(self, path: str) -> bytes | None:
        """A file from the project's root, which becomes a dependency even if it is missing."""
        file = (root := self._catalog.request.document.top) / path
        merge(self.dependencies, on_files(root, [path]))
        data = read_limited(file, path, LARGEST_SOURCE) if os.path.isfile(file) else None
        merge(self.dependencies, on_files(root, [path]))  # an edit meanwhile makes it unstable
        return data

    def run(self, phase: Phase, unit: Unit, emitted: dict[str, bytes]) -> None:
        """What `--emit all` keeps goes into `emitted`, also if a later step fails."""
        dumps = StepDumps(phase, unit, emitted) if phase.emits_steps else None
        stage = PHASES[phase.name][0]
        steps = [step for step in self._catalog.steps[phase.name] if step.name in phase.steps]
        unit.cached = self._cached
        if isinstance(unit, Source):
            unit.root = self._catalog.request.document.top
        for step in steps:
            self._run(stage, step, unit, phase, is_last=step is steps[-1])
            if dumps:
                dumps.after(step.name)
            if isinstance(unit, Source) and unit.is_stopped:
                return

    def _run(
        self, stage: str, step: Step, unit: Unit, phase: Phase, *, is_last: bool = False
    ) -> None:
        ours = self._catalog.is_builtin(step.plugin)
        options = phase.options
        if step.identity(phase.name) in phase.plain:
            if step.plain is None and (step.optional or not ours):
                return self._leave_out(stage, step, unit, phase)
            defaults = {option.key: option.default for option in options_of(step.options)}
            options = {**defaults, **options, **step.plain_options}
            step = step._replace(run=step.plain or step.run)
        state = StepState(stage, step.name)
        if not ours:
            state = StepState(stage, step.name, step.plugin, *_snapshot(unit))
            if isinstance(unit, ModuleUnit):
                unit.module.context.load_all_available_dialects()

        def proceed(inner: Step) -> None:
            with listening(None):
                if not ours:  # so that the inner step is not blamed for the wrapper
                    self._collect_diagnostics(state, unit, [])
                    self._verify(state, unit)
                self._run(stage, inner, unit, phase)
                self._enter(state)

        def run() -> None:
            if plugin := self._catalog.plugins.get(step.plugin):
                sys.modules.update(plugin.neighbours)  # for an import inside a function
            inputs = (str(self._catalog.request.root / name) for name in step.inputs)
            known = (*inputs, *(plugin.files if plugin and not ours else ()))
            if (tracer := self._tracer_for(step, unit)) and step.runs_python:
                tracer.runs_python()
            with self.traced(tracer, known):
                step.run(unit, *arguments)

        arguments: list[object] = [partial(proceed, step.inner)] if step.inner else []
        if step.options is not None:
            arguments.append(instantiate(step.options, options))
        self._enter(state)
        raised = self._attempt(state, run)
        if edited := self._catalog.inputs.changed(step):
            help = "build again"
            raised.append(Diagnostic("error", f"{edited} changed during the build", help=help))
        self._collect_diagnostics(state, unit, raised)
        if not ours or is_last:
            self._verify(state, unit)
        return None

    def _leave_out(self, stage: str, step: Step, unit: Unit, phase: Phase) -> None:
        if step.inner:
            self._run(stage, step.inner, unit, phase)
        elif old := step.replaced:
            self._run(stage, old, unit, phase._replace(plain=(old.identity(phase.name),)))

    def _tracer_for(self, step: Step, unit: Unit) -> Tracer | None:
        """Our own steps read nothing that their keys lack, but in the user's code and link."""
        if step.definition is not None:
            return Tracer()
        if not self._catalog.is_builtin(step.plugin):
            return plugin_tracer()
        if not isinstance(unit, Artifact):
            return Tracer() if step.runs_python else None
        user = unit.user_code
        is_open = user.link_flags or user.libraries or os.environ.get("LIBRARY_PATH")
        return Tracer(traces_system=True) if is_open else None

    def _enter(self, state: StepState) -> None:
        if self._track:
            self._track(state)
        # Unless told not to, the bindings import a dialect's classes on meeting one of its ops.
        _cext.globals.dialect_search_modules = list(_DIALECT_PACKAGES) if state.plugin else []

    def _cached(self, name: str, compute: Callable[[], bytes]) -> bytes:
        key = digest(repr((name, self._job.tools)).encode())
        root = self._catalog.request.document.top
        with listening(None), suppress(ValueError, AttributeError):
            heading, _, data = (self._store.recall(key) or b"").partition(b"\n")
            if not changed(root, dependencies := json.loads(heading)):
                merge(self.dependencies, dependencies)
                return data
        data = compute()
        dependencies = self._tracer.resolve(root) if self._tracer else {}
        with listening(None):
            self._store.remember(key, json.dumps(dependencies).encode() + b"\n" + data)
        return data

    def _attempt(self, state: StepState, run: Callable[[], None]) -> list[Diagnostic]:
        try:
            run()
        except BuildError as error:
            return [error.diagnostic]
        except StepFailure as error:
            return [self._step_failure(state, error.what, error.notes, error.log)]
        except ir.MLIRError as error:
            own = [d.message for d in self._from_mlir if d.position and d.position.path == _STRING]
            if own and state.plugin:
                self._from_mlir.clear()
                what = f"wrote MLIR that does not parse: {own[0]}"
                return [self._step_failure(state, what, self._origin(state, error), format_exc())]
            if not _any_error(self._from_mlir):
                return [Diagnostic("error", error.message)]
        except (Exception, SystemExit) as error:
            if isinstance(error, OSError) and not state.plugin:
                return [Diagnostic("error", f"cannot {self._job.label}: {error}")]  # a full disk
            if self._track is None:
                raise
            if not _any_error(self._from_mlir):  # else it is most likely the echo of that error
                what = "".join(describe_exception(error))
                return [self._step_failure(state, what, self._origin(state, error), format_exc())]
        return []

    def _origin(self, state: StepState, error: BaseException) -> tuple[str, ...]:
        plugin = self._catalog.plugins.get(state.plugin)
        at = raised_at(error, plugin.files) if plugin else None
        return (f"{at}: it came from here",) if at else ()

    def _collect_diagnostics(self, state: StepState, unit: Unit, raised: list[Diagnostic]) -> None:
        # A pass may print an error and still report success, so every emitted error counts.
        found = dict.fromkeys([*self._from_mlir, *unit.diagnostics, *raised])
        self._from_mlir.clear()
        unit.diagnostics.clear()
        self.diagnostics += [replace(d, stage=state.stage, step=state.step) for d in found]
        if _any_error(self.diagnostics):
            raise JobFailed

    def _verify(self, state: StepState, unit: Unit) -> None:
        for name, expected in _PRODUCTS.items():
            if hasattr(unit, name) and not isinstance(found := getattr(unit, name), expected):
                what = f"set `{name}` to {type(found).__name__}, which must be {expected.__name__}"
                self.diagnostics.append(self._step_failure(state, what, (), ""))
                raise JobFailed
        if not isinstance(unit, ModuleUnit):
            return
        devices = unit.device_modules if state.plugin and isinstance(unit, Source) else []
        try:
            for module in (unit.module, *(device.module for device in devices)):
                module.operation.verify()
        except ir.MLIRError:
            cause = next(d for d in self._from_mlir if d.severity == "error")
            what = f"left IR that is not valid: {cause.message}"
            failure = self._step_failure(
                state, what, (), _snapshot(unit)[1].decode(errors="replace")
            )
            self.diagnostics.append(replace(failure, position=cause.position))
            raise JobFailed from None

    def _step_failure(
        self, state: StepState, what: str, notes: tuple[str, ...], log: str
    ) -> Diagnostic:
        stage, step, plugin, *_ = state
        if plugin:
            message, status = f"the step {step} of {plugin} {what}", ExitStatus.FAILED
        else:
            message, status = f"this is a bug in gpubuild: the stage {stage} {what}", ExitStatus.BUG
        found = Diagnostic("error", message, notes=notes, stage=stage, step=step, status=status)
        if self._track is None:
            return found
        return with_reproducer(found, self._job, state, log, self._catalog.request, self._store)

    def _on_diagnostic(self, emitted: ir.Diagnostic) -> bool:
        if emitted.severity in (ir.DiagnosticSeverity.ERROR, ir.DiagnosticSeverity.WARNING):
            notes = tuple(
                f"{position}: {text}" if (position := position_of(note.location)) else text
                for note in emitted.notes
                if not (text := message_of(note)).startswith("see current operation")
            )
            is_error = emitted.severity == ir.DiagnosticSeverity.ERROR
            self._from_mlir.append(
                Diagnostic(
                    "error" if is_error else "warning",
                    message_of(emitted),
                    position_of(emitted.location),
                    notes=notes,
                )
            )
        return True


def _snapshot(unit: Unit) -> tuple[str, bytes]:
    """The name and contents of a file that shows what a step works on."""
    if isinstance(unit, Source) and not unit.is_parsed:
        return "before.txt", unit.data
    if isinstance(unit, DeviceCode | Image) and unit.code:
        return "before.txt", unit.code
    if not isinstance(unit, ModuleUnit):
        return "", b""
    return "before.mlir", module_text(unit, with_locations=True)


def _any_error(diagnostics: list[Diagnostic]) -> bool:
    return any(diagnostic.severity == "error" for diagnostic in diagnostics)
