"""Blobs are written into an artifact after it is linked, so an edit to a kernel needs no linker.

The linker sees a pool of zeros for each section, a little larger than its blobs, and the table
`gb_blobs` with placeholders for their offsets and sizes. What it makes of those is cached.
"""

from __future__ import annotations

import hashlib
import struct
from collections.abc import Sequence

from gpubuild.api import Artifact, BuildError, BuiltBlob, Embedding

_ALIGNMENT = 8
_PLACEHOLDER_BYTES = 16
_ENTRY_BYTES = 24  # a gb_blob_place
_NT_GNU_BUILD_ID = 3
_INVENTORY = ".gpubuild.kernels"  # it is never loaded, and so no linker collects it as garbage


def embed_blobs(artifact: Artifact) -> None:
    """Reserve space in the artifact for the blobs, which are written there once it is linked."""
    objects = tuple(blob.data for blob in artifact.blobs if blob.section is None)
    pools = _Pools(artifact.blobs, artifact.inventory)
    artifact.embedding = Embedding(objects, pools.assembly(), pools.fill)


class _Pools:
    def __init__(self, blobs: Sequence[BuiltBlob], inventory: bytes) -> None:
        self._blobs, self._inventory = blobs, inventory
        self._pools: dict[str, bytearray] = {}
        self._extents: list[bytes] = []
        for blob in blobs:
            offset = size = 0
            if blob.section:
                pool = self._pools.setdefault(blob.section, bytearray())
                offset, size = len(pool), len(blob.data)
                pool += blob.data + bytes(-size % _ALIGNMENT)
            self._extents.append(struct.pack("=QQ", offset, size))

    def assembly(self) -> str:
        """The empty pools, and `gb_blobs`."""
        lines = ['.file "blobs.s"', '.section .note.GNU-stack,"",%progbits']
        labels = {section: f"gb_pool_{index}" for index, section in enumerate(self._pools)}
        for section, pool in self._pools.items():
            lines += [f'.section {section},"a",%progbits', f".balign {_ALIGNMENT}"]
            lines += [f"{labels[section]}:", _placeholder_directive(section)]
            lines.append(f".zero {_capacity(len(pool)) - _PLACEHOLDER_BYTES}")
        lines += [f'.section {_INVENTORY},"",%progbits', _placeholder_directive(_INVENTORY)]
        lines.append(f".zero {_capacity(len(self._inventory)) - _PLACEHOLDER_BYTES}")
        lines += ['.section .data.rel.ro,"aw",%progbits', ".balign 8"]
        lines += [".globl gb_blobs", ".hidden gb_blobs", "gb_blobs:"]
        for blob in self._blobs:
            lines.append(f".quad {labels[blob.section] if blob.section else blob.symbol}")
            lines.append(_placeholder_directive("gb_blobs"))
        return "\n".join(lines) + "\n"

    def fill(self, linked: bytes) -> bytes:
        """The artifact, from what the linker made of `assembly`."""
        binary = bytearray(linked)
        if (at := linked.rfind(_placeholder(_INVENTORY))) >= 0:  # a linker script may discard it
            _patch(binary, at, _INVENTORY, self._inventory)
        table = linked.find(_placeholder("gb_blobs"))
        if table < 0:  # the linker has dropped them all, since nothing launches a kernel
            return bytes(binary)
        for index, extent in enumerate(self._extents):
            _patch(binary, table + index * _ENTRY_BYTES, "gb_blobs", extent)
        for section, pool in self._pools.items():
            contents = pool.ljust(_PLACEHOLDER_BYTES, b"\0")
            _patch(binary, linked.find(_placeholder(section)), section, contents)
        _renew_build_id(binary)
        return bytes(binary)


def _renew_build_id(binary: bytearray) -> None:
    """Tools take two files with one id for the same file. Its note follows the program headers."""
    if (at := binary.find(struct.pack("=I4s", _NT_GNU_BUILD_ID, b"GNU"), 0, 4096)) >= 0:
        size = min(struct.unpack_from("=I", binary, at - 4)[0], 32)
        binary[at + 8 : at + 8 + size] = hashlib.sha256(binary).digest()[:size]


def _patch(binary: bytearray, at: int, name: str, data: bytes | bytearray) -> None:
    if at < 0 or binary[at : at + _PLACEHOLDER_BYTES] != _placeholder(name):
        help = "remove the flag that compresses or folds read-only data from `link-flags` or $CC"
        raise BuildError(f"the linker has left no space for the kernels in {name}", help=help)
    binary[at : at + len(data)] = data


def _capacity(size: int) -> int:
    """The size of a pool for so many bytes: at most a thirty-second more, or a page."""
    step = max(4096, 1 << max(size.bit_length() - 6, 0))
    return (size // step + 1) * step


def _placeholder(name: str) -> bytes:
    return hashlib.sha256(f"gpubuild {name}".encode()).digest()[:_PLACEHOLDER_BYTES]


def _placeholder_directive(name: str) -> str:
    return ".byte " + ",".join(map(str, _placeholder(name)))
