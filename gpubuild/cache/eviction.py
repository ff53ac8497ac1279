"""Eviction. It is safe beside running builds, which read an entry whole or miss it."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator, Sequence

from gpubuild.cache.entries import KINDS, Entry, in_lru_order, list_entries, read, remove
from gpubuild.cache.store import BLOCK, PLAIN_FILE, Store, blob_of, digest

_IN_USE_SECONDS = 600  # for which a temporary file may have a writer, and a reproducer a reader
_TAG = "CACHEDIR.TAG"
_TAG_TEXT = (
    b"Signature: 8a477f597d28d172789f06886806bc55\n"
    b"# gpubuild can make all of this again, so backups may leave it out.\n"
)


def evict(store: Store, limit: int) -> None:
    """Prune to four fifths of the limit, so that it takes many builds to reach it again."""
    with contextlib.suppress(OSError), _locked(store, wait=False):  # else another build is at it
        if os.access(store.home, os.W_OK):
            _prune(store, limit * 4 // 5, spared=("temporary", "reproducers"))


def prune(store: Store, limit: int) -> tuple[list[Entry], list[Entry]]:
    """The entries that it has removed, and those that stay."""
    if not os.path.isdir(store.home):
        return [], []
    with _locked(store, wait=True):
        return _prune(store, limit, spared=("temporary",))


def is_damaged(entry: Entry) -> bool:
    """A key whose blob has gone is not: pruning leaves such keys."""
    if entry.kind not in ("blobs", "keys") or (data := read(entry)) is None:
        return False
    if entry.kind == "blobs":
        return digest(data) != entry.name
    name = blob_of(entry.name, data)
    return len(name) != len(entry.name) or bool(name.strip("0123456789abcdef"))


def forget_since(store: Store, since: float) -> None:
    """Remove the keys that any process has written since then."""
    for entry in list_entries(store, ["keys"]):
        if entry.kind == "keys" and entry.used >= since:
            with contextlib.suppress(OSError):
                remove(entry)


def _prune(store: Store, limit: int, spared: Sequence[str]) -> tuple[list[Entry], list[Entry]]:
    counted, entries, recently = (
        _counted_blocks(store),
        list_entries(store),
        time.time() - _IN_USE_SECONDS,
    )
    size = sum(entry.size for entry in entries)
    removed, kept = [], []
    if size > limit:  # what can never fit must not push out all the rest first
        entries = sorted(in_lru_order(entries), key=lambda entry: entry.size <= limit)
    for entry in entries:
        is_spared = entry.kind in spared and entry.used > recently
        if not is_spared and (size > limit or entry.kind == "temporary"):
            remove(entry)
            size -= entry.size
            removed.append(entry)
        else:
            kept.append(entry)
    with contextlib.suppress(OSError):  # a full disk
        meanwhile = max(_counted_blocks(store) - counted, 0)
        flags = os.O_WRONLY | os.O_CREAT | PLAIN_FILE
        with open(os.open(f"{store.home}/tally", flags, 0o666), "wb") as tally:
            tally.truncate(size // BLOCK + meanwhile)
        _tag(store)
    return removed, kept


def _counted_blocks(store: Store) -> int:
    try:
        return os.lstat(f"{store.home}/tally").st_size
    except OSError:
        return 0


def _tag(store: Store) -> None:
    """CACHEDIR.TAG keeps the cache out of backups.

    Never in a folder that has other files, which backups would then leave out too.
    """
    nested = {store.folder: [os.path.basename(store.home)], store.home: [*KINDS, "tally"]}
    for folder, ours in nested.items():
        if _TAG in (names := os.listdir(folder)):
            return
        if set(names) <= set(ours):
            with open(f"{folder}/{_TAG}", "xb") as tag:
                tag.write(_TAG_TEXT)
            return


@contextlib.contextmanager
def _locked(store: Store, *, wait: bool) -> Iterator[None]:
    descriptor = os.open(store.home, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise
        except OSError:
            pass  # a file system without locks: two that prune at once only remove more
        yield
    finally:
        os.close(descriptor)
