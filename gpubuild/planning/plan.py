"""A request with every name in it resolved against the loaded plugins."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from gpubuild.loading.catalog import Catalog
from gpubuild.manifest.request import Goal, Request, is_foreign
from gpubuild.model.diagnostics import Diagnostic
from gpubuild.model.options import options_of
from gpubuild.model.stages import PHASES
from gpubuild.model.steps import Step
from gpubuild.model.targets import KernelFormat, Target
from gpubuild.planning.jobs import Job, OutlineTask, Phase, Task
from gpubuild.planning.settings import Settings, check_settings, resolve_settings
from gpubuild.planning.targets import Probe, kernel_format, resolve_targets


class PlannedGoal(NamedTuple):
    goal: Goal
    settings: Settings
    targets: tuple[Target, ...]
    format: KernelFormat | None
    libraries: tuple[PlannedGoal, ...]
    depends: tuple[PlannedGoal, ...]
    function_settings: Mapping[str, Settings]
    """Those of each function that has options of its own."""
    foreign: tuple[str, ...]
    """Its `.cu` and `.ptx` sources, which `goal` no longer lists."""

    @property
    def providers(self) -> list[PlannedGoal]:
        """The goals whose sources may join it, the preferred first."""
        return [*self.depends, *(one for each in self.libraries for one in (each, *each.depends))]


class Plan(NamedTuple):
    request: Request
    catalog: Catalog
    goals: tuple[PlannedGoal, ...]
    sources: Mapping[str, bytes]
    """Each source as it was when the build began, and each variant."""

    @property
    def platforms(self) -> list[str]:
        return list(dict.fromkeys(t.platform for goal in self.goals for t in goal.targets))

    def job(
        self,
        label: str,
        task: Task,
        phases: Iterable[str],
        settings: Settings,
        target: Target | None = None,
    ) -> Job:
        """A job that runs the steps of these phases that apply to the source and the target."""
        request, catalog = self.request, self.catalog.of_project(settings.project)

        def applies(step: Step, phase: str) -> bool:
            if step.only and step.only.startswith("."):
                return not isinstance(task, OutlineTask) or task.path.endswith(step.only)
            return target is None or step.is_for(target) or step.identity(phase) in request.borrowed

        planned, used = [], []
        for phase in phases:
            stage = PHASES[phase][0]
            steps = [step for step in catalog.steps[phase] if applies(step, phase)]
            layers = [layer for step in steps for layer in step.layers()]
            keys = sorted({option.key for step in layers for option in options_of(step.options)})
            options = {key: settings[stage][key] for key in keys}
            plain = [layer for layer in layers if layer.identity(phase) in request.plain]
            names, identities = (
                tuple(s.name for s in steps),
                tuple(s.identity(phase) for s in plain),
            )
            emits, emits_steps = stage in request.emit, "all" in request.emit
            planned.append(Phase(phase, names, options, emits, identities, emits_steps))
            layers += [layer.replaced for layer in plain if layer.replaced]
            used += [(phase, layer) for layer in layers]
        optional = catalog.optional_tools.fingerprints([s for p in planned for s in p.steps])
        tools = catalog.fingerprints(used) | optional
        return Job(label, task, tuple(planned), tools, settings.project)

    def in_file(self, diagnostic: Diagnostic) -> Diagnostic:
        """One that is in a variant moves to the variant's file, and says which it was."""
        at = diagnostic.position
        if at is None or (variant := self.request.variants.get(at.path)) is None:
            return diagnostic
        position = variant.in_file(at, self.sources[variant.file])
        return replace(diagnostic, position=position, notes=(variant.note, *diagnostic.notes))

    def needs_locations(
        self, settings: Settings, *phases: str, target: Target | None = None
    ) -> bool:
        """Whether an option of these phases asks for them; with a target, one of its steps'."""
        steps = self.catalog.of_project(settings.project).steps
        return any(
            option.needs_locations and settings[PHASES[phase][0]][option.key]
            for phase in phases
            for step in steps[phase]
            if target is None or step.is_for(target)
            for layer in step.layers()
            for option in options_of(layer.options)
        )


def make_plan(
    request: Request, catalog: Catalog, sources: Mapping[str, bytes], probe: Probe
) -> Plan:
    for one in request.projects:
        check_settings(one, catalog.of_project(one.document.folder))
    targets = resolve_targets(request, catalog, probe)

    def planned(goal: Goal) -> PlannedGoal:
        format, chosen = None, targets
        if goal.kind == "kernels":
            format, chosen = kernel_format(goal.file_name, targets, catalog)
        settings = resolve_settings(request, catalog, goal)
        names = dict.fromkeys(layer.function for layer in goal.layers if layer.function)
        functions = {name: resolve_settings(request, catalog, goal, name) for name in names}
        libraries, depends = (tuple(map(planned, some)) for some in (goal.libraries, goal.depends))
        foreign = tuple(filter(is_foreign, goal.sources))
        goal = replace(goal, sources=tuple(path for path in goal.sources if path not in foreign))
        return PlannedGoal(goal, settings, chosen, format, libraries, depends, functions, foreign)

    variants = {name: one.instantiate(sources[one.file]) for name, one in request.variants.items()}
    return Plan(request, catalog, tuple(map(planned, request.goals)), {**sources, **variants})
