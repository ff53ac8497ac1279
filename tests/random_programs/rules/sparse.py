"""Sparse tensors, in ops whose results do not depend on which zeros are stored."""

import math

import numpy as np

from ..builder import need
from ..values import Type, defined, listed, require
from .arrays import array, destination, update
from .generics import Operand, extent, generic
from .named import CONTRACTIONS, contracted, values
from .registry import rule
from .scalars import arith_name, binary, reduce_step

ELEMENTS = ("i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64")


def encoding(b, shape):
    """Any levels in any order, with coordinate lists and blocks among them."""
    rank = len(shape)
    order = b.permutation(rank) if b.chance(0.35) else range(rank)
    names = [f"d{axis}" for axis in order]
    formats = [b.choice(("dense", "compressed", "compressed")) for _ in shape]
    if rank > 1 and b.chance(0.2):
        soa = b.choice(([], ["soa"]))
        formats = ["compressed(nonunique)"]
        formats += [f"singleton({listed(['nonunique', *soa])})"] * (rank - 2)
        formats += ["singleton(soa)" if soa else "singleton"]
    elif rank == 2 and all(size and size % 2 == 0 for size in shape) and b.chance(0.25):
        names = [f"{name} {part} 2" for part in ("floordiv", "mod") for name in names]
        formats = ["dense", "compressed", "dense", "dense"]
    elif rank == 2 and b.chance(0.4):
        formats = ["dense", "compressed"]
    levels = listed(f"{name} : {format}" for name, format in zip(names, formats, strict=True))
    widths = b.choice(("", "", ", posWidth = 32, crdWidth = 32", ", posWidth = 16, crdWidth = 16"))
    return f"map = ({listed(f'd{axis}' for axis in range(rank))}) -> ({levels}){widths}"


def converted(b, x, type):
    text = f"sparse_tensor.convert {x} : {x.type} to {type}"
    return b.op(text, lambda v: defined(v[x]), type, x.shape)


def to_dense(b, x):
    return converted(b, x, x.type.but(kind="tensor", encoding=""))


def sparse_type(b, element, shape, dims):
    need(element in ELEMENTS and shape and 0 not in dims)  # MLIR has no such type
    return Type(element, "sparse", tuple(dims), encoding=encoding(b, shape))


def to_sparse(b, x):
    return converted(b, x, sparse_type(b, x.element, x.shape, x.type.dims))


def sparse(b, element=None, shape=None, rank=None):
    found = b.pick("sparse", element, shape, where=lambda x: rank in (None, x.rank))
    return (
        found
        if found and b.chance(0.8)
        else to_sparse(b, array(b, "tensor", element, shape, rank=rank))
    )


def either(b, element, shape):
    return (
        sparse(b, element, shape) if shape and b.chance(0.4) else array(b, "tensor", element, shape)
    )


def output(b, element, shape, chance):
    """A dense one, or else an empty sparse one, which holds zeros."""
    if not shape or not b.chance(chance):
        return destination(b, "tensor", element, shape, read=True)
    dims = b.dims(shape)
    type = sparse_type(b, element, shape, dims)
    sizes = listed(b.known(size) for size, dim in zip(shape, dims, strict=True) if dim is None)
    return b.op(f"tensor.empty({sizes}) : {type}", lambda v: np.zeros(shape, np.int64), type, shape)


@rule()
def conversion(b):
    b.choice((to_dense, to_sparse))(b, sparse(b))


@rule(1.5)
def product(b):
    name = b.choice(("matmul", "matmul", "matvec", "vecmat", "dot"))
    left, right, result = CONTRACTIONS[name].replace("->", ",").split(",")
    sizes = {letter: b.size() for letter in "mnk"}
    x = sparse(b, rank=len(left)) if b.chance(0.75) else array(b, "tensor", rank=len(left))
    sizes |= dict(zip(left, x.shape, strict=True))
    y = (either if x.kind == "sparse" else sparse)(b, x.element, [sizes[n] for n in right])
    out = output(b, x.element, [sizes[n] for n in result], 0.5 * (x.kind == y.kind))

    def compute(v):
        return contracted(CONTRACTIONS[name], *values(v, x, y, out), x.element)

    update(b, name, [x, y], out, compute)


@rule(2)
def sum_of_products(b):
    x = sparse(b)
    element, sizes, loops = x.element, x.shape, list(range(x.rank))
    ins = [Operand(x, loops)]
    for _ in range(b.choice((0, 1, 1, 2))):
        axes = b.choice((loops, loops, b.permutation(x.rank), [b.choice(loops)]))
        ins.append(Operand(either(b, element, extent(axes, sizes)), axes))
    reduced = [loop for loop in loops if b.chance(0.6)] if b.chance(0.5) else []
    kept = [
        loop for loop in (loops if b.chance(0.8) else b.permutation(x.rank)) if loop not in reduced
    ]
    out = output(b, element, extent(kept, sizes), 0.4)

    def body(inputs, outputs, index):
        term = inputs[0]
        for other in inputs[1:] or [b.known(b.between(2, 3), element)]:
            names = ("mul", "mul", "add", "sub") if inputs[1:] else ("mul",)
            term = binary(b, arith_name(b.choice(names), element), term, other)
        if not reduced and (out.kind == "sparse" or b.chance(0.6)):
            return [term]
        terms = math.prod(sizes[loop] for loop in reduced)
        return [reduce_step(b, arith_name("add", element), outputs[0], term, terms)]

    generic(b, sizes, reduced, ins, [Operand(out, kept)], body)


@rule(0.5)
def concatenate(b):
    x = sparse(b, rank=b.between(1, 2))
    y, axis = either(b, x.element, x.shape), b.between(0, x.rank - 1)
    need(None not in x.type.dims + y.type.dims)
    shape = b.bounded([size * (1 + (n == axis)) for n, size in enumerate(x.shape)])
    type = sparse_type(b, x.element, shape, shape)
    text = f"""sparse_tensor.concatenate {x}, {y} {{dimension = {axis} : index}}
        : {x.type}, {y.type} to {type}"""

    def run(v):
        require(v[x].shape == v[y].shape)
        return defined(np.concatenate(v[[x, y]], axis))

    b.op(text, run, type, shape)
