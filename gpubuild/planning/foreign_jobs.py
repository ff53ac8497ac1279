"""The job that stands in for `schedule` and `lower`, for a foreign module and one family."""

from __future__ import annotations

from dataclasses import replace

from gpubuild.model.diagnostics import Position
from gpubuild.model.targets import Target
from gpubuild.planning.jobs import ForeignTask, Job, OutlinedModule
from gpubuild.planning.plan import Plan, PlannedGoal


def foreign_job(
    plan: Plan, goal: PlannedGoal, module: OutlinedModule, oldest: Target, located: bool
) -> Job:
    """It has the whole family, since a cubin serves one chip alone."""
    source, kernels = module.foreign, module.kernels
    assert source is not None
    if not located:
        source = source._replace(position=Position(source.path))
        kernels = tuple(kernel.without_positions() for kernel in kernels)
    kernels = tuple(replace(kernel, symbol="") for kernel in kernels)
    family = (t for t in goal.targets if (t.family, t.platform) == (oldest.family, oldest.platform))
    targets = tuple(family) or (oldest,)
    is_emulated = any(plan.catalog.platforms[t.platform].emulates for t in goal.targets)
    name = f"{source.path}:{source.binary}" if source.binary else source.path
    task = ForeignTask(source, kernels, targets, is_emulated)
    return plan.job(f"lower {name} for {oldest.family}", task, ["foreign"], goal.settings, oldest)
