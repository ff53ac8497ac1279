"""Kinds of file that gpubuild cannot read, each refused with what it is and what to do."""

from __future__ import annotations

import re

from gpubuild.api import BuildError, Position, Source

_UNPACK = "unpack it first"
_EXPORT = "export it as MLIR first, with torch-mlir for example"
_IMPORT = "`mlir-translate --import-llvm` turns it into MLIR"
_LINK = "to link it, list it in the artifact's `libraries`"
_SUFFIXES = (
    ((".h", ".hh", ".hpp", ".cuh"), "a header", "leave it out; `include` names folders of headers"),
    ((".hip",), "HIP", "compile it yourself, and list the object in `libraries`"),
)
_SIGNATURES = (
    (b"\x7fELF", "a compiled program or library", _LINK),
    (b"!<arch>\n", "a static library", _LINK),
    (b"BC\xc0\xde", "LLVM bitcode", _IMPORT),
    (b"; ModuleID", "LLVM IR", _IMPORT),
    (b"\x1f\x8b", "a gzip file", _UNPACK),
    (b"\x28\xb5\x2f\xfd", "a zstd file", _UNPACK),
    (b"PK\x03\x04", "a zip archive, such as a saved PyTorch model", f"{_UNPACK}, or {_EXPORT}"),
    (b"{\\rtf", "rich text", "save it as plain text"),
    (b"version https://git-lfs", "a Git LFS pointer", "run `git lfs pull` to get the file itself"),
    (b"ML\xef\xbf\xbdR", "bytecode that was saved as text", "copy it again, as a binary file"),
    (b"ML\xc3\xafR", "bytecode that was saved as text", "copy it again, as a binary file"),
)


def refuse(source: Source) -> None:
    """Refuse a file by its first bytes, or by its suffix unless a step has translated it."""
    suffixes = _SUFFIXES if source.data == source.original else ()
    kinds = [kind for suffix, *kind in suffixes if source.path.endswith(suffix)]
    kinds += [kind for signature, *kind in _SIGNATURES if source.data.startswith(signature)]
    if kinds:
        what, help = kinds[0]
        raise BuildError(f"this file is {what}, not MLIR", at=Position(source.path), help=help)


def refuse_binary(source: Source, text: bytes) -> None:
    """Refuse a file whose decoded `text` starts with many control characters."""
    data = source.data
    head = text[:4096] if text or len(data) <= 8 else data[:4096]  # decoding drops final zeros
    if len(re.findall(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]", head)) * 50 > len(head):
        raise BuildError(
            "this file holds binary data, and is neither MLIR text nor MLIR bytecode",
            at=Position(source.path),
        )
