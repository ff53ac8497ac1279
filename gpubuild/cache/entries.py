"""What gpubuild has written in a cache folder, which may hold other people's files too.

A file is ours if it has one of our names in one of our places, and no link leads to it.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpubuild.cache.store import BLOCK, PLAIN_FILE, SHORT_NAME, TEMPORARY, Store, blocks

KINDS = ("blobs", "keys", "holds", "reproducers")
_SHARD = re.compile("[0-9a-f]{2}")
_ENTRY = re.compile("[0-9a-f]{64}")
_REPRODUCER = re.compile("[0-9a-f]{16}")
_REPRODUCER_FILE = re.compile(
    r"job\.json|log\.txt|task\.msgpack|rerun\.py|before\.(mlir|txt)|input(-\d+)?(\.[^.]*)?"
)
_TEMPORARY = re.compile(TEMPORARY)


class Entry(NamedTuple):
    kind: str
    """One of `KINDS`, or `temporary`."""
    name: str
    files: tuple[str, ...]
    size: int
    """In whole blocks, as on most disks."""
    used: float


def list_entries(store: Store, kinds: Sequence[str] = KINDS) -> list[Entry]:
    entries: list[Entry] = []
    for kind in kinds if not os.path.islink(store.home) else ():
        for folder in _listing(f"{store.home}/{kind}"):
            if (_REPRODUCER if kind == "reproducers" else _SHARD).fullmatch(folder.name):
                entries += _entries(kind, folder)
    return entries


def in_lru_order(entries: Sequence[Entry]) -> list[Entry]:
    """An entry was last used when it was, or the latest one that holds it."""
    holds = {entry.name[:SHORT_NAME]: entry for entry in entries if entry.kind == "holds"}
    held: dict[str, float] = {}
    for holder in sorted((e for e in entries if e.kind == "keys"), key=lambda e: -e.used):
        names = [holder.name[:SHORT_NAME]]
        while names:
            held.setdefault(name := names.pop(), holder.used)
            if hold := holds.pop(name, None):
                names += (read(hold) or b"").decode(errors="replace").split()
    return sorted(entries, key=lambda e: (max(e.used, held.get(e.name[:SHORT_NAME], 0)), e.used))


def read(entry: Entry) -> bytes | None:
    """This does not count as a use."""
    try:
        with open(os.open(entry.files[0], os.O_RDONLY | PLAIN_FILE), "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return None


def remove(entry: Entry) -> None:
    """The folders of the store stay, since a build may be about to write in one."""
    for file in entry.files:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(file)
    if entry.kind == "reproducers":
        with contextlib.suppress(OSError):
            os.rmdir(os.path.dirname(entry.files[0]))


def _entries(kind: str, folder: os.DirEntry[str]) -> Iterator[Entry]:
    parts = []
    for file in _listing(folder.path):
        try:
            if not file.is_file(follow_symlinks=False):
                continue
            status = file.stat(follow_symlinks=False)
        except OSError:
            continue
        name = file.name
        entry = Entry(kind, name, (file.path,), blocks(status.st_size) * BLOCK, status.st_mtime)
        if kind != "reproducers" and name.startswith(folder.name) and _ENTRY.fullmatch(name):
            yield entry
        elif _TEMPORARY.fullmatch(name):
            yield entry._replace(kind="temporary")
        elif kind == "reproducers" and _REPRODUCER_FILE.fullmatch(name):
            parts.append(entry)
    if parts:
        files, size = tuple(part.files[0] for part in parts), sum(part.size for part in parts)
        yield Entry(kind, folder.name, files, size, max(part.used for part in parts))


def _listing(folder: str) -> list[os.DirEntry[str]]:
    try:
        return [] if os.path.islink(folder) else list(os.scandir(folder))
    except OSError:
        return []
