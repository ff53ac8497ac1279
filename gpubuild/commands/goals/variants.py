"""A file that runs in a project, once for each way in which the artifacts build its code."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from gpubuild.engine.results import Built
from gpubuild.manifest.document import Key
from gpubuild.manifest.project import Project
from gpubuild.manifest.request import Goal


class Variant(NamedTuple):
    artifact: str
    """The one whose code it prefers; empty if there is no choice."""
    goal: Goal


def with_options(project: Project, artifacts: Sequence[Goal], key: Key) -> list[Goal]:
    """The artifacts, with the options of the table at `key` on top of their own."""
    return [project.with_options(one, key) for one in artifacts]


def variants_of(project: Project, goal: Goal) -> list[Variant]:
    """`goal` has one source. If that is an artifact's too, it gets the artifact's options."""
    artifacts = with_options(project, goal.libraries, goal.key)
    owners = [one for one in artifacts if set(goal.sources) & set(one.sources)]
    choices = owners or [one for one in artifacts if len(_sharers(one, artifacts)) > 1]
    variants = []
    for index, chosen in enumerate(choices):
        libraries = [one for one in artifacts if one is not chosen]
        libraries.insert(artifacts.index(_sharers(chosen, artifacts)[0]), chosen)
        files = {r: path.parent / str(index) / path.name for r, path in goal.files.items()}
        layers = chosen.layers if owners else goal.layers
        variant = replace(goal, files=files, layers=layers, libraries=tuple(libraries))
        variants.append(Variant(chosen.name, variant))
    return variants or [Variant("", replace(goal, libraries=tuple(artifacts)))]


def distinct(built: Built, goals: Sequence[Goal], variants: Sequence[Variant]) -> list[Variant]:
    """One for each binary that has come of them. `goals` are those of the build."""
    found: dict[object, Variant] = {}
    for variant in variants:
        found.setdefault(built.identity(goals.index(variant.goal)), variant)
    return list(found.values()) if len(found) > 1 else [variants[0]._replace(artifact="")]


def _sharers(artifact: Goal, artifacts: Sequence[Goal]) -> list[Goal]:
    """Those that have one of its sources, itself among them."""
    own = {*artifact.sources, *artifact.c.sources}
    return [one for one in artifacts if own.intersection((*one.sources, *one.c.sources))]
