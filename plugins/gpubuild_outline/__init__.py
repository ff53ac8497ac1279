"""Kernel outlining: each kernel leaves its source in a self-contained module of its own."""

from __future__ import annotations

from gpubuild.api import Source, Steps, hookimpl, rewrite
from gpubuild_outline.device_modules import detach
from gpubuild_outline.extraction import ExtractOptions, extract
from gpubuild_outline.foreign import detach_foreign, note_declarations
from gpubuild_outline.names import name_kernels
from gpubuild_outline.sinking import SinkOptions, sink
from gpubuild_outline.stack import StackOptions


def verify(source: Source) -> None:
    """Refuse any device code that is left on the host."""
    rewrite.refuse_leftovers(
        source,
        source.module.operation,
        lambda op: op.name in ("gpu.launch", "gpu.func", "gpu.binary"),
        "cannot be made into a kernel here",
        help="gpubuild builds `gpu.launch` in a function, and `gpu.func` in a `gpu.module`",
    )


@hookimpl
def gpubuild_read(steps: Steps[Source]) -> None:
    steps.add("note-foreign", note_declarations, after="parse")


@hookimpl
def gpubuild_outline(steps: Steps[Source]) -> None:
    steps.add("detach-foreign", detach_foreign)
    steps.add("sink", sink, options=SinkOptions)
    steps.add("extract", extract, options=ExtractOptions, after="sink")
    steps.add("name-kernels", name_kernels, after="extract")
    steps.add("detach", detach, options=StackOptions, after="name-kernels")
    steps.add("verify", verify, after="detach")
