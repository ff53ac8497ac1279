"""The jobs that make an artifact."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from gpubuild.cache.dependencies import Dependencies
from gpubuild.cache.store import digest
from gpubuild.manifest.request import CCode
from gpubuild.model.diagnostics import BuildError
from gpubuild.model.interface import Symbol
from gpubuild.model.kernels import BuiltKernel, Route
from gpubuild.model.stages import SOURCE_STAGES
from gpubuild.model.units import ArtifactKind, BuiltSource, UserCode
from gpubuild.planning.c_graph import build_user_code
from gpubuild.planning.coroutines import Batch, Failed, Wait, Work, complete, gather, outcome_of
from gpubuild.planning.device_graph import BuiltGroup, build_group, build_kernels_alone
from gpubuild.planning.groups import group_modules
from gpubuild.planning.jobs import (
    HostTask,
    InterfaceTask,
    Job,
    Linked,
    LinkTask,
    Outcome,
    Outlined,
    OutlineTask,
    RuntimeTask,
    decode,
    encode,
)
from gpubuild.planning.journal import Journal
from gpubuild.planning.plan import Plan, PlannedGoal

T = TypeVar("T")
_DEVICE_PHASES = ("schedule", "lower", "serialize", "packing")


class Product(NamedTuple):
    outputs: dict[str, bytes]
    kernels: tuple[BuiltKernel, ...]
    routes: tuple[Route, ...] = ()


class _Member(NamedTuple):
    """An outlined source, and the goal whose settings it is built with."""

    path: str
    owner: PlannedGoal
    outlined: Outlined


class Graph:
    def __init__(self, plan: Plan, journal: Journal) -> None:
        self._plan = plan
        self._journal = journal
        self._outline_jobs: dict[tuple[str, int], Job] = {}

    async def build_all(self) -> list[Product | None]:
        return await gather(map(self._build, self._plan.goals))

    async def _build(self, planned: PlannedGoal) -> Product:
        goal = planned.goal
        if goal.kind == "kernels":
            found = await gather(self._outline(path, planned) for path in goal.sources)
            return await self._kernels_alone(planned, complete(found))

        # A source's kernels need nothing from other sources, so they go ahead even if one fails.
        works: list[Work[Any]] = [self._host_side(planned, goal.kind), self._runtime(planned)]
        works += [self._device_side(path, planned) for path in goal.sources]
        (members, (interface, user_code), objects), runtime, *groups = complete(await gather(works))
        borrowed = members[len(goal.sources) :]
        groups += complete(await gather(self._device_side(m.path, m.owner) for m in borrowed))
        sources = tuple(
            BuiltSource(m.path, m.outlined.symbols, object, kernels, blobs, m.outlined.weights)
            for m, object, (kernels, blobs) in zip(members, objects, groups, strict=True)
        )
        kernels = tuple(kernel for source in sources for kernel in source.kernels)
        routes = tuple(route for member in members for route in member.outlined.routes)
        if self._plan.request.check_only:
            return Product({}, kernels, routes)
        callers = [*objects, *user_code.objects, *user_code.spare_objects]
        callers += [data for _, data in user_code.libraries]
        demanded = await self._runtime(planned, callers)
        task = LinkTask(
            name=goal.name,
            kind=goal.kind,
            file_name=goal.file_name,
            targets=planned.targets,
            sources=sources,
            interface=interface,
            user_code=user_code,
            runtime=runtime | demanded,
            headers=self._plan.catalog.runtime_headers,
        )
        job = self._plan.job(f"link {goal.file_name}", task, ["link"], planned.settings)
        linked = await self._journal.result(job, Linked, emit_as=goal.name)
        return Product(linked.outputs, kernels, routes)

    def _outline_job(self, path: str, owner: PlannedGoal) -> Job:
        """Made once, since its key is a digest of what may be gigabytes of weights."""
        if (key := (path, id(owner))) not in self._outline_jobs:
            task = OutlineTask(path, self._plan.sources[path], owner.goal.renames.get(path, {}))
            job = self._plan.job(f"outline {path}", task, SOURCE_STAGES, owner.settings)
            self._outline_jobs[key] = job
        return self._outline_jobs[key]

    async def _outline(self, path: str, owner: PlannedGoal) -> _Member:
        job = self._outline_job(path, owner)
        return _Member(path, owner, await self._journal.result(job, Outlined, emit_as=path))

    async def _device_side(self, path: str, owner: PlannedGoal) -> BuiltGroup:
        plan = self._plan
        keys, task = [self._outline_job(path, owner).key], OutlineTask(path, b"", {})
        for target in {target.family: target for target in owner.targets}.values():
            keys.append(plan.job("", task, _DEVICE_PHASES, owner.settings, target).key)
        sections = [plan.catalog.platforms[target.platform].section for target in owner.targets]
        located = plan.needs_locations(owner.settings, "schedule", "lower")
        inputs = (keys, owner.targets, sections, located, plan.request.check_only)
        work = partial(self._compile_kernels, path, owner)
        read = self._journal.dependencies
        return await self._batched(f"kernels {path}", inputs, BuiltGroup, work, read)

    async def _batched(
        self,
        label: str,
        inputs: object,
        type: type[T],
        work: Callable[[], Work[T]],
        read: Dependencies,
    ) -> T:
        """Look up the result of many jobs as one, which is much quicker than looking up each.

        Once the work is done, `read` has the dependencies of all its jobs.
        """
        key = digest(encode([label, inputs]))
        if (known := await Wait(Batch(label, key))) is not None:
            return decode(known.result, type)
        result = await work()
        if (
            not self._journal.has_diagnostics and not self._plan.request.emit
        ):  # a batch would lose them
            await Wait(Batch(label, key, Outcome(encode(result), (), {}).with_dependencies(read)))
        return result

    async def _compile_kernels(self, path: str, owner: PlannedGoal) -> BuiltGroup:
        modules = (await self._outline(path, owner)).outlined.modules
        works = (
            build_group(self._plan, self._journal, owner, path, g) for g in group_modules(modules)
        )
        groups = complete(await gather(works))
        kernels = tuple(kernel for group in groups for kernel in group.kernels)
        return BuiltGroup(kernels, tuple(blob for group in groups for blob in group.blobs))

    async def _host_side(
        self, planned: PlannedGoal, kind: ArtifactKind
    ) -> tuple[list[_Member], tuple[Linked, UserCode], list[bytes]]:
        """The artifact's sources, its interface, and each source's object file."""
        found = await gather(self._outline(path, planned) for path in planned.goal.sources)
        members = [member for member in found if member]
        members += await self._needed(planned, members)
        providers = await self._c_providers(planned, members)
        defined = _defined(members)
        works: list[Work[Any]] = [self._host(member, defined) for member in members]
        if not all(found):
            await gather(works)
            raise Failed
        works.insert(0, self._c_side(planned, kind, members, providers))
        interface, *objects = complete(await gather(works))
        return members, interface, objects

    async def _needed(self, planned: PlannedGoal, members: list[_Member]) -> list[_Member]:
        """The libraries' sources that define what `members` lack, as a linker reads an archive."""
        if not _undefined(members):
            return []
        works = (self._outline(path, one) for one in planned.libraries for path in one.goal.sources)
        offered, linked = complete(await gather(works)), list(members)
        for member in linked:  # which grows
            # What a library's source calls comes from that library, as it does in what ships.
            for other in sorted(offered, key=lambda other: other.owner is not member.owner):
                names = _defined([other]).intersection(s.name for s in member.outlined.symbols)
                if names and names - _defined(linked) and all(other.path != m.path for m in linked):
                    linked.append(other)
        return linked[len(members) :]

    async def _c_providers(
        self, planned: PlannedGoal, members: list[_Member]
    ) -> list[tuple[CCode, Linked]]:
        """The libraries whose C may define what `members` lack. What that can call joins them."""
        providers = []
        for library in planned.libraries if _undefined(members) else ():
            goal, c = library.goal, library.goal.c
            if goal.kind != "kernels" and (c.sources or c.libraries or c.link_flags):
                own = complete(await gather(self._outline(path, library) for path in goal.sources))
                providers.append((c, await self._interface(library, goal.kind, own)))
                for member in own if c.sources else ():
                    is_new = all(member.path != other.path for other in members)
                    if is_new and not _defined([member]) & _defined(members):
                        members.append(member)
        return providers

    async def _c_side(
        self,
        planned: PlannedGoal,
        kind: ArtifactKind,
        members: list[_Member],
        providers: list[tuple[CCode, Linked]],
    ) -> tuple[Linked, UserCode]:
        interface = await self._interface(planned, kind, members)
        parts = [(planned.goal.c, interface), *providers]
        return interface, await build_user_code(self._plan, self._journal, parts)

    async def _host(self, member: _Member, defined: set[str]) -> bytes:
        path, outlined, settings = member.path, member.outlined, member.owner.settings
        symbols = _without_positions(outlined.symbols)
        foreign = tuple(sorted({symbol.name for symbol in symbols} - defined))

        def job(code: bytes) -> Job:
            task = HostTask(path, code, symbols, foreign)
            return self._plan.job(f"compile {path}", task, ["runtime-calls"], settings)

        chosen = job(outlined.host.located)
        if not self._plan.needs_locations(settings, "runtime-calls"):
            chosen = await _bare_unless_diagnosed(job(outlined.host.bare), chosen)
        return await self._journal.result(chosen, bytes, emit_as=path)

    async def _interface(
        self, planned: PlannedGoal, kind: ArtifactKind, members: list[_Member]
    ) -> Linked:
        goal, headers = planned.goal, self._plan.catalog.runtime_headers

        def job(symbols: dict[str, tuple[Symbol, ...]]) -> Job:
            chosen = goal.entry, goal.exports, goal.names, bool(goal.c.sources)
            task = InterfaceTask(goal.name, kind, goal.file_name, *chosen, symbols, headers)
            return self._plan.job(
                f"declare {goal.file_name}", task, ["interface"], planned.settings
            )

        located = {member.path: member.outlined.symbols for member in members}
        bare = {path: _without_positions(symbols) for path, symbols in located.items()}
        chosen = await _bare_unless_diagnosed(job(bare), job(located))
        return await self._journal.result(chosen, Linked, emit_as=goal.name)

    async def _runtime(
        self, planned: PlannedGoal, callers: Sequence[bytes] | None = None
    ) -> dict[str, bytes]:
        """The objects that every artifact needs, or else the others that `callers` demand."""
        if self._plan.request.check_only:
            return {}
        catalog = self._plan.catalog
        platforms = (None, *dict.fromkeys(target.platform for target in planned.targets))
        offered = [file for name in platforms for file in catalog.runtime_files(name)]
        names = {name for file in offered for name in file.demanded_by}
        named = {name for name in names if any(name.encode() in data for data in callers or ())}
        tasks = [
            RuntimeTask(file.path, file.source, file.headers)
            for file in offered
            if (not file.demanded_by if callers is None else named.intersection(file.demanded_by))
        ]
        if not tasks:
            return {}

        async def compile_all() -> dict[str, bytes]:
            jobs = (Job(f"runtime {task.path}", task, (), catalog.c_tools) for task in tasks)
            objects = complete(await gather(self._journal.result(job, bytes) for job in jobs))
            return {task.path: data for task, data in zip(tasks, objects, strict=True)}

        files = {task.path: task.source for task in tasks}
        files |= {name: text for task in tasks for name, text in task.headers.items()}
        return await self._batched(
            "runtime", (files, catalog.c_tools), dict[str, bytes], compile_all, {}
        )

    async def _kernels_alone(self, planned: PlannedGoal, members: list[_Member]) -> Product:
        modules = [module for member in members for module in member.outlined.modules]
        seen: dict[str, str] = {}
        for kernel in (kernel for module in modules for kernel in module.kernels):
            if kernel.name in seen:
                message = f"the kernel {kernel.name} is defined twice"
                notes = [f"it is also defined at {seen[kernel.name]}"]
                await self._journal.fail(BuildError(message, at=kernel.position, notes=notes))
            seen[kernel.name] = str(kernel.position)
        if not modules:
            sources = ", ".join(planned.goal.sources)
            await self._journal.fail(BuildError(f"there is no kernel in {sources}"))
        data, kernels = await build_kernels_alone(self._plan, self._journal, planned, modules)
        return Product({"binary": data}, kernels)


def _defined(members: list[_Member]) -> set[str]:
    return {s.name for member in members for s in member.outlined.symbols if s.defined}


def _undefined(members: list[_Member]) -> set[str]:
    return {s.name for member in members for s in member.outlined.symbols} - _defined(members)


def _without_positions(symbols: tuple[Symbol, ...]) -> tuple[Symbol, ...]:
    return tuple(replace(symbol, position=None) for symbol in symbols)


async def _bare_unless_diagnosed(bare: Job, located: Job) -> Job:
    """A job with no positions stays cached as lines move, but cannot say where a fault is."""
    return located if (await outcome_of(bare)).diagnostics else bare
