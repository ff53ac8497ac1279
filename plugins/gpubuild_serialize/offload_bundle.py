"""Clang's offload bundle, which holds a group's code object for every AMD target."""

from __future__ import annotations

import struct

from gpubuild.api import Blob

_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
_ENTRY = struct.Struct("<QQQ")  # offset, size, and the length of the name that follows
_HOST = b"host-x86_64-unknown-linux-gnu-", b""  # by custom, a bundle starts with this empty entry


def pack_offload_bundle(blob: Blob) -> None:
    """Put the code objects into one offload bundle, from which HIP picks."""
    entries = [_HOST]
    entries += [(f"hipv4-amdgcn-amd-amdhsa--{t.chip}".encode(), data) for t, data in blob.images]
    header, body = _MAGIC + struct.pack("<Q", len(entries)), b""
    start = len(header) + sum(_ENTRY.size + len(name) for name, _ in entries)
    start += -start % 8
    for name, data in entries:
        header += _ENTRY.pack(start + len(body), len(data), len(name)) + name
        body += data + bytes(-len(data) % 8)
    blob.data = header.ljust(start, b"\0") + body
