"""Buffers that host loops read and write while the program is still on tensors."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_sparse.builders.scalars import Array, Scalar, Scalars, loop, scalar, values_of
from gpubuild_sparse.builders.tensors import array_type, copied


def buffer_of(tensor: ir.Value, *, read_only: bool = True) -> ir.Value:
    type = ir.MemRefType.get(tensor.type.shape, tensor.type.element_type)
    op = rewrite.create("bufferization.to_buffer", [tensor], [type])
    if read_only:
        op.attributes["read_only"] = ir.UnitAttr.get()
    return opaque_view(op.result)


def opaque_view(buffer: ir.Value) -> ir.Value:
    """MLIR would fold a load from a tensor's buffer into a read of the tensor, past any store."""
    return rewrite.create(
        "memref.assume_alignment", [buffer], [buffer.type], alignment="1 : i32"
    ).result


def new_buffer(sizes: Sequence[Scalar], element: ir.Type) -> Array:
    """A buffer that bufferization owns, so that it is freed or returned as any tensor's is."""
    type = array_type(element, len(sizes))
    tensor = rewrite.allocate("bufferization.alloc_tensor", type, values_of(*sizes))
    return Array(buffer_of(tensor, read_only=False))


def writable(tensor: ir.Value) -> Array:
    """A new buffer with the tensor's elements."""
    return Array(buffer_of(copied(tensor), read_only=False))


def tensor_of(array: Array) -> ir.Value:
    """The tensor of a buffer from `new_buffer` or `writable`, once it has been written."""
    type = ir.RankedTensorType.get(array.value.type.shape, array.element)
    return rewrite.create(
        "bufferization.to_tensor", [array.value], [type], restrict="unit", writable="unit"
    ).result


def zeros(sizes: Scalars, element: ir.Type) -> Array:
    """Cleared by loops, since a `linalg.fill` would be a kernel."""
    array = new_buffer(sizes, element)

    def clear(*indices: Scalar) -> None:
        if len(indices) == len(sizes):
            array.store(scalar(0, element), *indices)
        else:
            loop((0, sizes[len(indices)], 1), lambda at: clear(*indices, at))

    clear()
    return array
