"""The files that a Makefile rule lists as prerequisites, as compilers write it for `-MD`."""

from __future__ import annotations

import json
import os
import re

from gpubuild.model.text import decode_text

_WORD = re.compile(r"(?:\\.|\\$|[^\s\\])+")


def prerequisites(data: bytes) -> list[str] | None:
    """Those of all its rules. None if a line is no rule."""
    is_wide = not json.detect_encoding(data).startswith("utf-8")
    text = decode_text(data, "replace") if is_wide else os.fsdecode(data).removeprefix("\ufeff")
    found = []
    for line in re.split(r"[\r\n]+", re.sub(r"\\\r?\n", " ", text)):
        if line := re.sub(r"(?<!\\)#.*", "", line).strip():
            if not (rule := re.match(r"(?:\\.|[^\\:])*:", line)):
                return None
            found += [_unescape(word) for word in _WORD.findall(line[rule.end() :]) if word != "|"]
    return found


def _unescape(word: str) -> str:
    """Backslashes are doubled only before a character that needs one."""
    word = re.sub(r"(\\+)([ \t#:|])", lambda m: m[1][: len(m[1]) // 2] + m[2], word)
    return word.replace("$$", "$")
