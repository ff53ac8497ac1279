"""Ops of the `tensor` dialect, and arithmetic on whole tensors."""

import math

import numpy as np

from ..builder import need
from ..values import INDEX, Type, listed, require, static, types
from . import arrays
from .arrays import array, cast, load, sliced, store, with_dims
from .indices import random_slice, subscripts
from .registry import rule
from .scalars import combine, convert, expression, scalar, unary


def tensor(b, element=None, shape=None):
    return array(b, "tensor", element, shape)


@rule(2, cheap=True)
def extract(b):
    load(b, tensor(b))


@rule(2, cheap=True)
def insert(b):
    target = tensor(b)
    changed = store(b, expression(b, target.element), target)
    if b.parallel:
        load(b, changed)


@rule(2)
def extract_slice(b):
    source = tensor(b)
    sliced(b, source, random_slice(b, need(source.shape)))


def inserted(v, source, target, part):
    result = target.copy()
    window = part.of(v, result)
    require(window.shape == source.shape)
    window[...] = source
    return result


@rule(2)
def insert_slice(b, target=None):
    target = target or tensor(b)
    part = random_slice(b, need(target.shape))
    if b.chance(0.5):
        source = with_dims(b, tensor(b, target.element, part.shape), part.dims)
    else:
        source = elementwise(b, sliced(b, target, part))
    text = f"tensor.insert_slice {source} into {target}{part} : {source.type} into {target.type}"
    return b.op(text, lambda v: inserted(v, v[source], v[target], part), target.type, target.shape)


@rule(3)
def elementwise(b, x=None):
    x = x or tensor(b)
    if b.chance(0.2):
        return unary(b, x)
    return combine(b, x, cast(b, tensor(b, x.element, x.shape), x.type))


@rule(0.5)
def conversion(b):
    convert(b, tensor(b), b.element())


@rule(2)
def reshape(b):
    b.choice((arrays.collapse, arrays.expand))(b, tensor(b))


@rule(0.7)
def resize(b):
    source = tensor(b)
    with_dims(b, source, [b.choice((None, size)) for size in source.shape])


@rule()
def pad(b, source=None, x=None, amounts=None):
    source = source or tensor(b)
    x, widths = x or scalar(b, source.element), (0, 0, 1, 2)
    amounts = amounts or [[b.choice(widths) for _ in need(source.shape)] for _ in range(2)]
    low, high = ([b.mixed(n) for n in side] for side in amounts)
    parts = zip(source.type.dims, map(static, low), map(static, high), strict=True)
    type = source.type.but(dims=tuple(None if None in part else sum(part) for part in parts))
    with b.block(*(b.value(INDEX) for _ in source.shape)) as body:
        b.finish("tensor.yield", [x])
    text = f"""tensor.pad {source} low[{listed(low)}] high[{listed(high)}]
        {body.label} {body} : {source.type} to {type}"""

    def run(v):
        return np.pad(v[source], list(zip(v[low], v[high], strict=True)), constant_values=v[x])

    shape = b.bounded(list(map(sum, zip(source.shape, *amounts, strict=True))))
    return b.emit(text, run, [b.value(type, shape)], [body])[0]


@rule()
def concat(b):
    first = tensor(b)
    axis = b.between(0, need(first.rank) - 1)

    def along(size, others):
        return tuple(size if n == axis else other for n, other in enumerate(others))

    parts = [first, *(tensor(b, first.element, along(b.size(), first.shape)) for _ in "ab")]
    parts = b.rng.sample(parts, b.between(2, 3))
    shape = b.bounded(along(sum(part.shape[axis] for part in parts), first.shape))
    type = first.type.but(dims=b.dims(shape))

    def run(v):
        require(len({along(0, part.shape) for part in v[parts]}) == 1)
        return np.concatenate(v[parts], axis)

    b.op(
        f"tensor.concat dim({axis}) {listed(parts)} : ({types(parts)}) -> {type}", run, type, shape
    )


@rule()
def generate(b):
    element, shape = b.element(), b.shape(b.between(1, 2))
    sizes = [b.mixed(size) for size in shape]
    counters = [b.value(INDEX, span=range(size)) for size in shape]
    with b.block(*counters, parallel=True) as body:
        source = tensor(b)
        x = load(b, source, subscripts(b, source.shape, counters))
        b.finish("tensor.yield", [expression(b, element, [x, b.choice(counters)])])
    type = Type(element, "tensor", tuple(map(static, sizes)))
    dynamic = listed(size for size in sizes if static(size) is None)

    def run(v):
        return np.array([v.run(body, *at) for at in np.ndindex(shape)], np.int64).reshape(shape)

    text = f"tensor.generate {dynamic}\n{body.label} {body} : {type}"
    b.emit(text, run, [b.value(type, shape)], [body])


@rule(0.5)
def from_elements(b):
    element, size = b.element(), need(min(b.size(), 4))
    items, type = [scalar(b, element) for _ in range(size)], Type(element, "tensor", (size,))
    b.op(
        f"tensor.from_elements {listed(items)} : {type}", lambda v: np.array(v[items]), type, [size]
    )


@rule(0.5)
def reshape_by_sizes(b):
    source = tensor(b)
    shape = b.choice((source.shape[::-1] or (1,), (math.prod(source.shape),)))
    sizes, listing = [b.known(size) for size in shape], Type("index", "tensor", (len(shape),))
    text = f"tensor.from_elements {listed(sizes)} : {listing}"
    extent = b.op(text, lambda v: np.array(v[sizes]), listing, [len(shape)])
    b.visible.pop()
    type = source.type.but(dims=b.dims(shape))
    text = f"tensor.reshape {source}({extent}) : ({source.type}, {listing}) -> {type}"
    b.op(text, lambda v: arrays.reshaped(v[source], v[extent].tolist()), type, shape)
