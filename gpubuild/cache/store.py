"""Blobs by their digest, and keys that point to blobs. A damaged entry is a miss.

A build with nothing to do imports this module, and would feel `pathlib` or `typing`.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import time

BLOCK = 4096
SHORT_NAME = 16
"""The digits by which one entry holds another. Two that share them only live equally long."""
PLAIN_FILE = os.O_NOFOLLOW | os.O_NONBLOCK
"""Opens no link that leads elsewhere, and waits for no pipe."""
TEMPORARY = r"\.[0-9a-f]{16}\.gpubuild-tmp"
_RECENT_SECONDS = 60  # an entry's time is that of its last use, to within this


def blocks(size: int) -> int:
    return max(-(-size // BLOCK), 1)


def blob_of(key: str, entry: bytes) -> str:
    """The blob that a key's entry names; empty if the entry is damaged, or another key's."""
    name, _, owner = entry.decode(errors="replace").partition(" ")
    return name if owner == key else ""


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def cache_folder() -> str:
    if chosen := os.environ.get("GPUBUILD_CACHE_DIR"):
        return chosen if os.path.isabs(chosen) else os.path.join(os.getcwd(), chosen)
    base = os.environ.get("XDG_CACHE_HOME", "")
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser("~/.cache"), "gpubuild")


def temporary_name(digits: str) -> str:
    """It matches `TEMPORARY`, by which `clean` and `prune` know what a killed build has left."""
    return f".{digits[:16]}.gpubuild-tmp"


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Readers see the old file or the whole new one, whenever this process dies."""
    temporary = os.path.join(os.path.dirname(path), temporary_name(os.urandom(8).hex()))
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666), "wb") as file:
            file.write(data)
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise


class Store:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.home = f"{folder}/v1"
        """All that we write is below it, but for a tag. `folder` may hold other things too."""
        self.failure: OSError | None = None
        """The first write that failed. A build goes on without the cache, and says so."""
        self._touched: set[str] = set()
        self._trusted: set[str] | None = None

    @property
    def is_distrusted(self) -> bool:
        return self._trusted is not None

    def distrust(self) -> None:
        """Recall only the keys that are remembered from now on."""
        self._trusted = set()

    def get(self, name: str) -> bytes | None:
        data = self._read("blobs", name)
        return data if data is not None and digest(data) == name else None

    def put(self, data: bytes) -> str:
        name = digest(data)
        self._touched.add(name)
        if self._read("blobs", name) != data:
            self._write("blobs", name, data)
        return name

    def recall(self, key: str) -> bytes | None:
        if self._trusted is not None and key not in self._trusted:
            return None
        name = blob_of(key, self._read("keys", key) or b"")
        self._touched.update((key, name))
        return self.get(name)

    def remember(self, key: str, data: bytes) -> None:
        self._touched.add(key)
        if self._trusted is not None:
            self._trusted.add(key)
        self._write("keys", key, f"{self.put(data)} {key}".encode())

    def hold(self, key: str) -> None:
        """Make a use of `key` count as a use of all that was touched since the last such call.

        So a build with nothing to do keeps all that its last real build used from eviction.
        """
        self._write("holds", key, " ".join(name[:SHORT_NAME] for name in self._touched).encode())
        self._touched = {key}

    def tally(self, size: int) -> None:
        """Count a new file. The tally's length is the cache's size in blocks, or a little more.

        Appending needs no lock, and `keep_within_limit` reads it with one `stat`.
        """
        with contextlib.suppress(OSError):  # without a tally, the cache is measured afresh
            descriptor = os.open(f"{self.home}/tally", os.O_WRONLY | os.O_APPEND | PLAIN_FILE)
            try:
                os.write(descriptor, bytes(blocks(size)))
            finally:
                os.close(descriptor)

    def _path(self, kind: str, name: str) -> str:
        return f"{self.home}/{kind}/{name[:2]}/{name}"

    def _read(self, kind: str, name: str) -> bytes | None:
        if not name.isalnum():
            return None
        try:
            descriptor = os.open(self._path(kind, name), os.O_RDONLY | PLAIN_FILE)
        except OSError:
            return None
        try:
            status = os.fstat(descriptor)
            if abs(time.time() - status.st_mtime) > _RECENT_SECONDS:
                with contextlib.suppress(OSError):  # a read-only cache still serves
                    os.utime(descriptor)
            data = os.read(descriptor, status.st_size)
            while len(data) < status.st_size and (more := os.read(descriptor, 1 << 30)):
                data += more  # one read gives less than 2 GiB
            return data
        except OSError:
            return None
        finally:
            os.close(descriptor)

    def _write(self, kind: str, name: str, data: bytes) -> None:
        if not name.isalnum():
            return
        path = self._path(kind, name)
        self.tally(len(data))
        try:
            try:
                write_atomically(path, data)
            except FileNotFoundError:
                os.makedirs(os.path.dirname(path), exist_ok=True)
                write_atomically(path, data)
        except OSError as error:
            self.failure = self.failure or error
