"""`gpubuild compile`: one artifact with no manifest, for other build systems."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpubuild.commands.cli.context import Context
from gpubuild.commands.cli.flags import Parser
from gpubuild.commands.compile.depfile import depfile_text
from gpubuild.engine.outputs import write_output
from gpubuild.engine.results import Built
from gpubuild.manifest.document import Document
from gpubuild.manifest.project import Project
from gpubuild.manifest.request import GoalKind, language_of
from gpubuild.manifest.schema import NAME
from gpubuild.model.diagnostics import ExitStatus, UsageError

_KINDS: dict[str, GoalKind] = {"": "executable", ".so": "shared", ".a": "static", ".o": "object"}


def add_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="the sources")
    help = (
        "its suffix picks the kind: none for an executable; .so, .a or .o for a library; "
        "or for kernels alone .fatbin, .cubin, .ptx, .hsaco, .spv"
    )
    add("-o", dest="output", required=True, metavar="OUT", help=help)
    add("--header", metavar="FILE", help="write a library's C header")
    add("--python", metavar="FILE", help="write a shared library's Python module")
    help = "rename a function in one source, or in the only one; repeats"
    add("--rename", action="append", default=[], metavar="[FILE:]OLD=NEW", help=help)
    add("--depfile", metavar="FILE", help="write its inputs, for Make or Ninja")


def run(context: Context) -> int:
    flags = context.flags
    files, depfile = flags.files, flags.depfile
    named = {"binary": flags.output, "header": flags.header, "python": flags.python}
    binary = Path(flags.output).absolute()
    kind = _KINDS.get(binary.suffix, "kernels")
    outputs = {role: Path(path).absolute() for role, path in named.items() if path is not None}
    _check_kind(kind, files, outputs)
    paths = [path for path in named.values() if path is not None]
    context.engine.reserve([depfile], files, paths)

    name = binary.stem.removeprefix("lib") if kind in ("shared", "static") else binary.stem
    # The artifact has a table as in a manifest, so that --set reaches its keys.
    key = (
        "executable" if kind == "executable" else "library",
        name if NAME.fullmatch(name) else "_",
    )
    table = {"sources": list(files), "rename": _renames(flags.rename, files)}
    project = Project(Document(Path.cwd(), table={key[0]: {key[1]: table}}), context.choices)
    sources = list(dict.fromkeys(map(project.source, files)))
    goal = project.goal(name or "lib", kind, sources, outputs, key=key)
    rules: list[bytes] = []

    def make_rule(built: Built) -> None:
        if depfile and built.status == ExitStatus.DONE:
            sources = [*files, *goal.c.libraries]
            sources += [file for one in goal.depends for file in one.own_files()]
            sources += [one.path for one in project.dependencies.documents.values() if one.folder]
            rules.append(depfile_text([*paths, depfile], sources, built.record.dependencies))

    built = context.engine.build(project.request([goal]), approve=make_rule)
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
