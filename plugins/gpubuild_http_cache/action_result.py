"""The `ActionResult` of Bazel's remote execution API, with one output file.

    ActionResult { repeated OutputFile output_files = 2; }
    OutputFile   { string path = 1; Digest digest = 2; }
    Digest       { string hash = 1; int64 size_bytes = 2; }

A server may add fields of its own, which are skipped.
"""

from __future__ import annotations

import re

_PATH = b"gpubuild-result"
_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def encode(digest: str, size: int) -> bytes:
    named = _delimited(1, digest.encode()) + _varint(2 << 3 | _VARINT) + _varint(size)
    return _delimited(2, _delimited(1, _PATH) + _delimited(2, named))


def decode(message: bytes) -> tuple[str, int]:
    """The digest and size of the file. It raises ValueError for any other message."""
    file = _fields(_fields(message).get(2))
    named = _fields(file.get(2))
    digest, size = named.get(1), named.get(2, 0)
    if file.get(1) != _PATH or not isinstance(digest, bytes) or not isinstance(size, int):
        raise ValueError("it names no result")
    if not re.fullmatch(rb"[0-9a-f]{64}", digest):
        raise ValueError("its digest is no SHA-256")
    return digest.decode(), size


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _delimited(field: int, data: bytes) -> bytes:
    return _varint(field << 3 | _DELIMITED) + _varint(len(data)) + data


def _read_varint(message: bytes, at: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    number = 0
    for index, byte in enumerate(message[at : at + 10]):
        number |= (byte & 127) << 7 * index
        if byte < 128:
            return number, at + index + 1
    raise ValueError("a number has no end")


def _fields(message: bytes | int | None) -> dict[int, bytes | int]:
    if not isinstance(message, bytes):
        raise ValueError("a part is missing")
    fields: dict[int, bytes | int] = {}
    at = 0
    while at < len(message):
        tag, at = _read_varint(message, at)
        field, kind = divmod(tag, 8)
        if kind == _VARINT:
            fields[field], at = _read_varint(message, at)
            continue
        if kind != _DELIMITED and kind not in _FIXED_SIZES:
            raise ValueError("it is no protocol buffer")
        size, at = _read_varint(message, at) if kind == _DELIMITED else (_FIXED_SIZES[kind], at)
        if at + size > len(message):
            raise ValueError("it is cut short")
        fields[field], at = message[at : at + size], at + size
    return fields
