"""Allocations and their alignment, and tests on tensor and memref types."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite

ALLOCATIONS = ("memref.alloc", "memref.alloca")
CONVERSIONS = ("bufferization.to_buffer", "bufferization.to_tensor")
MATERIALIZE = "bufferization.materialize_in_destination"
FUNCTIONS = ("func.func", "gpu.func")


def is_tensor(type: ir.Type) -> bool:
    return isinstance(type, ir.RankedTensorType | ir.UnrankedTensorType)


def uses_tensors(op: ir.Operation) -> bool:
    return any(is_tensor(value.type) for value in (*op.operands, *op.results))


def has_layout(type: ir.Type) -> bool:
    return isinstance(type, ir.MemRefType) and type != rewrite.memref_like(type, layout=None)


def recreate(
    op: ir.Operation,
    operands: Sequence[ir.Value],
    results: Sequence[ir.Type] | None = None,
    *,
    name: str | None = None,
    **changes: object,
) -> ir.Operation:
    """An op like `op`, which takes over its regions. The caller replaces `op`."""
    attributes = {key: op.attributes[key] for key in op.attributes} | changes
    results = [result.type for result in op.results] if results is None else results
    new = rewrite.create(name or op.name, operands, results, regions=len(op.regions), **attributes)
    for old, region in zip(op.regions, new.regions, strict=True):
        for block in list(old.blocks):
            block.append_to(region)
    return new


def alignment_of(op: ir.Operation) -> int:
    return int(op.attributes["alignment"].value) if "alignment" in op.attributes else 1


def align(op: ir.Operation, least: int) -> None:
    bytes = max(least, alignment_of(op))
    op.attributes["alignment"] = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), bytes)


def is_on_device(op: ir.Operation) -> bool:
    return any(outer.name in ("gpu.launch", "gpu.module") for outer in rewrite.ancestors(op))
