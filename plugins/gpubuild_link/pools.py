"""Blobs go into an artifact after it is linked, so that an edit to a kernel needs no linker.

The linker sees a pool of zeros for each section, a little larger than its blobs, and a table with
marks in the place of their offsets and sizes. What it makes of those is cached.
"""

from __future__ import annotations

import hashlib
import struct
from collections.abc import Sequence

from gpubuild.api import Artifact, BuildError, BuiltBlob

_ALIGNMENT = 8
_MARK = 16
_NT_GNU_BUILD_ID = 3
_ENTRY = 24  # a gb_blob_place


def blobs_of(artifact: Artifact) -> list[BuiltBlob]:
    return [blob for source in artifact.sources for blob in source.blobs]


class Pools:
    def __init__(self, blobs: Sequence[BuiltBlob]) -> None:
        self._blobs = blobs
        self._pools: dict[str, bytearray] = {}
        self._places = bytearray()
        for blob in blobs:
            place = 0, 0
            if blob.section:
                pool = self._pools.setdefault(blob.section, bytearray())
                place = len(pool), len(blob.data)
                pool += blob.data + bytes(-len(blob.data) % _ALIGNMENT)
            self._places += struct.pack("=QQ", *place)

    def assembly(self) -> str:
        """The empty pools, and `gb_blobs`."""
        lines = ['.file "blobs.s"', '.section .note.GNU-stack,"",%progbits']
        labels = {section: f"gb_pool_{index}" for index, section in enumerate(self._pools)}
        for section, pool in self._pools.items():
            lines += [f'.section {section},"a",%progbits', f".balign {_ALIGNMENT}"]
            lines += [f"{labels[section]}:", _spell(_mark(section))]
            lines.append(f".zero {_room(len(pool)) - _MARK}")
        lines += ['.section .data.rel.ro,"aw",%progbits', ".balign 8"]
        lines += [".globl gb_blobs", ".hidden gb_blobs", "gb_blobs:"]
        for blob in self._blobs:
            lines.append(f".quad {labels[blob.section] if blob.section else blob.symbol}")
            lines.append(_spell(_mark("gb_blobs")))
        return "\n".join(lines) + "\n"

    def fill(self, linked: bytes) -> bytes:
        """The artifact, from what the linker made of `assembly`."""
        whole = bytearray(linked)
        start = linked.find(_mark("gb_blobs"))
        if start < 0:  # the linker has dropped them all, since nothing launches a kernel
            return linked
        for index in range(len(self._blobs)):
            at = start + index * _ENTRY
            _replace(whole, at, "gb_blobs", self._places[index * _MARK : (index + 1) * _MARK])
        for section, pool in self._pools.items():
            _replace(whole, linked.find(_mark(section)), section, pool.ljust(_MARK, b"\0"))
        _renew_build_id(whole)
        return bytes(whole)


def _renew_build_id(whole: bytearray) -> None:
    """Tools take two files with one id for the same file. Its note follows the program headers."""
    if (at := whole.find(struct.pack("=I4s", _NT_GNU_BUILD_ID, b"GNU"), 0, 4096)) >= 0:
        size = min(struct.unpack_from("=I", whole, at - 4)[0], 32)
        whole[at + 8 : at + 8 + size] = hashlib.sha256(whole).digest()[:size]


def _replace(whole: bytearray, at: int, name: str, data: bytearray) -> None:
    if at < 0 or whole[at : at + _MARK] != _mark(name):
        help = "remove the flag that compresses or folds read-only data from `link-flags` or $CC"
        raise BuildError(f"the linker has left no room for the kernels in {name}", help=help)
    whole[at : at + len(data)] = data


def _room(size: int) -> int:
    """At most a thirty-second more, or a page."""
    step = max(4096, 1 << max(size.bit_length() - 6, 0))
    return (size // step + 1) * step


def _mark(name: str) -> bytes:
    return hashlib.sha256(f"gpubuild {name}".encode()).digest()[:_MARK]


def _spell(data: bytes) -> str:
    return ".byte " + ",".join(map(str, data))
