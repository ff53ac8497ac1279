"""Blobs by their digest, and keys that point to blobs. A damaged entry is a miss.

A build with nothing to do imports this module, and would feel `pathlib` or `typing`.
"""

from __future__ import annotations

import contextlib
import hashlib
import os


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def cache_folder() -> str:
    if chosen := os.environ.get("GPUBUILD_CACHE_DIR"):
        return chosen if os.path.isabs(chosen) else os.path.join(os.getcwd(), chosen)
    base = os.environ.get("XDG_CACHE_HOME", "")
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser("~/.cache"), "gpubuild")


def write_atomically(path: str | os.PathLike[str], data: bytes, mode: int = 0o666) -> None:
    """Readers see the old file or the whole new one, whenever this process dies."""
    temporary = os.path.join(os.path.dirname(path), f".{os.urandom(8).hex()}.gpubuild-tmp")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise


class Store:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.failure: OSError | None = None
        """The first write that failed. A build goes on without the cache, and says so."""

    def get(self, name: str) -> bytes | None:
        data = self._read("blobs", name)
        return data if data is not None and digest(data) == name else None

    def put(self, data: bytes) -> str:
        name = digest(data)
        if self._read("blobs", name) != data:
            self._write("blobs", name, data)
        return name

    def recall(self, key: str) -> bytes | None:
        name = (self._read("keys", key) or b"").decode(errors="replace").partition(" ")
        return self.get(name[0]) if name[2] == key else None

    def remember(self, key: str, data: bytes) -> None:
        self._write("keys", key, f"{self.put(data)} {key}".encode())

    def _path(self, kind: str, name: str) -> str:
        return f"{self.folder}/v1/{kind}/{name[:2]}/{name}"

    def _read(self, kind: str, name: str) -> bytes | None:
        if not name.isalnum():
            return None
        try:
            with open(self._path(kind, name), "rb", buffering=0) as file:
                return file.read()
        except OSError:
            return None

    def _write(self, kind: str, name: str, data: bytes) -> None:
        path = self._path(kind, name)
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            write_atomically(path, data)
        except OSError as error:
            self.failure = self.failure or error
