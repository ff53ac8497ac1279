"""The flags that several commands have."""

from __future__ import annotations

import argparse
import itertools
from collections.abc import Sequence
from typing import NoReturn

from gpubuild.model.diagnostics import UsageError
from gpubuild.model.stages import STAGES

_FORMATS = ("human", "json", "github")
_COLORS = ("auto", "always", "never")


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message, help=f"see `{self.prog} --help`")


def add_shared_flags(parser: Parser) -> None:
    add = parser.add_argument_group("shared flags").add_argument
    add("-C", dest="directory", metavar="DIR", help="go to DIR first")
    help = "run N jobs at once; default: one a core"
    add("-j", dest="jobs", type=positive, metavar="N", help=help)
    add("--profile", default="release", metavar="P", help="release (default), debug, or your own")
    help = "build for T instead of the manifest's targets; repeats"
    add("--target", action="append", default=[], metavar="T", help=help)
    help = "set a manifest key; a value that is not TOML is a string"
    add("--set", action="append", default=[], metavar="KEY=VALUE", help=help)
    help = "keep that stage's IR in build/PROFILE/emit/, or with `all` each step's; repeats"
    add("--emit", action="append", default=[], choices=(*STAGES, "all"), metavar="STAGE", help=help)
    add("--deny-warnings", action="store_true", help="fail on a warning, and write no artifact")
    add("--no-cache", action="store_true", help="run every job again, and renew the cache")
    add("--explain", action="store_true", help="say why each job ran")
    add("--timings", action="store_true", help="write build/PROFILE/timings.json, for Perfetto")
    help = "human (default); json, a line for each event; github, which adds annotations"
    add("--message-format", choices=_FORMATS, default="human", help=help)
    add("-q", "--quiet", action="store_true", help="print only warnings and errors")
    add("-v", "--verbose", action="store_true", help="print every job")
    help = "auto (default) colours a terminal unless NO_COLOR is set"
    add("--color", nargs="?", choices=_COLORS, default="auto", const="always", help=help)


def reporting_flags(arguments: Sequence[str]) -> argparse.Namespace:
    """As much of a wrong command line as says how to report what is wrong with it."""
    add_shared_flags(parser := Parser())
    options = parser.parse_args([], argparse.Namespace(command=arguments[0]))
    words = [word for argument in arguments for word in argument.split("=", 1)]
    for flag, value in itertools.pairwise(words):
        if flag == "--message-format" and value in _FORMATS:
            options.message_format = value
        elif flag == "--color" and value in _COLORS:
            options.color = value
    return options


def add_names(parser: Parser, metavar: str = "NAME", help: str = "default: every artifact") -> None:
    parser.add_argument("names", nargs="*", metavar=metavar, help=help)


def add_device(parser: Parser) -> None:
    help = "auto, cpu, cuda[:N], rocm[:N] or vulkan[:N]; default: $GPUBUILD_DEVICE, or auto"
    parser.add_argument("--device", metavar="D", help=help)


def add_call_flags(parser: Parser, default_entry: str, data_help: str) -> None:
    add = parser.add_argument
    add("--entry", metavar="F", help=f"the function to call; default: {default_entry}")
    add("--data", action="append", default=[], metavar="FILE", help=data_help)
    for flag, kind in (("rtol", "relative"), ("atol", "absolute")):
        help = f"the {kind} tolerance; default: by the element type"
        add(f"--{flag}", type=_tolerance, metavar=flag[0].upper(), help=help)


def add_input_flags(parser: Parser) -> None:
    add = parser.add_argument
    help = "an argument's value, sizes or file, as in0=2.5, in1=64x8 or in2=x.npy; repeats"
    add("--input", dest="inputs", action="append", default=[], metavar="NAME=VALUE", help=help)
    add("--size", type=positive, metavar="N", help="each dynamic size that nothing else gives")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"`{text}` is not a number from 1 up")
    return int(text)


def _tolerance(text: str) -> float:
    try:
        if 0 <= float(text) < float("inf"):
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"`{text}` is not a number from 0 up")
