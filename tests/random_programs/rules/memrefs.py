"""Buffers, their views, and accesses of them."""

import math

import numpy as np

from ..builder import need
from ..memory import strided, within
from ..values import INDEX, PRECISION, Type, listed, require, static, types
from . import arrays
from .arrays import array, cast, element_at, load, opaque, sliced, store, uninitialized, viewed
from .generics import map_or_reduce
from .indices import random_slice, subscripts, tile
from .registry import rule
from .scalars import arith_name, convert, expression, meaning, scalar


def memref(b, element=None, shape=None, writable=False):
    return array(b, "memref", element, shape, writable)


@rule(3, cheap=True)
def read(b):
    load(b, memref(b))


@rule(3, cheap=True)
def write(b):
    target = memref(b, writable=True)
    store(b, expression(b, target.element), target)


@rule(0.4, cheap=True)
def atomic(b):
    target = memref(b, b.choice(("i32", "i64", "f32")), writable=True)
    x, at, element = scalar(b, target.element), subscripts(b, target.shape), target.element
    name = arith_name("add", element) if element in PRECISION else b.choice(("addi", "ori", "andi"))

    def run(v):
        old = element_at(v[target], v[at])
        v[target].write(meaning(name, element)(old, v[x]), within(v[target].shape, v[at]))
        return old

    signature = f"({element}, {target.type}) -> {element}"
    b.op(f"memref.atomic_rmw {name} {x}, {target}[{listed(at)}] : {signature}", run, x.type)


def copy(b, source, target):
    def run(v):
        require(v[source].shape == v[target].shape)
        require(not v[source].overlaps(v[target]) and not v[target].overlaps_itself)
        v[target].write(v[source].read())

    b.emit(f"memref.copy {source}, {target} : {source.type} to {target.type}", run)


def deallocate(b, memref):
    b.emit(f"memref.dealloc {memref} : {memref.type}", lambda v: v[memref].leave("freed"))


@rule(2)
def copy_between(b):
    source = memref(b)
    target = arrays.destination(b, "memref", source.element, source.shape)
    need(target is not source)
    copy(b, source, target)


@rule(nests=True)
def temporary(b):
    """A copy that some statements use, and that is then copied back."""
    original = memref(b, writable=True)
    scratch = uninitialized(b, "memref", original.element, original.shape)
    seen, on_heap = len(b.visible) - 1, b.blocks[-1].ops[-1].text.startswith("memref.alloc(")
    copy(b, original, scratch)
    b.statements(b.between(1, 2))
    copy(b, scratch, original)
    if on_heap:
        deallocate(b, scratch)
    b.visible[seen:] = [value for value in b.visible[seen:] if value.kind != "memref"]


@rule(3)
def subview(b):
    source = memref(b)
    sliced(b, source, random_slice(b, need(source.shape)))


@rule(1.5)
def reshape(b):
    b.choice((arrays.collapse, arrays.expand))(b, memref(b))


@rule()
def transpose(b):
    source = memref(b)
    need(source.rank > 1)
    order = b.permutation(source.rank)

    def permuted(items):
        return tuple(items[axis] for axis in order)

    type = source.type.but(dims=permuted(source.type.dims), strides=permuted(source.type.steps))
    names = [f"d{axis}" for axis in range(source.rank)]
    text = f"""memref.transpose {source} ({listed(names)}) -> ({listed(permuted(names))})
        : {source.type} to {type}"""
    viewed(b, text, source, lambda v, cells: cells.transpose(order), type, permuted(source.shape))


@rule()
def erase_layout(b):
    source = memref(b)
    type = source.type.but(dims=tuple(b.choice((None, size)) for size in source.shape))
    cast(b, source, opaque(type) if b.chance(0.6) else type)


@rule(2)
def reinterpret(b):
    """Any strides, so rows may overlap or repeat."""
    source = memref(b)
    need(source.type.strides is None)
    shape, available = b.shape(b.between(1, 2)), math.prod(source.shape)
    steps = [b.choice((1, 2, shape[-1], shape[-1] + 1)) or 1 for _ in shape[1:]]
    steps.insert(b.choice((len(steps), len(steps), 0)), b.choice((1, 1, 1, 2)))
    last = sum(max(size - 1, 0) * step for size, step in zip(shape, steps, strict=True))
    need(last < available)
    offset = b.mixed(b.between(0, available - last - 1))
    sizes, strides = ([b.mixed(n) for n in part] for part in (shape, steps))
    dims, known = (tuple(map(static, part)) for part in (sizes, strides))
    type = Type(source.element, "memref", dims, known, static(offset))
    text = f"""memref.reinterpret_cast {source} to offset: [{offset}], sizes: [{listed(sizes)}],
        strides: [{listed(strides)}] : {source.type} to {type}"""

    def change(v, cells):
        return strided(cells.ravel(), v[offset], v[sizes], v[strides])

    viewed(b, text, source, change, type, shape)


def metadata(b, source):
    """The base, offset, sizes and strides, which the oracle does not know and no rule may pick."""
    results = [b.value(Type(source.element, "memref"))]
    results += [b.value(INDEX) for _ in range(2 * source.rank + 1)]
    text = f"memref.extract_strided_metadata {source} : {source.type} -> {types(results)}"
    b.emit(text, lambda v: [], results)
    del b.visible[-len(results) :]
    return results


@rule(0.7)
def rebuild(b):
    """The same elements in another order, from the base pointer."""
    source = memref(b)
    rank = need(source.rank)
    base, offset, *numbers = metadata(b, source)
    order = b.permutation(rank)
    sizes, strides = ([numbers[start + axis] for axis in order] for start in (0, rank))
    type = opaque(source.type.but(dims=(None,) * rank))
    text = f"""memref.reinterpret_cast {base} to offset: [{offset}], sizes: [{listed(sizes)}],
        strides: [{listed(strides)}] : {base.type} to {type}"""
    shape = [source.shape[axis] for axis in order]
    viewed(b, text, source, lambda v, cells: cells.transpose(order), type, shape)


@rule(0.3)
def through_memory(b):
    """A memref that is stored, and loaded again after other statements."""
    source = memref(b)
    type = f"memref<{source.type}>"
    holder = b.value(Type(str(source.type), "holder"))
    b.emit(f"memref.alloca() : {type}", lambda v: [], [holder])
    b.visible.pop()
    b.emit(f"memref.store {source}, {holder}[] : {type}", lambda v: None)
    b.statements(b.between(0, 1))
    text = f"memref.load {holder}[] : {type} // {source}"
    viewed(b, text, source, lambda v, cells: cells, source.type, source.shape)


@rule(0.7, nests=True)
def beyond_view(b):
    """A function that gets the first row of a buffer, and reaches the others from its base."""
    whole = array(b, "memref", writable=True, rank=2)
    need(whole.type.strides is None and whole.data is None and all(whole.shape))
    row = sliced(b, whole, tile(b, whole.shape, 0, 0, 1, 1, drop=True))
    with b.block() as body:
        base, _, _, _ = metadata(b, row)
        shape, steps = list(whole.shape), [whole.shape[1], 1]
        type = Type(whole.element, "memref", whole.shape)
        text = f"""memref.reinterpret_cast {base} to offset: [0], sizes: {shape}, strides: {steps}
            : {base.type} to {type}"""

        def change(v, cells):
            return strided(np.arange(v[row].buffer.data.size), cells[0], shape, steps)

        again = viewed(b, text, row, change, type, shape)
        result = map_or_reduce(b, again)
        if b.chance(0.6):
            arrays.fill(b, again, convert(b, load(b, result), again.element))
        b.finish("func.return")
    b.emit("", lambda v: v.run(body), [], [body], "attributes {no_inline}")
