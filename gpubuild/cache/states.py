"""The state of a file, a program or a variable, in a form that a later build can compare.

A build with nothing to do imports this module, and would feel `pathlib` or `typing`.
"""

from __future__ import annotations

import glob
import os
import sys
from collections.abc import Callable, Iterable

from gpubuild.cache.store import digest

LARGE_FILE = 1 << 20
"""The bytes above which a file is known by its size and times rather than read."""


def stamp(path: str) -> list[int]:
    """A file's size and times, of which no program can set the last."""
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def stamps(paths: Iterable[str | os.PathLike[str]]) -> dict[str, list[int]]:
    return {path: stamp(path) for path in map(str, paths)}


def contents(path: str) -> str:
    """The digest of a file; empty if there is none."""
    if not os.path.isfile(path):
        return ""
    with open(path, "rb", buffering=0) as file:
        return digest(file.read())


def state_of(root: str, dependency: str) -> str:
    """Empty if it is missing. A dependency is named by its kind and subject, as in `file a.h`."""
    kind, _, subject = dependency.partition(" ")
    if kind == "variable":  # its value may be a secret
        return digest(os.fsencode(os.environ[subject])) if subject in os.environ else ""
    if kind == "folder":
        if subject == "python":
            return sys.prefix
        return root if subject == "root" else os.getcwd()
    if kind == "pattern":
        return digest(ascii(matches(root, subject)).encode())
    if kind == "program":
        return (which(subject) or "").removeprefix(root)
    path = os.path.join(root, subject)
    try:
        if kind == "listing":
            names = (n for n in os.listdir(path) if n not in ("build", "__pycache__"))
            return digest(ascii(sorted(names)).encode())
        if os.path.isdir(path):
            return f"folder {os.path.relpath(os.path.realpath(path), path)}"
        is_read = os.path.getsize(path) <= LARGE_FILE and kind == "file"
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


def which(program: str) -> str | None:
    # shutil.which would import more than the rest of a build that has nothing to do.
    folders = [os.getcwd()] if os.sep in program else os.get_exec_path()
    paths = (os.path.join(folder, program) for folder in folders)
    return next((path for path in paths if os.access(path, os.X_OK)), None)


def still_hold(observations: Iterable[tuple[str, tuple[str, ...], object]]) -> bool:
    """Each is the name of one of these functions, its arguments, and what it once returned."""
    functions = (stamp, contents, state_of, matches, which, os.getenv, os.path.realpath)
    by_name: dict[str, Callable[..., object]] = {one.__name__: one for one in functions}
    return all(by_name[name](*arguments) == was for name, arguments, was in observations)
