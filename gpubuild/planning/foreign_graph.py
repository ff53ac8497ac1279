"""Finds the source of each foreign module, and builds that once for all that declare it.

An artifact has one copy of a source's code, so that all launches share its variables.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from gpubuild.model.diagnostics import BuildError, Position, suggest
from gpubuild.model.kernels import BuiltKernel, ForeignModule, Kernel
from gpubuild.planning.coroutines import complete, gather
from gpubuild.planning.device_graph import BuiltGroup, build_group, build_kernels_alone
from gpubuild.planning.jobs import Bytecode, ForeignSource, OutlinedModule
from gpubuild.planning.journal import Journal
from gpubuild.planning.members import Member
from gpubuild.planning.plan import Plan, PlannedGoal


class BuiltForeign(NamedTuple):
    kernels: tuple[BuiltKernel, ...]
    """Each once, however many sources declare it."""
    parts: tuple[tuple[int, BuiltGroup], ...]
    """What goes into the tables of the member with that index."""

    def added_to(self, groups: Sequence[BuiltGroup]) -> list[BuiltGroup]:
        """Each member's own kernels and blobs, and then its foreign ones."""
        joined = list(groups)
        for index, (kernels, blobs) in self.parts:
            joined[index] = BuiltGroup(joined[index].kernels + kernels, joined[index].blobs + blobs)
        return joined


class _Bound(NamedTuple):
    source: ForeignSource
    owner: PlannedGoal
    """The goal whose settings it is built with."""
    declarations: list[tuple[int, Kernel]]
    """Each with the index of its member."""

    @property
    def module(self) -> OutlinedModule:
        kernels = tuple(kernel for _, kernel in self.declarations)
        return OutlinedModule(Bytecode(b"", b""), kernels, foreign=self.source)


async def build_foreign(
    plan: Plan, journal: Journal, artifact: PlannedGoal, members: Sequence[Member]
) -> BuiltForeign:
    """A source that nothing declares is built, so that its faults show, but is not linked."""
    if not (bound := await _bind(plan, journal, artifact, members)):
        return BuiltForeign((), ())
    works = (build_group(plan, journal, one.owner, one.source.path, [one.module]) for one in bound)
    kernels: list[BuiltKernel] = []
    parts = []
    for one, group in zip(bound, complete(await gather(works)), strict=True):
        defined = {built.kernel.name: _as_defined(built) for built in group.kernels}
        kernels += defined.values()
        for number, (index, declared) in enumerate(one.declarations):
            kernel, variants = defined[declared.name].kernel, defined[declared.name].variants
            built = BuiltKernel(replace(declared, position=kernel.position), variants)
            parts.append((index, BuiltGroup((built,), () if number else group.blobs)))
    return BuiltForeign(tuple(kernels), tuple(parts))


async def foreign_alone(
    plan: Plan, journal: Journal, goal: PlannedGoal, members: Sequence[Member]
) -> tuple[bytes, tuple[BuiltKernel, ...]] | None:
    """The contents of a file of kernels alone, if those are foreign."""
    if not (bound := await _bind(plan, journal, goal, members)):
        return None
    if len(bound) > 1 or any(member.outlined.modules for member in members):
        message = f"a file of kernels alone cannot join {bound[0].source.path} with other kernels"
        await journal.fail(BuildError(message, help="give each source a file, or build a library"))
    data, kernels = await build_kernels_alone(plan, journal, goal, [bound[0].module])
    return data, tuple(map(_as_defined, kernels))


def _as_defined(built: BuiltKernel) -> BuiltKernel:
    """At the line of its code, if that has one, and not of a declaration."""
    defined = built.variants[0].kernel
    position = defined.position or built.kernel.position
    kernel = replace(built.kernel, position=position, may_print=defined.may_print)
    return replace(built, kernel=kernel)


async def _bind(
    plan: Plan, journal: Journal, artifact: PlannedGoal, members: Sequence[Member]
) -> list[_Bound]:
    for path in (path for path in artifact.foreign if path in plan.request.variants):
        at, help = Position(plan.request.variants[path].file), "use C++ templates or macros"
        await journal.fail(BuildError("only MLIR can have variants", at=at, help=help))
    wanted = [(n, one, module) for n, one in enumerate(members) for module in one.outlined.foreign]
    works = (_find(plan, journal, artifact, member, module) for _, member, module in wanted)
    found = complete(await gather(works)) if wanted else []
    bound: dict[tuple[str, str], _Bound] = {}
    for (index, _, module), new in zip(wanted, found, strict=True):
        one = bound.setdefault((new.source.path, new.source.binary), new)
        one.declarations.extend((index, replace(k, source=one.source.path)) for k in module.kernels)
    for path in artifact.foreign:
        bound.setdefault((path, ""), _file(plan, artifact, path, Position(path)))
    return list(bound.values())


async def _find(
    plan: Plan, journal: Journal, artifact: PlannedGoal, member: Member, module: ForeignModule
) -> _Bound:
    """What a library's source declares comes from that library, as it does in what ships."""
    if module.objects is not None:
        source = ForeignSource(member.path, module.name, module.objects, position=module.position)
        return _Bound(source, member.owner, [])
    first, scopes = module.kernels[0], [[member.owner], member.owner.depends, artifact.providers]
    named = (
        {p: one for one in reversed(goals) for p in one.foreign if PurePath(p).stem == module.name}
        for goals in scopes
    )
    owners = next(filter(None, named), {})
    if len(owners) > 1:
        message = f"the gpu.module @{module.name} may mean {' or '.join(sorted(owners))}"
        await journal.fail(BuildError(message, at=module.position, help="rename one of them"))
    if not owners:
        stems = [PurePath(path).stem for goals in scopes for one in goals for path in one.foreign]
        files = f"{module.name}.cu or {module.name}.ptx"
        message = f"the kernel {first.name} has no body, and no source is named {files}"
        help = suggest(module.name, stems) if stems else "add that file to the sources"
        await journal.fail(BuildError(message, at=first.position, help=help))
    ((path, owner),) = owners.items()
    return _file(plan, owner, path, first.position)


def _file(plan: Plan, owner: PlannedGoal, path: str, position: Position | None) -> _Bound:
    include = tuple(os.path.join(owner.goal.c.folder, folder) for folder in owner.goal.c.include)
    return _Bound(ForeignSource(path, "", (plan.sources[path],), include, position), owner, [])
