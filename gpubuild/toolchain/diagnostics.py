"""The diagnostics in what a compiler or an `*-opt` has printed."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from gpubuild.model.diagnostics import Diagnostic, Position

_LINE = re.compile(r"(?:(.+?):(\d+)(?::(\d+))?: )?(?:fatal )?(error|warning|note): (.*)")


def parse_diagnostics(
    printed: str, locate: Callable[[str, int, int], Position | None] = Position
) -> list[Diagnostic]:
    """The lines of the form `path:line:column: error: what`. Excerpts are left out."""
    found: list[Diagnostic] = []
    for match in filter(None, map(_LINE.fullmatch, printed.splitlines())):
        path, line, column, severity, message = match.groups()
        is_placed = path not in (None, "<unknown>")
        position = locate(path, int(line), int(column or 0)) if is_placed else None
        if severity != "note":
            is_error = severity == "error"
            found.append(Diagnostic("error" if is_error else "warning", message, position))
        elif found and not message.startswith("see current operation"):
            note = f"{position}: {message}" if position else message
            found[-1] = replace(found[-1], notes=(*found[-1].notes, note))
    return found
