"""Every value is flattened to scalars. A layout says which, and where each lies in memory."""

from __future__ import annotations

import functools
import itertools
import math
import re
import struct
from collections.abc import Iterable, Sequence

from gpubuild.api import frozen

HELP = "do without it, or leave this target out"
_FLOATS = {"f16": 16, "bf16": 16, "f32": 32, "f64": 64}
_TOKEN = re.compile(r'"[^"]*"|\d+x|[A-Za-z_][\w.]*|\d+|[()]')


class Unsupported(Exception):
    """What the target cannot do, worded to come before "cannot be lowered in a kernel"."""

    def __init__(self, what: str, help: str = HELP) -> None:
        super().__init__(what)
        self.help = help


def is_float(type: str) -> bool:
    return type in _FLOATS


def width_of(type: str) -> int:
    return _FLOATS.get(type) or int(type[1:])


def bytes_of(type: str) -> int:
    return 1 << ((width_of(type) - 1) // 8).bit_length()


@frozen
class Layout:
    size: int
    alignment: int
    scalar: str = ""
    """Like `i32` or `f16`, if it is one. A pointer is an `i64`."""
    members: tuple[tuple[int, Layout], ...] = ()
    """With their offsets. An array or a vector lists its element once, and has a `length`."""
    length: int | None = None

    @functools.cached_property
    def leaves(self) -> tuple[tuple[int, str], ...]:
        """The offset and type of each scalar."""
        if self.scalar:
            return ((0, self.scalar),)
        members = map(self.member, range(len(self.members) if self.length is None else self.length))
        return tuple((at + inner, type) for at, part in members for inner, type in part.leaves)

    @property
    def types(self) -> list[str]:
        return [type for _, type in self.leaves]

    def member(self, index: int) -> tuple[int, Layout]:
        if self.length is None:
            return self.members[index]
        element = self.members[0][1]
        return index * element.size, element

    def span(self, path: Iterable[int]) -> slice:
        """The scalars of the member that a path of indices leads to."""
        start, layout = 0, self
        for index in path:
            start += sum(len(layout.member(earlier)[1].leaves) for earlier in range(index))
            layout = layout.member(index)[1]
        return slice(start, start + len(layout.leaves))


@functools.cache
def layout_of(type: str) -> Layout:
    """From the type's text, since the bindings cannot take LLVM's types apart."""
    return _parse(_TOKEN.findall(re.sub(r"ptr<\d+>|llvm\.| x ", _simplify, type))[::-1], type)


def _simplify(found: re.Match[str]) -> str:
    return {"llvm.": "", " x ": "x "}.get(found[0], "ptr")


def _round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit


def _parse(tokens: list[str], whole: str) -> Layout:
    word = tokens.pop()
    if word in ("array", "vector"):
        length = 1
        while tokens[-1][0].isdigit():
            length *= int(tokens.pop()[:-1])
        element = _parse(tokens, whole)
        size, alignment = length * element.size, element.alignment
        if word == "vector":
            size = alignment = 1 << (size - 1).bit_length()
        return Layout(size, alignment, members=((0, element),), length=length)
    if word == "struct":
        is_packed, size, alignment, members = False, 0, 1, []
        while (token := tokens.pop()) != "(":
            is_packed |= token == "packed"
        while tokens[-1] != ")":
            member = _parse(tokens, whole)
            unit = 1 if is_packed else member.alignment
            members.append((_round_up(size, unit), member))
            size, alignment = members[-1][0] + member.size, max(alignment, unit)
        tokens.pop()
        return Layout(_round_up(size, alignment), alignment, members=tuple(members))
    word = "i64" if word in ("ptr", "index") else re.sub(r"^[su]i", "i", word)
    if not is_float(word) and not (re.fullmatch(r"i\d+", word) and 0 < width_of(word) <= 64):
        help = "use integers of up to 64 bits, and f16, bf16, f32 or f64"
        raise Unsupported(f"a value of type {whole}", help)
    return Layout(bytes_of(word), bytes_of(word), word)


def bits_of(number: float, type: str) -> int:
    """Rounded to the nearest."""
    if not is_float(type):
        return int(number) % (1 << width_of(type))
    try:
        data = struct.pack({"f16": "<e", "f64": "<d"}.get(type, "<f"), number)
    except OverflowError:
        return bits_of(math.copysign(math.inf, number), type)
    bits = int.from_bytes(data, "little")
    return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 if type == "bf16" else bits


def constant_bits(attribute: str, types: Sequence[str]) -> list[int]:
    """The scalars of a constant, from its text, since the bindings cannot read every kind."""
    if attribute.startswith("dense_resource"):
        help = "write it as `dense<…>`, or pass it to the kernel as an argument"
        raise Unsupported("a `dense_resource` constant", help)
    if attribute.startswith('dense<"0x'):
        data, size = bytes.fromhex(attribute.split('"')[1][2:]), bytes_of(types[0])
        if types[0] == "i1" and len(data) < len(types):
            return [data[index // 8] >> index % 8 & 1 for index in range(len(types))]
        return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]
    text = re.sub(r" : (?:[a-z]+<.*>|\w+)", "", attribute)
    words = re.findall(r"true|false|0x[0-9A-F]+|-?\d[\d.]*(?:[eE][-+]?\d+)?", text)
    return [_bits(word, type) for word, type in zip(itertools.cycle(words), types)]


def _bits(word: str, type: str) -> int:
    if word.startswith("0x"):
        return int(word, 16)
    if word in ("true", "false"):
        return int(word == "true")
    if "." in word and not is_float(type):  # LLVM's dialect holds a float of 8 bits as an integer.
        if float(word) or word.startswith("-"):
            raise Unsupported("a constant float of 8 bits or fewer, other than 0")
        return 0
    return bits_of(float(word) if is_float(type) else int(word), type)
