"""Another compiler's PTX: its target, whether ptxas takes it, and its entries."""

from __future__ import annotations

import codecs
import hashlib
import json
import math
import os
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from gpubuild.api import BuildError, ForeignCode, Position
from gpubuild_nvidia.assembler import HEADER, reported_usage, retarget
from gpubuild_nvidia.chips import Architecture
from gpubuild_nvidia.foreign.entries import Entry, Parameter
from gpubuild_nvidia.foreign.signatures import SCALARS
from gpubuild_nvidia.ptxas import run_ptxas

_ENTRY = re.compile(r'\.entry\s+([\w$%]+)\s*(?:\(([^()]*)\))?((?:[^{;"]|"[^"]*"\s*;?)*+)\{\s*')
_LOC = re.compile(r"\.loc\s+(\d+)\s+(\d+)\s+(\d+)")
_LINE_TABLES = re.compile(
    r"(?m)^\s*\.(?:loc|file)\s.*\n|^\s*\.section\s+\.debug_\w+\s*\{[^}]*\}\n?"
)
_MOST_ERRORS = 20


class Ptx(NamedTuple):
    """It has no comments."""

    text: str
    locate: Callable[[int], Position | None]
    """What an offset in `text` has come from."""

    @property
    def target(self) -> tuple[int, str] | None:
        """The number and the suffix of its chip."""
        found = HEADER.search(self.text.encode())
        return (int(found[4]), found[5].decode()) if found else None

    def serves(self, architecture: Architecture) -> bool:
        """By the rules of the PTX manual's `.target`."""
        number, suffix = self.target or (0, "")
        chip = architecture.chip.number
        if suffix == "a":
            return (chip, architecture.suffix) == (number, "a")
        is_in_family = bool(architecture.suffix) and chip // 10 == number // 10
        return chip >= number and (is_in_family or not suffix)


def by_own_lines(text: str, path: str) -> Ptx:
    return Ptx(text, lambda offset: Position(path, text.count("\n", 0, offset) + 1))


def by_line_tables(text: str) -> Ptx:
    """A place is the nearest before it in a file of the user's."""
    files = {
        number: os.fsdecode(codecs.decode(path, "unicode_escape").encode("latin-1"))
        for number, path in re.findall(r'\.file\s+(\d+)\s+"([^"<][^"]*)"', text)
    }

    def locate(offset: int) -> Position | None:
        start = text.rfind(".entry", 0, offset)
        before = _LOC.findall(text, max(start, 0), offset)[::-1]
        after = _LOC.search(text, offset)
        for file, line, column in (*before, *([after.groups()] if after else ())):
            if file in files and int(line):
                return Position(files[file], int(line), int(column))
        return None

    return Ptx(text, locate)


def without_line_tables(text: str) -> str:
    return _LINE_TABLES.sub("", text)


def for_older_drivers(foreign: ForeignCode, text: str, architecture: Architecture) -> str:
    """NVRTC claims its own version of PTX, which only the newest drivers read, needed or not."""
    older = re.sub(r"\.version \S+", f".version {architecture.ptx / 10:.1f}", text, count=1)
    return older if _assemble(foreign, older, architecture)[0] else text


def entries_of(
    foreign: ForeignCode,
    ptx: Ptx,
    architecture: Architecture,
    c_types: Mapping[str, tuple[str, ...]],
) -> dict[str, Entry] | None:
    """None if ptxas refuses it, which is reported. So `check` and `cpu` accept only valid PTX."""
    if narrow := re.search(r"\.address_size\s+32", ptx.text):
        at = ptx.locate(narrow.start()) or foreign.position
        raise BuildError("this PTX has 32-bit addresses, and the host's have 64", at=at)
    is_valid, log = _assemble(foreign, ptx.text, architecture)
    if not is_valid:
        _report(foreign, ptx, log)
        return None
    entries = {}
    for found in _ENTRY.finditer(ptx.text):
        name, listed, directives = found.groups("")
        declarations = [one for one in listed.split(",") if one.strip()]
        types = c_types.get(name, ())
        types = types if len(types) == len(declarations) else ("",) * len(declarations)
        entries[name] = Entry(
            tuple(map(_parameter, declarations, types)),
            reported_usage(log, name),
            ptx.locate(found.start() + len(".entry")),
            block=_extents(directives, "reqntid"),
            threads=math.prod(_extents(directives, "maxntid") or [0]),
            cluster=_extents(directives, "reqnctapercluster"),
            may_print="vprintf" in ptx.text,
        )
    return entries


def _assemble(foreign: ForeignCode, text: str, architecture: Architecture) -> tuple[bool, str]:
    ptx = retarget(text.encode(), architecture)
    flags = [f"-arch={architecture.sm}", "-O0", "-v"]

    def run() -> bytes:
        cubin, log = run_ptxas(ptx, flags)
        return json.dumps([cubin is not None, log]).encode()

    key = f"ptxas {architecture.sm} {hashlib.sha256(ptx).hexdigest()}"
    is_valid, log = json.loads(foreign.cached(key, run))
    return is_valid, log


def _report(foreign: ForeignCode, ptx: Ptx, log: str) -> None:
    found = re.findall(r"(?m)^(?:.*?line (\d+);|ptxas|) *(?:error|fatal) *: *(.*)", log)
    reasons = [pair for pair in found if "aborted due to errors" not in pair[1]]
    starts = [0, *(newline.end() for newline in re.finditer("\n", ptx.text))]
    for line, reason in reasons[:_MOST_ERRORS] or [("", " ".join(log.split()))]:
        offset = starts[min(int(line), len(starts)) - 1] if line else None
        at = None if offset is None else ptx.locate(offset)
        notes = [f"it is in line {line} of the PTX"] if line and not at else []
        at = at or (foreign.position if foreign.binary else Position(foreign.path))
        foreign.report(BuildError(f"ptxas refuses this: {reason}", at=at, notes=notes))


def _parameter(declaration: str, c_type: str) -> Parameter:
    type = re.search(r"\.([busf])f?(\d+)(x2)?\b", declaration)
    counts = [_number(count) for count in re.findall(r"\[\s*(\w+)\s*\]", declaration)]
    lanes = [int(count) for count in re.findall(r"\.v(\d)\b", declaration)]
    if type is None:  # a texture, a surface or a sampler, of which a launch passes a handle
        return Parameter(8, " ".join(declaration.split()[1:-1]))
    size = int(type[2]) // 8 * math.prod([*counts, *lanes, 2 if type[3] else 1])
    text = (
        c_type
        if c_type.removesuffix(" *") in SCALARS
        else type[0] + "".join(f"[{n}]" for n in counts)
    )
    if c_type.endswith("*") or re.search(r"\.ptr\b", declaration):
        return Parameter(size, text if "*" in text else f"{text} .ptr", "pointer", c_type)
    if type[1] == "b" or counts or lanes or type[3]:
        return Parameter(size, text, "unknown", c_type)
    return Parameter(size, text, "float" if type[1] == "f" else "integer", c_type)


def _extents(directives: str, name: str) -> tuple[int, ...]:
    found = re.search(rf"\.{name}\s+(\w+(?:\s*,\s*\w+)*)", directives)
    return (*map(_number, found[1].split(",")), 1, 1)[:3] if found else ()


def _number(text: str) -> int:
    return int(re.sub(r"^0(?=\d)", "0o", text.strip().removesuffix("U")), 0)
