"""`--message-format github`: errors, warnings and failed tests as annotations.

GitHub shows an annotation beside the code only if it has a file and a line, so each gets the
nearest that is known: its own, its function's, or the first of its file or of the manifest.
"""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import Any, TextIO

from gpubuild.manifest.document import find_document
from gpubuild.model import events
from gpubuild.model.diagnostics import BuildError, Diagnostic, Position
from gpubuild.model.text import lines_of

_PLACE = re.compile(r"(?:^|(?<=: ))(?=([^:\n]+):(\d+)(?::(\d+))?: )", re.MULTILINE)
_LONGEST_SEARCHED = 64 << 20


class GithubReporter:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, Diagnostic):
            lines = [event.message, *event.notes, *filter(None, [event.help])]
            self._annotate(event.severity, _of_diagnostic(event), "\n".join(lines))
        elif isinstance(event, events.TestFinished):
            is_told = event.detail.startswith(events.DOES_NOT_BUILD)  # by the build's errors
            if event.status == "failed" and not is_told:
                self._annotate("error", _of_test(event), f"{event.name}: {event.detail}")

    def _annotate(self, level: str, at: Position | None, message: str) -> None:
        def escape(text: object, special: str) -> str:
            return re.sub(f"[%\r\n{special}]", lambda m: f"%{ord(m[0]):02X}", str(text))

        place = _place(Path(at.path), at.line or 1, at.column) if at else {}
        properties = ",".join(f"{k}={escape(v, ':,')}" for k, v in place.items() if v)
        print(f"::{level} {properties}::{escape(message, '')}", file=self._stream, flush=True)


def _of_diagnostic(diagnostic: Diagnostic) -> Position | None:
    if (at := diagnostic.position) is None:
        manifest = _project()[1]
        return Position(str(manifest)) if manifest else None
    function = re.search(r"@([\w$.]+)", diagnostic.message)
    return at if at.line or not function else _definition(Path(at.path), function[1])


def _of_test(test: events.TestFinished) -> Position | None:
    """A test is named `FILE`, or `[FILE] @FUNCTION DATA`, and then perhaps `[ARTIFACT]`."""
    root, manifest = _project()
    name = re.sub(r" \[[^ ]+\]$", "", test.name)
    for path, line, column in _PLACE.findall(test.detail):
        if os.path.isfile(root / path):
            return Position(str(root / path), int(line), int(column or 0))
    call = None if os.path.isfile(root / name) else re.fullmatch(r"(?:(.*) )?@(\S+) (.*)", name)
    if call is None or call[1]:
        return _definition(root / (call[1] if call else name), call[2] if call else "main")
    patterns = (re.escape(os.path.basename(call[3])), rf"[\"']{re.escape(call[2])}[\"']", "cases")
    return _first_line(manifest, *patterns) if manifest else None


def _project() -> tuple[Path, Path | None]:
    """Its root and its manifest."""
    with contextlib.suppress(BuildError, OSError):
        if document := find_document(Path.cwd()):
            return document.root, document.root / str(document.name)
    return Path(), None


def _definition(path: Path, function: str) -> Position:
    return _first_line(path, rf"\bfunc\b[^@]*@\"?{re.escape(function)}\"?\s*\(")


def _first_line(path: Path, *patterns: str) -> Position:
    """That which has the first pattern to be found."""
    lines: list[str] = []
    with contextlib.suppress(OSError), path.open("rb") as file:
        lines = lines_of(file.read(_LONGEST_SEARCHED))
    found = (n for p in patterns for n, line in enumerate(lines, 1) if re.search(p, line[:1000]))
    return Position(str(path), next(found, 0))


def _place(path: Path, line: int, column: int) -> dict[str, Any]:
    """GitHub shows an annotation beside its line only if the path starts at the repository."""
    path = Path(os.path.realpath(path))
    # A submodule's `.git` is a file, and a checkout made without git has none.
    roots = [folder for folder in path.parents if (folder / ".git").is_dir()]
    roots += [Path(name).resolve() for name in [os.environ.get("GITHUB_WORKSPACE")] if name]
    roots += [folder for folder in path.parents if (folder / ".git").exists()]
    root = next((root for root in roots if path.is_relative_to(root)), Path.cwd())
    return {"file": os.path.relpath(path, root), "line": line, "col": column}
