"""Variants: one source, built once for each combination of the values of a matrix."""

from __future__ import annotations

import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from gpubuild.manifest.document import Document, Key
from gpubuild.model.diagnostics import BuildError, Diagnostic, Position, suggest
from gpubuild.model.text import decode_text
from gpubuild.model.variant_names import variant_name

MOST_VARIANTS = 4096
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_PLACEHOLDER = rf"\$(\$?)\{{({_NAME})\}}".encode()
_BYTECODE = b"ML\xefR"
_NOTE, _MOST_LISTED = "in the variant ", 8


class SourceVariant(NamedTuple):
    file: str
    values: tuple[tuple[str, str], ...]

    @property
    def name(self) -> str:
        return variant_name(self.file, self.values)

    @property
    def note(self) -> str:
        """The first of a diagnostic that is about it."""
        return _NOTE + ", ".join(f"{key} = {value}" for key, value in self.values)

    def fill(self, text: str) -> str:
        return re.sub(_PLACEHOLDER, self._replacement, text.encode()).decode()

    def instantiate(self, data: bytes) -> bytes:
        """The file's contents with the values in place, on the same lines."""
        if data.startswith(_BYTECODE):
            help = "print it as text, and write `${NAME}` where a value goes"
            raise BuildError("bytecode cannot have variants", at=Position(self.file), help=help)
        data, known = _as_utf8(data), dict(self.values)
        for found in re.finditer(_PLACEHOLDER, data):
            if not found[1] and (name := found[2].decode()) not in known:
                start = data.rfind(b"\n", 0, found.start()) + 1
                if b"//" not in data[start : found.start()]:
                    line, column = data.count(b"\n", 0, start) + 1, found.start() - start + 1
                    raise BuildError(
                        f"the matrix of this source has no `{name}`",
                        at=Position(self.file, line, column),
                        help=f"{suggest(name, known)} For the text itself, write `$${{{name}}}`",
                    )
        return re.sub(_PLACEHOLDER, self._replacement, data)

    def in_file(self, position: Position, data: bytes) -> Position:
        """Where in the file, whose contents are `data`, a place in the variant comes from."""
        lines, column = _as_utf8(data).split(b"\n", position.line), position.column
        line = lines[position.line - 1] if 0 < position.line <= len(lines) else b""
        for found in re.finditer(_PLACEHOLDER, line):
            start, length = found.start() + 1, len(self._replacement(found))
            if column >= start:
                column = start if column < start + length else column + len(found[0]) - length
        return Position(self.file, position.line, column)

    def _replacement(self, found: re.Match[bytes]) -> bytes:
        if found[1]:
            return found[0][1:]
        value = dict(self.values).get(found[2].decode())
        return found[0] if value is None else value.encode()


def merge_variants(diagnostics: Iterable[Diagnostic]) -> Iterator[Diagnostic]:
    """Those that differ only in their variant become one, which lists the variants."""
    groups: dict[Diagnostic, dict[str, None]] = {}
    for one in diagnostics:
        if one.notes and one.notes[0].startswith(_NOTE):
            groups.setdefault(replace(one, notes=one.notes[1:]), {})[one.notes[0]] = None
        else:
            groups.setdefault(one, {})
    for one, (*notes,) in groups.items():
        if others := [note.removeprefix(_NOTE) for note in notes[1:]]:
            listed = others[:_MOST_LISTED] + ["…"] * (len(others) > _MOST_LISTED)
            notes[1:] = [f"and in {len(others):,} more: {'; '.join(listed)}"]
        yield replace(one, notes=(*notes, *one.notes))


def combinations(
    document: Document, key: Key, matrix: Mapping[str, list[Any]]
) -> list[tuple[tuple[str, str], ...]]:
    """Those of the `matrix` at `key`, each value as the text that goes into the source."""
    if not matrix:
        help = 'such as matrix = { T = ["f16", "f32"] }'
        raise document.error(key, "variants need a `matrix` of values", help=help)
    axes = []
    for name, values in matrix.items():
        if not re.fullmatch(_NAME, name):
            help = "use letters, digits and `_`, and start with no digit"
            raise document.error((*key, name), f"`{name}` cannot name a value", help=help)
        texts = dict.fromkeys(map(_text, values))
        if not texts:
            raise document.error((*key, name), f"`{name}` has no values")
        for text in (text for text in texts if not text.isprintable()):
            message = f"a value must be printable and on one line, unlike {json.dumps(text)}"
            raise document.error((*key, name), message)
        axes.append([(name, text) for text in texts])
    if (count := math.prod(map(len, axes))) > MOST_VARIANTS:
        message = f"this matrix has {count:,} combinations, and the limit is {MOST_VARIANTS:,}"
        raise document.error(key, message)
    return list(itertools.product(*axes))


def _text(value: str | float) -> str:
    if isinstance(value, float):  # MLIR reads `1e-05` as the integer 1 and a word
        return re.sub(r"^(-?\d+)e", r"\1.0e", repr(value))
    return value if isinstance(value, str) else json.dumps(value)


def _as_utf8(data: bytes) -> bytes:
    """Bytes that are not UTF-8 stay, for the parser to allow in comments and refuse elsewhere."""
    if json.detect_encoding(data).startswith("utf-8"):
        return re.sub(rb"\r\r\n|\r\n?", b"\n", data.removeprefix(b"\xef\xbb\xbf"))
    return decode_text(data, "replace").encode()
