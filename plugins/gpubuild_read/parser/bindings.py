"""The call into MLIR's parser, which gives a module or its first error."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace

from mlir import ir

from gpubuild.api import Position, frozen, message_of, position_of


@frozen
class ParseFailure:
    message: str
    position: Position | None
    notes: tuple[str, ...] = ()


def try_parse(path: str, *data: bytes | memoryview) -> ir.Module | ParseFailure:
    """Parse and verify text or bytecode, given in parts, with `path` in its locations."""
    failures: list[ParseFailure] = []

    def handler(diagnostic: ir.Diagnostic) -> bool:
        if diagnostic.severity != ir.DiagnosticSeverity.ERROR:
            return False
        notes = tuple(
            f"{position}: {text}" if (position := position_of(note.location)) else text
            for note in diagnostic.notes
            if not (text := message_of(note)).startswith("see current operation")
        )
        at = position_of(diagnostic.location)
        failures.append(ParseFailure(message_of(diagnostic), at, notes))
        return True

    try:
        with ir.Context.current.attach_diagnostic_handler(handler):
            return _parse_file(location_name(path), data)
    except ir.MLIRError:
        first = failures[0] if failures else ParseFailure("MLIR cannot read this file", None)
        if first.position is None or first.position.path == location_name(path):
            return replace(first, position=replace(first.position or Position(path), path=path))
        return first


def location_name(path: str) -> str:
    """A path as locations hold it. To MLIR, `-` is the standard input."""
    return "./-" if path == "-" else path


def _parse_file(path: str, data: Sequence[bytes | memoryview]) -> ir.Module:
    # Only `parseFile` puts a name into the locations of a module, so it gets a file of that name.
    assert not os.path.isabs(path), "a source is named from the project's root"
    name = path.encode()  # MLIR opens it in UTF-8, whatever the locale
    with tempfile.TemporaryDirectory(prefix="gpubuild-") as scratch:
        folder = os.path.join(os.fsencode(scratch), *[b"in"] * name.split(b"/").count(b".."))
        os.makedirs(folder, exist_ok=True)
        with contextlib.chdir(folder):
            os.makedirs(os.path.dirname(name) or b".", exist_ok=True)
            with open(name, "wb") as file:
                file.writelines(data)
            return ir.Module.parseFile(name.decode())
