"""MLIR's parser simplifies `i + ((i floordiv 4) * 4 - 1)` to `i mod 4`, which is wrong.

It does not without the parentheses around the sum, so those are removed.
"""

from __future__ import annotations

import re

from gpubuild_read.parser.lexer import STRING_OR_COMMENT

_GAP = rb"(?:\s|//[^\n]*+)*+"
_OPEN = rb"(?P<open>(?:\+%b)?(?P<bracket>\()%b)" % (_GAP, _GAP)
_CLOSE = rb"(?P<close>\))(?P<factor>%b(?:\*|floordiv|ceildiv|mod))?" % _GAP


def without_grouped_sums(text: bytes) -> bytes:
    """The text with blanks for the parentheses around each whole term that follows a `+`."""
    edited = bytearray(text)
    groups: list[int | None] = []  # where each open parenthesis is, if it may start such a term
    term = -1
    for token in re.finditer(b"|".join((STRING_OR_COMMENT, _OPEN, _CLOSE)), text):
        if token["open"]:
            is_term = token["open"].startswith(b"+") or token.start() == term
            groups.append(token.start("bracket") if is_term else None)
            term = token.end() if is_term else -1
        elif token["close"] and groups:
            start = groups.pop()
            if start is not None and not token["factor"]:
                edited[start] = edited[token.start()] = ord(" ")
    return bytes(edited)
