"""An artifact's list of its own kernels, which it carries for `gpubuild inspect FILE`.

It is a mark, a length and compressed JSON. It has no line numbers, so that an edit which only moves
code leaves the artifact as it was.
"""

from __future__ import annotations

import json
import mmap
import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from gpubuild.model.kernels import BuiltKernel, Kernel, dynamic_shared_of

Row = dict[str, Any]
_MARK = b"gpubuild kernels\0\1\xff\xfe"
_LENGTH = struct.Struct("<I")
_LARGEST = 256 << 20


def kernel_rows(built: BuiltKernel) -> Iterator[Row]:
    """What the kernel takes on each target."""
    for variant in built.variants:
        kernel, usage = variant.kernel, variant.usage
        yield {
            "kernel": kernel.name,
            "target": variant.target,
            "block": _block(kernel),
            "registers": usage.registers if usage else None,
            "spills": usage.spills if usage else None,
            "shared": (usage.shared if usage else kernel.shared) + dynamic_shared_of(kernel),
            "private": usage.stack if usage else kernel.private,
            "occupancy": usage.occupancy if usage else None,
            "source": str(built.kernel.position),
            "configuration": kernel.configuration and asdict(kernel.configuration),
        }


def schedule_rows(built: BuiltKernel) -> Iterator[Row]:
    for variant in built.variants:
        if schedule := variant.kernel.schedule:
            yield {"kernel": built.kernel.name, "target": variant.target, "schedule": schedule}


def encode_inventory(artifact: str, kernels: Sequence[tuple[str, BuiltKernel]]) -> bytes:
    """Each kernel comes with the path of its source. Several may declare one foreign kernel."""
    named = {
        (one.kernel.source or path, one.variants[0].blob, one.kernel.name): one
        for path, one in kernels
    }
    kernels = [(path, one) for (path, *_), one in named.items()]
    fields = {
        "artifact": artifact,
        "kernels": [row | {"source": path} for path, one in kernels for row in kernel_rows(one)],
        "schedules": [row for _, one in kernels for row in schedule_rows(one)],
    }
    packed = zlib.compress(json.dumps(fields).encode(), 1)
    return _MARK + _LENGTH.pack(len(packed)) + packed


def find_inventories(data: bytes | mmap.mmap) -> Iterator[Row]:
    """A program has one for each static library in it. Raises ValueError at a damaged one."""
    start = 0
    while (at := data.find(_MARK, start)) >= 0:
        start = at + len(_MARK) + _LENGTH.size
        try:
            (size,) = _LENGTH.unpack(data[start - _LENGTH.size : start])
            text = zlib.decompressobj().decompress(data[start : start + size], _LARGEST)
        except (struct.error, zlib.error) as error:
            raise ValueError(str(error)) from None
        yield json.loads(text)


def _block(kernel: Kernel) -> str | None:
    blocks = {kernel.shape.block} if kernel.shape else {one.block for one in kernel.launches}
    if len(blocks) != 1:
        return None
    return "x".join("?" if extent is None else str(extent) for extent in blocks.pop())
