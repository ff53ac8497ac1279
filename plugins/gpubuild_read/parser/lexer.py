"""MLIR's string literals and comments, for scans of text that has not been parsed yet."""

from __future__ import annotations

import re

# A string of hex digits may run for hundreds of megabytes, and `[^"]` is the fastest loop of `re`.
STRING_OR_COMMENT = rb'"0x[^"]*+"|"(?:[^"\\\n]++|\\.)*+"|//[^\n]*+'

_SPACES = bytes(10 if byte == 10 else 32 for byte in range(256))


def strip_strings_and_comments(text: bytes) -> bytes:
    """What is left stays on its line."""
    return re.sub(STRING_OR_COMMENT, b"", text)


def blank(text: bytes) -> bytes:
    """White space that leaves all that follows at its line and column."""
    return text.translate(_SPACES)
