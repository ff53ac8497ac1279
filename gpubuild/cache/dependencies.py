"""Dynamic dependencies: what a job has read besides its inputs, known only once it has run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from gpubuild.cache.states import state_of

Dependencies = dict[str, str]
"""What `state_of` gave for each, by its name."""
UNSTABLE = "changed while it was read"
"""A state that equals no other."""


def name_of(root: Path, path: str | Path, kind: str = "file") -> str:
    """A file outside the root keeps its whole path, since the root may move."""
    file = root / path  # A `..` stays, since what comes before it may be a symbolic link.
    return f"{kind} {file.relative_to(root) if file.is_relative_to(root) else file}"


def on_files(root: Path, paths: Iterable[str | Path]) -> Dependencies:
    return {name: state_of(str(root), name) for name in (name_of(root, path) for path in paths)}


def changed(root: Path, states: Mapping[str, str], known: Dependencies | None = None) -> list[str]:
    """The subjects whose state is now another. `known` keeps present states between calls."""
    known = {} if known is None else known
    known |= {name: state_of(str(root), name) for name in states if name not in known}
    return [name.partition(" ")[2] for name, state in states.items() if known[name] != state]


def merge(into: Dependencies, more: Mapping[str, str]) -> None:
    for name, state in more.items():
        if into.setdefault(name, state) != state:
            into[name] = UNSTABLE


def of_kind(states: Mapping[str, str], kind: str) -> dict[str, str]:
    """Their states, by their paths from the root."""
    return {n[len(kind) + 1 :]: state for n, state in states.items() if n.startswith(f"{kind} ")}


def files_read(states: Mapping[str, str]) -> list[str]:
    """Those outside the system's folders."""
    return [p for p, v in of_kind(states, "file").items() if v and not v.startswith("folder ")]
