"""The order of a stage's steps, which follows from `before` and `after` alone."""

from __future__ import annotations

import graphlib
from collections.abc import Sequence

from gpubuild.model.diagnostics import UsageError, suggest
from gpubuild.model.steps import Step


def order_steps(stage: str, offered: Sequence[Step]) -> list[Step]:
    asked = sorted(offered, key=lambda step: (step.name, step.plugin))
    steps = _by_name(stage, asked)
    moves = _one_each(stage, asked, "move")
    for step in asked:
        for other in (*step.before, *step.after):
            _require_known(stage, step, "is placed beside", other, steps)
    # Each is a step, one that comes later, and the plugin that says so.
    added = [step for step in asked if step.action == "add"]
    edges = {edge for step in added for edge in _edges(step)}
    for name, move in moves.items():
        _require_known(stage, move, "moves", name, steps)
        cut = {edge for edge in edges if name in edge[:2] and edge[2] != move.plugin}
        bridges = {(a, z, "") for a, b, _ in cut for y, z, _ in cut if b == name == y}
        edges = edges - cut | bridges
        steps[name] = steps[name]._replace(before=move.before, after=move.after)
    edges |= {edge for move in moves.values() for edge in _edges(move)}
    earlier = {name: {first for first, then, _ in edges if then == name} for name in steps}
    try:
        possible = list(
            graphlib.TopologicalSorter({k: sorted(v) for k, v in earlier.items()}).static_order()
        )
    except graphlib.CycleError as error:
        placers = steps | moves
        cycle = " → ".join(f"{name} ({placers[name].plugin})" for name in error.args[1])
        raise UsageError(f"the steps of the stage {stage} form a cycle: {cycle}") from None

    later: dict[str, set[str]] = {name: set() for name in steps}
    for name in reversed(possible):
        for other in earlier[name]:
            later[other] |= {name, *later[name]}

    def priority(name: str) -> tuple[bool, int, str]:
        # Of steps that are ready, a side branch goes before the main line, so that it stays next to
        # the step that it follows. One with only `before` waits until it is in the way.
        is_late = bool(steps[name].before) and not steps[name].after
        return is_late, -len(later[name]) if is_late else len(later[name]), name

    done: list[str] = []
    while len(done) < len(steps):
        ready = (name for name in steps if name not in done and earlier[name].issubset(done))
        done.append(min(ready, key=priority))
    return [steps[name] for name in done]


def _edges(step: Step) -> list[tuple[str, str, str]]:
    after = [(other, step.name, step.plugin) for other in step.after]
    return after + [(step.name, other, step.plugin) for other in step.before]


def _by_name(stage: str, asked: Sequence[Step]) -> dict[str, Step]:
    steps = _one_each(stage, asked, "add")
    wrappers = [step for step in asked if step.action == "wrap"]
    for step in (*_one_each(stage, asked, "replace").values(), *wrappers):
        _require_known(stage, step, f"{step.action}s", step.name, steps)
        old = steps[step.name]
        inner, replaced = (old, None) if step.action == "wrap" else (None, old)
        steps[step.name] = step._replace(
            before=old.before, after=old.after, only=old.only, inner=inner, replaced=replaced
        )
    return steps


def _one_each(stage: str, asked: Sequence[Step], action: str) -> dict[str, Step]:
    chosen: dict[str, Step] = {}
    for step in (step for step in asked if step.action == action):
        if step.name in chosen:
            raise UsageError(
                f"the plugins {chosen[step.name].plugin} and {step.plugin} both {action} "
                f"the step `{step.name}` of the stage {stage}"
            )
        chosen[step.name] = step
    return chosen


def _require_known(
    stage: str, step: Step, relation: str, name: str, known: dict[str, Step]
) -> None:
    if name not in known:
        raise UsageError(
            f"a step of {step.plugin} {relation} `{name}`, which the stage {stage} does not have",
            help=suggest(name, known),
        )
