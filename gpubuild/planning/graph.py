"""The jobs that make an artifact."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from gpubuild.cache.dependencies import Dependencies
from gpubuild.cache.store import digest
from gpubuild.model.diagnostics import BuildError, suggest
from gpubuild.model.interface import Symbol
from gpubuild.model.kernels import BuiltKernel, Route
from gpubuild.model.units import ArtifactKind, BuiltSource, UserCode
from gpubuild.planning.c_graph import CPart, build_user_code
from gpubuild.planning.coroutines import Batch, Failed, Wait, Work, complete, gather, outcome_of
from gpubuild.planning.device_graph import BuiltGroup, build_group, build_kernels_alone
from gpubuild.planning.emulation import LOWERING, lowered_as, specialized_as
from gpubuild.planning.families import families_of
from gpubuild.planning.foreign_graph import build_foreign, foreign_alone
from gpubuild.planning.groups import group_modules
from gpubuild.planning.jobs import (
    HostTask,
    InterfaceTask,
    Job,
    Linked,
    LinkTask,
    Outcome,
    OutlineTask,
    RuntimeTask,
    decode,
    encode,
)
from gpubuild.planning.journal import Journal
from gpubuild.planning.members import Member, Origin, Outliner, origins_of
from gpubuild.planning.plan import Plan, PlannedGoal

T = TypeVar("T")
_DEVICE_PHASES = ("schedule", "lower", "serialize", "packing")


class Product(NamedTuple):
    outputs: dict[str, bytes]
    kernels: tuple[BuiltKernel, ...]
    routes: tuple[Route, ...] = ()


class Graph:
    def __init__(self, plan: Plan, journal: Journal) -> None:
        self._plan = plan
        self._journal = journal
        self._outliner = Outliner(plan, journal)

    async def build_all(self) -> list[Product | None]:
        return await gather(map(self._build, self._plan.goals))

    async def _build(self, planned: PlannedGoal) -> Product:
        goal = planned.goal
        await self._check_functions(planned)
        if goal.kind == "kernels":
            return await self._kernels_alone(planned, await self._outline([planned], planned))

        # A source's kernels go ahead even if another source fails, unless they import from it.
        works: list[Work[Any]] = [self._host_side(planned, goal.kind), self._runtime(planned)]
        works += [self._device_sides(origin, planned) for origin in origins_of([planned])]
        (members, (interface, user_code), objects), runtime, *own = complete(await gather(works))
        groups = [group for listed in own for group in listed]
        groups += complete(await gather(map(self._device_side, members[len(groups) :])))
        foreign = await build_foreign(self._plan, self._journal, planned, members)
        kernels = (*(kernel for group in groups for kernel in group.kernels), *foreign.kernels)
        groups = foreign.added_to(groups)
        sources = tuple(
            BuiltSource(m.name, m.outlined.symbols, object, kernels, blobs, m.outlined.weights)
            for m, object, (kernels, blobs) in zip(members, objects, groups, strict=True)
        )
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
        printed = b"".join(self._outliner.printed.get(path, b"") for path in goal.sources)
        return Product(linked.outputs | ({"printed": printed} if printed else {}), kernels, routes)

    async def _check_functions(self, planned: PlannedGoal) -> None:
        """Options for a function that the artifact's own sources lack would go unused."""
        goal, document = planned.goal, self._plan.request.document
        layers = [one for one in goal.layers if one.function and one.key[:2] == goal.key]
        if not layers:
            return
        if goal.kind == "kernels":
            message = "a file of kernels alone has one set of options for all its functions"
            await self._journal.fail(document.error(layers[0].key, message))
        works = (self._outliner.defined(origin, planned) for origin in origins_of([planned]))
        known = [name for names in complete(await gather(works)) for name in names]
        for key, _, name in (layer for layer in layers if layer.function not in known):
            message = f"the sources of {goal.name} have no public function `{name}`"
            error = document.error(key[:-1], message, help=suggest(str(name), known))
            await self._journal.fail(error)

    async def _outline(self, goals: Sequence[PlannedGoal], artifact: PlannedGoal) -> list[Member]:
        works = (self._outliner.members(origin, artifact) for origin in origins_of(goals))
        return [member for members in complete(await gather(works)) for member in members]

    async def _device_sides(self, origin: Origin, artifact: PlannedGoal) -> list[BuiltGroup]:
        members = await self._outliner.members(origin, artifact)
        return complete(await gather(map(self._device_side, members)))

    async def _device_side(self, member: Member) -> BuiltGroup:
        plan, path, owner = self._plan, member.name, member.owner._replace(settings=member.settings)
        keys, task = [member.key], OutlineTask(member.path, b"", {})
        families = families_of(owner.targets)
        lowered = [choice for family in families for choice in lowered_as(plan, owner, family)]
        for family in families:
            lowered += [(one,) for one in specialized_as(plan, owner, family).values()]
        for target, *_ in dict.fromkeys([*families, *lowered]):
            keys.append(plan.job("", task, _DEVICE_PHASES, owner.settings, target).key)
        sections = [plan.catalog.platforms[target.platform].section for target in owner.targets]
        located = plan.needs_locations(owner.settings, *LOWERING)
        inputs = (keys, owner.targets, lowered, sections, located, plan.request.check_only)
        work = partial(self._compile_kernels, member, owner)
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

    async def _compile_kernels(self, member: Member, owner: PlannedGoal) -> BuiltGroup:
        grouped = group_modules(member.outlined.modules)
        works = (build_group(self._plan, self._journal, owner, member.name, g) for g in grouped)
        groups = complete(await gather(works))
        kernels = tuple(kernel for group in groups for kernel in group.kernels)
        return BuiltGroup(kernels, tuple(blob for group in groups for blob in group.blobs))

    async def _host_side(
        self, planned: PlannedGoal, kind: ArtifactKind
    ) -> tuple[list[Member], tuple[Linked, UserCode], list[bytes]]:
        """The artifact's sources, its interface, and each source's object file."""
        works: list[Work[Any]] = [self._outliner.members(o, planned) for o in origins_of([planned])]
        *found, offered = await gather([*works, self._outline(planned.depends, planned)])
        members = [member for listed in found for member in listed or ()]
        if is_whole := None not in (*found, offered):
            members += await self._needed(planned, members, offered or [])
        providers = await self._c_providers(planned, members) if is_whole else []
        defined = _defined(members)
        works = [self._host(member, defined) for member in members]
        if not is_whole:
            await gather(works)
            raise Failed
        works.insert(0, self._c_side(planned, kind, members, offered or [], providers))
        interface, *objects = complete(await gather(works))
        return members, interface, objects

    async def _needed(
        self, planned: PlannedGoal, members: list[Member], offered: list[Member]
    ) -> list[Member]:
        """The libraries' sources that define what `members` lack, as a linker reads an archive."""
        goal, linked = planned.goal, list(members)
        roots = [*(goal.exports or ()), *([goal.entry] if goal.kind == "executable" else [])]
        roots = [name for name in roots if name in _defined(offered)]
        if _undefined(members) and goal.kind != "object":  # which may leave them undefined
            others = planned.providers[len(planned.depends) :]
            offered = [*offered, *await self._outline(others, planned)]
        homes: dict[str, list[Member]] = {}
        for other in offered:
            for name in _defined([other]):
                homes.setdefault(name, []).append(other)
        defined, names = _defined(linked), {member.name for member in linked}

        def link(symbols: Iterable[str], user: PlannedGoal) -> None:
            for symbol in (symbol for symbol in symbols if symbol not in defined):
                # What a library's source calls comes from that library, as it does in what ships.
                nearest = [user.goal.sources, *(one.goal.sources for one in user.depends)]
                choices = [other for other in homes.get(symbol, ()) if other.name not in names]
                choices.sort(key=lambda other: other.owner is not user)
                choices.sort(key=lambda other: all(other.path not in paths for paths in nearest))
                for other in choices[:1]:
                    linked.append(other)
                    names.add(other.name)
                    defined.update(_defined([other]))

        link(roots, planned)
        for member in linked:  # which grows
            link([symbol.name for symbol in member.outlined.symbols], member.owner)
        return linked[len(members) :]

    async def _c_providers(self, planned: PlannedGoal, members: list[Member]) -> list[CPart]:
        """The libraries whose C may define what `members` lack. What that can call joins them."""
        providers: list[CPart] = []
        is_open = _undefined(members) and planned.goal.kind != "object"
        for library in planned.providers if is_open else planned.depends:
            goal, c = library.goal, library.goal.c
            is_known = any(c == other.code for other in providers)
            if goal.kind == "kernels" or is_known or not (c.sources or c.libraries or c.link_flags):
                continue
            own = await self._outline([library], planned)
            alone = _alone(library, _defined(own))
            is_spare = all(library is not one for one in planned.depends)
            interface = await self._interface(
                alone, goal.kind, [m._replace(owner=alone) for m in own]
            )
            providers.append(CPart(c, interface, is_spare))
            for member in own if c.sources else ():
                is_new = all(member.name != other.name for other in members)
                if is_new and not _defined([member]) & _defined(members):
                    members.append(member)
            if c.sources:
                offered = await self._outline(planned.depends, planned)
                members += await self._needed(planned, members, offered)
        return providers

    async def _c_side(
        self,
        planned: PlannedGoal,
        kind: ArtifactKind,
        members: list[Member],
        offered: list[Member],
        providers: list[CPart],
    ) -> tuple[Linked, UserCode]:
        """The interface has all that is `offered`, so that a clash shows before it matters."""
        interface = await self._interface(planned, kind, [*members, *offered])
        parts = [CPart(planned.goal.c, interface), *providers]
        return interface, await build_user_code(self._plan, self._journal, parts)

    async def _host(self, member: Member, defined: set[str]) -> bytes:
        name, outlined, settings = member.name, member.outlined, member.settings
        symbols = _without_positions(s for s in outlined.symbols if s.kind != "device function")
        foreign = tuple(sorted({symbol.name for symbol in symbols} - defined))

        def job(code: bytes) -> Job:
            task = HostTask(name, code, symbols, foreign, member.path)
            return self._plan.job(f"compile {name}", task, ["runtime-calls"], settings)

        chosen = job(outlined.host.located)
        if not self._plan.needs_locations(settings, "runtime-calls"):
            chosen = await _bare_unless_diagnosed(job(outlined.host.bare), chosen)
        return await self._journal.result(chosen, bytes, emit_as=name)

    async def _interface(
        self, planned: PlannedGoal, kind: ArtifactKind, members: list[Member]
    ) -> Linked:
        goal, headers = planned.goal, self._plan.catalog.runtime_headers
        located: dict[str, tuple[Symbol, ...]] = {}
        owners: dict[str, PlannedGoal] = {}
        for member in {(m.name, id(m.owner)): m for m in members}.values():
            if owners.setdefault(member.path, member.owner) is member.owner:
                located[member.path] = (*located.get(member.path, ()), *member.outlined.symbols)
        borrowed = tuple(path for path, owner in owners.items() if owner is not planned)

        def job(symbols: dict[str, tuple[Symbol, ...]]) -> Job:
            chosen = goal.entry, goal.exports, goal.names, bool(goal.c.sources)
            task = InterfaceTask(
                goal.name, kind, goal.file_name, *chosen, symbols, headers, borrowed
            )
            return self._plan.job(
                f"declare {goal.file_name}", task, ["interface"], planned.settings
            )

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
        catalogs = dict.fromkeys(
            catalog.of_project(g.project) for g in planned.goal.with_providers()
        )
        listed = (
            file for name in platforms for one in catalogs for file in one.runtime_files(name)
        )
        offered = list({file.path: file for file in listed}.values())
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

    async def _kernels_alone(self, planned: PlannedGoal, members: list[Member]) -> Product:
        modules = [module for member in members for module in member.outlined.modules]
        if foreign := await foreign_alone(self._plan, self._journal, planned, members):
            return Product({"binary": foreign[0]}, foreign[1])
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


def _defined(members: list[Member]) -> set[str]:
    return {s.name for member in members for s in member.outlined.symbols if s.defined}


def _undefined(members: list[Member]) -> set[str]:
    return {s.name for member in members for s in member.outlined.symbols} - _defined(members)


def _alone(library: PlannedGoal, defined: set[str]) -> PlannedGoal:
    """Less the functions of its own dependencies that it exports."""
    goal = library.goal
    exports = goal.exports and tuple(name for name in goal.exports if name in defined)
    names = {name: sides for name, sides in goal.names.items() if name in defined}
    return library._replace(goal=replace(goal, exports=exports, names=names))


def _without_positions(symbols: Iterable[Symbol]) -> tuple[Symbol, ...]:
    return tuple(replace(symbol, position=None) for symbol in symbols)


async def _bare_unless_diagnosed(bare: Job, located: Job) -> Job:
    """A job with no positions stays cached as lines move, but cannot say where a fault is."""
    return located if (await outcome_of(bare)).diagnostics else bare
