"""The order of a stage's steps, which follows from `before` and `after` alone."""

from __future__ import annotations

import graphlib
from collections.abc import Sequence
from dataclasses import replace

from gpubuild.model.diagnostics import UsageError, suggest
from gpubuild.model.steps import Step


def order_steps(stage: str, offered: Sequence[Step]) -> list[Step]:
    steps = _by_name(stage, sorted(offered, key=lambda step: (step.name, step.plugin)))
    earlier: dict[str, set[str]] = {name: set() for name in steps}
    for step in steps.values():
        for other in (*step.before, *step.after):
            _require_known(stage, step, "is placed beside", other, steps)
        earlier[step.name].update(step.after)
        for other in step.before:
            earlier[other].add(step.name)
    try:
        possible = list(graphlib.TopologicalSorter(earlier).static_order())
    except graphlib.CycleError as error:
        cycle = " → ".join(f"{name} ({steps[name].plugin})" for name in error.args[1])
        raise UsageError(f"the steps of the stage {stage} form a cycle: {cycle}") from None

    later: dict[str, set[str]] = {name: set() for name in steps}
    for name in reversed(possible):
        for other in earlier[name]:
            later[other] |= {name, *later[name]}

    def urgency(name: str) -> tuple[bool, int, str]:
        # Of steps that are ready, a side branch goes before the main line, so that it stays next to
        # the step that it follows. One with only `before` waits until it is in the way.
        waits = bool(steps[name].before) and not steps[name].after
        return waits, -len(later[name]) if waits else len(later[name]), name

    done: list[str] = []
    while len(done) < len(steps):
        ready = (name for name in steps if name not in done and earlier[name].issubset(done))
        done.append(min(ready, key=urgency))
    return [steps[name] for name in done]


def _by_name(stage: str, offered: Sequence[Step]) -> dict[str, Step]:
    added: dict[str, Step] = {}
    replacements: dict[str, Step] = {}
    for step in offered:
        chosen, verb = (replacements, "replace") if step.replaces else (added, "add")
        if step.name in chosen:
            raise UsageError(
                f"the plugins {chosen[step.name].plugin} and {step.plugin} both {verb} "
                f"the step `{step.name}` of the stage {stage}"
            )
        chosen[step.name] = step
    for name, step in replacements.items():
        _require_known(stage, step, "replaces", name, added)
        added[name] = replace(added[name], plugin=step.plugin, run=step.run, options=step.options)
    return added


def _require_known(
    stage: str, step: Step, relation: str, name: str, known: dict[str, Step]
) -> None:
    if name not in known:
        raise UsageError(
            f"a step of {step.plugin} {relation} `{name}`, which the stage {stage} does not have",
            help=suggest(name, known),
        )
