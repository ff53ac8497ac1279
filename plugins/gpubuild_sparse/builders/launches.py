"""Kernel launches, their scratch memory, and shuffles among their threads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild_sparse.builders.scalars import Array, Scalar, bits, emit, scalar, when

THREADS = 128
LANES = 32
"""The lanes that work together. A subgroup of 64 is two such groups."""


@frozen
class Thread:
    block: Scalar
    index: Scalar
    """In its block."""
    shared: Array | None

    @property
    def global_id(self) -> Scalar:
        return self.block * THREADS + self.index


@contextmanager
def launch(
    name: str, blocks: Scalar, shared: tuple[int, ir.Type] | None = None
) -> Iterator[Thread]:
    """A kernel, unless `blocks` is 0. `shared` is the length and element of a block's buffer."""
    buffers = [] if shared is None else [_workgroup_buffer(*shared)]
    sizes = blocks.value, 1, 1, THREADS, 1, 1
    with when(blocks.differs(0)), rewrite.launch(sizes, shared=buffers) as op:
        op.attributes["function"] = ir.FlatSymbolRefAttr.get(name)
        arguments = rewrite.body_arguments(op)
        buffer = Array(arguments[12]) if buffers else None
        yield Thread(Scalar(arguments[0]), Scalar(arguments[3]), buffer)


@contextmanager
def for_each(name: str, count: Scalar) -> Iterator[Scalar]:
    """A kernel with a thread for each number below `count`."""
    with launch(name, count.ceil_div(THREADS)) as thread, when((item := thread.global_id) < count):
        yield item


@contextmanager
def scratch(sizes: Sequence[Scalar], element: ir.Type) -> Iterator[Array]:
    """Device memory, from the runtime's pool."""
    type = ir.MemRefType.get([ir.ShapedType.get_dynamic_size()] * len(sizes), element)
    buffer = rewrite.allocate("gpu.alloc", type, [size.value for size in sizes])
    yield Array(buffer)
    rewrite.create("gpu.dealloc", [buffer])


@contextmanager
def contiguous(
    name: str, array: Array, element: ir.Type, *, written: bool = False
) -> Iterator[Array]:
    """`array` as row-major elements of this type: itself if it is that, or else a copy."""
    if array.value.type == ir.MemRefType.get(array.value.type.shape, element):
        yield array
        return
    with scratch([array.size(axis) for axis in range(array.rank)], element) as copy:
        copy_converting(f"{name}_in", array, copy)
        yield copy
        if written:
            copy_converting(f"{name}_out", copy, array)


def copy_converting(name: str, source: Array, destination: Array) -> None:
    """Copy a vector or a matrix to one with other elements or strides."""
    columns = source.size(1) if source.rank == 2 else scalar(1)
    with for_each(name, source.size() * columns) as item:
        place = (item // columns, item % columns) if source.rank == 2 else (item,)
        destination.store(source.load(*place).to(destination.element), *place)


def subgroup_size() -> Scalar:
    return emit("gpu.subgroup_size", [], ir.IndexType.get())


def shuffle_xor(value: Scalar, distance: int) -> Scalar:
    """The value of the lane whose number differs from this one's in the bit `distance`."""
    sent = value.to(bits(64)) if isinstance(value.type, ir.IndexType) else value
    width = subgroup_size().to(bits(32))
    operands = [sent.value, scalar(distance, bits(32)).value, width.value]
    types = [sent.type, bits(1)]
    shuffle = rewrite.create("gpu.shuffle", operands, types, mode="#gpu<shuffle_mode xor>")
    return Scalar(shuffle.results[0]).to(value.type)


def _workgroup_buffer(length: int, element: ir.Type) -> ir.Type:
    space = ir.Attribute.parse("#gpu.address_space<workgroup>")
    return ir.MemRefType.get([length], element, memory_space=space)
