"""What every operation is handed."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from gpubuild.cache.store import Store
from gpubuild.manifest.project import Choices
from gpubuild.model.events import Event, Row
from gpubuild.reporting.reporters import Audience
from gpubuild.reporting.text import Painter

if TYPE_CHECKING:
    from gpubuild.engine.workshop import Workshop
    from gpubuild.execution.jobserver import Jobserver


class Counter(NamedTuple):
    """Where a `build` leaves its receipt."""

    key: str
    folder: str
    """The folder that it was asked to work in, with its symbolic links."""
    word: Callable[[Iterable[Event]], str]
    """What this command line would print for these events."""


class Session(NamedTuple):
    choices: Choices
    store: Store
    report: Audience
    jobs: int
    json: bool
    paint: Painter
    """For stdout."""
    obeys_make: bool = False
    """Whether Make's jobserver, if there is one, limits the jobs further."""
    launched_in: str = "."
    """The folder that `-C` left."""
    workshop: Workshop | None = None
    """One that outlasts a build."""
    counter: Counter | None = None
    outputs: tuple[str, ...] = ()
    """The files that the command's flags have it write, besides those of its builds."""
    inputs: tuple[str, ...] = ()
    """The files that it reads besides, and those of the project, which no output may replace."""

    def writing(self, outputs: Iterable[str | None], inputs: Iterable[str] = ()) -> Session:
        """For a command whose user names these outputs."""
        from gpubuild.engine.clashes import project_files, refuse_clashes

        if not (named := [path for path in outputs if path is not None]):
            return self
        written, read = (*self.outputs, *named), (*self.inputs, *inputs, *map(str, project_files()))
        refuse_clashes(written, read)
        return self._replace(outputs=written, inputs=read)

    def silent(self) -> Session:
        """For builds that are only tried."""
        (nobody := Audience([])).plugins = []
        return self._replace(report=nobody)

    def jobserver(self) -> Jobserver | None:
        if not self.obeys_make or "--jobserver-" not in os.environ.get("MAKEFLAGS", ""):
            return None
        from gpubuild.execution.jobserver import find_jobserver

        return find_jobserver(self.report)

    def tell(self, event: str, text: str, **fields: Any) -> None:
        """Print a text that the command was asked for, or else its `fields` as a JSON line."""
        if self.json:
            self.report(Row(event, fields))
        else:
            print(text)

    def show(self, event: str, rows: Sequence[Mapping[str, Any]]) -> None:
        """Print what the command was asked for: as a table, or as a JSON line for each row."""
        from gpubuild.reporting.tables import render_table

        if self.json:
            for row in rows:
                self.report(Row(event, dict(row)))
        elif rows:
            print(
                render_table(list(rows[0]), [list(r.values()) for r in rows], self.paint),
                end="\n\n",
            )
