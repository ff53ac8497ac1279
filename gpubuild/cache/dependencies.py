"""Sightings: what a result depends on besides its key, which is known only once it has been made.

Each is named by a way to look and what to look at, as `receipts.sight` takes them.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from gpubuild.cache.states import sight

Seen = dict[str, str]
UNSTEADY = "changed while it was read"
"""What no look gives."""


def name_of(root: Path, path: str | Path, look: str = "file") -> str:
    """A file outside the root keeps its whole path, since the root may move."""
    file = root / path  # A `..` stays, since what comes before it may be a symbolic link.
    return f"{look} {file.relative_to(root) if file.is_relative_to(root) else file}"


def sight_files(root: Path, paths: Iterable[str | Path]) -> Seen:
    return {name: sight(str(root), name) for name in (name_of(root, path) for path in paths)}


def changed(root: Path, seen: Mapping[str, str], known: Seen | None = None) -> list[str]:
    """What no longer looks as it did. `known` spares looking twice."""
    known = {} if known is None else known
    known |= {name: sight(str(root), name) for name in seen if name not in known}
    return [name.partition(" ")[2] for name, value in seen.items() if known[name] != value]


def merge(seen: Seen, more: Mapping[str, str]) -> None:
    for name, value in more.items():
        if seen.setdefault(name, value) != value:
            seen[name] = UNSTEADY


def looked_at(seen: Mapping[str, str], look: str = "file") -> dict[str, str]:
    """The sightings of one kind, by their paths from the root."""
    return {name[len(look) + 1 :]: v for name, v in seen.items() if name.startswith(f"{look} ")}


def files_read(seen: Mapping[str, str]) -> list[str]:
    """Those outside the system's folders."""
    return [path for path, v in looked_at(seen).items() if v and not v.startswith("folder ")]
