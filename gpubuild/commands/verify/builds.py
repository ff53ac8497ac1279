"""Builds of a goal in which some steps run as usual, and the rest as in the reference."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gpubuild.commands.goals.functions import Callee, functions_of
from gpubuild.engine.engine import Engine
from gpubuild.engine.results import Built
from gpubuild.loading.catalog import Catalog
from gpubuild.manifest.request import Goal, Layer, Request
from gpubuild.model.stages import PHASES
from gpubuild.model.steps import Step
from gpubuild.model.targets import Target


class Suspect(NamedTuple):
    """A step that the reference leaves out, or runs in a plainer form."""

    phase: str
    step: Step
    is_from_user: bool

    @property
    def identity(self) -> str:
        return self.step.identity(self.phase)

    @property
    def stage(self) -> str:
        return PHASES[self.phase][0]


class Binary(NamedTuple):
    goal: Goal
    built: Built

    @property
    def digests(self) -> tuple[str | None, ...]:
        return self.built.identity(0)

    @property
    def prints_from_kernels(self) -> bool:
        """Then its lines come in any order."""
        return any(one.kernel.may_print for one in self.built.kernels(0))

    @property
    def functions(self) -> list[Callee]:
        return functions_of(self.built, [self.goal], [self.goal]) or []


def suspects_of(catalog: Catalog) -> list[Suspect]:
    """In the order in which they run."""
    found = [Suspect(p, step, not catalog.is_builtin(step.plugin)) for p, step in catalog.layers]
    for theirs in catalog.family[1:]:  # each of a dependency's steps after the one that it follows
        place = 0
        for phase, step in theirs.layers:
            known = [one.identity for one in found]
            if (identity := step.identity(phase)) in known:
                place = known.index(identity) + 1
            else:
                found.insert(place, Suspect(phase, step, not theirs.is_builtin(step.plugin)))
                place += 1
    return [one for one in found if one.is_from_user or one.step.has_plainer_form]


def steps_for_others(
    catalog: Catalog, ours: Target, others: Sequence[Target]
) -> Iterator[tuple[Target, list[Suspect]]]:
    """The user's steps that run for another target but not for ours. Equal lists come once."""
    lists = []
    for target in others:
        theirs = [s for s in suspects_of(catalog) if s.is_from_user and s.step.is_for(target)]
        if (found := [s for s in theirs if not s.step.is_for(ours)]) and found not in lists:
            lists.append(found)
            yield target, found


def is_portable(catalog: Catalog, suspect: Suspect, ours: Target, theirs: Target) -> bool:
    """Whether it runs while the two targets' IR is still of one kind."""
    if suspect.phase != "lower":
        return suspect.phase == "schedule"
    for step in catalog.steps["lower"]:
        if suspect.step in step.layers():
            return all(not catalog.is_builtin(layer.plugin) for layer in step.layers())
        if catalog.is_builtin(step.plugin) and step.is_for(theirs) and not step.is_for(ours):
            break
    return False


class Builder:
    """It reports nothing: such a build may fail, or warn of work that stays on the host."""

    def __init__(self, engine: Engine, catalog: Catalog, request: Request, folder: Path) -> None:
        self._engine, self._folder = engine.silent(), folder
        self._request = replace(request, targets=(), emit=())  # the device's alone
        self.suspects = suspects_of(catalog)
        self._count = 0

    def make(
        self, usual: Collection[Suspect], borrowed: Collection[Suspect] = (), rounding: str = ""
    ) -> Binary:
        """Only the `usual` suspects run as they usually do. The `borrowed` run for any target."""
        self._count += 1
        (goal,), folder = self._request.goals, self._folder / str(self._count)
        if rounding:
            options = {
                stage: {"directed-rounding": rounding} for stage in ("lower", "runtime-calls")
            }
            goal = goal.with_layers(last=[Layer((), options)])
        goal = replace(goal, files={role: folder / path.name for role, path in goal.files.items()})
        request = replace(
            self._request,
            goals=(goal,),
            plain=tuple(one.identity for one in self.suspects if one not in usual),
            borrowed=tuple(one.identity for one in borrowed),
        )
        return Binary(goal, self._engine.build(request, announce=False))

    def reference(self, functions: Collection[str]) -> tuple[list[Suspect], Binary]:
        """The suspects that a build of these functions cannot do without, and that build."""

        def attempt(usual: Collection[Suspect]) -> Binary | None:
            made = self.make(usual)
            lacking = set(functions) - {one.name for one in made.functions}
            return None if made.built.status or lacking else made

        for needed in ([], [one for one in self.suspects if one.is_from_user], self.suspects):
            if binary := attempt(needed):
                break
        else:
            return self.suspects, self.make(self.suspects)
        groups = _halves(needed)
        while groups:
            dropped = groups.pop()
            if plainer := attempt(fewer := [one for one in needed if one not in dropped]):
                needed, binary = fewer, plainer
            else:
                groups += _halves(dropped)
        return needed, binary


def _halves(group: list[Suspect]) -> list[list[Suspect]]:
    middle = len(group) // 2
    return [group[:middle], group[middle:]] if middle else []
