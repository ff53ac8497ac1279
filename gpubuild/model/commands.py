"""The commands that plugins add, and what they can ask of gpubuild."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from gpubuild.model.diagnostics import Diagnostic
from gpubuild.model.kernels import BuiltKernel


class BuiltArtifact(NamedTuple):
    """A library or an executable that is up to date."""

    name: str
    kind: str
    """`executable`, `shared` or `static`."""
    files: Mapping[str, Path]
    """By role, such as `binary` and `header`."""
    targets: tuple[str, ...]
    kernels: tuple[BuiltKernel, ...]


class BuildResult(NamedTuple):
    """What a build made, whether its jobs ran or the cache had them."""

    status: int
    """The exit status that `gpubuild build` would have; 0 if all was built."""
    artifacts: tuple[BuiltArtifact, ...]
    """Those that were built."""
    diagnostics: tuple[Diagnostic, ...]
    """The user has already been shown them."""


class Invocation(Protocol):
    """What a command is handed."""

    @property
    def flags(self) -> Namespace:
        """Its own flags, and those that every command has."""

    @property
    def root(self) -> Path:
        """The folder of the manifest."""

    def build(self, *names: str) -> BuildResult:
        """Build the artifacts with these names, or all, as `gpubuild build` with these flags."""

    def show(self, kind: str, rows: Sequence[Mapping[str, Any]]) -> None:
        """Print a table, or with `--message-format json` an event of this `kind` for each row."""


class Command(NamedTuple):
    """`gpubuild NAME`, in the projects whose manifest names the plugin."""

    name: str
    help: str
    """One line, for `gpubuild --help`."""
    run: Callable[[Invocation], int | None]
    """Returns the exit status, or None for 0. It may raise a `BuildError`."""
    add_flags: Callable[[ArgumentParser], object] | None = None
