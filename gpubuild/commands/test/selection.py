"""`-k`: the tests whose names hold a text. The others are left out before they can fail a build."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gpubuild.commands.cli.context import Context
from gpubuild.commands.goals.artifacts import program_goals
from gpubuild.commands.goals.variants import Variant, variants_of
from gpubuild.commands.test.calls import TEST, Call, call_cases, call_goals
from gpubuild.execution.scratch import Scratch
from gpubuild.harness.runner import Case
from gpubuild.manifest.project import Project
from gpubuild.model.diagnostics import UsageError, suggest


def select(
    context: Context, project: Project, sources: Sequence[str], calls: Sequence[Call]
) -> tuple[list[str], list[Call]]:
    """The programs and calls of which a test may be wanted. `wanted` has the last word."""
    if not (texts := context.flags.texts):
        return list(sources), list(calls)
    with Scratch() as name:
        folder = Path(name)
        programs = [
            source
            for source, goal in zip(
                sources, program_goals(project, sources, folder, TEST), strict=True
            )
            if _may_hold(texts, source, variants_of(project, goal))
        ]
        chosen = [call for call in calls if _is_wanted(context, project, call, folder)]
    if not programs and not chosen:
        raise _no_match(texts, [*sources, *(call.name for call in calls)])
    return programs, chosen


def wanted(texts: Sequence[str], cases: Sequence[Case]) -> list[Case]:
    found = [case for case in cases if not texts or _holds(texts, case.title)]
    if not found:
        raise _no_match(texts, [case.title for case in cases])
    return found


def _is_wanted(context: Context, project: Project, call: Call, folder: Path) -> bool:
    """Only a build tells the function of a call that names none, and which artifacts have it."""
    texts, own = context.flags.texts, call_goals(project, [call], folder)[call.source]
    if _holds(texts, call.name):
        return True
    if call.entry is None or _may_hold(texts, call.name, own):
        goals = [one.goal for one in own]
        request = replace(project.request(goals, device=context.device), emit=())
        built = context.engine.silent().build(request)
        with contextlib.suppress(UsageError):  # it is wrong, and has no name but the one above
            cases = call_cases(call, built, goals, own, folder / "call")
            return any(_holds(texts, case.title) for case in cases)
    return False


def _may_hold(texts: Sequence[str], name: str, variants: Sequence[Variant]) -> bool:
    artifacts = [one.artifact for one in variants] if len(variants) > 1 else [""]
    return any(_holds(texts, Case(name, Path(), "", artifact=one).title) for one in artifacts)


def _holds(texts: Sequence[str], name: str) -> bool:
    return any(text in name for text in texts)


def _no_match(texts: Sequence[str], names: Sequence[str]) -> UsageError:
    listed = " or ".join(f"`{text}`" for text in texts)
    return UsageError(f"no test has {listed} in its name", help=suggest(texts[0], names))
