"""Temporary folders, of which the next command removes those that a killed one has left."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import stat
import tempfile

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Scratch:
    """A user's folders share a parent, which is quick to list. Each is locked while in use."""

    def __init__(self) -> None:
        self._parent: str | None = f"{tempfile.gettempdir()}/gpubuild-{os.geteuid()}"
        # Over NFS, the lock of a folder holds on one machine only.
        prefix = f"scratch-{os.uname().nodename.encode(errors='replace').hex()[:128]}-"
        while True:
            # Another command may remove the parent, or our folder before it is locked.
            with contextlib.suppress(_Vanished):
                self._make(prefix)
                break
        for name in os.listdir(self._parent) if self._parent else ():
            if name.startswith(prefix) and (path := f"{self._parent}/{name}") != self.name:
                _remove_if_abandoned(path)

    def __enter__(self) -> str:
        return self.name

    def __exit__(self, *_: object) -> None:
        self.cleanup()

    def cleanup(self) -> None:
        shutil.rmtree(self.name, ignore_errors=True)
        os.close(self._lock)
        if self._parent:
            with contextlib.suppress(OSError):
                os.rmdir(self._parent)

    def _make(self, prefix: str) -> None:
        if self._parent:
            with contextlib.suppress(FileExistsError):
                os.mkdir(self._parent, 0o700)
        try:
            if self._parent and not _is_private(self._parent):
                self._parent = None
            self.name = tempfile.mkdtemp("", prefix if self._parent else "gpubuild-", self._parent)
            self._lock = os.open(self.name, _FOLDER)
        except FileNotFoundError:
            if self._parent:
                raise _Vanished from None
            raise
        with contextlib.suppress(OSError):  # where nobody can lock, nobody removes
            fcntl.flock(self._lock, fcntl.LOCK_EX)
        if not os.path.isdir(self.name):
            os.close(self._lock)
            raise _Vanished


class _Vanished(Exception):
    pass


def _is_private(path: str) -> bool:
    status = os.lstat(path)
    is_ours = stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid()
    return is_ours and not status.st_mode & 0o077


def _remove_if_abandoned(path: str) -> None:
    with contextlib.suppress(OSError):
        descriptor = os.open(path, _FOLDER)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(path, ignore_errors=True)
        finally:
            os.close(descriptor)
