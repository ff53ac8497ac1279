"""Telling code from strings and comments, in text that has not been parsed yet."""

from __future__ import annotations

import re

# A string of hex digits may run for hundreds of megabytes, and `[^"]` is the fastest loop of `re`.
STRING_OR_COMMENT = rb'"0x[^"]*+"|"(?:[^"\\\n]++|\\.)*+"|//[^\n]*+'

_SPACES = bytes(10 if byte == 10 else 32 for byte in range(256))


def code_of(text: bytes) -> bytes:
    """The text without its strings and comments, on the same lines."""
    return re.sub(STRING_OR_COMMENT, b"", text)


def blank(text: bytes) -> bytes:
    """White space that leaves all that follows at its line and column."""
    return text.translate(_SPACES)
