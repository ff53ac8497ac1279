"""`--timings`: a trace of the jobs, which Perfetto opens."""

from __future__ import annotations

import json
import time
from typing import Any

from gpubuild.model import events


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
        workers = sorted({piece["tid"] for piece in self._slices})
        names = [
            ("process_name", 0, "gpubuild"),
            *(("thread_name", n, f"worker {n}") for n in workers),
        ]
        labels = [
            {"name": kind, "ph": "M", "pid": 1, "tid": worker, "args": {"name": name}}
            for kind, worker, name in names
        ]
        return json.dumps({"traceEvents": labels + self._slices, "displayTimeUnit": "ms"}).encode()
