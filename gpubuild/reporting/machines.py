"""For programs: JSON lines, GitHub's annotations, and a trace that Perfetto opens."""

from __future__ import annotations

import json
import re
import time
from typing import Any, TextIO

from gpubuild.model.diagnostics import Diagnostic
from gpubuild.reporting import events

JSON_VERSION = 1


def json_line(stream: TextIO, event: str, fields: dict[str, Any]) -> None:
    print(json.dumps({"version": JSON_VERSION, "event": event, **fields}), file=stream, flush=True)


class JsonReporter:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, Diagnostic):
            position = event.position
            place = {key: getattr(position, key, None) for key in ("path", "line", "column")}
            names = ("severity", "message", "notes", "help", "stage", "step")
            json_line(self._stream, "diagnostic", place | {n: getattr(event, n) for n in names})
        elif not isinstance(event, events.Tick | events.JobQueued):
            name = re.sub(r"(?<=.)(?=[A-Z])", "-", type(event).__name__).lower()
            json_line(self._stream, name, event._asdict())


class GithubReporter:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, Diagnostic):
            where = event.position
            place = {"file": where.path, "line": where.line, "col": where.column} if where else {}
            lines = [event.message, *event.notes, *filter(None, [event.help])]
            self._annotate(event.severity, place, "\n".join(lines))
        elif isinstance(event, events.TestFinished) and event.status == "failed":
            self._annotate("error", {"file": event.name}, event.detail)

    def _annotate(self, level: str, place: dict[str, Any], message: str) -> None:
        def escape(text: object, special: str) -> str:
            return re.sub(f"[%\r\n{special}]", lambda m: f"%{ord(m[0]):02X}", str(text))

        properties = ",".join(f"{k}={escape(v, ':,')}" for k, v in place.items() if v)
        print(f"::{level} {properties}::{escape(message, '')}", file=self._stream, flush=True)


class TimingsReporter:
    """Collects each job that ran as a slice of Chrome's trace format."""

    def __init__(self) -> None:
        self._began = time.perf_counter()
        self._slices: list[dict[str, Any]] = []

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.JobFinished) and event.status != "cached":
            start = time.perf_counter() - self._began - event.seconds
            times = {"ts": round(start * 1e6), "dur": round(event.seconds * 1e6)}
            names = {"name": event.job, "cat": event.job.partition(" ")[0]}
            self._slices.append({**names, "ph": "X", "pid": 1, "tid": event.worker + 1, **times})

    def trace(self) -> bytes:
        return json.dumps({"traceEvents": self._slices, "displayTimeUnit": "ms"}).encode()
