"""A manifest's TOML: finding it, parsing it, overriding keys, and pointing at them."""

from __future__ import annotations

import bisect
import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import tomli

from gpubuild.model.diagnostics import Position, UsageError
from gpubuild.model.text import (
    LARGEST_MANIFEST,
    SAVE_AS_UTF8,
    UNDECODED,
    decode_text,
    name_character,
    read_limited,
    without_credentials,
)

Key = tuple[str, ...]
Table = dict[str, Any]

MANIFEST = "gpubuild.toml"
MANIFESTS = (MANIFEST, "pyproject.toml")
_PYPROJECT_PREFIX = ("tool", "gpubuild")


@dataclass
class Document:
    root: Path
    name: str | None = None
    """The file in `root`; None when there is no manifest."""
    text: str = ""
    prefix: Key = ()
    table: Table = field(default_factory=dict)
    overrides: dict[Key, Any] = field(default_factory=dict)
    data: bytes = b""
    folder: str = ""
    """For a dependency, its `root` as a path from that of the project that is being built."""
    user_root: Path | None = None

    @property
    def top(self) -> Path:
        """The root of the project that is being built, from which every source is named."""
        return self.user_root or self.root

    @property
    def path(self) -> str:
        """That of the file, from `top`."""
        return os.path.join(self.folder, self.name or "")

    @property
    def plugins(self) -> tuple[str, ...]:
        return tuple(self.table_at(("project",)).get("plugins", ()))

    @property
    def steps(self) -> dict[str, list[Table]]:
        stages = self.table_at(("stage",))
        return {stage: table["steps"] for stage, table in stages.items() if "steps" in table}

    def table_at(self, key: Key) -> Table:
        """Empty if the manifest has none there."""
        return _at(self.table, key) or {}

    def override(self, assignment: str) -> None:
        """Apply one `--set KEY=VALUE`. A value that is not TOML is a string."""
        name, equals, text = assignment.partition("=")
        try:
            key = _only_key(tomli.loads(f"{name} = 0")) if equals else ()
        except tomli.TOMLDecodeError:
            key = ()
        if not key:
            raise UsageError(
                f"--set takes KEY=VALUE, not `{without_credentials(assignment)}`",
                help="for example, --set stage.lower.opt-level=1",
            )
        try:
            value = tomli.loads(f"value = {text}")["value"]
        except tomli.TOMLDecodeError:
            value = text
        table = self.table
        for part in key[:-1]:
            table = table.setdefault(part, {})
            if not isinstance(table, dict):
                raise UsageError(f"--set {name}: `{part}` is not a table")
        table[key[-1]] = self.overrides[key] = value

    def error(
        self, key: Key, message: str, *, help: str | None = None, value: str | None = None
    ) -> UsageError:
        """An error at `key`, or at the string `value` in it."""
        message = without_credentials(message)
        for overridden in self.overrides:
            if overridden[: len(key)] == key or key[: len(overridden)] == overridden:
                return UsageError(f"--set {'.'.join(overridden)}: {message}", help=help)
        return UsageError(message, at=self.position(key, value), help=help)

    def position(self, key: Key, value: str | None = None) -> Position | None:
        # tomli keeps no positions. A key is on the line after the longest valid start without it.
        if self.name is None:
            return None
        lines = [line + "\n" for line in self.text.split("\n")]

        def valid_start(most: int) -> tuple[int, Table]:
            """The longest valid start with at most that many lines: its length and its table."""
            for end in range(most, 0, -1):
                with contextlib.suppress(tomli.TOMLDecodeError):
                    return end, tomli.loads("".join(lines[:end]))
            return 0, {}

        def has_key(most: int) -> bool:
            return _at(valid_start(most)[1], self.prefix + key) is not None

        end = bisect.bisect_left(range(len(lines) + 1), True, lo=1, key=has_key)
        if end > len(lines):
            return self.position(key[:-1], None) if key else Position(self.path)
        start = valid_start(end - 1)[0]
        for needle in filter(None, (value, *key[-1:])):
            for number in range(start, end):
                if (column := lines[number].find(needle)) >= 0:
                    return Position(self.path, number + 1, column + 1)
        return Position(self.path, start + 1, 1)


def find_document(folder: Path) -> Document | None:
    """The manifest of `folder`, or of the nearest folder above it that has one."""
    return next(filter(None, map(read_document, (folder, *folder.parents))), None)


def read_document(root: Path, folder: str = "", user_root: Path | None = None) -> Document | None:
    """The manifest in `root` itself."""
    if os.path.isfile(root / MANIFEST):
        return _read(Document(root, MANIFEST, folder=folder, user_root=user_root))
    pyproject = root / "pyproject.toml"
    if os.path.isfile(pyproject) and "gpubuild" in decode_text(_data(pyproject), "replace"):
        found = Document(root, pyproject.name, "", _PYPROJECT_PREFIX)
        return _read(replace(found, folder=folder, user_root=user_root))
    return None


def _read(unread: Document) -> Document | None:
    name = unread.path
    text = decode_text(data := _data(unread.root / str(unread.name)), "replace")
    try:
        table = _at(tomli.loads(text), unread.prefix)
    except tomli.TOMLDecodeError as error:
        position = Position(name, error.lineno, error.colno)
        help = _cause(text[error.pos : error.pos + 3], error.msg)
        raise UsageError(f"this is not valid TOML: {error.msg}", at=position, help=help) from None
    except RecursionError:
        raise UsageError("this is nested too deeply", at=Position(name)) from None
    if not isinstance(table, dict):
        return None
    document = replace(unread, text=text, table=table, data=data)
    # A comment may be in any encoding. In a key or a value, a guess could name another file.
    if text.count(UNDECODED) > data.count(UNDECODED.encode()):
        for key in _undecoded(table, ()):
            raise document.error(key, "this is not valid UTF-8", help=SAVE_AS_UTF8, value=UNDECODED)
    return document


def _undecoded(value: Any, key: Key) -> Iterator[Key]:
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _undecoded(item, (*key, str(name)))
    if UNDECODED in "".join(key[-1:]) or (isinstance(value, str) and UNDECODED in value):
        yield key


def _cause(text: str, message: str) -> str | None:
    """What pasting or another system's habits may have put at the place of an error."""
    if text.startswith("```"):
        return "remove the ``` lines, which belong to Markdown"
    if "Unescaped '\\'" in message or "hex value" in message:
        return "write paths with `/`; in double quotes a backslash starts an escape"
    if text.startswith(UNDECODED):
        return f"this is not valid UTF-8: {SAVE_AS_UTF8}"
    if not text[:1].isascii():
        return (
            f"{name_character(text[0])} is here; outside quotes and comments, TOML is plain ASCII"
        )
    return None


def _data(path: Path) -> bytes:
    try:
        return read_limited(path, str(path), LARGEST_MANIFEST, UsageError)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def _at(table: Any, key: Sequence[str]) -> Any:
    for part in key:
        if isinstance(table, list) and part.isdigit():
            table = table[int(part)] if int(part) < len(table) else None
        else:
            table = table.get(part) if isinstance(table, dict) else None
    return table


def _only_key(table: Any) -> Key:
    if not isinstance(table, dict) or len(table) != 1:
        return ()
    ((name, rest),) = table.items()
    return (name, *_only_key(rest))
