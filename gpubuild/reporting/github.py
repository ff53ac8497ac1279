"""`--message-format github`: errors, warnings and failed tests as annotations."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, TextIO

from gpubuild.manifest.document import find_document
from gpubuild.model import events
from gpubuild.model.diagnostics import Diagnostic


class GithubReporter:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, Diagnostic):
            where = event.position
            place = _place(Path(where.path), where.line, where.column) if where else {}
            lines = [event.message, *event.notes, *filter(None, [event.help])]
            self._annotate(event.severity, place, "\n".join(lines))
        elif isinstance(event, events.TestFinished) and event.status == "failed":
            document = find_document(Path.cwd())
            name = re.sub(r" \[[^ ]+\]$", "", event.name)  # the artifact that it was run with
            found = re.search(rf"^{re.escape(name)}:(\d+):(\d+): ", event.detail, re.M)
            path = (document.root if document else Path()) / name.partition(" @")[0]
            numbers = map(int, found.groups() if found else (0, 0))
            self._annotate("error", _place(path, *numbers), event.detail)

    def _annotate(self, level: str, place: dict[str, Any], message: str) -> None:
        def escape(text: object, special: str) -> str:
            return re.sub(f"[%\r\n{special}]", lambda m: f"%{ord(m[0]):02X}", str(text))

        properties = ",".join(f"{k}={escape(v, ':,')}" for k, v in place.items() if v)
        print(f"::{level} {properties}::{escape(message, '')}", file=self._stream, flush=True)


def _place(path: Path, line: int, column: int) -> dict[str, Any]:
    """GitHub shows an annotation beside its line only if the path starts at the repository."""
    path = Path(os.path.realpath(path))
    # A submodule's `.git` is a file, and a checkout made without git has none.
    roots = [folder for folder in path.parents if (folder / ".git").is_dir()]
    roots += [Path(name).resolve() for name in [os.environ.get("GITHUB_WORKSPACE")] if name]
    roots += [folder for folder in path.parents if (folder / ".git").exists()]
    root = next((root for root in roots if path.is_relative_to(root)), Path.cwd())
    return {"file": os.path.relpath(path, root), "line": line, "col": column}
