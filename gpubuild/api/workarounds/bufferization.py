"""Workarounds for the patterns of `bufferization`."""

from __future__ import annotations

from mlir import ir

from gpubuild.api.ir.builders import after, create
from gpubuild.api.ir.queries import users

_VIEW = "memref.assume_alignment"


def hide_written_buffer(to_buffer: ir.Operation) -> None:
    """Put a view, which no pattern sees through, between a written buffer and its users."""
    from gpubuild.api.analysis import Uses

    buffer = to_buffer.result
    is_exposed = any(user.name != _VIEW for user in users(buffer))
    if is_exposed and isinstance(buffer.type, ir.MemRefType) and Uses(buffer).writes:
        with after(to_buffer):
            view = create(_VIEW, [buffer], [buffer.type], alignment="1 : i32")
        buffer.replace_all_uses_except(view.result, view)
