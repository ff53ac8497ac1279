"""For people: plain lines, and on a terminal a live display above which they scroll."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING

from gpubuild.model import events
from gpubuild.model.diagnostics import Diagnostic
from gpubuild.reporting.diagnostics import render
from gpubuild.reporting.text import Painter, count, size

if TYPE_CHECKING:
    from gpubuild.reporting.live import LiveDisplay


class HumanReporter:
    def __init__(self, paint: Painter, *, verbosity: int, explain: bool, animate: bool) -> None:
        self._paint = paint
        self._verbosity = verbosity
        self._explain = explain
        self._animate = animate and verbosity >= 0
        self._live: LiveDisplay | None = None
        self._early: list[events.Event] = []
        self._announced: set[str] = set()
        self._began = time.monotonic()

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.ArtifactReady | events.BuildFinished | events.Watching):
            self.close()
        elif self._animate:
            self._show(event)
        match event:
            case Diagnostic():
                self._print(render(event, self._paint))
            case events.JobStarted():
                self._started(event)
            case events.JobFinished():
                self._ended(event)
            case events.ArtifactReady():
                about = [count(event.kernels, "kernel"), " ".join(event.targets), size(event.size)]
                self._say(
                    "Built" if event.changed else "Fresh", f"{event.path} ({', '.join(about)})"
                )
            case events.BuildFinished():
                self._finished(event)
            case events.TestFinished(status="passed"):
                self._say("Passed", f"{event.name} ({event.seconds:.2f} s)")
            case events.TestFinished():
                detail = "".join(f"\n    {line}" for line in event.detail.splitlines())
                self._print(self._line("Failed", event.name + detail, "red"))
            case events.Watching():
                self._announced.clear()
                self._say("Watching", "for changes; Ctrl-C ends it", "dim")
            case events.Notice():
                self._say(event.verb, event.subject, "red" if event.verb == "Failed" else "green")

    def close(self) -> None:
        if self._live:
            self._live.stop()
        self._live, self._early = None, []

    def _show(self, event: events.Event) -> None:
        # rich takes a while to import, so it waits until the workers have been busy for a tick.
        if isinstance(event, events.Notice):  # one comes before each of `watch`'s builds
            self._began = time.monotonic()
        if self._live is None and isinstance(event, events.Tick):
            from gpubuild.reporting.live import LiveDisplay

            self._live = LiveDisplay(self._paint.color, self._began)
            for early in self._early:
                self._live(early)
        (self._live or self._early.append)(event)

    def _started(self, event: events.JobStarted) -> None:
        verb, _, subject = event.job.partition(" ")
        if self._explain:
            self._print(self._line("Running", f"{event.job}: {event.reason}", "green"))
        elif self._verbosity > 0:
            self._say("Running", event.job)
        elif verb in ("read", "scan", "outline", "runtime", "link") and not self._animate:
            subject = "the runtime" if verb == "runtime" else subject
            subject = subject.removesuffix(" with its imports")
            if subject not in self._announced:
                self._announced.add(subject)
                self._say("Linking" if verb == "link" else "Compiling", subject)

    def _ended(self, event: events.JobFinished) -> None:
        if event.output:
            self._print(self._paint(event.output.rstrip("\n")))
        if event.where and (self._explain or self._verbosity > 0):
            verb, word = ("Fetched", "from") if event.status == "cached" else ("Ran", "on")
            self._print(self._line(verb, f"{event.job} {word} {event.where}", "dim"))
        elif event.status == "cached" and self._verbosity > 0:
            self._say("Cached", event.job, "dim")

    def _finished(self, event: events.BuildFinished) -> None:
        if self._explain and event.cached == event.jobs:
            self._print(self._line("Fresh", "no job ran: the cache had every result", "green"))
        jobs = f"{count(event.jobs, 'job')}, {event.cached:,} cached"
        summary = f"{event.profile} in {event.seconds:.2f} s ({jobs})"
        self._say(
            *(("Finished", summary, "green") if event.succeeded else ("Failed", summary, "red"))
        )

    def _line(self, verb: str, subject: str, style: str) -> str:
        return f"{self._paint(verb.rjust(11), style)} {self._paint(subject)}"

    def _say(self, verb: str, subject: str, style: str = "green") -> None:
        if self._verbosity >= 0:
            self._print(self._line(verb, subject, style))

    def _print(self, text: str) -> None:
        if self._live:
            self._live.print(text)
        else:
            print(text, file=sys.stderr, flush=True)
