"""The built-in commands, and a parser for each. Only the chosen one is imported."""

from __future__ import annotations

import importlib
from collections.abc import Callable

from gpubuild.commands.cli.context import Context
from gpubuild.commands.cli.flags import Parser, add_shared_flags

COMMANDS = {
    "init": "start a project from a template; it overwrites nothing",
    "build": "build artifacts into build/PROFILE/",
    "run": "build an executable or a file, and run it with any arguments after --",
    "test": "run test files against their // CHECK lines, and functions on data",
    "verify": "compare code as built with a plain reference, and name the step at fault",
    "install": "build artifacts, and copy them to a prefix with pkg-config and CMake files",
    "compile": "build one artifact into a file that you name; it needs no manifest",
    "check": "find errors without assembling, linking or writing anything",
    "watch": "build or test, and do so again whenever a file changes",
    "inspect": "list kernels with their registers, spills, memory and occupancy",
    "bench": "time functions, and show what their kernels take",
    "plugins": "list the plugins, with their steps, options and commands",
    "doctor": "check the toolchain and list the devices",
    "cache": "measure, prune or verify the cache",
    "clean": "remove what gpubuild wrote in build/",
    "metadata": "print the project's artifacts, and what they link, as JSON",
    "schema": "print the manifest's JSON Schema, with the options of its plugins",
    "completion": "print a script that completes commands and flags",
    "cmake-dir": "print the folder of the CMake package",
}
"""The help of each. It is the module of its name in `gpubuild.commands`."""
RESERVED = (*COMMANDS, "help")
"""Names that the command of a plugin cannot have."""


def command_parser(name: str) -> Parser:
    module = importlib.import_module(f"gpubuild.commands.{name.replace('-', '_')}")
    return make_parser(name, COMMANDS[name], getattr(module, "add_flags", None), module.run)


def make_parser(
    name: str,
    help: str,
    add_flags: Callable[[Parser], object] | None,
    run: Callable[[Context], int],
) -> Parser:
    parser = Parser(f"gpubuild {name}", description=help, allow_abbrev=False)
    if add_flags:
        add_flags(parser)
    add_shared_flags(parser)
    parser.set_defaults(command=name, gpubuild_run=run)
    return parser
