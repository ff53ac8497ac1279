"""What a worker does for each kind of job."""

from __future__ import annotations

import io
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mlir import ir

from gpubuild.api.pipelines import run_passes
from gpubuild.cache.store import Store
from gpubuild.execution.c_sources import compile_user_source
from gpubuild.execution.reproducer import StepState
from gpubuild.execution.steps import JobFailed, StepRunner
from gpubuild.loading.catalog import Catalog
from gpubuild.model.diagnostics import BuildError
from gpubuild.model.units import (
    Artifact,
    Blob,
    DeviceCode,
    DeviceModule,
    ForeignCode,
    HostCode,
    Image,
    Interface,
    LinkUnit,
    ModuleUnit,
    Source,
    Unit,
)
from gpubuild.planning import jobs
from gpubuild.planning.jobs import Job, Outcome, Phase
from gpubuild.toolchain.cc import SystemCompiler
from gpubuild.tracing.tracer import Tracer


class TaskRunner(NamedTuple):
    catalog: Catalog
    store: Store
    track: Callable[[StepState], None] | None
    """None when a reproducer runs."""

    def run(self, job: Job) -> Outcome:
        steps = StepRunner(job, self.catalog.of_project(job.project), self.store, self.track)
        running = _RunningJob(job, steps, self.store)
        try:
            result = jobs.encode(running.result())
        except JobFailed:
            result = None
        except BuildError as error:
            steps.diagnostics.append(error.diagnostic)
            result = None
        except OSError as error:
            steps.diagnostics.append(BuildError(f"cannot {job.label}: {error}").diagnostic)
            result = None
        return Outcome(result, tuple(steps.diagnostics), running.emitted).with_dependencies(
            steps.dependencies
        )


@dataclass
class _RunningJob:
    job: Job
    steps: StepRunner
    store: Store
    emitted: dict[str, bytes] = field(default_factory=dict)

    def result(self) -> object:
        task = self.job.task
        if isinstance(task, jobs.SerializeTask):
            image = Image(**task._asdict())
            self._run(image)
            return jobs.Serialized(image.data, image.usage)
        if isinstance(task, jobs.ForeignTask):
            return self._foreign(task)
        if isinstance(task, jobs.PackTask):
            self._run(blob := Blob(images=task.images))
            return blob.data
        if isinstance(task, jobs.RuntimeTask):
            return self._cc(task.headers).compile(task.path, task.source, opt_level=2)
        if isinstance(task, jobs.CTask):
            with self.steps.traced(tracer := Tracer(traces_system=True)):
                return compile_user_source(task, self._cc({}), self.steps.diagnostics, tracer)
        if isinstance(task, jobs.InterfaceTask | jobs.LinkTask):
            self._run(unit := self._link_unit(task))
            return jobs.Linked(unit.objects if isinstance(unit, Interface) else {}, unit.outputs)
        with self.steps.mlir():
            if isinstance(task, jobs.OutlineTask):
                return self._outline(task)
            return self._lower(task) if isinstance(task, jobs.LowerTask) else self._host(task)

    def _outline(self, task: jobs.OutlineTask) -> jobs.Outlined:
        module = ir.Module.create()
        path, data, renames, linkage = task[:4]
        source = Source(module=module, path=path, data=data, renames=renames, linkage=linkage)
        if self.job.phases[0].name != "read":  # an earlier job has read it
            source.module, source.data = ir.Module.parse(data), b""
        for phase in self.job.phases:
            self._run_phase(phase, source)
            if source.is_stopped:
                return jobs.Outlined(jobs.Bytecode(b"", b""), (), (), (), (), source.summary, True)
        if len(self.job.phases) == 1:
            read = jobs.Bytecode(_written(source.module), b"")
            return jobs.Outlined(read, (), (), (), (), printed=source.printed)
        others = {one.source for one in (linkage.imports or {}).values()}
        modules = tuple(_outlined(device, others) for device in source.device_modules)
        host = _bytecode(source.module)
        routes, weights = tuple(source.routes), tuple(source.weights)
        symbols, foreign = tuple(source.symbols), tuple(source.foreign_modules)
        return jobs.Outlined(
            host,
            symbols,
            modules,
            routes,
            weights,
            source.summary,
            foreign=foreign,
            printed=source.printed,
        )

    def _lower(self, task: jobs.LowerTask) -> jobs.Lowered:
        schedule, lower = self.job.phases
        group = DeviceCode(module=ir.Module.create(), targets=task.targets, kernels=[])
        for code, kernels in zip(task.code, task.kernels, strict=True):
            one = DeviceCode(module=ir.Module.parse(code), targets=task.targets, kernels=[*kernels])
            self._run_phase(schedule, one)
            group.kernels += [kernel.without_positions() for kernel in one.kernels]
            for op in list(one.module.body.operations):
                group.module.body.append(op)
        self._run_phase(lower, group)
        return jobs.Lowered(group.code, tuple(group.kernels))

    def _foreign(self, task: jobs.ForeignTask) -> jobs.Lowered:
        source, kernels, targets, is_emulated = task
        given = {"read": self.steps.read, "kernels": [*kernels], **source._asdict()}
        self._run(unit := ForeignCode(targets=targets, is_emulated=is_emulated, **given))
        defined = (replace(k.without_positions(), position=k.position) for k in unit.kernels)
        return jobs.Lowered(unit.code, tuple(defined))

    def _host(self, task: jobs.HostTask) -> bytes:
        module, foreign = ir.Module.parse(task.code), frozenset(task.foreign)
        self._run(
            host := HostCode(module=module, path=task.path, symbols=task.symbols, foreign=foreign)
        )
        return host.object

    def _link_unit(self, task: jobs.InterfaceTask | jobs.LinkTask) -> LinkUnit:
        fields = task._asdict()
        fields["cc"] = self._cc(fields.pop("headers"))
        if isinstance(task, jobs.InterfaceTask):
            return Interface(**fields)
        interface, runtime = fields.pop("interface"), fields.pop("runtime")
        return Artifact(objects=interface.objects | runtime, outputs=interface.outputs, **fields)

    def _cc(self, headers: dict[str, bytes]) -> SystemCompiler:
        return SystemCompiler(headers, self.store, self.job.tools["tool cc"])

    def _run(self, unit: Unit) -> None:
        for phase in self.job.phases:
            self._run_phase(phase, unit)

    def _run_phase(self, phase: Phase, unit: Unit) -> None:
        self.steps.run(phase, unit, self.emitted)
        if not phase.emit:
            return
        if isinstance(unit, ModuleUnit):
            devices = unit.device_modules if isinstance(unit, Source) else []
            name = f".{phase.name}.mlir"
            for module in (unit.module, *(device.module for device in devices)):
                separator = self.emitted[name] + b"// -----\n" if name in self.emitted else b""
                self.emitted[name] = separator + module.operation.get_asm(binary=True)
        if isinstance(unit, DeviceCode) and unit.code:
            self.emitted[f".{phase.name}{unit.suffix}"] = unit.code
        if isinstance(unit, ForeignCode):
            self.emitted[f".lower{unit.suffix}"] = unit.code
        if isinstance(unit, Image):
            self.emitted[f".{phase.name}.bin"] = unit.data
        if isinstance(unit, LinkUnit):
            self.emitted |= {f".link.{name}": text for name, text in unit.cc.sources.items()}


def _outlined(device: DeviceModule, imported_from: set[str]) -> jobs.OutlinedModule:
    """Imported code may have been inlined, but its locations name its source."""
    code = _bytecode(device.module)
    has_imports = any(path.encode() in code.located for path in imported_from)
    return jobs.OutlinedModule(code, device.kernels, has_imports)


def _bytecode(module: ir.Module) -> jobs.Bytecode:
    located = _written(module)
    run_passes(module.operation, "strip-debuginfo")
    return jobs.Bytecode(located, _written(module))


def _written(module: ir.Module) -> bytes:
    module.operation.write_bytecode(file := io.BytesIO())
    return file.getvalue()
