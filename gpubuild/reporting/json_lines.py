"""`--message-format json`: a line of JSON for each event."""

from __future__ import annotations

import io
import json
import re
from typing import Any, TextIO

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
