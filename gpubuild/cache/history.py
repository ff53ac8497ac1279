"""What each job of a project's last build was made of, so that --explain can say what changed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from gpubuild.cache.store import Store, digest

_MOST_NAMED = 8


def history_key(root: Path, profile: str) -> str:
    return digest(repr(("history", root, profile)).encode(errors="replace"))


def set_history(store: Store, key: str, blob: str) -> None:
    """Make the history in `blob` the one that the project's next build compares with."""
    if store.recall(key) != blob.encode():
        store.remember(key, blob.encode())


class History:
    def __init__(self, store: Store, key: str) -> None:
        from msgspec import json  # a build with nothing to do imports this module, but not that

        blob = store.get((store.recall(key) or b"").decode())
        self._before: dict[str, dict[str, str]] = json.decode(blob or b"{}")
        self._is_distrusted = store.is_distrusted
        self._now: dict[str, dict[str, str]] = {}
        self._stale: dict[str, Sequence[str]] = {}

    def note_stale(self, label: str, changed: Sequence[str]) -> None:
        """The cache has a result of this job, but what that had read has changed."""
        self._stale[label] = changed

    def note(self, label: str, key_parts: Mapping[str, str]) -> None:
        self._now[label] = dict(key_parts)

    def why(self, label: str) -> str:
        """Why a job that has just been noted is not in the cache."""
        if self._is_distrusted:
            return "--no-cache"
        now, before = self._now[label], self._before.get(label)
        if not (changed := self._stale.get(label, ())[:_MOST_NAMED]):
            if before is None:
                return "it was not part of an earlier build"
            changed = [name for name in {**now, **before} if now.get(name) != before.get(name)]
        if not changed:
            return "it failed before, or the cache has lost its result"
        return f"changed: {', '.join(changed)}"

    def encode(self) -> bytes:
        from msgspec import json

        kept = self._before if len(self._before) < 4 * len(self._now) + 1000 else {}
        return json.encode(kept | self._now)
