"""`gpubuild compile`: one artifact with no manifest, for other build systems."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpubuild.manifest.document import Document
from gpubuild.manifest.project import Project
from gpubuild.manifest.schema import NAME
from gpubuild.model.diagnostics import ExitStatus, UsageError
from gpubuild.operations.build import build
from gpubuild.operations.outputs import write_output
from gpubuild.operations.session import Session
from gpubuild.planning.request import GoalKind, language_of

_KINDS: dict[str, GoalKind] = {"": "executable", ".so": "shared", ".a": "static", ".o": "object"}


def compile_files(
    session: Session,
    files: Sequence[str],
    named: Mapping[str, str | None],
    depfile: str | None,
    renames: Sequence[str],
) -> ExitStatus:
    """`named` are the outputs by role."""
    output = named["binary"] or ""
    binary = Path(output).absolute()
    kind = _KINDS.get(binary.suffix, "kernels")
    outputs = {role: Path(path).absolute() for role, path in named.items() if path is not None}
    _check_kind(kind, files, outputs)
    paths = [path for path in (*named.values(), depfile) if path is not None]
    places = [os.path.realpath(path) for path in paths]
    for path, place in zip(paths, places, strict=True):
        if os.path.isdir(place) or path.endswith(os.sep):
            raise UsageError(f"the output {path or '.'} is a folder")
        if places.count(place) > 1 and place != os.devnull:
            raise UsageError(f"two outputs would both be written to {path}")
        if os.path.exists(path) and any(os.path.samefile(path, file) for file in files):
            raise UsageError(f"the output {path} is also a source")

    name = binary.stem.removeprefix("lib") if kind in ("shared", "static") else binary.stem
    # The artifact has a table as in a manifest, so that --set reaches its keys.
    key = (
        "executable" if kind == "executable" else "library",
        name if NAME.fullmatch(name) else "_",
    )
    table = {"sources": list(files), "rename": _renames(renames, files)}
    project = Project(Document(Path.cwd(), table={key[0]: {key[1]: table}}), session.choices)
    sources = list(dict.fromkeys(map(project.source, files)))
    goal = project.goal(name or "lib", kind, sources, outputs, key=key)
    built = build(session, project.request([goal]))
    if built.status == ExitStatus.DONE:
        made = built.record.outputs[0] or {}
        for written in (file for role, file in goal.files.items() if role in made):
            with contextlib.suppress(OSError):
                written.touch()  # Make goes by time, even when the bytes are the same
        if depfile:
            # For Make, a file that does not exist would be new each time.
            present = (path for path, seen in built.record.local_files.items() if seen)
            read = dict.fromkeys([*files, *goal.c.libraries, *present])
            needs = list(map(_escape, read))
            # With a rule of its own, an input that has since been removed does not stop Make.
            rules = [f"{_escape(output)}: {' '.join(needs)}", *(f"{need}:" for need in needs)]
            write_output(Path(depfile), "".join(f"{rule}\n" for rule in rules).encode())
    return built.status


def _check_kind(kind: GoalKind, files: Sequence[str], outputs: Mapping[str, Path]) -> None:
    if "header" in outputs and kind in ("executable", "kernels"):
        raise UsageError("--header is for a library: an output that ends in .so, .a or .o")
    if "python" in outputs and kind != "shared":
        raise UsageError("--python is for a shared library: an output that ends in .so")
    if "python" in outputs and outputs["python"].stem == outputs["binary"].stem:
        binary = outputs["binary"].name
        message = f"Python would import {binary} in the place of {outputs['python'].name}"
        raise UsageError(message, help=f"call the library lib{binary}")
    for file in filter(language_of, files if kind == "kernels" else ()):
        raise UsageError(f"a file of kernels alone has no place for {file}")


def _renames(flags: Sequence[str], files: Sequence[str]) -> dict[str, dict[str, str]]:
    mlir = [file for file in files if not language_of(file)]
    renames: dict[str, dict[str, str]] = {}
    for flag in flags:
        if not (parts := re.fullmatch(r"(?:(.+):)?([^:=]+)=([^:=]+)", flag)):
            raise UsageError(f"--rename takes [FILE:]OLD=NEW, not `{flag}`")
        if not parts[1] and len(mlir) != 1:
            help = f"write --rename {next(iter(mlir), 'FILE')}:{flag}"
            raise UsageError(f"--rename {flag} does not say in which source", help=help)
        renames.setdefault(parts[1] or mlir[0], {})[parts[2]] = parts[3]
    return renames


def _escape(path: str) -> str:
    """A path as Make and Ninja both read it."""
    if "\n" in path:
        raise UsageError(f"a depfile cannot name {path!r}, which has a line break in it")
    escaped = re.sub(r"(\\*)([ \t#:])", lambda m: f"{m[1] * 2}\\{m[2]}", path)
    return escaped.replace("$", "$$")
