"""The C compiler, as the steps of `link` see it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol


class CCompiler(Protocol):
    """Compiles C against the runtime's headers, and runs the tools that link."""

    sources: dict[str, bytes]
    """All that it has been asked to compile, by name, for `--emit`."""

    def compile(self, name: str, source: str | bytes, opt_level: int = 0) -> bytes:
        """The object file of a C source, from the cache if it has been compiled before."""

    def folder(self, files: Mapping[str, bytes]) -> AbstractContextManager[Path]:
        """A temporary folder with these files in it."""

    def link(self, folder: Path, *arguments: str, cxx: bool = False) -> None:
        """Link an executable or a shared library."""

    def run(self, folder: Path, program: str, *arguments: str) -> str:
        """What `cc`, `c++` or another program prints. If it fails, that is the error's notes."""
