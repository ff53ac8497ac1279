"""For programs: JSON lines, GitHub's annotations, and a trace that Perfetto opens."""

from __future__ import annotations

import io
import json
import os
import re
import time
from pathlib import Path
from typing import Any, TextIO

from gpubuild.manifest.document import find_document
from gpubuild.model import events
from gpubuild.model.diagnostics import Diagnostic

JSON_VERSION = 1


def json_line(stream: TextIO, event: str, fields: dict[str, Any]) -> None:
    # What a plugin's command shows may be any value that a table can print, such as a path.
    line = json.dumps({"version": JSON_VERSION, "event": event, **fields}, default=str)
    print(line, file=stream, flush=True)


class JsonReporter:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, Diagnostic):
            position = event.position
            place = {key: getattr(position, key, None) for key in ("path", "line", "column")}
            names = ("severity", "message", "notes", "help", "stage", "step")
            json_line(self._stream, "diagnostic", place | {n: getattr(event, n) for n in names})
        elif isinstance(event, events.Row):
            json_line(self._stream, event.kind, event.fields)
        elif not isinstance(event, events.Tick | events.JobQueued):
            name = re.sub(r"(?<=.)(?=[A-Z])", "-", type(event).__name__).lower()
            json_line(self._stream, name, event._asdict())


class StrayOutput(io.TextIOBase):
    """Stands in for a stream of JSON lines, and makes an event of each line that is printed."""

    def __init__(self, report: events.Reporter) -> None:
        self._report, self._begun = report, ""

    def write(self, text: str) -> int:
        *lines, self._begun = (self._begun + text).split("\n")
        for line in lines:
            self._report(events.Output(line))
        return len(text)

    def flush(self) -> None:
        if self._begun:
            self.write("\n")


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


class TimingsReporter:
    """Collects each job that ran as a slice of Chrome's trace format."""

    def __init__(self) -> None:
        self._began = time.perf_counter()
        self._started: dict[str, list[float]] = {}
        self._free: dict[int, float] = {}
        self._slices: list[dict[str, Any]] = []

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.JobStarted):
            self._started.setdefault(event.job, []).append(time.perf_counter() - self._began)
        elif isinstance(event, events.JobFinished) and event.status != "cached":
            # Perfetto drops a slice that overlaps its neighbour. A job's end is reported only once
            # the next has been handed out, so its start is what can be trusted.
            start = max(self._started[event.job].pop(0), self._free.get(event.worker, 0.0))
            self._free[event.worker] = start + event.seconds + 1e-6
            times = {"ts": round(start * 1e6), "dur": int(event.seconds * 1e6)}
            names = {"name": event.job, "cat": event.job.partition(" ")[0]}
            self._slices.append({**names, "ph": "X", "pid": 1, "tid": event.worker + 1, **times})

    def trace(self) -> bytes:
        lanes = sorted({piece["tid"] for piece in self._slices})
        names = [
            ("process_name", 0, "gpubuild"),
            *(("thread_name", n, f"worker {n}") for n in lanes),
        ]
        labels = [
            {"name": kind, "ph": "M", "pid": 1, "tid": lane, "args": {"name": name}}
            for kind, lane, name in names
        ]
        return json.dumps({"traceEvents": labels + self._slices, "displayTimeUnit": "ms"}).encode()
