"""Noticing that files change. It polls, which needs no thread and works on any file system."""

from __future__ import annotations

import glob
import os
import stat
import time
from collections.abc import Iterable
from pathlib import Path

from gpubuild.cache.dependencies import Seen, looked_at
from gpubuild.cache.states import matches, sight

_POLL_SECONDS = 0.005
_QUIET_SECONDS = 0.01
_IDLE_SHARE = 0.05
"""The most of a core that polling takes, however many files there are."""

_Stamps = dict[str, tuple[int, ...]]


class Watched:
    """Files and glob patterns, by their path from `root`."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._patterns: set[str] = set()
        self._listed: set[str] = set()
        self._seen: _Stamps = {}
        self._build_began = time.time_ns()

    def add(self, patterns: Iterable[str], *, since_build: bool = False) -> None:
        """Watch them from now on, or with `since_build`, from when the last `wait` ended."""
        new = set(patterns) - self._patterns
        self._patterns |= new
        for name, stamp in self._scan(new).items():
            if not since_build or stamp[0] < self._build_began:
                self._seen.setdefault(name, stamp)

    def add_seen(self, seen: Seen) -> None:
        """Watch what a build has read, looked for and listed, from when the last `wait` ended."""
        self.add(map(glob.escape, looked_at(seen)), since_build=True)
        for folder, listing in looked_at(seen, "listing").items():
            self._listed.add(folder)
            self._seen[f"{folder}/"] = (0, hash(listing))

    def wait(self) -> list[str]:
        """The files that have changed, come or gone, once there are some and all are at rest."""
        last = self._seen
        while True:
            began = time.process_time()
            now = self._scan(self._patterns)
            for folder in self._listed:
                now[f"{folder}/"] = (0, hash(sight(str(self._root), f"listing {folder}")))
            if now == last != self._seen:
                break
            last = now
            pause = max((time.process_time() - began) / _IDLE_SHARE, _POLL_SECONDS)
            time.sleep(pause if now == self._seen else _QUIET_SECONDS)
        changed = sorted(name for name in now | self._seen if now.get(name) != self._seen.get(name))
        self._seen, self._build_began = now, time.time_ns()
        return changed

    def _scan(self, patterns: Iterable[str]) -> _Stamps:
        found: _Stamps = {}
        for pattern in patterns:
            for name in matches(str(self._root), pattern):
                try:
                    status = os.stat(os.path.join(self._root, name))
                except OSError:
                    continue
                if stat.S_ISREG(status.st_mode):
                    stamp = (status.st_ctime_ns, status.st_size, status.st_ino)
                    found[os.path.normpath(name)] = stamp
        return found
