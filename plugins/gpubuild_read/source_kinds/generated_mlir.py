"""Text that an earlier step has made of a source, whose lines the user has never seen."""

from __future__ import annotations

from dataclasses import replace

from mlir import ir

from gpubuild.api import BuildError, Position, Source, position_of, rewrite, with_origin
from gpubuild_read.parser.bindings import Complaint, spelled, try_parse
from gpubuild_read.parser.errors import explain

_NAME = "generated.mlir"
_LONGEST_LINE = 200


def is_generated(source: Source, text: bytes) -> bool:
    """A rewriting that keeps the lines, and gives no others, is as good as the user's own text."""
    if source.data == source.original:
        return False
    names = (f'"{source.path}"', str(ir.StringAttr.get(source.path)))
    return not source.keeps_lines or any(f"{name}:".encode() in text for name in names)


def parse_generated(source: Source, text: bytes) -> ir.Module:
    """Its `loc(…)`s are taken at their word. An op with none is somewhere in the source."""
    name = _NAME if source.path != _NAME else f"_{_NAME}"
    module = try_parse(name, text)
    if isinstance(module, Complaint):
        raise _error(source, module, name, text)
    file = spelled(source.path)
    for op in rewrite.find(module.operation):
        if op.location.is_a_file() and op.location.filename == name:
            line, column = op.location.start_line, op.location.start_col
            op.location = ir.Location.file(
                file, *((line, column) if source.keeps_lines else (0, 0))
            )
        elif not (position := position_of(op)) or position.path != file:
            op.location = with_origin(ir.Location.file(file, 0, 0), op.location)
    return module


def _error(source: Source, complaint: Complaint, name: str, text: bytes) -> BuildError:
    at = complaint.position
    if at is None or at.path != name:
        return explain(complaint)
    found = explain(complaint, text).diagnostic
    notes = [
        note.replace(name, source.path if source.keeps_lines else "generated", 1)
        for note in found.notes
    ]
    if at.line:
        line = text.split(b"\n")[at.line - 1].decode(errors="replace").strip()
        notes.append(f"an earlier step made this of the source: {line[:_LONGEST_LINE]}")
    at = replace(at, path=source.path) if source.keeps_lines else Position(source.path)
    return BuildError(found.message, at=at, notes=notes, help=found.help)
