"""Outputs that are also inputs or other outputs. They are refused before anything is written."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from gpubuild.cache.states import matches
from gpubuild.manifest.document import MANIFESTS, find_document
from gpubuild.model.diagnostics import BuildError, UsageError

File = str | Path
_FILE_KEYS = ("sources", "source", "data", "plugins", "script", "inputs")


def identity(path: File) -> object:
    """Equal for two names of one file, also through links. None for such as /dev/null."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return os.path.realpath(path)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def refuse_clashes(outputs: Iterable[File], inputs: Iterable[File]) -> None:
    written: dict[object, File] = {}
    for output in outputs:
        if os.path.isdir(output or ".") or str(output).endswith(os.sep):
            raise UsageError(f"the output {_shown(output)} is a folder")
        if os.path.basename(output) in MANIFESTS:
            raise UsageError(f"the output {_shown(output)} has the name of a manifest")
        if (file := identity(output)) is not None and file in written:
            raise UsageError(f"two outputs would both be written to {_shown(output)}")
        written[file] = output
    written.pop(None, None)
    for input in inputs if any(isinstance(file, tuple) for file in written) else ():
        if isinstance(file := identity(input), tuple) and file in written:
            ours, theirs = _shown(written[file]), _shown(input)
            what = "an input" if ours == theirs else f"the input {theirs}"
            help = "choose another name for it; nothing was written"
            raise UsageError(f"the output {ours} is also {what}", help=help)


def project_files() -> Iterator[Path]:
    """The manifest that rules the current folder and the files that it names, used now or not."""
    here = Path.cwd()
    yield from (folder / name for folder in (here, *here.parents) for name in MANIFESTS)
    try:
        document = find_document(here)
    except BuildError:  # `compile` does not need it
        return
    if document:
        for pattern in _patterns(document.table):
            yield from (document.root / file for file in matches(str(document.root), pattern))


def _patterns(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _patterns(item, name)
    elif isinstance(value, list):
        if key == "command":  # the program itself may be what `compile` is to make
            yield from (str(word).rpartition("=")[2] for word in value[1:])
        for item in value:
            yield from _patterns(item, key)
    elif isinstance(value, str) and key in _FILE_KEYS:
        yield value


def _shown(path: File) -> str:
    inside = Path(path).absolute().is_relative_to(Path.cwd())
    return os.path.relpath(path or ".") if inside else str(path)
