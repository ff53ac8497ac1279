"""A terminal's progress display. It is redrawn on ticks: a thread would make forking unsafe."""

from __future__ import annotations

import time

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from gpubuild.model import events
from gpubuild.reporting.text import count, printable

_MOST_RUNNING = 8
_FRAME_SECONDS = 0.08


class LiveDisplay:
    def __init__(self, color: bool, began: float) -> None:
        console = Console(stderr=True, no_color=not color, highlight=False)
        self._live = Live(
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._began, self._drawn = began, 0.0
        self._jobs = self._done = self._cached = 0
        self._kernels: set[tuple[str, str]] = set()
        self._running: list[str] = []
        self._live.start()

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.JobQueued():
                self._jobs += 1
            case events.JobStarted():
                self._running.append(event.job)
            case events.JobFinished():
                self._done += 1
                self._cached += event.status == "cached"
                source = event.job.rpartition(":")[0]
                self._kernels.update((source, kernel) for kernel in event.kernels)
                if event.status != "cached":
                    self._running.remove(event.job)
            case events.Tick() if time.monotonic() - self._drawn > _FRAME_SECONDS:
                self._drawn = time.monotonic()
                self._live.update(self._frame(), refresh=True)

    def print(self, text: str) -> None:
        self._live.console.print(Text.from_ansi(text), soft_wrap=True)

    def stop(self) -> None:
        self._live.stop()

    def _frame(self) -> Group:
        counts = (
            f"{self._done}/{self._jobs} jobs, {count(len(self._kernels), 'kernel')}, "
            f"{self._cached} cached, {time.monotonic() - self._began:.1f} s"
        )
        head = Table.grid(padding=(0, 1))
        bar = ProgressBar(total=self._jobs, completed=self._done, width=20)
        head.add_row(Text("Building".rjust(11), "bold cyan"), bar, Text(counts, no_wrap=True))
        running = (
            Text(" " * 12 + printable(job), "dim", no_wrap=True, overflow="ellipsis")
            for job in self._running[:_MOST_RUNNING]
        )
        return Group(head, *running)
