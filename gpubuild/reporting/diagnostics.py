"""A diagnostic as text: where and what, the source line, the stage, and what to do."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from gpubuild.model.diagnostics import Diagnostic, Position
from gpubuild.model.text import lines_of, without_credentials
from gpubuild.reporting.text import Painter, printable

_WIDTH = 110


def from_here(diagnostic: Diagnostic, root: Path) -> Diagnostic:
    """The diagnostic with its path as seen from the current folder, not from the project's root."""
    position = diagnostic.position
    if position is None or os.path.isabs(position.path):
        return diagnostic
    path = os.path.normpath(root / position.path)
    path = os.path.relpath(path) if Path(path).is_relative_to(root) else path
    return replace(diagnostic, position=replace(position, path=path))


def render(diagnostic: Diagnostic, paint: Painter) -> str:
    tone = "red" if diagnostic.severity == "error" else "yellow"
    place = paint(f"{diagnostic.position}: ", "bold") if diagnostic.position else ""
    lines = [f"{place}{paint(f'{diagnostic.severity}:', tone)} {paint(diagnostic.message, 'bold')}"]
    if diagnostic.position and (excerpt := _excerpt(diagnostic.position)):
        text, indent = excerpt
        number = f"{diagnostic.position.line:5} |"
        lines.append(f"{paint(number, 'blue')} {text}")
        lines.append(f"{paint('|'.rjust(len(number)), 'blue')} {' ' * indent}{paint('^', tone)}")
    details = [("note", note) for note in diagnostic.notes]
    if diagnostic.stage:
        details.append(("stage", f"{diagnostic.stage} ({diagnostic.step})"))
    if diagnostic.help:
        details.append(("help", diagnostic.help))
    return "\n".join([*lines, *(f"  {paint(f'{k}:', 'blue')} {paint(v)}" for k, v in details)])


def _excerpt(position: Position) -> tuple[str, int] | None:
    """The part of the line around the column, and where the column is in it."""
    if not position.line:
        return None
    try:
        data = Path(position.path).read_bytes() if os.path.isfile(position.path) else b""
    except OSError:
        return None
    lines = lines_of(data)
    if not data or not 0 < position.line <= len(lines) or "\0" in lines[position.line - 1]:
        return None
    line = lines[position.line - 1]
    if position.path.endswith(".toml"):
        line = without_credentials(line, keeps_length=True)
    before = line.encode()[: max(position.column - 1, 0)].decode(errors="ignore")
    line, column = printable(line).expandtabs(4), len(printable(before).expandtabs(4))
    if column > _WIDTH - 20:
        line, column = "…" + line[column - 40 :], 41
    return line if len(line) <= _WIDTH else line[:_WIDTH] + "…", column
