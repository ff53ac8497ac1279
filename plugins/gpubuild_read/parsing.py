"""Handing a source to MLIR's parser."""

from __future__ import annotations

import contextlib
import tempfile
from pathlib import Path

from mlir import ir

from gpubuild.api import Source, decode_text

_BYTECODE = b"ML\xefR"


def parse(source: Source) -> None:
    """Parse MLIR text or bytecode."""
    is_bytecode = source.data.startswith(_BYTECODE)
    data = source.data if is_bytecode else decode_text(source.data).encode()
    source.module = _parse_as(source.path, data)


def _parse_as(path: str, data: bytes) -> ir.Module:
    # Only `parseFile` puts a name into the locations of a module, so it gets a file of that name.
    with tempfile.TemporaryDirectory(prefix="gpubuild-") as scratch:
        folder = Path(scratch, *["in"] * Path(path).parts.count(".."))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
        with contextlib.chdir(folder):
            return ir.Module.parseFile(path)
