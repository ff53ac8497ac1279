"""From a source's bytes to one flat module."""

from __future__ import annotations

import re

from mlir import ir

from gpubuild.api import BuildError, Position, Source, decode_text
from gpubuild_read.nested_modules import flatten
from gpubuild_read.parser.affine_workaround import without_grouped_sums
from gpubuild_read.parser.lexer import code_of
from gpubuild_read.parser.nesting_limits import check_nesting
from gpubuild_read.parser.split_input import parse_chunks
from gpubuild_read.source_kinds.generated_mlir import is_generated, parse_generated
from gpubuild_read.source_kinds.mlir_bytecode import is_bytecode, parse_bytecode
from gpubuild_read.source_kinds.unsupported import refuse_other_formats, refuse_other_languages

_LONG_HEX = rb'"0x[0-9A-Fa-f]{4096}[^"]*+"'


def parse(source: Source) -> None:
    """Parse MLIR text or bytecode, and flatten its modules into one."""
    path, data = source.path, source.data
    if not source.is_parsed:
        source.module = parse_bytecode(path, data) if is_bytecode(data) else _parse_text(source)
    source.data = b""
    flatten(source.module.operation)
    if not len(source.module.body.operations):
        source.warn("this source defines nothing", at=Position(path))


def _parse_text(source: Source) -> ir.Module:
    path, data = source.path, source.data
    if data == source.original:
        refuse_other_languages(path)
    is_plain = data.isascii() and b"\r" not in data and b"\0" not in data[:64]
    text = data if is_plain else _as_utf8(data)
    refuse_other_formats(path, data, text)
    code = code_of(text)
    if not code or code.isspace():
        raise BuildError(
            "this source is empty" + (" but for comments" if text.strip() else ""),
            at=Position(path),
            help="write a `func.func` in it, or leave it out of the build",
        )
    check_nesting(path, code)
    if b"floordiv" in code:
        text = without_grouped_sums(text)
    if is_generated(source, text):
        return parse_generated(source, text)
    return parse_chunks(path, text)


def _as_utf8(data: bytes) -> bytes:
    """Weights stay as they are: beside one wide character, each digit would take four bytes."""
    parts: list[bytes | memoryview] = []
    done = 0
    for found in re.finditer(_LONG_HEX, data):
        start, end = found.span()
        parts += [decode_text(data[done:start]).encode(), memoryview(data)[start:end]]
        done = end
    return b"".join([*parts, decode_text(data[done:]).encode()])
