"""Text files as people save them."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Literal

from gpubuild.model.diagnostics import BuildError, Position

LARGEST_SOURCE = 2 << 30
LARGEST_MANIFEST = 1 << 20
UNDECODED = "\ufffd"
SAVE_AS_UTF8 = "it may be in a code page such as Latin-1; save it as UTF-8"
_CREDENTIALS = "|".join(
    (
        r"(?<=://).{1,2000}(?=@)",
        r"""(?<![^\s"'=])[\w.%-]+:(?!//)\S{1,2000}(?=@)""",  # as scp writes an address
        r"""(?<=[\w/]\?)\w+=[^\s"']+""",
    )
)


def without_credentials(text: str, *, keeps_length: bool = False) -> str:
    """With stars for the user, the password and the query of each address in it."""
    return re.sub(_CREDENTIALS, lambda found: "*" * (len(found[0]) if keeps_length else 3), text)


def read_limited(path: Path, name: str, most: int, error: type[BuildError] = BuildError) -> bytes:
    """A file's bytes, unless it has more than `most`. `name` is its path in a diagnostic."""
    if (size := path.stat().st_size) > most:
        limit = f"{most >> 30} GiB" if most >> 30 else f"{most >> 20} MiB"
        message = f"this file is too large: it has {size:,} bytes, and the limit is {limit}"
        raise error(message, at=Position(name))
    return path.read_bytes()


def decode_text(data: bytes, errors: Literal["strict", "replace"] = "strict") -> str:
    """Decode UTF-8, UTF-16 or UTF-32, and end every line with a line feed alone.

    Other bytes are a `BuildError`, since no code page can be told from another. With `replace` they
    become U+FFFD, for a reader that allows them in comments and refuses them elsewhere.
    """
    try:
        text = data.decode(json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        message = f"this file is not valid {error.encoding.upper()}, from byte {error.start:,} on"
        raise BuildError(message, help=SAVE_AS_UTF8) from None
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # Joining files leaves their marks at the starts of lines, and DOS ends a file with Ctrl-Z.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n").rstrip("\x1a\0")


def lines_of(data: bytes) -> list[str]:
    """A source's lines, with no more than the start of each weight, which can be gigabytes."""
    short = re.sub(rb'("0x[0-9A-Fa-f]{4096})[^"\n]*+', rb"\1", data)
    return decode_text(short, "replace").split("\n")


def name_character(character: str) -> str:
    """For a message about a character that may be invisible, or look like another."""
    import unicodedata  # only a failing command pays for it

    name = unicodedata.name(character, "a control character").lower()
    return f"U+{ord(character):04X} ({name})"
