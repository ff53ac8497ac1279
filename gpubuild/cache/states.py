"""Receipts: all that a build saw, so that the same command can find at once that it still holds.

A record says what a request gives, but making the request takes most of a build that has nothing to
do. A receipt is filed under the command line instead.
"""

from __future__ import annotations

import glob
import marshal
import os
import sys
from collections.abc import Callable, Sequence

from gpubuild.cache.store import Store, digest

Sighting = tuple[Callable[..., object], tuple[str, ...], object]
"""One of the ways to look that are below, its arguments, and what it gave."""
LARGE_FILE = 1 << 20
"""The bytes above which a file is known by its size and times rather than read."""


def stamp(path: str) -> list[int]:
    """A file's size and times, of which no program can set the last."""
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def contents(path: str) -> str:
    """The digest of a file; empty if there is none."""
    if not os.path.isfile(path):
        return ""
    with open(path, "rb", buffering=0) as file:
        return digest(file.read())


def sight(root: str, name: str) -> str:
    """How a thing looks now; empty if it is missing. `name` is a way to look, and its subject."""
    look, _, subject = name.partition(" ")
    if look == "variable":  # its value may be a secret
        return digest(os.fsencode(os.environ[subject])) if subject in os.environ else ""
    if look == "folder":
        return root if subject == "root" else os.getcwd()
    if look == "program":
        return (which(subject) or "").removeprefix(root)
    path = os.path.join(root, subject)
    try:
        if look == "listing":
            names = (n for n in os.listdir(path) if n not in ("build", "__pycache__"))
            return digest(ascii(sorted(names)).encode())
        if os.path.isdir(path):
            return f"folder {os.path.relpath(place(path), path)}"
        is_read = os.path.getsize(path) <= LARGE_FILE and look == "file"
        return contents(path) if is_read else repr(stamp(path))
    except OSError:
        return ""


def matches(root: str, pattern: str) -> list[str]:
    """The files that a pattern of the manifest names."""
    if os.path.isfile(os.path.join(root, pattern)):
        return [pattern]
    found = sorted(glob.glob(pattern, root_dir=root, recursive=True))
    if not pattern.startswith("build/"):  # `**` must not find what --emit wrote
        found = [match for match in found if not match.startswith("build/")]
    return [match for match in found if os.path.isfile(os.path.join(root, match))]


def variable(name: str) -> str | None:
    return os.environ.get(name)


def place(path: str) -> str:
    return os.path.realpath(path)


def which(program: str) -> str | None:
    # shutil.which would import more than the rest of a build that has nothing to do.
    folders = [os.getcwd()] if os.sep in program else os.get_exec_path()
    paths = (os.path.join(folder, program) for folder in folders)
    return next((path for path in paths if os.access(path, os.X_OK)), None)


def receipt_key(arguments: Sequence[str]) -> str | None:
    """None for a command that leaves no receipt."""
    if not arguments or arguments[0] != "build":
        return None
    try:
        facts = [arguments, os.getcwd(), os.isatty(2)]
    except OSError:
        return None
    return digest(ascii(["receipt", *facts, __file__, sys.path, sys.version]).encode())


def issue(store: Store, key: str, sightings: Sequence[Sighting], report: str) -> None:
    plain = [(look.__name__, arguments, seen) for look, arguments, seen in sightings]
    store.remember(key, marshal.dumps((plain, report)))
    store.hold(key)


def redeem(store: Store, key: str) -> str | None:
    """What the command prints, if everything that it saw is as it was."""
    if (data := store.recall(key)) is None:
        return None
    looks: list[Callable[..., object]]
    looks = [stamp, sight, contents, matches, variable, place, which]
    by_name = {look.__name__: look for look in looks}
    try:
        sightings, report = marshal.loads(data)
        holds = all(by_name[name](*arguments) == seen for name, arguments, seen in sightings)
    except (OSError, EOFError, LookupError, TypeError, ValueError):
        return None
    return str(report) if holds else None
