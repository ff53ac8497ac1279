"""The jobs that make an artifact."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from gpubuild.model.diagnostics import BuildError
from gpubuild.model.kernels import BuiltKernel
from gpubuild.model.stages import SOURCE_STAGES
from gpubuild.model.units import ArtifactKind, BuiltSource
from gpubuild.planning.device_graph import build_group, build_kernels_alone
from gpubuild.planning.groups import group_modules
from gpubuild.planning.jobs import (
    HostTask,
    InterfaceTask,
    Job,
    Linked,
    LinkTask,
    Outlined,
    OutlineTask,
    RuntimeTask,
)
from gpubuild.planning.journal import Journal
from gpubuild.planning.plan import Plan, PlannedGoal
from gpubuild.planning.work import Failed, Work, complete, gather, outcome_of


@dataclass(frozen=True)
class Product:
    outputs: dict[str, bytes]
    kernels: tuple[BuiltKernel, ...]


@dataclass(frozen=True)
class _Member:
    """An outlined source, and the goal whose settings it is built with."""

    path: str
    owner: PlannedGoal
    outlined: Outlined


class Graph:
    def __init__(self, plan: Plan, journal: Journal) -> None:
        self._plan = plan
        self._journal = journal

    async def build_all(self) -> list[Product | None]:
        return await gather(map(self._build, self._plan.goals))

    async def _build(self, planned: PlannedGoal) -> Product:
        goal = planned.goal
        found = await gather(self._outline(path, planned) for path in goal.sources)
        if goal.kind == "kernels":
            return await self._kernels_alone(planned, complete(found))
        members = [member for member in found if member]
        members += await self._needed(planned, members)
        defined = {s.name for member in members for s in member.outlined.symbols if s.defined}

        # Sources that were outlined go on even if others failed, so one build reports them all.
        works: list[Work[Any]] = [self._source(member, defined) for member in members]
        if not all(found):
            await gather(works)
            raise Failed
        works = [self._interface(planned, goal.kind, members), *works, self._runtime(planned)]
        interface, *sources, runtime = complete(await gather(works))
        kernels = tuple(kernel for source in sources for kernel in source.kernels)
        if self._plan.check_only:
            return Product({}, kernels)
        headers = self._plan.catalog.runtime_headers
        task = LinkTask(
            *(goal.name, goal.kind, goal.file_name, planned.targets),
            *(tuple(sources), interface, runtime, headers),
        )
        job = self._plan.job(f"link {goal.file_name}", task, ["link"], planned.settings)
        return Product(
            (await self._journal.result(job, Linked, emit_as=goal.name)).outputs, kernels
        )

    async def _outline(self, path: str, owner: PlannedGoal) -> _Member:
        task = OutlineTask(path, self._plan.sources[path])
        job = self._plan.job(f"outline {path}", task, SOURCE_STAGES, owner.settings)
        return _Member(path, owner, await self._journal.result(job, Outlined, emit_as=path))

    async def _needed(self, planned: PlannedGoal, members: list[_Member]) -> list[_Member]:
        """The libraries' sources that define what `members` lack, as a linker reads an archive."""

        def lacking(members: list[_Member]) -> set[str]:
            symbols = [symbol for member in members for symbol in member.outlined.symbols]
            return {s.name for s in symbols} - {s.name for s in symbols if s.defined}

        if not lacking(members):
            return []
        paths = {path: library for library in planned.libraries for path in library.goal.sources}
        offered = complete(await gather(self._outline(*item) for item in paths.items()))
        needed: list[_Member] = []
        while True:
            names = lacking(members + needed)
            for member in offered:
                if any(s.defined and s.name in names for s in member.outlined.symbols):
                    needed.append(member)
                    break
            else:
                return needed

    async def _source(self, member: _Member, defined: set[str]) -> BuiltSource:
        path, outlined = member.path, member.outlined
        works: list[Work[Any]] = [
            build_group(self._plan, self._journal, member.owner, path, group)
            for group in group_modules(outlined.modules)
        ]
        works.insert(0, self._host(member, defined))
        object, *groups = complete(await gather(works))
        kernels = tuple(kernel for group in groups for kernel in group.kernels)
        blobs = tuple(blob for group in groups for blob in group.blobs)
        return BuiltSource(path, outlined.symbols, object, kernels, blobs)

    async def _host(self, member: _Member, defined: set[str]) -> bytes:
        path, outlined, settings = member.path, member.outlined, member.owner.settings
        symbols = tuple(replace(symbol, position=None) for symbol in outlined.symbols)
        foreign = tuple(sorted({symbol.name for symbol in symbols} - defined))

        def job(code: bytes) -> Job:
            task = HostTask(path, code, symbols, foreign)
            return self._plan.job(f"compile {path}", task, ["runtime-calls"], settings)

        chosen = job(outlined.host.located)
        if not self._plan.needs_locations(settings, "runtime-calls"):
            bare = job(outlined.host.bare)
            if not (await outcome_of(bare)).diagnostics:  # else again, to learn their lines
                chosen = bare
        return await self._journal.result(chosen, bytes, emit_as=path)

    async def _interface(
        self, planned: PlannedGoal, kind: ArtifactKind, members: list[_Member]
    ) -> Linked:
        goal, headers = planned.goal, self._plan.catalog.runtime_headers
        symbols = {member.path: member.outlined.symbols for member in members}
        task = InterfaceTask(goal.name, kind, goal.entry, goal.exports, symbols, headers)
        job = self._plan.job(f"declare {goal.file_name}", task, ["interface"], planned.settings)
        return await self._journal.result(job, Linked, emit_as=goal.name)

    async def _runtime(self, planned: PlannedGoal) -> dict[str, bytes]:
        if self._plan.check_only:
            return {}
        catalog = self._plan.catalog
        jobs = {
            path: Job(f"runtime {path}", RuntimeTask(path, source, headers), (), catalog.c_tools)
            for platform in (None, *dict.fromkeys(target.platform for target in planned.targets))
            for path, source, headers in catalog.runtime_files(platform)
        }
        objects = await gather(self._journal.result(job, bytes) for job in jobs.values())
        return dict(zip(jobs, complete(objects), strict=True))

    async def _kernels_alone(self, planned: PlannedGoal, members: list[_Member]) -> Product:
        modules = [module for member in members for module in member.outlined.modules]
        seen: dict[str, str] = {}
        for kernel in (kernel for module in modules for kernel in module.kernels):
            if kernel.name in seen:
                message = f"the kernel {kernel.name} is defined twice"
                notes = [f"it is also defined at {seen[kernel.name]}"]
                self._journal.fail(BuildError(message, at=kernel.position, notes=notes))
            seen[kernel.name] = str(kernel.position)
        if not modules:
            sources = ", ".join(planned.goal.sources)
            self._journal.fail(BuildError(f"there is no kernel in {sources}"))
        data, kernels = await build_kernels_alone(self._plan, self._journal, planned, modules)
        return Product({"binary": data}, kernels)
