"""A build's inputs as a rule that Make and Ninja both read."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence

import gpubuild
from gpubuild.cache.dependencies import Dependencies, files_read, of_kind
from gpubuild.model.diagnostics import UsageError

# Make has no way to write these: a line break, a recipe, a member of an archive.
_INEXPRESSIBLE = re.compile(r"[\n\r\t;]|\(.*\)$|\\$")
_SYSTEM = re.compile(r"/usr/local/(include|lib)$")


def depfile_text(
    target: str,
    outputs: Sequence[str],
    sources: Sequence[str],
    dependencies: Dependencies,
    spell: Callable[[str], str] = str,
) -> bytes:
    """Paths are from the current folder, and `spell` gives what the rule has for each input."""
    if "=" in target:
        raise UsageError(f"a depfile cannot have the target {target}: Make takes `=` to assign")
    folders = [*_searched_folders(dependencies, [*outputs, *sources])]
    folders += [one for pattern in of_kind(dependencies, "pattern") for one in _matched(pattern)]
    needs = list({os.path.abspath(p): p for p in [*files_read(dependencies), *folders]}.items())
    given = set(map(os.path.abspath, sources))
    paths = [*dict.fromkeys(sources), *(path for place, path in needs if place not in given)]
    paths = list(map(spell, paths))
    if "=" in paths[0]:  # only in the first word does Make take it for an assignment
        paths.insert(0, next((path for path in paths if "=" not in path), gpubuild.__file__))
    listed = " ".join(_escape(path).replace("|", r"\|") for path in paths)
    rules = [f"{_escape(target).replace('%', chr(92) + '%')}: {listed}"]
    # With a rule of its own, an input that has since been removed does not stop Make.
    rules += [f"{_escape(p)}:" for p in dict.fromkeys(paths) if not re.search("[=%]|&$", p)]
    return os.fsencode("".join(f"{rule}\n" for rule in rules))


def _searched_folders(dependencies: Dependencies, busy: Collection[str]) -> Iterator[str]:
    """A file that is missing cannot be named, but its folder's time changes when it comes.

    The folders of `busy` files are left out, since a build's own products change their times.
    """
    skipped = {".", *os.get_exec_path(), *(os.path.dirname(path) or "." for path in busy)}
    places = set(map(os.path.realpath, skipped))
    missing = (path for path, value in of_kind(dependencies, "file").items() if not value)
    for folder in dict.fromkeys(
        [*of_kind(dependencies, "listing"), *map(os.path.dirname, missing)]
    ):
        while folder and not os.path.isdir(folder) and not os.path.isabs(folder):
            folder = os.path.dirname(folder)
        place = os.path.realpath(folder)
        if (
            os.path.isdir(folder)
            and not _SYSTEM.match(place)
            and not any(f"{p}/".startswith(f"{place}/") for p in places)
        ):
            yield folder


def _matched(pattern: str) -> Iterator[str]:
    """The folders whose times change when a file that the pattern matches comes or goes."""
    while re.search(r"[*?[]", pattern):
        folder, name = os.path.split(pattern)
        wanted = os.path.join(pattern if name == "**" else folder or ".", "")
        found = (os.path.normpath(one) for one in glob.glob(wanted, recursive=True))
        yield from sorted(one for one in found if one.partition(os.sep)[0] != "build")
        pattern = folder


def _escape(path: str) -> str:
    if _INEXPRESSIBLE.search(path) or set(glob.glob(path)) - {path}:
        raise UsageError(
            f"a depfile cannot name {path!r}, which Make would misread", help="rename it"
        )
    path = os.path.abspath(path) if path.startswith("~") else path
    return re.sub(r"(\\*)([ #:])", lambda m: f"{m[1] * 2}\\{m[2]}", path).replace("$", "$$")
