"""`gpubuild completion`: a script for bash, zsh or fish, made from the commands' parsers."""

from __future__ import annotations

import re
from typing import Any

import shtab

import gpubuild
from gpubuild.commands.cli.context import Context
from gpubuild.commands.cli.flags import Parser
from gpubuild.commands.cli.parser import COMMANDS, command_parser
from gpubuild.commands.init import find_templates
from gpubuild.model.diagnostics import ExitStatus


def add_flags(parser: Parser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell")


def run(context: Context) -> int:
    shell, parser = context.flags.shell, Parser("gpubuild")
    parser.add_argument("--version", action="version", version=gpubuild.__version__)
    commands = parser.add_subparsers()
    for name, help in COMMANDS.items():
        command = commands.add_parser(
            name, help=help, parents=[command_parser(name)], add_help=False
        )
        for action in command._actions:
            _add_completer(action)
            if shell == "zsh" and action.nargs != 0:
                _fit_to_zsh(action)
    script = shtab.complete(parser, shell)
    if shell == "zsh":  # or only the first of several files is completed
        script = re.sub(r'"\(\*\)::?', '"*:', script)
    context.print("completion", script, shell=shell, script=script)
    return ExitStatus.DONE


def _add_completer(action: Any) -> None:
    if action.dest == "template":
        action.choices = list(find_templates())
    elif action.metavar == "DIR":
        action.complete = shtab.DIRECTORY
    elif action.metavar == "OUT" or "FILE" in str(action.metavar):
        action.complete = shtab.FILE


def _fit_to_zsh(action: Any) -> None:
    """To `_arguments`, `--flag=` allows both forms of a value, and a colon ends its name."""
    action.option_strings = [f"{s}=" if s.startswith("--") else s for s in action.option_strings]
    action.metavar = action.metavar and action.metavar.replace(":", "\\:")
