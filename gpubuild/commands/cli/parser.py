"""Commands and their flags."""

from __future__ import annotations

import argparse
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

import gpubuild
from gpubuild.model.diagnostics import UsageError
from gpubuild.model.stages import STAGES

Parser = argparse.ArgumentParser
_FORMATS = ("human", "json", "github")
_COLORS = ("auto", "always", "never")


class _Parser(Parser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message, help=f"see `{self.prog} --help`")


def _init(parser: Parser) -> None:
    parser.add_argument(
        "folder", nargs="?", default=".", metavar="DIR", help="where; default: this folder"
    )
    parser.add_argument(
        "--template", default="executable", metavar="NAME", help="which one; default: executable"
    )
    parser.add_argument("--list", action="store_true", help="list the templates")


def _artifacts(parser: Parser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every artifact")


def _device(parser: Parser) -> None:
    help = "auto, cpu, cuda[:N], rocm[:N] or vulkan[:N]; default: $GPUBUILD_DEVICE, or auto"
    parser.add_argument("--device", metavar="D", help=help)


def _run(parser: Parser) -> None:
    parser.add_argument(
        "name", nargs="?", metavar="NAME|FILE.mlir", help="default: the only executable"
    )
    _device(parser)


def _tolerance(text: str) -> float:
    try:
        if 0 <= float(text) < float("inf"):
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"`{text}` is not a number from 0 up")


def _call(parser: Parser, entry: str, data: str) -> None:
    parser.add_argument("--entry", metavar="F", help=f"the function to call; default: {entry}")
    parser.add_argument("--data", action="append", default=[], metavar="FILE", help=data)
    for flag, kind in (("rtol", "relative"), ("atol", "absolute")):
        help = f"the {kind} tolerance; default: by the element type"
        parser.add_argument(f"--{flag}", type=_tolerance, metavar=flag[0].upper(), help=help)


def _test(parser: Parser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE.mlir", help="default: those of [test]")
    _device(parser)
    parser.add_argument("--junit", metavar="FILE", help="write the results as JUnit XML")
    parser.add_argument("--bundle", metavar="DIR", help="write a folder that runs them elsewhere")
    data = "a .npz: call the function on in0, in1… and compare with out0, out1…; repeats"
    _call(parser, "the only public one", data)


def _generated_inputs(parser: Parser) -> None:
    add = parser.add_argument
    help = "an argument's value, sizes or file, as in0=2.5, in1=64x8 or in2=x.npy; repeats"
    add("--input", dest="inputs", action="append", default=[], metavar="NAME=VALUE", help=help)
    add("--size", type=_positive, metavar="N", help="each dynamic size that nothing else gives")


def _verify(parser: Parser) -> None:
    help = "default: every artifact"
    parser.add_argument("name", nargs="?", metavar="NAME|FILE.mlir", help=help)
    _device(parser)
    data = "a .npz with in0, in1…; default: seeded inputs; repeats"
    _call(parser, "a program's main, or else each one", data)
    _generated_inputs(parser)


def _bench(parser: Parser) -> None:
    add = parser.add_argument
    add("name", nargs="?", metavar="NAME|FILE.mlir", help="default: every library")
    _device(parser)
    data = "a .npz with in0, in1… and any results to check, or the next argument's .npy; repeats"
    _call(parser, "a program's main, or else each one", data)
    _generated_inputs(parser)
    help = "time N calls; default: 5 to 1000, to fill half a second"
    add("--runs", type=_positive, metavar="N", help=help)
    add("--save", metavar="FILE", help="write the run as JSON")
    add("--compare", metavar="FILE", help="compare with a saved run")


def _compile(parser: Parser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="the sources")
    help = (
        "its suffix picks the kind: none, .so, .a, .o, "
        "or for kernels alone .fatbin, .cubin, .ptx, .hsaco, .spv"
    )
    parser.add_argument("-o", dest="output", required=True, metavar="OUT", help=help)
    parser.add_argument("--header", metavar="FILE", help="write a library's C header")
    parser.add_argument("--python", metavar="FILE", help="write a shared library's Python module")
    help = "rename a function in one source, or in the only one; repeats"
    parser.add_argument(
        "--rename", action="append", default=[], metavar="[FILE:]OLD=NEW", help=help
    )
    parser.add_argument("--depfile", metavar="FILE", help="write its inputs, for Make or Ninja")


def _artifacts_or_files(parser: Parser) -> None:
    parser.add_argument(
        "names", nargs="*", metavar="NAME|FILE.mlir", help="default: every artifact"
    )


def _completion(parser: Parser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell")


def _cache(parser: Parser) -> None:
    help = "show its size; remove the least recently used entries; or find and remove damaged ones"
    parser.add_argument("action", choices=("stats", "prune", "verify"), help=help)
    help = "prune to SIZE, such as 500M or 0; default: $GPUBUILD_CACHE_LIMIT, or 5G"
    parser.add_argument("--limit", metavar="SIZE", help=help)


class Command(NamedTuple):
    help: str
    add_flags: Callable[[Parser], None] = lambda parser: None


COMMANDS = {
    "init": Command("start a project from a template", _init),
    "build": Command("build artifacts into build/PROFILE/", _artifacts),
    "run": Command("build an executable or a file, and run it with any arguments after --", _run),
    "test": Command("run test files against their // CHECK lines, and functions on data", _test),
    "verify": Command(
        "compare code as built with a plain reference, and name the step at fault", _verify
    ),
    "compile": Command("build one artifact from files, with no manifest", _compile),
    "check": Command(
        "find errors without assembling, linking or writing anything", _artifacts_or_files
    ),
    "watch": Command("build, and build again whenever a file changes", _artifacts),
    "inspect": Command(
        "list kernels with their registers, spills, memory and occupancy", _artifacts_or_files
    ),
    "bench": Command("time functions, and show what their kernels take", _bench),
    "plugins": Command("list the plugins, with their steps, options and commands"),
    "doctor": Command("check the toolchain and list the devices"),
    "cache": Command("measure, prune or verify the cache", _cache),
    "clean": Command("remove what gpubuild wrote in build/"),
    "schema": Command("print the manifest's JSON Schema, with the options of its plugins"),
    "completion": Command("print a script that completes commands and flags", _completion),
    "cmake-dir": Command("print the folder of the CMake package"),
}
RESERVED = (*COMMANDS, "help")
"""Names that the command of a plugin cannot have."""


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"`{text}` is not a number from 1 up")
    return int(text)


def add_shared_flags(parser: Parser) -> None:
    add = parser.add_argument_group("shared flags").add_argument
    add("-C", dest="directory", metavar="DIR", help="go to DIR first")
    add(
        "-j",
        dest="jobs",
        type=_positive,
        metavar="N",
        help="run N jobs at once; default: one a core",
    )
    add("--profile", default="release", metavar="P", help="release (default), debug, or your own")
    add(
        "--target",
        action="append",
        default=[],
        metavar="T",
        help="build for T instead of the manifest's targets; repeats",
    )
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="set a manifest key")
    help = "keep that stage's IR in build/PROFILE/emit/; repeats"
    add("--emit", action="append", default=[], choices=STAGES, metavar="STAGE", help=help)
    add("--explain", action="store_true", help="say why each job ran")
    add("--timings", action="store_true", help="write build/PROFILE/timings.json, for Perfetto")
    help = "human (default); json, a line for each event; github, which adds annotations"
    add("--message-format", choices=_FORMATS, default="human", help=help)
    add("-q", "--quiet", action="store_true", help="print only warnings and errors")
    add("-v", "--verbose", action="store_true", help="print every job")
    help = "auto (default) colours a terminal unless NO_COLOR is set"
    add("--color", nargs="?", choices=_COLORS, default="auto", const="always", help=help)


def command_parser(name: str) -> Parser:
    return parser_for(name, COMMANDS[name])


def parser_for(name: str, command: Command) -> Parser:
    parser = _Parser(f"gpubuild {name}", description=command.help, allow_abbrev=False)
    command.add_flags(parser)
    add_shared_flags(parser)
    parser.set_defaults(command=name)
    return parser


def reporting_flags(arguments: Sequence[str]) -> argparse.Namespace:
    """As much of a wrong command line as says how to report what is wrong with it."""
    add_shared_flags(parser := _Parser())
    options = parser.parse_args([], argparse.Namespace(command=arguments[0]))
    words = [word for argument in arguments for word in argument.split("=", 1)]
    for flag, value in itertools.pairwise(words):
        if flag == "--message-format" and value in _FORMATS:
            options.message_format = value
        elif flag == "--color" and value in _COLORS:
            options.color = value
    return options


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    """Only the chosen command's parser is built, which a build with nothing to do can feel."""
    first = arguments[0] if arguments else None
    if first == "run":
        end = [*arguments, "--"].index("--")
        passed = argparse.Namespace(arguments=arguments[end + 1 :])
        return command_parser(first).parse_intermixed_args(arguments[1:end], passed)
    if first in COMMANDS:
        return command_parser(first).parse_intermixed_args(arguments[1:])
    if first == "help" and len(arguments) > 1:
        return parse([arguments[1], "--help"])
    if first in ("-V", "--version"):
        print(f"gpubuild {gpubuild.__version__}")
        raise SystemExit(0)
    listing = "\n".join(f"  {name:12}{command.help}" for name, command in COMMANDS.items())
    overview = f"usage: gpubuild COMMAND [FLAGS]\n\nCargo for MLIR GPU programs.\n\n{listing}\n"
    from gpubuild.commands.cli import (
        plugin_commands as extensions,  # may load the project's plugins
    )

    if first in (None, "-h", "--help", "help"):
        print(
            f"{overview}{extensions.listing()}\n`gpubuild COMMAND --help` lists a command's flags."
        )
        raise SystemExit(2 if first is None else 0)
    if first.startswith("-"):
        raise UsageError(f"`{first}` comes before any command", help="flags go after the command")
    return extensions.parse_extension(first, arguments[1:])
