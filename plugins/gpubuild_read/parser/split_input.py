"""Sources that `// -----` lines split into chunks, as for `mlir-opt --split-input-file`."""

from __future__ import annotations

import re

from mlir import ir

from gpubuild.api import BuildError
from gpubuild_read.nested_modules import CHUNK
from gpubuild_read.parser.bindings import ParseFailure
from gpubuild_read.parser.errors import explain
from gpubuild_read.parser.lexer import blank
from gpubuild_read.parser.locations import parse_with_locations

_SPLIT_MARKER = rb"(?m)^[ \t]*// ?-----[ \t]*$"
_DASHES = rb"(?m)// ?-----[ \t]*$"
_ONE_LINE_DEFINITION = rb"(?m)^([#!][\w$.-]+ *=.*[\w>)\]]|func\.func private @[^{\n]*\)[^{\n]*)$"
_UNDEFINED_NAME = ("undefined", "does not reference", "never defined")


def parse_split_input(path: str, text: bytes) -> ir.Module:
    """Each chunk stands alone, or builds on earlier ones and may repeat their declarations."""
    # `re` is quick to find a pattern that starts with plain text, and a model is mostly weights.
    chunks = (
        re.split(_SPLIT_MARKER, text) if b"-----" in text and re.search(_DASHES, text) else [text]
    )
    if len(chunks) == 1:
        if isinstance(whole := parse_with_locations(path, text), ParseFailure):
            raise explain(whole, text)
        return whole
    separate = _parse_separately(path, chunks)
    if not isinstance(separate, ParseFailure):
        return separate
    whole = parse_with_locations(path, text)
    if isinstance(whole, ParseFailure) and _is_redefinition(whole):
        whole = parse_with_locations(path, _without_duplicates(text))
    if not isinstance(whole, ParseFailure):
        return whole
    if not _is_redefinition(whole):
        raise explain(whole, text)
    if not any(words in separate.message for words in _UNDEFINED_NAME):
        raise explain(separate, text)
    note = f"{separate.position}: this chunk cannot stand alone: {separate.message}"
    raise BuildError(
        f"the `// -----` chunks of this file clash: {whole.message}",
        at=whole.position,
        notes=[*whole.notes, note],
        help="rename one of the two, or give each chunk a file of its own",
    )


def _parse_separately(path: str, chunks: list[bytes]) -> ir.Module | ParseFailure:
    """A module that holds a module for each chunk."""
    outer, lines = ir.Module.create(), 0
    for chunk in chunks:
        parsed = parse_with_locations(path, b"\n" * lines + chunk)
        if isinstance(parsed, ParseFailure):
            return parsed
        inner = parsed.operation.clone(ip=ir.InsertionPoint(outer.body))
        inner.attributes[CHUNK] = ir.UnitAttr.get()
        lines += chunk.count(b"\n")
    return outer


def _is_redefinition(failure: ParseFailure) -> bool:
    return re.match("redefinition of (symbol|attribute|type)", failure.message) is not None


def _without_duplicates(text: bytes) -> bytes:
    """The text with a blank for each alias and declaration that repeats an earlier one."""
    seen: set[bytes] = set()

    def once(found: re.Match[bytes]) -> bytes:
        is_repeat = found[0] in seen
        seen.add(found[0])
        return blank(found[0]) if is_repeat else found[0]

    return re.sub(_ONE_LINE_DEFINITION, once, text)
