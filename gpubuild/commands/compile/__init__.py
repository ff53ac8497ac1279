"""`gpubuild compile`: one artifact with no manifest, for other build systems."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpubuild.commands.cli.context import Session
from gpubuild.commands.compile.depfile import depfile_text
from gpubuild.engine.engine import build
from gpubuild.engine.outputs import write_output
from gpubuild.engine.results import Built
from gpubuild.manifest.document import Document
from gpubuild.manifest.project import Project
from gpubuild.manifest.request import GoalKind, language_of
from gpubuild.manifest.schema import NAME
from gpubuild.model.diagnostics import ExitStatus, UsageError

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
    # The build knows the artifact's own files, and the session only the others.
    inputs = session.writing(paths, files).inputs
    session = session._replace(inputs=inputs).writing([depfile])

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
    rules: list[bytes] = []

    def make_rule(built: Built) -> None:
        if depfile and built.status == ExitStatus.DONE:
            rules.append(depfile_text(paths, [*files, *goal.c.libraries], built.record.seen))

    built = build(session, project.request([goal]), approve=make_rule)
    if built.status == ExitStatus.DONE:
        if depfile:
            write_output(Path(depfile), rules[-1])
        made = built.record.outputs[0] or {}
        for written in (file for role, file in goal.files.items() if role in made):
            with contextlib.suppress(OSError):
                written.touch()  # Make goes by time, even when the bytes are the same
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
