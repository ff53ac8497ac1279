"""Device buffers that the host makes for a derived kernel."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Number
from gpubuild_parallel.builders import load


def allocate(sizes: Sequence[Number], element: ir.Type) -> ir.Value:
    unknown = ir.ShapedType.get_dynamic_size()
    shape = [unknown if size.known is None else size.known for size in sizes]
    return allocate_as(ir.MemRefType.get(shape, element), sizes)


def allocate_as(type: ir.Type, sizes: Sequence[Number]) -> ir.Value:
    dynamic = [size.value for n, size in enumerate(sizes) if type.is_dynamic_dim(n)]
    segments = [0, len(dynamic), 0]
    alloc = rewrite.create("gpu.alloc", dynamic, [type], operandSegmentSizes=segments)
    alloc.attributes["gpubuild.scratch"] = ir.UnitAttr.get()  # it comes from the workspace
    return alloc.result


def copy(source: ir.Value, destination: ir.Value) -> None:
    rewrite.create("gpu.memcpy", [destination, source])


def free(buffer: ir.Value) -> None:
    rewrite.create("gpu.dealloc", [buffer])


def take(buffer: ir.Value) -> ir.Value:
    """Bring the value of a rank-0 buffer to the host, and free the buffer."""
    home = rewrite.create("memref.alloc", (), [buffer.type], operandSegmentSizes=[0, 0]).result
    copy(buffer, home)
    value = load(home)
    rewrite.create("memref.dealloc", [home])
    free(buffer)
    return value
