"""The keys of an artifact that say how it meets other code: names, and C and C++."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gpubuild.manifest.document import Document, Key
from gpubuild.manifest.request import CCode, language_of
from gpubuild.manifest.variants import SourceVariant
from gpubuild.model.diagnostics import suggest

_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_LIBRARY_FILE = re.compile(r"/|\.(a|o|so(\.\d+)*)$")
_LINKER_PATH = re.compile(
    r"(?:(?:^|(?<=[\0,]))(?:@|-[LT][\0,]?|--?(?:script|version-script|dynamic-list)[=,])"
    r"|(?:^|(?<=\0))(?=[^-\0]+[^\0]*\.[ao](?:\0|$)))(?=[^/\0,-])"
)
"""What stands before a relative path, among flags that are joined by zero bytes."""


def read_renames(
    document: Document,
    key: Key,
    table: dict[str, Any],
    sources: Sequence[str],
    variants: Mapping[str, SourceVariant],
    place_of: Callable[[str], str],
) -> dict[str, dict[str, str]]:
    """The new names of functions, by their source. `place_of` names a path as sources are named."""
    files = {source: variants[source].file if source in variants else source for source in sources}
    renames: dict[str, dict[str, str]] = {}
    for path, names in table.get("rename", {}).items():
        here, place = (*key, "rename", path), _real(document, place_of(path))
        if not (chosen := [s for s, file in files.items() if _real(document, file) == place]):
            message = f"`{path}` is not one of the MLIR sources"
            raise document.error(here, message, help=suggest(path, files.values()))
        for old in (old for old, new in names.items() if not new):
            raise document.error((*here, old), f"the new name of `{old}` is empty")
        for source in chosen:
            fill: Callable[[str], str] = variants[source].fill if source in variants else str
            renames.setdefault(source, {}).update({fill(k): fill(v) for k, v in names.items()})
    return renames


def _real(document: Document, source: str) -> str:
    folder, name = os.path.split(document.top / source)
    return os.path.join(os.path.realpath(folder), name)


def read_names(
    document: Document, key: Key, table: dict[str, Any]
) -> dict[str, dict[str, tuple[str, ...]]]:
    """The names of each function's `arguments` and `results`."""
    functions = {
        function: {side: names for side, names in keys.items() if side != "stage"}
        for function, keys in table.get("function", {}).items()
    }
    for function, sides in functions.items():
        names = [(side, name) for side, listed in sides.items() for name in listed]
        for index, (side, name) in enumerate(names):
            here = (*key, "function", function, side)
            if not _IDENTIFIER.fullmatch(name):
                help = "use letters, digits and `_`, and start with a letter"
                raise document.error(here, f"`{name}` cannot be a name", help=help, value=name)
            if name in (earlier for _, earlier in names[:index]):
                raise document.error(here, f"`{function}` uses the name `{name}` twice")
    return {f: {side: tuple(v) for side, v in sides.items()} for f, sides in functions.items()}


def read_c_code(
    document: Document,
    key: Key,
    table: dict[str, Any],
    sources: Sequence[str],
    binary: Path,
    header: str,
) -> CCode:
    root, libraries = document.root, table.get("libraries", ())
    files = [name for name in libraries if _LIBRARY_FILE.search(name)]
    for side, paths, exists, kind in (
        ("include", table.get("include", ()), os.path.isdir, "folder"),
        ("libraries", files, os.path.isfile, "file"),
    ):
        for path in (path for path in paths if not exists(root / path)):
            raise document.error((*key, side), f"there is no {kind} `{path}`", value=path)

    # The linker runs in another folder.
    flags = _from_anywhere(table.get("link-flags", ()), root)
    flags += [f"-l{name.removeprefix('-l')}" for name in libraries if name not in files]
    flags += search_path_flags(root, files, binary)
    return CCode(
        sources=tuple(source for source in sources if language_of(source)),
        header=header,
        include=tuple(table.get("include", ())),
        c_flags=tuple(table.get("c-flags", ())),
        cxx_flags=tuple(table.get("cxx-flags", ())),
        libraries=tuple(os.path.join(document.folder, file) for file in files),
        link_flags=tuple(flags),
        folder=document.folder,
    )


def search_path_flags(root: Path, files: Sequence[str], binary: Path) -> list[str]:
    """By which `binary` finds the shared libraries among these, beside it or where they are."""
    places = []
    for folder in (os.path.dirname(file) for file in files if not file.endswith((".a", ".o"))):
        relative = f"$ORIGIN/{os.path.relpath(root / folder, binary.parent)}"
        places += ["$ORIGIN", folder if os.path.isabs(folder) else relative]
    return [flag for place in dict.fromkeys(places) for flag in ("-Xlinker", f"-rpath={place}")]


def _from_anywhere(flags: Sequence[str], root: Path) -> list[str]:
    """With the paths of folders, scripts, response files and objects made absolute."""

    def from_root(found: re.Match[str]) -> str:
        path = re.split("[\0,]", found.string[found.end() :])[0]
        is_path = found[0].startswith("-L") or os.path.isfile(root / path)
        return f"{found[0]}{root}/" if is_path else found[0]

    return _LINKER_PATH.sub(from_root, "\0".join(flags)).split("\0") if flags else []
