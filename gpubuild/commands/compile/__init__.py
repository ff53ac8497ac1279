"""`gpubuild compile`: one artifact in a file of the caller's choice, for other build systems."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gpubuild.cache.dependencies import Dependencies
from gpubuild.commands.cli.context import Context
from gpubuild.commands.cli.flags import Parser
from gpubuild.commands.compile.depfile import depfile_text
from gpubuild.engine.outputs import write_output
from gpubuild.engine.results import Built
from gpubuild.manifest.document import Document
from gpubuild.manifest.project import Project
from gpubuild.manifest.request import Goal, GoalKind, language_of
from gpubuild.manifest.schema import NAME
from gpubuild.model.diagnostics import ExitStatus, UsageError

_KINDS: dict[str, GoalKind] = {"": "executable", ".so": "shared", ".a": "static", ".o": "object"}


def add_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE", help="the sources")
    help = "in the place of files, the sources and settings of this artifact of the manifest"
    add("--artifact", metavar="NAME", help=help)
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
    if bool(files) == bool(flags.artifact):
        raise UsageError("name either some source files or an --artifact")
    if flags.artifact and flags.rename:
        raise UsageError("--rename is for files", help="give the artifact a `rename`")
    named = {"binary": flags.output, "header": flags.header, "python": flags.python}
    binary = Path(flags.output).absolute()
    kind = _KINDS.get(binary.suffix, "kernels")
    outputs = {role: Path(path).absolute() for role, path in named.items() if path is not None}
    _check_kind(kind, files, outputs)
    paths = [path for path in named.values() if path is not None]
    context.engine.reserve([depfile], files, paths)

    choose = _of_manifest if flags.artifact else _of_files
    project, goal = choose(context, kind, outputs)
    rules: list[bytes] = []

    def make_rule(built: Built) -> None:
        if not depfile or built.status != ExitStatus.DONE:
            return
        if flags.artifact:
            rules.append(_project_rule(project, [*paths, depfile], built))
        else:
            sources = [*files, *goal.c.libraries]
            sources += [file for one in goal.depends for file in one.own_files()]
            sources += [one.path for one in project.dependencies.documents.values() if one.folder]
            dependencies = built.record.dependencies | _patterns(project)
            rules.append(depfile_text(paths[0], [*paths, depfile], sources, dependencies))

    built = context.engine.build(project.request([goal]), approve=make_rule)
    if built.status == ExitStatus.DONE:
        if depfile:
            write_output(Path(depfile), rules[-1])
        made = built.record.outputs[0] or {}
        for written in (file for role, file in goal.files.items() if role in made):
            with contextlib.suppress(OSError):
                written.touch()  # Make goes by time, even when the bytes are the same
    return built.status


def _of_files(context: Context, kind: GoalKind, outputs: dict[str, Path]) -> tuple[Project, Goal]:
    flags, files, binary = context.flags, context.flags.files, outputs["binary"]
    name = binary.stem.removeprefix("lib") if kind in ("shared", "static") else binary.stem
    # The artifact has a table as in a manifest, so that --set reaches its keys.
    key = (
        "executable" if kind == "executable" else "library",
        name if NAME.fullmatch(name) else "_",
    )
    table = {"sources": list(files), "rename": _renames(flags.rename, files)}
    project = Project(Document(Path.cwd(), table={key[0]: {key[1]: table}}), context.choices)
    sources = list(dict.fromkeys(map(project.source, files)))
    return project, project.goal(name or "lib", kind, sources, outputs, key=key)


def _of_manifest(
    context: Context, kind: GoalKind, outputs: dict[str, Path]
) -> tuple[Project, Goal]:
    project = context.project()
    one, *_ = project.artifacts([context.flags.artifact])
    sources = [*one.sources, *one.c.sources]
    _check_kind(kind, sources, outputs)
    goal = project.goal(one.name, kind, sources, outputs, key=one.key)
    return project, replace(goal, c=goal.c._replace(header=one.c.header))


def _project_rule(project: Project, outputs: Sequence[str], built: Built) -> bytes:
    """A manifest's paths start at its folder, which the caller knows nothing of."""
    sources = [*(one.path for one in project.dependencies.documents.values()), *built.sources]
    whole = [os.path.abspath(output) for output in outputs]
    with contextlib.chdir(project.root):
        dependencies = built.record.dependencies | _patterns(project)
        return depfile_text(outputs[0], whole, sources, dependencies, os.path.abspath)


def _patterns(project: Project) -> Dependencies:
    return {
        f"pattern {os.path.join(glob.escape(folder), pattern)}": ""
        for folder, one in project.projects.items()
        for pattern in one.matched
        if not os.path.isfile(one.root / pattern)
    }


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
