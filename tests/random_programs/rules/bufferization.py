"""Where tensors and memrefs meet, as docs/sources.md defines it."""

from ..values import Type, require
from .arrays import load, opaque, store, with_dims
from .memrefs import memref
from .registry import rule
from .scalars import expression
from .tensors import tensor


def to_tensor(b, source, restrict=False):
    def run(v):
        if restrict:
            v[source].leave("frozen")
        return v[source].read()

    type = Type(source.element, "tensor", source.type.dims)
    text = f"bufferization.to_tensor {source}{' restrict' * restrict} : {source.type} to {type}"
    return b.op(text, run, type, source.shape)


@rule(2)
def tensor_of_memref(b):
    to_tensor(b, memref(b), restrict=len(b.blocks) == 1 and b.chance(0.2))


@rule(2)
def memref_of_tensor(b):
    source, read_only = tensor(b), b.chance(0.5)
    type = source.type.but(kind="memref")
    type = opaque(type) if b.chance(0.3) else type

    def run(v):
        view = v.memory.allocate(v[source].shape, v[source])
        if read_only:
            view.leave("frozen")
        return view

    text = f"bufferization.to_buffer {source}{' read_only' * read_only} : {source.type} to {type}"
    buffer = b.op(text, run, type, source.shape, owner=None if read_only else b.parallel)
    if not read_only and b.chance(0.5):
        store(b, expression(b, source.element), buffer)
    if b.chance(0.3):
        load(b, buffer)


@rule()
def materialize(b):
    source = tensor(b)
    target = with_dims(b, memref(b, source.element, source.shape, True), source.type.dims)

    def run(v):
        require(v[source].shape == v[target].shape and not v[target].overlaps_itself)
        v[target].write(v[source])

    b.emit(
        f"""bufferization.materialize_in_destination {source} in writable {target}
        : ({source.type}, {target.type}) -> ()""",
        run,
    )
