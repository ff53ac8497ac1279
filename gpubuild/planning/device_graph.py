"""The jobs that make a group of kernels into blobs."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from gpubuild.model.kernels import BuiltKernel, Kernel, Variant, scoped_symbol
from gpubuild.model.targets import Target
from gpubuild.model.units import BuiltBlob
from gpubuild.planning.coroutines import complete, gather, outcome_of
from gpubuild.planning.emulation import LOWERING, Family, lowered_as, specialized_as
from gpubuild.planning.families import families_of, fit_shared_memory, gain_from, limiting_targets
from gpubuild.planning.foreign_jobs import foreign_job
from gpubuild.planning.groups import name_of
from gpubuild.planning.jobs import (
    Job,
    Lowered,
    LowerTask,
    OutlinedModule,
    PackTask,
    Serialized,
    SerializeTask,
)
from gpubuild.planning.journal import Journal
from gpubuild.planning.plan import Plan, PlannedGoal


class BuiltGroup(NamedTuple):
    kernels: tuple[BuiltKernel, ...]
    blobs: tuple[BuiltBlob, ...]


class _Built(NamedTuple):
    """A group, compiled for one target. `image` is None when the build only checks."""

    target: Target
    lowered: Lowered
    image: Serialized | None


async def build_group(
    plan: Plan, journal: Journal, goal: PlannedGoal, path: str, modules: Sequence[OutlinedModule]
) -> BuiltGroup:
    group = _Group(plan, journal, goal, path, modules)
    built = await group.compile()
    platforms = dict.fromkeys(() if plan.request.check_only else (t.platform for t in built))
    blobs = await gather(
        group.pack([one for one in built.values() if one.target.platform == name])
        for name in platforms
    )
    return BuiltGroup(group.describe(built.values()), tuple(complete(blobs)))


async def build_kernels_alone(
    plan: Plan, journal: Journal, goal: PlannedGoal, modules: Sequence[OutlinedModule]
) -> tuple[bytes, tuple[BuiltKernel, ...]]:
    group = _Group(plan, journal, goal, goal.goal.name, modules)
    built = list((await group.compile()).values())
    assert goal.format and built[0].image
    data = (await group.pack(built)).data if goal.format.packed else built[0].image.data
    return data, group.describe(built)


class _Group(NamedTuple):
    plan: Plan
    journal: Journal
    goal: PlannedGoal
    path: str
    modules: Sequence[OutlinedModule]

    @property
    def name(self) -> str:
        return name_of(self.modules[0])

    @property
    def kernels(self) -> list[Kernel]:
        return [kernel for module in self.modules for kernel in module.kernels]

    def _label(self, verb: str, what: str) -> str:
        return f"{verb} {self.path}:{self.name} for {what}"

    def _symbol(self, platform: str) -> str:
        return scoped_symbol("blob", self.path, f"{self.name}_{platform}")

    async def compile(self) -> dict[Target, _Built]:
        built = complete(await gather(map(self._compile_family, families_of(self.goal.targets))))
        return {one.target: one for family in built for one in family}

    async def _compile_family(self, targets: Family) -> list[_Built]:
        *preferred, chosen = lowered_as(self.plan, self.goal, targets)
        for one in preferred:
            if (await outcome_of(self._lower_job(one, self.modules))).result is not None:
                chosen = one
                break
        lowered = await self._lower(limiting_targets(chosen))
        if not fit_shared_memory(chosen, lowered.kernels):
            lowered = await self._lower(chosen)
        specific = specialized_as(self.plan, self.goal, targets)
        own = {t: one for t, one in specific.items() if gain_from(one, lowered.kernels)}
        works = (
            self._specialize(t, own[t]) if t in own else self._finish(lowered, t, chosen, targets)
            for t in targets
        )
        return complete(await gather(works))

    async def _specialize(self, target: Target, specific: Target) -> _Built:
        """Its image is for the specific chip, under its own name."""
        if target.specific:
            target = replace(target, chip=specific.chip)
        return await self._finish(await self._lower((specific,)), target, (specific,), (target,))

    async def _finish(
        self, lowered: Lowered, target: Target, chosen: Family, family: Family
    ) -> _Built:
        """`chosen` is what the code was lowered for."""
        if self.plan.request.check_only:
            return _Built(target, lowered, None)
        if chosen[0].platform != target.platform:
            outcome = await outcome_of(self._serialize_job(lowered, target, True))
            if outcome.result is None:  # the code with its lines says which is at fault
                lowered = await self._with_lines()._lower(limiting_targets(chosen))
        return await self._serialize(lowered, target, target == family[0])

    def _with_lines(self) -> _Group:
        settings = copy.deepcopy(self.goal.settings)
        settings["lower"]["line-tables"] = True
        return self._replace(goal=self.goal._replace(settings=settings))

    def _lower_job(
        self, targets: Family, modules: Sequence[OutlinedModule], located: bool = False
    ) -> Job:
        settings, oldest = self.goal.settings, targets[0]
        located = located or self.plan.needs_locations(settings, *LOWERING, target=oldest)
        if modules[0].foreign:
            return foreign_job(self.plan, self.goal, modules[0], oldest, located)
        code = tuple(m.code.located if located else m.code.bare for m in modules)
        kernels = tuple(
            tuple(k if located else k.without_positions() for k in m.kernels) for m in modules
        )
        task, label = LowerTask(code, kernels, targets), self._label("lower", oldest.family)
        return self.plan.job(label, task, ["schedule", "lower"], settings, oldest)

    async def _lower(self, targets: Family) -> Lowered:
        family, whole = targets[0].family, self._lower_job(targets, self.modules)
        outcome = await outcome_of(whole)
        if outcome.diagnostics:
            # Each module again, alone and with its locations, says which line is at fault.
            alone = (
                self.journal.result(
                    self._lower_job(targets, [m], located=True),
                    Lowered,
                    about=m.kernels,
                    emit_as=self.path if outcome.result is None else "",
                    emit_for=f"{name_of(m)}.{family}",
                )
                for m in self.modules
            )
            complete(await gather(alone))
        return await self.journal.result(
            whole,
            Lowered,
            about=self.kernels,
            emit_as=self.path,
            emit_for=f"{self.name}.{family}",
            warnings=False,
        )

    def _serialize_job(self, lowered: Lowered, target: Target, is_oldest: bool) -> Job:
        symbol = self._symbol(target.platform)
        task = SerializeTask(lowered.code, lowered.kernels, target, symbol, is_oldest)
        label = self._label("serialize", target.name)
        return self.plan.job(label, task, ["serialize"], self.goal.settings, target)

    async def _serialize(self, lowered: Lowered, target: Target, is_oldest: bool) -> _Built:
        job = self._serialize_job(lowered, target, is_oldest)
        emit_as = f"{self.path}.{self.name}.{target.name}"
        image = await self.journal.result(job, Serialized, about=self.kernels, emit_as=emit_as)
        return _Built(target, lowered, image)

    async def pack(self, built: Sequence[_Built]) -> BuiltBlob:
        target = built[0].target
        task = PackTask(tuple((one.target, one.image.data) for one in built if one.image))
        label = self._label("pack", target.platform)
        job = self.plan.job(label, task, ["packing"], self.goal.settings, target)
        data = await self.journal.result(job, bytes, about=self.kernels)
        section = self.plan.catalog.platforms[target.platform].section
        return BuiltBlob(self._symbol(target.platform), section, data)

    def describe(self, built: Iterable[_Built]) -> tuple[BuiltKernel, ...]:
        kernels = {kernel.name: kernel for kernel in self.kernels}
        variants: dict[str, list[Variant]] = defaultdict(list)
        for one in built:
            for kernel in one.lowered.kernels:
                if kernel.name not in kernels:  # a schedule's own, or a foreign one
                    position = kernels.get(kernel.fallback, kernel).position
                    kernels[kernel.name] = replace(kernel, position=position)
                usage = one.image.usage.get(kernel.name) if one.image else None
                symbol = self._symbol(one.target.platform)
                variants[kernel.name].append(Variant(one.target.name, kernel, symbol, usage))
        return tuple(BuiltKernel(kernel, tuple(variants[name])) for name, kernel in kernels.items())
