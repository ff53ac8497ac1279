"""`gpubuild install`: the artifacts in a prefix that names no path, and so can be moved."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gpubuild.commands.cli.context import Context
from gpubuild.commands.cli.flags import Parser, add_names
from gpubuild.commands.goals.artifacts import require_artifacts
from gpubuild.commands.goals.consumers import link_needs
from gpubuild.commands.install import packages
from gpubuild.engine.clashes import refuse_clashes
from gpubuild.engine.outputs import Output, write_together
from gpubuild.engine.results import Built
from gpubuild.manifest.project import Project
from gpubuild.manifest.request import Goal
from gpubuild.model.diagnostics import UsageError
from gpubuild.model.events import Notice
from gpubuild.reporting.text import count

_PORTABLE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]*")


def add_flags(parser: Parser) -> None:
    add_names(parser)
    parser.add_argument("--prefix", required=True, metavar="DIR", help="where; it can be moved")


def run(context: Context) -> int:
    project, given = context.project(), context.flags.prefix
    prefix = Path(os.path.expanduser(given))
    if not given or (prefix.exists() and not prefix.is_dir()):
        raise UsageError(f"--prefix takes a folder, not `{given}`")
    goals = [_finding_lib(goal) for goal in require_artifacts(project, context.flags.names)]
    libraries = [goal for goal in goals if goal.kind != "executable"]
    package = _package_name(project, libraries)
    built = context.engine.build(project.request(goals))
    if built.status:
        return built.status

    outputs = [*_linked_files(project, goals, prefix), *_artifacts(goals, built, prefix)]
    for goal in libraries:
        has_weights = bool(built.output(goals.index(goal), "weights"))
        texts = packages.package_files(package, goal, has_weights=has_weights)
        outputs += [Output(prefix / name, text.encode()) for name, text in texts.items()]
    outputs = list(dict.fromkeys(outputs))
    paths = [output.path for output in outputs]
    context.engine.reserve(map(str, paths), [str(project.root / path) for path in built.sources])
    refuse_clashes(paths, (file for goal in goals for file in goal.files.values()))
    outdated = [path for goal in libraries for path in _earlier(goal, prefix) if path not in paths]
    write_together(outputs)
    for path in outdated:
        path.unlink(missing_ok=True)
    context.report(Notice("Installed", f"{count(len(outputs), 'file')} in {prefix}"))
    return built.status


def _package_name(project: Project, libraries: Sequence[Goal]) -> str:
    name = str(project.setting("project", "name", project.root.name))
    names = {("project", "name"): name, **{goal.key: goal.name for goal in libraries}}
    for key, one in names.items() if libraries else ():
        if not _PORTABLE_NAME.fullmatch(one):
            help = "give it a name of ASCII letters, digits and `_.+-`"
            raise project.document.error(key, f"CMake cannot take `{one}` for a name", help=help)
    return name


def _finding_lib(goal: Goal) -> Goal:
    """A program in `bin` has its shared libraries in `lib`."""
    if goal.kind != "executable" or not link_needs(goal).shared_files:
        return goal
    flags = ("-Xlinker", "-rpath=$ORIGIN/../lib", *goal.c.link_flags)
    return replace(goal, c=goal.c._replace(link_flags=flags))


def _artifacts(goals: Sequence[Goal], built: Built, prefix: Path) -> Iterator[Output]:
    for index, goal in enumerate(goals):
        home = "bin" if goal.kind == "executable" else "lib"
        folders = {"weights": home, "binary": home} | (
            {"header": "include"} if home == "lib" else {}
        )
        for role, folder in folders.items():
            if data := built.output(index, role):
                runs = role == "binary" and goal.kind != "static"
                yield Output(prefix / folder / goal.files[role].name, data, runs)


def _linked_files(project: Project, goals: Sequence[Goal], prefix: Path) -> Iterator[Output]:
    """The project's own shared libraries, under each name that they have: one is their soname."""
    for file in (file for goal in goals for file in link_needs(goal).shared_files):
        if not os.path.isabs(file):
            path = project.root / file
            names = (one for one in path.parent.iterdir() if one.is_file() and one.samefile(path))
            yield from (Output(prefix / "lib" / one.name, path.read_bytes(), True) for one in names)


def _earlier(goal: Goal, prefix: Path) -> list[Path]:
    """What an earlier install of it may have left. `-l` would prefer an old `.so` to a new `.a`."""
    with contextlib.suppress(OSError):
        if (
            (prefix / packages.pkg_config_file(goal))
            .read_bytes()
            .startswith(packages.MARK.encode())
        ):
            return [prefix / f"lib/lib{goal.name}.{end}" for end in ("so", "a", "safetensors")]
    return []
