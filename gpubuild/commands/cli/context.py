"""What every command is handed."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

from gpubuild.engine.engine import Engine
from gpubuild.manifest.project import Choices, Project
from gpubuild.model.events import Event, Row
from gpubuild.reporting.human import HumanReporter
from gpubuild.reporting.text import Painter

if TYPE_CHECKING:
    from gpubuild.loading.catalog import Catalog


class Context(NamedTuple):
    flags: Namespace
    engine: Engine
    launched_in: str
    """The folder that `-C` left."""
    receipt_key: str | None

    @property
    def choices(self) -> Choices:
        flags = self.flags
        listed = tuple(flags.target), tuple(flags.set), tuple(flags.emit)
        return Choices(flags.profile, *listed, self.report)

    @property
    def device(self) -> str:
        return self.flags.device or os.environ.get("GPUBUILD_DEVICE") or "auto"

    @property
    def json(self) -> bool:
        return bool(self.flags.message_format == "json")

    @property
    def paint(self) -> Painter:
        """For stdout."""
        return _painter(self.flags.color, sys.stdout)

    def project(self, *, required: bool = True) -> Project:
        return Project.find(self.choices, required=required)

    def catalog(self) -> Catalog:
        """What the plugins offer: the project's, or outside any, the built-in ones."""
        return self.engine.load(self.project(required=False).request([]))

    def report(self, event: Event) -> None:
        self.engine.report(event)

    def print(self, event: str, text: str, **fields: Any) -> None:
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
            cells = [list(row.values()) for row in rows]
            print(render_table(list(rows[0]), cells, self.paint), end="\n\n")


def human_reporter(flags: Namespace, *, animate: bool) -> HumanReporter:
    verbosity = -1 if flags.quiet else int(flags.verbose)
    paint = _painter(flags.color, sys.stderr)
    return HumanReporter(paint, verbosity=verbosity, explain=flags.explain, animate=animate)


def _painter(choice: str, stream: TextIO) -> Painter:
    suits = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Painter(choice == "always" or (choice == "auto" and suits))
