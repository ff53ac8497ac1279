"""MLIR text that an earlier step has generated from a source. The user has not seen its lines."""

from __future__ import annotations

from dataclasses import replace

from mlir import ir

from gpubuild.api import BuildError, Position, Source, position_of, rewrite, with_origin
from gpubuild_read.parser.bindings import ParseFailure, location_name, try_parse
from gpubuild_read.parser.errors import explain

_NAME = "generated.mlir"
_LONGEST_LINE = 200
_MADE = "an earlier step made this of the source"


def is_generated(source: Source, text: bytes) -> bool:
    """Text with the source's line count, and no `loc(…)` in the source, counts as the user's."""
    if source.data == source.original:
        return False
    names = (f'"{source.path}"', str(ir.StringAttr.get(source.path)))
    return not source.keeps_lines or any(f"{name}:".encode() in text for name in names)


def read(source: Source, text: bytes) -> ir.Module:
    """Parse it, trusting each `loc(…)`. An op with none is located in the source as a whole."""
    name = _NAME if source.path != _NAME else f"_{_NAME}"
    module = try_parse(name, text)
    if isinstance(module, ParseFailure):
        raise _error(source, module, name, text)
    file, keeps_lines = location_name(source.path), source.keeps_lines
    for op in rewrite.find(module.operation):
        if op.location.is_a_file() and op.location.filename == name:
            start = (op.location.start_line, op.location.start_col) if keeps_lines else (0, 0)
            own = ir.Location.file(file, *start)
            if _is_printed(source) and not keeps_lines:
                place = op.location.start_line, op.location.start_col
                own = with_origin(own, ir.Location.file(f"output of {file}", *place))
            op.location = own
        elif not (position := position_of(op)) or position.path != file:
            op.location = with_origin(ir.Location.file(file, 0, 0), op.location)
    return module


def _is_printed(source: Source) -> bool:
    """The user can run a generator, and so see the lines of its output."""
    return source.path.endswith(".py")


def _error(source: Source, failure: ParseFailure, name: str, text: bytes) -> BuildError:
    at = failure.position
    if at is None or at.path != name:
        return explain(failure)
    found = explain(failure, text).diagnostic
    shown = source.path if source.keeps_lines else "generated"
    notes = [note.replace(name, shown, 1) for note in found.notes]
    if at.line:
        line = text.split(b"\n")[at.line - 1].decode(errors="replace").strip()
        what = f"line {at.line} of its output is" if _is_printed(source) else _MADE
        notes.append(f"{what}: {line[:_LONGEST_LINE]}")
    at = replace(at, path=source.path) if source.keeps_lines else Position(source.path)
    return BuildError(found.message, at=at, notes=notes, help=found.help)
