"""Whose code a platform runs that has none of its own, as the cpu device runs NVIDIA's."""

from __future__ import annotations

from dataclasses import replace

from gpubuild.model.targets import Target
from gpubuild.planning.families import families_of, specific_targets
from gpubuild.planning.plan import Plan, PlannedGoal
from gpubuild.planning.targets import Probe, targets_for

Family = tuple[Target, ...]
LOWERING = ("schedule", "lower", "foreign")


def emulated_families(plan: Plan, goal: PlannedGoal) -> list[Family]:
    """Those of the goal's that another of its targets can run, the newest last."""
    catalog = plan.catalog
    names = (name for t in goal.targets for name in catalog.platforms[t.platform].emulates)
    platforms = {catalog.targets[name].platform for name in names}
    return [family for family in families_of(goal.targets) if family[0].platform in platforms]


def families_to_test(plan: Plan, probe: Probe) -> list[str]:
    """The oldest target of each family whose code the request's device can run in a GPU's place."""
    catalog, device = plan.catalog, plan.request.device
    own = [catalog.targets[name] for name in targets_for(device, catalog, probe)] if device else []
    if not any(catalog.platforms[target.platform].emulates for target in own):
        return []
    goals = plan.goals[:1]
    families = ((goal, family) for goal in goals for family in emulated_families(plan, goal))
    return [name for goal, family in families for name in _names_of(plan, goal, family)]


def _names_of(plan: Plan, goal: PlannedGoal, family: Family) -> list[str]:
    """One for the code that the family shares, and one for each target that may have its own."""
    specific = specific_targets(family, goal.targets, plan.catalog.targets)
    shared = [family[0].name] if len(specific) < len(family) else []
    return [*shared, *(target.chip for target in specific.values())]


def _emulated_family(plan: Plan, goal: PlannedGoal) -> Family | None:
    found = emulated_families(plan, goal)
    named = (one for one in found if plan.request.emulated in _names_of(plan, goal, one))
    return next(named, found[-1] if found else None)


def specialized_as(plan: Plan, goal: PlannedGoal, family: Family) -> dict[Target, Target]:
    """For some of the family's targets, the one to lower for where kernels gain from that."""
    ours, known = family[0], plan.catalog.targets
    if not plan.catalog.platforms[ours.platform].emulates:
        return specific_targets(family, goal.targets, known)
    theirs = specific_targets(_emulated_family(plan, goal) or (), goal.targets, known).values()
    if not (chosen := [one for one in theirs if plan.request.emulated in ("", one.chip)]):
        return {}
    return {ours: stand_in(chosen[-1], ours) if _is_apart(plan, goal, ours) else chosen[-1]}


def lowered_as(plan: Plan, goal: PlannedGoal, family: Family) -> list[Family]:
    """The targets to lower for in the family's place. The first that can be lowered serves."""
    ours, catalog = family[0], plan.catalog
    if not (emulated := catalog.platforms[ours.platform].emulates):
        return [family]
    if (theirs := _emulated_family(plan, goal)) is None:
        names = (plan.request.emulated,) if plan.request.emulated else emulated
        return [(stand_in(catalog.targets[name], ours),) for name in names]
    return [tuple(stand_in(one, ours) for one in theirs) if _is_apart(plan, goal, ours) else theirs]


def _is_apart(plan: Plan, goal: PlannedGoal, ours: Target) -> bool:
    """Whether it may get other code than a GPU. Built-in steps add to that only with locations."""
    catalog = plan.catalog.of_project(goal.settings.project)
    return (
        ours.name != ours.chip
        or plan.needs_locations(goal.settings, *LOWERING)
        or any(
            step.only == ours.platform and not catalog.is_builtin(layer.plugin)
            for phase in LOWERING
            for step in catalog.steps[phase]
            for layer in step.layers()
        )
    )


def stand_in(theirs: Target, ours: Target) -> Target:
    """It gets the steps of both, and our name in messages. An added target keeps its limits."""
    traits = (*theirs.traits, *ours.traits, ours.platform)
    limits = theirs.limits if ours.name == ours.chip else ours.limits
    return replace(theirs, name=ours.name, family=ours.family, traits=traits, limits=limits)
