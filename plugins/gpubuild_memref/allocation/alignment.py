"""The alignment of the host's buffers."""

from __future__ import annotations

from gpubuild.api import Source, frozen, option, rewrite
from gpubuild_memref.ir import buffers

_RUNTIME_ALIGNMENT = 32  # what its allocator gives, and tensor cores and vector accesses need


@frozen
class AlignmentOptions:
    alignment: int = option(
        _RUNTIME_ALIGNMENT,
        "The least alignment of the host's buffers, in bytes.",
        check=lambda n: None if 0 < n <= 4096 and not n & (n - 1) else "a power of two up to 4096",
    )


def align_buffers(source: Source, options: AlignmentOptions) -> None:
    """Align the host's heap buffers, stack buffers and globals."""
    for op in rewrite.find(source.module.operation, *buffers.ALLOCATIONS, "memref.global"):
        if op.name == "memref.global":
            type = op.attributes["type"].value
            if rewrite.is_declaration(op):
                continue
        else:
            type = op.result.type
        size = rewrite.byte_size(type.element_type) or 1
        least = max(options.alignment, size & -size)
        is_aligned = op.name == "memref.alloc" and least <= _RUNTIME_ALIGNMENT
        if not is_aligned and rewrite.space_of(type) == "global" and not buffers.is_on_device(op):
            buffers.align(op, least)
