"""`gpubuild check`: a build that stops before it assembles, and writes nothing."""

from __future__ import annotations

from dataclasses import replace

from gpubuild.commands.cli.context import Context
from gpubuild.commands.cli.flags import Parser, add_names
from gpubuild.commands.goals.artifacts import unwritten_goals


def add_flags(parser: Parser) -> None:
    add_names(parser, "NAME|FILE.mlir")


def run(context: Context) -> int:
    project, goals = unwritten_goals(context.choices, context.flags.names)
    return context.engine.build(replace(project.request(goals), check_only=True)).status
