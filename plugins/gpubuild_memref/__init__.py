"""Memref normalization: the source's interface is fixed, and its buffers take their final form."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import Source, Steps, hookimpl, rewrite
from gpubuild_memref.bufferizing import bufferize
from gpubuild_memref.interface import describe_interface, note_declared_types
from gpubuild_memref.normalizing import normalize_layouts


def verify(source: Source) -> None:
    """Refuse any tensor that is left."""

    def has_tensor(op: ir.Operation) -> bool:
        tensors = ir.RankedTensorType | ir.UnrankedTensorType
        return any(isinstance(value.type, tensors) for value in op.results)

    rewrite.refuse_leftovers(source, source.module.operation, has_tensor, "was not bufferized")


@hookimpl
def gpubuild_memref(steps: Steps[Source]) -> None:
    steps.add("note-declared-types", note_declared_types)
    steps.add("bufferize", bufferize, after="note-declared-types")
    steps.add("normalize-layouts", normalize_layouts, after="bufferize")
    steps.add("describe-interface", describe_interface, after="normalize-layouts")
    steps.add("verify", verify, after="describe-interface")
