"""Text files as people save them."""

from __future__ import annotations

import codecs
import re
from pathlib import Path

from gpubuild.model.diagnostics import BuildError, Position

LARGEST_SOURCE = 2 << 30
LARGEST_MANIFEST = 1 << 20

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_limited(path: Path, name: str, most: int, error: type[BuildError] = BuildError) -> bytes:
    """A file's bytes, unless it has more than `most`. `name` is its path in a diagnostic."""
    if (size := path.stat().st_size) > most:
        limit = f"{most >> 30} GiB" if most >> 30 else f"{most >> 20} MiB"
        message = f"this file is too large: it has {size:,} bytes, and the limit is {limit}"
        raise error(message, at=Position(name))
    return path.read_bytes()


def decode_text(data: bytes) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Latin-1, and end every line with a line feed alone."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    head = data[:64]
    if encoding is None and len(head) >= 2 and len(data) % 2 == 0:
        # With no mark, UTF-16 shows as a zero beside nearly every character.
        for name, zeros in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
            if zeros.count(0) > len(zeros) * 3 // 4 and head.count(0) <= len(zeros):
                encoding = name
    if encoding:
        text = data.decode(encoding, errors="replace")
    else:
        data = data.removeprefix(codecs.BOM_UTF8)
        try:
            text = data.decode()
        except UnicodeDecodeError:  # an editor may have added Latin-1 lines to a UTF-8 file
            text = "".join(map(_decode_line, data.splitlines(keepends=True)))
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # Joining files leaves their marks at the starts of lines, and DOS ends a file with Ctrl-Z.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n").rstrip("\x1a\0")


def lines_of(data: bytes) -> list[str]:
    """A source's lines, with no more than the start of each weight, which can be gigabytes."""
    short = re.sub(rb'("0x[0-9A-Fa-f]{4096})[^"\n]*+', rb"\1", data)
    return decode_text(short).split("\n")


def name_character(character: str) -> str:
    """For a message about a character that may be invisible, or look like another."""
    import unicodedata  # only a failing command pays for it

    name = unicodedata.name(character, "a control character").lower()
    return f"U+{ord(character):04X} ({name})"


def _decode_line(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.decode("latin-1")
