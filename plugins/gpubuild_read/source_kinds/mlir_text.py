"""MLIR text, in UTF-8, UTF-16 or UTF-32. Its comments may be in any code page."""

from __future__ import annotations

import re

from mlir import ir

from gpubuild.api import BuildError, Position, Source, decode_text
from gpubuild_read.parser.affine_workaround import without_grouped_sums
from gpubuild_read.parser.lexer import STRING_OR_COMMENT, strip_strings_and_comments
from gpubuild_read.parser.nesting_limits import check_nesting
from gpubuild_read.parser.split_input import parse_split_input
from gpubuild_read.parser.verifier_faults import refuse_sparse_gathers
from gpubuild_read.source_kinds import generated_mlir, unsupported

_LONG_HEX = rb'"0x[0-9A-Fa-f]{4096}[^"]*+"'
_REPLACEMENT = "\N{REPLACEMENT CHARACTER}".encode()


def read(source: Source) -> ir.Module:
    path, data = source.path, source.data
    is_plain = data.isascii() and b"\r" not in data and b"\0" not in data[:64]
    text = data if is_plain else _as_utf8(data)
    unsupported.refuse_binary(source, text)
    if not is_plain and text.count(_REPLACEMENT) > data.count(_REPLACEMENT):
        _refuse_undecoded(path, text)
    code = strip_strings_and_comments(text)
    if not code or code.isspace():
        raise BuildError(
            "this source is empty" + (" but for comments" if text.strip() else ""),
            at=Position(path),
            help="write a `func.func` in it, or leave it out of the build",
        )
    check_nesting(path, code)
    if b"sparse_tensor.encoding" in code:
        refuse_sparse_gathers(path, code)
    if b"floordiv" in code:
        text = without_grouped_sums(text)
    if generated_mlir.is_generated(source, text):
        return generated_mlir.read(source, text)
    return parse_split_input(path, text)


def _as_utf8(data: bytes) -> bytes:
    """Weights are not decoded: in a `str` with one wide character, each digit takes four bytes."""
    parts: list[bytes | memoryview] = []
    done = 0
    for found in re.finditer(_LONG_HEX, data):
        start, end = found.span()
        parts += [decode_text(data[done:start], "replace").encode(), memoryview(data)[start:end]]
        done = end
    return b"".join([*parts, decode_text(data[done:], "replace").encode()])


def _refuse_undecoded(path: str, text: bytes) -> None:
    """Refuse the first byte outside the comments that decoding has had to replace."""
    for token in re.finditer(STRING_OR_COMMENT + b"|" + _REPLACEMENT, text):
        at = text.find(_REPLACEMENT, *token.span())
        if at >= 0 and not text.startswith(b"//", token.start()):
            raise BuildError(
                "this is not valid UTF-8",
                at=Position(path, text.count(b"\n", 0, at) + 1, at - text.rfind(b"\n", 0, at)),
                help="it may be in a code page such as Latin-1; save it as UTF-8",
            )
