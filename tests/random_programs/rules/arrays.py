"""What tensors and memrefs have in common: finding one, slices, casts, and single elements."""

import numpy as np

from ..builder import need
from ..memory import View, within
from ..values import DTYPES, INDEX, POISON, Type, defined, listed, product, require, static, typed
from .indices import random_slice, subscripts
from .scalars import scalar


def any_kind(b):
    """That of a late array, so that ops form chains."""
    late = [value.kind for value in (*b.leaves, *b.visible) if value.kind in ("tensor", "memref")]
    return late[-1] if late and b.chance(0.85) else b.choice(("tensor", "memref"))


def array(b, kind, element=None, shape=None, writable=False, rank=None):
    """A tensor or memref that is in scope, a slice of one, or a new one."""
    found = b.pick(kind, element, shape, writable, lambda x: rank in (None, x.rank))
    if found and b.chance(0.8):
        return found
    if shape is not None and b.chance(0.5):

        def holds(x):
            ends = zip(reversed(x.shape), reversed(shape), strict=False)
            return x.rank == len(shape) and all(whole >= max(part, 1) for whole, part in ends)

        if larger := b.pick(kind, element, None, writable, holds):
            return sliced(b, larger, random_slice(b, larger.shape, shape))
    element, shape = element or b.element(), b.shape(rank) if shape is None else b.bounded(shape)
    if kind == "tensor":
        return b.tensor_leaf(element, shape)
    if element in DTYPES and not (writable and b.parallel) and b.chance(0.8):
        return b.memref_leaf(element, shape)
    return fill(b, uninitialized(b, kind, element, shape))


def size_of(b, size):
    """An index that is `size`, often taken from an array."""
    source = b.pick(any_kind(b), where=lambda x: size in x.shape)
    if not source or b.chance(0.4):
        return b.known(size)
    return dim(b, source, source.shape.index(size))


def dim(b, source, axis):
    dialect = "memref" if source.kind == "memref" else "tensor"
    text = f"{dialect}.dim {source}, {b.constant(axis)} : {source.type}"
    return b.op(text, lambda v: v[source].shape[axis], INDEX)


def uninitialized(b, kind, element, shape, dims=None):
    dims = b.dims(shape) if dims is None else dims
    sizes = [size_of(b, n) if d is None else n for n, d in zip(shape, dims, strict=True)]
    type = Type(element, kind, tuple(dims))
    operands = f"({listed(size for size in sizes if static(size) is None)}) : {type}"
    if kind == "tensor":
        name = "tensor.empty" if b.chance(0.9) else "bufferization.alloc_tensor"
        return b.op(name + operands, lambda v: np.full(v[sizes], POISON), type, shape)
    on_stack = None not in dims and product(shape) <= 64 and b.chance(0.3)

    def run(v):
        view = v.memory.allocate(v[sizes])
        v.stack += [view] * on_stack
        return view

    name = "memref.alloca" if on_stack else "memref.alloc"
    return b.op(name + operands, run, type, shape, owner=b.parallel)


def destination(b, kind, element, shape, read=False):
    """For an op's `outs`. If the op does not `read` it, it may be uninitialized."""
    if b.chance(0.4 if kind == "tensor" else 0.65):
        return array(b, kind, element, shape, writable=True)
    fresh = uninitialized(b, kind, element, b.bounded(shape))
    return fill(b, fresh, b.constant(0, element) if b.chance(0.6) else None) if read else fresh


def require_apart(v, source, out, in_step, in_order=False):
    """MLIR leaves it open what a linalg op reads of an input that overlaps its output.

    gpubuild gives it the input as it was, but only outside the loops that may become kernels, and
    not in a body that uses memory and reduces or calls, which may have to run `in_order`.
    """
    if isinstance(v[source], View) and (in_order or v.memory.loops or v.affine_loops):
        same = in_step and not in_order and np.array_equal(v[source].cells, v[out].cells)
        require(same or not v[source].overlaps(v[out]))


def update(b, head, ins, out, compute, tail=None, in_step=False):
    """A named linalg op that gives `out` what `compute` returns. Returns the array that has it."""
    text = f"linalg.{head} ins({typed(ins)}) outs({typed([out])}) {tail or ''}"
    if out.kind != "memref":
        return b.op(text + f"-> {out.type}" * (tail is None), compute, out.type, out.shape)

    def run(v):
        for source in ins:
            require_apart(v, source, out, in_step)
        data = compute(v)
        require(data.shape == v[out].shape and not v[out].overlaps_itself)
        v[out].write(data)

    b.emit(text, run)
    b.visible.append(out)
    return out


def fill(b, out, x=None):
    x = x or scalar(b, out.element)
    return update(b, "fill", [x], out, lambda v: np.full(v[out].shape, v[x]))


def viewed(b, text, source, change, type, shape):
    """An op that rearranges a tensor or a memref as `change(v, elements)` does a NumPy array."""

    def run(v):
        if isinstance(v[source], View):
            return v[source].through(lambda cells: change(v, cells))
        return np.asarray(change(v, v[source]))

    return b.op(text, run, type, shape, owner=source.owner)


def sliced(b, source, part):
    type = source.type.but(dims=part.dims)
    name = "tensor.extract_slice"
    need(0 not in source.type.dims)  # the verifier allows no offset into that
    if source.kind == "memref":
        name, steps = "memref.subview", source.type.steps
        terms = [product([static(x), step]) for x, step in zip(part.offsets, steps, strict=True)]
        terms.append(source.type.offset)
        strides = (product([static(x), step]) for x, step in zip(part.strides, steps, strict=True))
        type = type.but(strides=part.kept(strides), offset=None if None in terms else sum(terms))
    text = f"{name} {source}{part} : {source.type} to {type}"
    return viewed(b, text, source, part.of, type, part.shape)


def cast(b, source, type):
    if source.type == type:
        return source
    text = f"{source.kind}.cast {source} : {source.type} to {type}"
    return viewed(b, text, source, lambda v, elements: elements, type, source.shape)


def with_dims(b, source, dims):
    return cast(b, source, source.type.but(dims=tuple(dims)))


def opaque(type):
    """A memref type that says nothing of the layout."""
    return type.but(strides=(None,) * len(type.dims), offset=None)


def load(b, source, at=None):
    at = subscripts(b, source.shape) if at is None else at
    name = "memref.load" if source.kind == "memref" else "tensor.extract"
    text = f"{name} {source}[{listed(at)}] : {source.type}"
    return b.op(text, lambda v: element_at(v[source], v[at]), Type(source.element))


def element_at(data, at):
    at = within(data.shape, at)
    return defined(int(data.read(at) if isinstance(data, View) else data[at]))


def store(b, x, target, at=None):
    """Returns the array that has it."""
    at = subscripts(b, target.shape) if at is None else at
    place = f"{target}[{listed(at)}] : {target.type}"
    if target.kind == "memref":
        text = f"memref.store {x}, {place}"
        b.emit(text, lambda v: v[target].write(v[x], within(v[target].shape, v[at])))
        return target

    def run(v):
        result = np.array(v[target])
        result[within(result.shape, v[at])] = v[x]
        return result

    return b.op(f"tensor.insert {x} into {place}", run, target.type, target.shape)


def groups_of(b, rank):
    """A random reassociation."""
    groups = []
    for axis in range(rank):
        if groups and b.chance(0.6):
            groups[-1].append(axis)
        else:
            groups.append([axis])
    return groups


def reshaped(data, shape):
    require(data.size == product(shape))
    return data.reshape(shape)


def collapse(b, source, groups=None):
    groups, type = groups or groups_of(b, source.rank), source.type
    need(len(groups) < source.rank and type.strides is None)

    def joined(sizes):
        parts = ([sizes[axis] for axis in group] for group in groups)
        return tuple(None if None in part else product(part) for part in parts)

    type = type.but(dims=joined(type.dims))
    dialect = "memref" if source.kind == "memref" else "tensor"
    text = f"{dialect}.collapse_shape {source} {groups} : {source.type} into {type}"

    def change(v, elements):
        return elements.reshape(joined(elements.shape))

    return viewed(b, text, source, change, type, joined(source.shape))


def expand(b, source):
    need(0 < source.rank < 4)
    axis, type = b.between(0, source.rank - 1), source.type
    size = source.shape[axis]
    inner = b.choice([n for n in range(1, 9) if size % n == 0])
    pair = [size // inner, inner]

    def spliced(items, two):
        return (*items[:axis], *two, *items[axis + 1 :])

    dynamic = b.choice([(0,), (1,), (0, 1)]) if type.dims[axis] is None else ()
    two = [b.known(n) if k in dynamic else n for k, n in enumerate(pair)]
    sizes = spliced([dim(b, source, k) if n is None else n for k, n in enumerate(type.dims)], two)
    if (type.strides, type.offset) == ((1,), 0):  # MLIR takes that for no layout
        type = type.but(strides=None)
    if type.strides is not None:
        step = type.strides[axis]
        type = type.but(strides=spliced(type.strides, [product([step, static(two[1])]), step]))
    type = type.but(dims=tuple(map(static, sizes)))
    groups = [[k + (k > axis)] + [k + 1] * (k == axis) for k in range(source.rank)]
    dialect = "memref" if source.kind == "memref" else "tensor"
    text = f"""{dialect}.expand_shape {source} {groups} output_shape [{listed(sizes)}]
        : {source.type} into {type}"""
    shape = spliced(source.shape, pair)
    return viewed(b, text, source, lambda v, elements: reshaped(elements, v[sizes]), type, shape)
