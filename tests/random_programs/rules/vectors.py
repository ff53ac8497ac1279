"""Vectors that are read from arrays, computed with, and written back."""

import functools

import numpy as np

from ..builder import need
from ..memory import View
from ..values import PRECISION, Type, defined, listed, require
from .arrays import any_kind, array
from .indices import subscript
from .registry import rule
from .scalars import combine, meaning, scalar, summable, unary

REDUCTIONS = {"addi": "add", "addf": "add", "maxsi": "maxsi", "maximumf": "maximumf", "xori": "xor"}


class Access:
    """Some elements along one axis of an array. A transfer may run past its end."""

    def __init__(self, b, target, width):
        self.target, self.width, last = target, width, need(target.rank) - 1
        self.plain = target.kind == "memref" and target.type.steps[-1] == 1 and b.chance(0.4)
        self.axis = last if self.plain or b.chance(0.8) else b.between(0, last)
        self.inside = self.plain or (width <= target.shape[self.axis] and b.chance(0.6))
        available = [
            n - (width - 1) * (self.inside and k == self.axis) for k, n in enumerate(target.shape)
        ]
        self.at = [subscript(b, max(size, 0)) for size in available]
        self.type = Type(target.element, "vector", (width,))
        need(target.element not in ("i1", "i4"))  # vectors of those are packed, and memrefs are not

    def __str__(self):
        return f"{self.target}[{listed(self.at)}]"

    @property
    def attributes(self):
        dims = listed(f"d{axis}" for axis in range(self.target.rank))
        return f"""{{in_bounds = [{str(self.inside).lower()}],
            permutation_map = affine_map<({dims}) -> (d{self.axis})>}}"""

    def window(self, v):
        at, shape = v[self.at], v[self.target].shape
        require(all(0 <= index < size for index, size in zip(at, shape, strict=True)))
        end = at[self.axis] + self.width
        require(not self.inside or end <= shape[self.axis])
        at[self.axis] = slice(at[self.axis], min(end, shape[self.axis]))
        return tuple(at)


def read(b, source, width):
    access, padding = Access(b, source, width), scalar(b, source.element)

    def run(v):
        at, data = access.window(v), v[source]
        found = defined(data.read(at) if isinstance(data, View) else data[at])
        return np.concatenate([found, np.full(width - found.size, v[padding])])

    head = f"vector.transfer_read {access}, {padding} {access.attributes}"
    head = f"vector.load {access}" if access.plain else head
    return b.op(f"{head} : {source.type}, {access.type}", run, access.type, [width])


def write(b, x, target):
    access = Access(b, target, x.shape[0])

    def run(v):
        at, data = access.window(v), v[target]
        kept = v[x][: at[access.axis].stop - at[access.axis].start]
        if isinstance(data, View):
            require(not data.through(lambda cells: cells[at]).overlaps_itself)
            return data.write(kept, at)
        data = data.copy()
        data[at] = kept
        return data

    text = f"vector.transfer_write {x}, {access} {access.attributes} : {x.type}, {target.type}"
    text = f"vector.store {x}, {access} : {target.type}, {x.type}" if access.plain else text
    b.emit(text, run, [b.like(target)] if target.kind == "tensor" else [])


def vector(b):
    x = b.pick("vector") if b.chance(0.3) else None
    x = x or read(b, array(b, any_kind(b)), b.choice((1, 2, 3, 4, 4, 8)))
    if b.chance(0.4):
        return combine(b, x, read(b, array(b, any_kind(b), x.element), x.shape[0]))
    return unary(b, x) if b.chance(0.3) else x


@rule(4, cheap=True)
def transfer(b):
    x = vector(b)
    write(b, x, array(b, any_kind(b), x.element, writable=True))


@rule(2, cheap=True)
def reduction(b):
    x = vector(b)
    name = b.choice([name for name in REDUCTIONS if (name[-1] == "f") == (x.element in PRECISION)])

    def run(v):
        terms = (summable(number, x.element, x.shape[0]) for number in v[x].tolist())
        return functools.reduce(meaning(name, x.element), terms)

    text = f"vector.reduction <{REDUCTIONS[name]}>, {x} : {x.type} into {x.element}"
    b.op(text, run, Type(x.element))
