"""Source locations: each op gets its own line, also where the text has a `loc(…)` for it."""

from __future__ import annotations

import re
from dataclasses import replace

from mlir import ir

from gpubuild.api import rewrite, with_origin
from gpubuild_read.parser.bindings import ParseFailure, try_parse
from gpubuild_read.parser.lexer import STRING_OR_COMMENT, blank, strip_strings_and_comments

_LOCATION = rb"loc(?<![\w$.%@#!^]loc)\s*\("


def parse_with_locations(path: str, text: bytes) -> ir.Module | ParseFailure:
    """Parse text. An explicit location becomes the origin of the op's own."""
    code, resources = _split_resources(text)
    if not re.search(_LOCATION, code) or (bare := _without_locations(code)) is None:
        return try_parse(path, text)
    # MLIR drops an op's own line if it has a location, so the code is parsed with and without.
    module, written = try_parse(path, bare, resources), try_parse(path, code)
    if isinstance(module, ParseFailure):
        if (
            isinstance(written, ParseFailure)
            and written.message == module.message
            and module.position
        ):
            origin = written.position if written.position != module.position else None
            if origin is not None and origin.line:
                return replace(module, position=replace(module.position, origin=origin))
        return module
    if isinstance(written, ParseFailure):
        return written
    pairs = zip(rewrite.find(module.operation), rewrite.find(written.operation), strict=True)
    for op, as_written in pairs:
        if op.location != as_written.location:
            op.location = with_origin(op.location, as_written.location)
    return module


def _split_resources(text: bytes) -> tuple[bytes, memoryview]:
    """The code, and the `{-# … #-}` section that ends it, which may hold gigabytes of weights."""
    start = text.find(b"\n{-#")
    if (
        start < 0
        or (end := text.find(b"#-}", start)) < 0
        or strip_strings_and_comments(text[end + 3 :]).strip()
    ):
        start = len(text)
    return text[:start], memoryview(text)[start:]


def _without_locations(text: bytes) -> bytes | None:
    """The text with a blank for each location of an op or an argument; None if it has none."""
    parts: list[bytes] = []
    done, inner = 0, re.compile(STRING_OR_COMMENT + rb"|[()]")
    for found in re.finditer(STRING_OR_COMMENT + b"|" + _LOCATION, text):
        start = found.start()
        if start < done or text[start] != ord("l"):
            continue
        if text[max(start - 80, 0) : start].rstrip().endswith((b"=", b"[", b",", b"<", b"(")):
            continue  # the value of an alias or an attribute
        depth = 1
        for token in inner.finditer(text, found.end()):
            depth += (token[0] == b"(") - (token[0] == b")")
            if depth == 0:
                parts += [text[done:start], blank(text[start : token.end()])]
                done = token.end()
                break
        else:
            return None  # the parser will say what is missing
    return b"".join([*parts, text[done:]]) if parts else None
