"""The text of CUDA C++ and of PTX, which have the same comments."""

from __future__ import annotations

import re

from gpubuild.api import BuildError, Position, decode_text

LARGEST = 64 << 20
_STRING_OR_COMMENT = re.compile(r""""(?:[^"\\\n]|\\.)*+"?|'\\?"'|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)""")


def read_text(data: bytes, at: Position) -> str:
    """Comments may hold bytes of any code page."""
    if len(data) > LARGEST:
        size = f"it has {len(data):,} bytes, and the limit is {LARGEST >> 20} MiB"
        raise BuildError(f"this device code is too large: {size}", at=at)
    text = decode_text(data, "replace")
    if "\0" in text:
        raise BuildError("this is binary data, and neither CUDA C++ nor PTX", at=at)
    if text.count("\ufffd") > data.count("\ufffd".encode()):
        before, found, _ = without_comments(text).partition("\ufffd")
        if found:
            at = at if at.line else Position(at.path, before.count("\n") + 1)
            help = "it may be in a code page such as Latin-1; save it as UTF-8"
            raise BuildError("this line is not valid UTF-8", at=at, help=help)
    return text


def without_comments(text: str) -> str:
    """Every line keeps its number. A comment that never ends stays, for the compiler to refuse."""

    def blank(found: re.Match[str]) -> str:
        is_comment = found[0].startswith("//") or re.fullmatch(r"(?s)/\*.*\*/", found[0])
        return " " + "\n" * found[0].count("\n") if is_comment else found[0]

    return _STRING_OR_COMMENT.sub(blank, text)
