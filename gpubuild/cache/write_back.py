"""A write-back store, for a process that builds many times: it writes when it is idle."""

from __future__ import annotations

import os

from gpubuild.cache.store import Store


class WriteBackStore(Store):
    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        self._owner = os.getpid()
        self._used: dict[str, bytes] = {}
        self._earlier: dict[str, bytes] = {}
        self._unwritten: dict[tuple[str, str], bytes] = {}

    def get(self, name: str) -> bytes | None:
        data = self._used.get(name) or self._earlier.get(name) or super().get(name)
        if data is not None and os.getpid() == self._owner:
            self._used[name] = data
        return data

    def flush(self) -> None:
        """Write what waits to be written, and forget the blobs that the last build did not use."""
        for (kind, name), data in self._unwritten.items():
            super()._write(kind, name, data)
        self._earlier, self._used, self._unwritten = self._used, {}, {}

    def _read(self, kind: str, name: str) -> bytes | None:
        return self._unwritten.get((kind, name)) or super()._read(kind, name)

    def _write(self, kind: str, name: str, data: bytes) -> None:
        if os.getpid() == self._owner:
            self._unwritten[kind, name] = data
        else:  # a worker's copy is never flushed
            super()._write(kind, name, data)
