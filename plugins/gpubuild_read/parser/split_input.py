"""Sources that `// -----` lines divide into chunks, as MLIR's own tests are."""

from __future__ import annotations

import re

from mlir import ir

from gpubuild.api import BuildError
from gpubuild_read.nested_modules import CHUNK
from gpubuild_read.parser.bindings import Complaint
from gpubuild_read.parser.errors import explain
from gpubuild_read.parser.lexer import blank
from gpubuild_read.parser.locations import parse_located

_DIVIDER = rb"(?m)^[ \t]*// ?-----[ \t]*$"
_DASHES = rb"(?m)// ?-----[ \t]*$"
_ONE_LINE_DEFINITION = rb"(?m)^([#!][\w$.-]+ *=.*[\w>)\]]|func\.func private @[^{\n]*\)[^{\n]*)$"
_NEEDS_ANOTHER = ("undefined", "does not reference", "never defined")


def parse_chunks(path: str, text: bytes) -> ir.Module:
    """Parse the text. Its chunks may each stand alone, or build on each other."""
    # `re` is quick to find a pattern that starts with plain text, and a model is mostly weights.
    chunks = re.split(_DIVIDER, text) if b"-----" in text and re.search(_DASHES, text) else [text]
    if len(chunks) == 1:
        if isinstance(whole := parse_located(path, text), Complaint):
            raise explain(whole, text)
        return whole
    apart = _parse_apart(path, chunks)
    if not isinstance(apart, Complaint):
        return apart
    whole = parse_located(path, text)
    if isinstance(whole, Complaint) and _is_clash(whole):
        whole = parse_located(path, _without_repeats(text))
    if not isinstance(whole, Complaint):
        return whole
    if not _is_clash(whole):
        raise explain(whole, text)
    if not any(words in apart.message for words in _NEEDS_ANOTHER):
        raise explain(apart, text)
    raise BuildError(
        f"the `// -----` chunks of this file clash: {whole.message}",
        at=whole.position,
        notes=[*whole.notes, f"{apart.position}: this chunk cannot stand alone: {apart.message}"],
        help="rename one of the two, or give each chunk a file of its own",
    )


def _parse_apart(path: str, chunks: list[bytes]) -> ir.Module | Complaint:
    """A module that holds a module for each chunk."""
    outer, lines = ir.Module.create(), 0
    for chunk in chunks:
        parsed = parse_located(path, b"\n" * lines + chunk)
        if isinstance(parsed, Complaint):
            return parsed
        inner = parsed.operation.clone(ip=ir.InsertionPoint(outer.body))
        inner.attributes[CHUNK] = ir.UnitAttr.get()
        lines += chunk.count(b"\n")
    return outer


def _is_clash(complaint: Complaint) -> bool:
    return re.match("redefinition of (symbol|attribute|type)", complaint.message) is not None


def _without_repeats(text: bytes) -> bytes:
    """The text with a blank for each alias and declaration that repeats an earlier one."""
    seen: set[bytes] = set()

    def once(found: re.Match[bytes]) -> bytes:
        is_repeat = found[0] in seen
        seen.add(found[0])
        return blank(found[0]) if is_repeat else found[0]

    return re.sub(_ONE_LINE_DEFINITION, once, text)
