"""The jobs that outline an artifact's sources, each with the functions that its kernels import.

Most sources take one job. One whose kernels call another's functions stops early to name them, and
runs again with their definitions. One also runs again if a function that it calls proves to be
device code. One whose functions differ in their options is built in parts. A generator or an
importer runs in a job before those, so that it runs only once.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gpubuild.model.linkage import Definition, Linkage, Part, Summary
from gpubuild.model.stages import SOURCE_STAGES
from gpubuild.planning.coroutines import complete, gather
from gpubuild.planning.jobs import Job, Outlined, OutlineTask, decode
from gpubuild.planning.journal import Journal
from gpubuild.planning.plan import Plan, PlannedGoal
from gpubuild.planning.settings import Settings

_SUMMARY_STAGES = SOURCE_STAGES[:2]


class Origin(NamedTuple):
    """A source, and the goal whose settings it is built with."""

    path: str
    owner: PlannedGoal


class Member(NamedTuple):
    """An outlined source, or a part of one."""

    path: str
    name: str
    """Its path, and for a part also one of its functions."""
    owner: PlannedGoal
    settings: Settings
    key: str
    """That of the job that has outlined it."""
    outlined: Outlined


def origins_of(goals: Sequence[PlannedGoal]) -> list[Origin]:
    return [Origin(path, one) for one in goals for path in one.goal.sources]


class Outliner:
    def __init__(self, plan: Plan, journal: Journal) -> None:
        self._plan, self._journal = plan, journal
        self._jobs: dict[tuple[str, int], Job] = {}
        self._results: dict[str, Outlined] = {}
        self.printed: dict[str, bytes] = {}
        """As in `Source`, by its path."""

    async def members(self, origin: Origin, artifact: PlannedGoal) -> list[Member]:
        """The source as it goes into `artifact`, whose other sources it may import from."""
        parts = await self._parts(origin, artifact)
        return complete(await gather(self._member(origin, artifact, *part) for part in parts))

    async def defined(self, origin: Origin, artifact: PlannedGoal) -> tuple[str, ...]:
        """The source's public functions."""
        return (await self._summary(origin, artifact)).defined

    async def _member(
        self, origin: Origin, artifact: PlannedGoal, part: Part | None, settings: Settings
    ) -> Member:
        name = f"{origin.path}@{part.functions[0]}" if part and not part.is_rest else origin.path
        linkage = Linkage(self._is_alone(artifact), part=part)
        job = await self._job(f"outline {name}", origin, settings, linkage)
        summary = (outlined := await self._result(job, name)).summary
        if on_device := await self._device_callees(summary, origin, artifact):
            linkage = linkage._replace(on_device=on_device)
            job = await self._job(f"outline {name} as device code", origin, settings, linkage)
            outlined = await self._result(job, name)
        if outlined.is_stopped:
            imports = await self._imports(outlined.summary.wanted, origin, artifact)
            label = f"outline {name} with its imports"
            job = await self._job(label, origin, settings, linkage._replace(imports=imports))
            outlined = await self._result(job, name)
        return Member(origin.path, name, origin.owner, settings, job.key, outlined)

    async def _device_callees(
        self, summary: Summary, origin: Origin, artifact: PlannedGoal
    ) -> tuple[str, ...]:
        """The device functions that make such functions of their callers in this source."""
        is_split = bool(origin.owner.function_settings)
        callees = {name for names in summary.callees.values() for name in names}
        if not (callees := callees if is_split else callees - {*summary.defined}):
            return ()
        scope = origins_of([artifact, origin.owner, *origin.owner.depends, *artifact.depends])
        works = (self._summary(one, artifact) for one in scope)
        summaries = [one for one in await gather(works) if one]
        found = {name for one in summaries for name in one.on_device}
        calls = [pair for one in summaries for pair in one.callees.items()]
        while more := {name for name, names in calls if found.intersection(names)} - found:
            found |= more
        return tuple(sorted(found & callees))

    async def _parts(
        self, origin: Origin, artifact: PlannedGoal
    ) -> list[tuple[Part | None, Settings]]:
        """Functions with equal options stay together."""
        owner = origin.owner
        if not owner.function_settings:
            return [(None, owner.settings)]
        summary = await self._summary(origin, artifact)
        groups: list[tuple[list[str], Settings]] = [([], owner.settings)]
        for function in summary.defined:
            settings = owner.function_settings.get(function, owner.settings)
            if all(settings != other for _, other in groups):
                groups.append(([], settings))
            next(names for names, other in groups if other == settings).append(function)
        groups = [group for group in groups if group[0]] or groups
        if len(groups) == 1:
            return [(None, groups[0][1])]
        return [(Part(tuple(names), not n), settings) for n, (names, settings) in enumerate(groups)]

    async def _summary(self, origin: Origin, artifact: PlannedGoal) -> Summary:
        """From the job that the source needs anyway, unless its options hang on the answer."""
        path, owner = origin
        if owner.function_settings:
            job = await self._job(f"scan {path}", origin, owner.settings, Linkage(False, "names"))
            return (await self._result(job)).summary
        job = await self._job(
            f"outline {path}", origin, owner.settings, Linkage(self._is_alone(artifact))
        )
        return (await self._result(job)).summary

    async def _imports(
        self, wanted: Sequence[str], origin: Origin, artifact: PlannedGoal
    ) -> dict[str, Definition]:
        """Those of `wanted` that a source defines, and what they call in turn."""
        # What a library's source calls comes from that library, as it does in what ships.
        goals = [artifact, origin.owner, *origin.owner.depends, *artifact.providers]
        scope = list({(one.path, id(one.owner)): one for one in origins_of(goals)}.values())
        defined = complete(await gather(self.defined(one, artifact) for one in scope))
        listed = [*zip(scope, defined, strict=True)]
        homes = {name: one for one, names in reversed(listed) for name in names}
        found: dict[str, Definition] = {}
        while pending := [
            name for name in dict.fromkeys(wanted) if name in homes and name not in found
        ]:
            works = (self._definition(name, homes[name], artifact) for name in pending)
            definitions = complete(await gather(works))
            found.update(zip(pending, definitions, strict=True))
            wanted = [name for one in definitions for name in one.declared.values()]
        return found

    async def _definition(self, name: str, home: Origin, artifact: PlannedGoal) -> Definition:
        if name not in (summary := await self._summary(home, artifact)).definitions:
            linkage = Linkage(False, "definitions")
            job = await self._job(f"summarize {home.path}", home, home.owner.settings, linkage)
            summary = (await self._result(job)).summary
        return summary.definitions[name]

    def _is_alone(self, artifact: PlannedGoal) -> bool:
        """A manifest's source may be called from any other, in this build or in the next."""
        is_whole = len(artifact.goal.sources) == 1 and not artifact.function_settings
        return is_whole and self._plan.request.document.name is None

    async def _job(self, label: str, origin: Origin, settings: Settings, linkage: Linkage) -> Job:
        """Made once, since its key is a digest of what may be gigabytes of weights."""
        path, owner = origin
        if (key := (label, id(owner))) not in self._jobs:
            stages: Sequence[str]
            stages = SOURCE_STAGES if linkage.asked == "code" else _SUMMARY_STAGES
            task = OutlineTask(path, self._plan.sources[path], {})
            if self._has_reader(path, settings):
                read = self._plan.job(f"read {path}", task, stages[:1], settings)
                module = (await self._result(read, path)).host.located
                task, stages = task._replace(source=module), stages[1:]
            task = task._replace(renames=owner.goal.renames.get(path, {}), linkage=linkage)
            self._jobs.setdefault(key, self._plan.job(label, task, stages, settings))
        return self._jobs[key]

    def _has_reader(self, path: str, settings: Settings) -> bool:
        """A plugin's step may leave more than a module for later ones, so it shares their job."""
        catalog = self._plan.catalog.of_project(settings.project)
        steps = [one for step in catalog.steps["read"] for one in step.layers()]
        steps = [step for step in steps if path.endswith(step.only or "")]
        is_ours = all(step.definition or catalog.is_builtin(step.plugin) for step in steps)
        return is_ours and any(step.only or step.definition for step in steps)

    async def _result(self, job: Job, emit_as: str = "") -> Outlined:
        data = await self._journal.encoded_result(job, emit_as=emit_as)
        if job.key not in self._results:
            self._results[job.key] = outlined = decode(data, Outlined)
            if outlined.printed and isinstance(job.task, OutlineTask):
                self.printed[job.task.path] = outlined.printed
        return self._results[job.key]
