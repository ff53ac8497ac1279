"""The files that `watch` waits for. Polling needs no thread, and works on any file system."""

from __future__ import annotations

import glob
import os
import stat
import time
from collections.abc import Iterable
from pathlib import Path

from gpubuild.cache.dependencies import Dependencies, of_kind
from gpubuild.cache.states import matches, state_of

_POLL_SECONDS = 0.005
_QUIET_SECONDS = 0.01
_IDLE_SHARE = 0.05
"""The most of a core that polling takes, however many files there are."""

_Stamps = dict[str, tuple[int, ...]]


class WatchedFiles:
    """Files and glob patterns, by their path from `root`."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._patterns: set[str] = set()
        self._listed: set[str] = set()
        self._stamps: _Stamps = {}
        self._build_began = time.time_ns()

    def add(self, patterns: Iterable[str], *, since_build: bool = False) -> None:
        """Watch them from now on, or with `since_build`, from when the last `wait` ended."""
        new = set(patterns) - self._patterns
        self._patterns |= new
        for name, stamp in self._scan(new).items():
            if not since_build or stamp[0] < self._build_began:
                self._stamps.setdefault(name, stamp)

    def add_dependencies(self, dependencies: Dependencies) -> None:
        """Watch what a build has read, looked for and listed, from when the last `wait` ended."""
        self.add(map(glob.escape, of_kind(dependencies, "file")), since_build=True)
        self.add(of_kind(dependencies, "pattern"), since_build=True)
        for folder, listing in of_kind(dependencies, "listing").items():
            self._listed.add(folder)
            self._stamps[f"{folder}/"] = (0, hash(listing))

    def wait(self) -> list[str]:
        """The files that have changed, come or gone, once there are some and all are at rest."""
        last = self._stamps
        while True:
            began = time.process_time()
            now = self._scan(self._patterns)
            for folder in self._listed:
                now[f"{folder}/"] = (0, hash(state_of(str(self._root), f"listing {folder}")))
            if now == last != self._stamps:
                break
            last = now
            pause = max((time.process_time() - began) / _IDLE_SHARE, _POLL_SECONDS)
            time.sleep(pause if now == self._stamps else _QUIET_SECONDS)
        changed = sorted(
            name for name in now | self._stamps if now.get(name) != self._stamps.get(name)
        )
        self._stamps, self._build_began = now, time.time_ns()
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
