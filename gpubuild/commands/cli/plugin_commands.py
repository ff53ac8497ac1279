"""The commands that a project's plugins add. Only a name that is not built in leads here."""

from __future__ import annotations

import argparse
import contextlib
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gpubuild.commands.cli.context import Context
from gpubuild.commands.cli.flags import Parser, add_shared_flags
from gpubuild.commands.cli.parser import COMMANDS, RESERVED, make_parser
from gpubuild.commands.goals.artifacts import require_artifacts
from gpubuild.loading.discovery import Plugin, blamed, load_named
from gpubuild.manifest.document import Document, find_document
from gpubuild.manifest.project import Choices, Project
from gpubuild.model.commands import BuildResult, BuiltArtifact, Command
from gpubuild.model.diagnostics import BuildError, UsageError, suggest


def listing() -> str:
    """For `gpubuild --help`, which a broken project must not hide."""
    try:
        found = _find(Path.cwd(), ())
    except (BuildError, OSError) as error:
        return f"\nThis project's plugins may add commands, but {error}\n"
    lines = "".join(f"  {name:11} {command.help}\n" for name, (_, command) in found.items())
    return f"\nFrom this project's plugins:\n\n{lines}" if lines else ""


def parse(name: str, arguments: Sequence[str]) -> argparse.Namespace:
    # These two decide which plugins there are, so they are read before the command is known.
    first = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    first.add_argument("-C", dest="directory", default=".")
    first.add_argument("--set", action="append", default=[])
    chosen = first.parse_args([])
    with contextlib.suppress(argparse.ArgumentError):  # the command's own parser will say so
        chosen = first.parse_known_args(arguments)[0]
    if not Path(chosen.directory).is_dir():
        raise UsageError(f"-C {chosen.directory}: there is no such folder")
    with contextlib.redirect_stdout(sys.stderr):  # stdout may be for JSON lines alone
        found = _find(Path(chosen.directory).resolve(), chosen.set)
    if name not in found:
        raise UsageError(f"there is no command `{name}`", help=suggest(name, [*COMMANDS, *found]))
    plugin, command = found[name]

    def add_flags(parser: Parser) -> None:
        if command.add_flags:
            command.add_flags(parser)
            _refuse_shared_names(parser, f"the command `{name}` of the plugin {plugin.name}")

    def run(context: Context) -> int:
        invocation = _Invocation(context.flags, context.project(required=False), context)
        with blamed(plugin, f"running `{name}`", BuildError):
            status = command.run(invocation)
            if not isinstance(status, int | None):
                raise TypeError(f"a command returns an exit status or None, not {status!r}")
        return status or 0

    with blamed(plugin, f"adding the flags of `{name}`"):
        parser = make_parser(name, command.help, add_flags, run)
    return parser.parse_intermixed_args(arguments)


class _Invocation(NamedTuple):
    flags: argparse.Namespace
    project: Project
    context: Context

    @property
    def root(self) -> Path:
        return self.project.root

    def build(self, *names: str) -> BuildResult:
        goals = require_artifacts(self.project, names)
        built = self.context.engine.build(self.project.request(goals))
        artifacts = tuple(
            BuiltArtifact(
                goal.name,
                goal.kind,
                {role: path for role, path in goal.files.items() if role in outputs},
                tuple(built.record.targets[index]),
                built.kernels(index),
            )
            for index, goal in enumerate(goals)
            if (outputs := built.record.outputs[index])
        )
        return BuildResult(int(built.status), artifacts, tuple(built.record.diagnostics))

    def show(self, kind: str, rows: Sequence[Mapping[str, Any]]) -> None:
        self.context.show(kind, rows)


def _refuse_shared_names(parser: Parser, owner: str) -> None:
    add_shared_flags(shared := Parser(add_help=False))
    taken = {"command", *(n for one in shared._actions for n in (one.dest, *one.option_strings))}
    for name in (n for one in parser._actions for n in (*one.option_strings, one.dest)):
        if name in taken:
            help = "give it another name, or another `dest`"
            raise UsageError(f"{owner} adds `{name}`, which every command has", help=help)


def _find(folder: Path, assignments: Sequence[str]) -> dict[str, tuple[Plugin, Command]]:
    """The commands of the project that `folder` is in. No built-in plugin is loaded."""
    document = find_document(folder) or Document(folder)
    project = Project(document, Choices(assignments=tuple(assignments)))
    if not (names := project.setting("project", "plugins")):
        return {}
    from gpubuild.loading.hooks import Hooks

    return Hooks(load_named(document, names)).commands(taken=RESERVED)
