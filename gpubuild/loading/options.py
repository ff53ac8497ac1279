"""The options of each stage, from those that its steps declare."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from gpubuild.model.diagnostics import UsageError
from gpubuild.model.options import Option, options_of
from gpubuild.model.stages import PHASES, STAGES
from gpubuild.model.steps import Step


def stage_options(
    steps: Iterable[tuple[str, Step]], is_builtin: Callable[[str], bool]
) -> dict[str, dict[str, Option]]:
    """By stage and key. Each of `steps` comes with its phase."""
    declared: dict[str, dict[str, list[tuple[str, Option]]]] = {stage: {} for stage in STAGES}
    for phase, step in steps:
        for option in options_of(step.options):
            declared[PHASES[phase][0]].setdefault(option.key, []).append((step.plugin, option))
    return {
        stage: {k: _merge(f"stage.{stage}.{k}", found, is_builtin) for k, found in keys.items()}
        for stage, keys in declared.items()
    }


def _merge(
    name: str, declared: Sequence[tuple[str, Option]], is_builtin: Callable[[str], bool]
) -> Option:
    """One key sets them all, so each but the first must mean to share it.

    That holds within a plugin, among built-in ones, for a field that both inherit, and if `shared`.
    """
    (owner, first), *others = sorted(declared, key=lambda d: (d[1].shared, not is_builtin(d[0])))
    meant = {first.declaration, *(o.declaration for plugin, o in declared if is_builtin(plugin))}
    for plugin, option in others:
        both = f"the plugins {owner} and {plugin}"
        if option != first:
            help = "rename one of them, or give both the same type and defaults"
            raise UsageError(f"{both} declare the option {name} differently", help=help)
        if not (option.shared or plugin == owner or option.declaration in meant):
            help = f"rename that of {plugin}, or if one key is to set both, give it shared=True"
            raise UsageError(f"{both} both declare the option {name}", help=help)
    checks = [option.check for _, option in declared if option.check]
    return replace(first, check=lambda value: next(filter(None, (c(value) for c in checks)), None))
