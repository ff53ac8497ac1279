"""`linalg.generic`: maps, reductions, windows, gathers, and chains of them along rows."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from ..builder import need
from ..memory import View, contents
from ..values import INDEX, Type, defined, listed, require, typed, types
from .arrays import any_kind, array, destination, load, require_apart
from .bodies import digest
from .indices import subscripts
from .registry import rule
from .scalars import accumulate, compare, convert, expression, select


@dataclass
class Operand:
    value: object
    axes: list
    """For each dimension, the loop that indexes it, or a tuple of loops whose sum does."""

    def loops(self):
        return [axis if isinstance(axis, tuple) else (axis,) for axis in self.axes]

    def map(self, rank):
        results = (" + ".join(f"d{n}" for n in loops) or "0" for loops in self.loops())
        return f"affine_map<({listed(f'd{n}' for n in range(rank))}) -> ({listed(results)})>"

    def positions(self, sizes):
        """For each point, in order, its place in the flattened array."""
        grid, places = np.indices(sizes), np.zeros(sizes, np.int64)
        for loops, size in zip(self.loops(), self.extent(sizes), strict=True):
            places = places * size + sum(grid[n] for n in loops)
        return np.ravel(places)

    def extent(self, sizes):
        return extent(self.axes, sizes)


def extent(axes, sizes):
    return tuple(
        sum(sizes[n] - 1 for n in axis) + 1 if isinstance(axis, tuple) else sizes[axis]
        for axis in axes
    )


def generic(b, sizes, reduced, ins, outs, make_body):
    """`make_body(inputs, outputs, index)` returns what to yield. Returns the arrays written."""
    rank, operands = len(sizes), [*ins, *outs]
    arguments = [b.value(Type(operand.value.element)) for operand in operands]
    with b.block(*arguments, parallel=True) as body:

        def index(loop):
            text = f"linalg.index {loop} : index"
            return b.op(text, lambda v: v.known[body][loop], INDEX, span=range(sizes[loop]))

        # What an output holds is not for random statements to read: it may be uninitialized.
        del b.visible[len(b.visible) - len(outs) :]
        b.finish("linalg.yield", make_body(arguments[: len(ins)], arguments[len(ins) :], index))
    used = {name for op in b.program.walk(body) for name in op.names}
    ops = list(b.program.walk(body))
    in_order = any("memref<" in op.text for op in ops) and any(reduced or op.callee for op in ops)
    reads = [argument.name in used for argument in arguments[len(ins) :]]

    def run(v):
        actual = list(sizes)
        for operand in operands:
            for axis, size in zip(operand.axes, v[operand.value].shape, strict=True):
                if isinstance(axis, int):
                    actual[axis] = size
        require(all(x.extent(actual) == v[x.value].shape for x in operands))
        for source, out in itertools.product(ins, outs):
            require_apart(v, source.value, out.value, source.axes == out.axes, in_order)
        columns = [defined(contents(v[x.value]).ravel()[x.positions(actual)]).tolist() for x in ins]
        views = [v[x.value] for x in outs]
        views = [x if isinstance(x, View) else v.memory.allocate(x.shape, x) for x in views]
        flat = [view.through(np.ravel) for view in views]
        targets = list(zip(flat, (x.positions(actual) for x in outs), reads, strict=True))
        require(len(views) == 1 or not views[0].overlaps(views[1]))
        with v.memory.parallel() as iterations:
            for n, point in enumerate(np.ndindex(*actual)):
                iterations.current = [i for loop, i in enumerate(point) if loop not in reduced]
                v.known[body] = point
                old = [defined(int(view.read(at[n]))) if r else 0 for view, at, r in targets]
                new = v.run(body, *(column[n] for column in columns), *old)
                for (view, at, _), number in zip(targets, new, strict=True):
                    view.write(number, at[n])
        return [view.read() for view in views] if results else []

    written = [x.value for x in outs]
    results = [b.like(x) for x in written if x.kind != "memref"]
    kinds = listed('"reduction"' if loop in reduced else '"parallel"' for loop in range(rank))
    inputs = f"ins({typed([x.value for x in ins])})" if ins else ""
    text = f"""linalg.generic {{indexing_maps = [{listed(x.map(rank) for x in operands)}],
        iterator_types = [{kinds}]}} {inputs} outs({typed(written)})
        {body.label} {body}{f" -> ({types(results)})" if results else ""}"""
    b.emit(text, run, results, [body])
    b.visible += [] if results else written
    return results or written


def iteration_space(b, anchor):
    """Sizes of loops, and how they index the anchor."""
    axes = list(range(anchor.rank)) if b.chance(0.7) else b.permutation(anchor.rank)
    return [anchor.shape[axes.index(loop)] for loop in range(anchor.rank)], axes


def some_input(b, kind, sizes):
    loops = list(range(len(sizes))) if b.chance(0.7) else b.permutation(len(sizes))
    axes = loops if b.chance(0.6) else [loop for loop in loops if b.chance(0.5)]
    if len(axes) > 1 and all(sizes) and b.chance(0.1):
        axes = [tuple(axes[:2]), *axes[2:]]
    elif len(axes) < 3 and b.chance(0.05):
        axes = [(), *axes]
    return Operand(array(b, kind, None, extent(axes, sizes)), axes)


def body_value(b, element, inputs, index, rank):
    """Of the inputs, and perhaps of the position and of values from outside."""
    inputs, counters = list(inputs), []
    if rank and b.chance(0.35):
        counters = [index(loop) for loop in range(rank)]
    if b.chance(0.25):
        table = array(b, b.choice(("tensor", "memref")) if b.chance(0.3) else any_kind(b))
        inputs.append(load(b, table, subscripts(b, table.shape, counters)))
    inputs += digest(b, b.chance(0.25), cheap=True)
    return expression(b, element, inputs + counters[:1] * b.chance(0.5))


@rule(6)
def map_or_reduce(b, anchor=None):
    anchor = anchor or array(b, any_kind(b))
    kind, (sizes, axes) = anchor.kind, iteration_space(b, anchor)
    if len(sizes) < 3 and b.chance(0.2):
        sizes.append(b.size())
    reduced = [loop for loop in axes if b.chance(0.6)] if b.chance(0.4) else []
    ins = [Operand(anchor, axes)]
    ins += [some_input(b, kind, b.bounded(sizes)) for _ in range(b.choice((0, 0, 1, 1, 2)))]
    outs, reads = [], bool(reduced) or b.chance(0.2)
    for _ in range(b.choice((1, 1, 1, 1, 1, 2))):
        order = range(len(sizes)) if b.chance(0.8) else b.permutation(len(sizes))
        kept = [loop for loop in order if loop not in reduced]
        element = anchor.element if b.chance(0.8) else b.element()
        outs.append(Operand(destination(b, kind, element, extent(kept, sizes), reads), kept))

    def body(inputs, outputs, index):
        yields = []
        for old in outputs:
            x = body_value(b, old.element, inputs, index, len(sizes))
            terms = math.prod(sizes[loop] for loop in reduced)
            yields.append(accumulate(b, old, x, terms) if reads else x)
        return yields

    return generic(b, b.bounded(sizes), reduced, ins, outs, body)[0]


@rule()
def from_positions(b):
    """With no inputs."""
    out = destination(b, any_kind(b), b.element(), b.shape())

    def body(inputs, outputs, index):
        return [body_value(b, out.element, map(index, range(out.rank)), index, out.rank)]

    generic(b, out.shape, [], [], [Operand(out, list(range(out.rank)))], body)


@rule(0.7)
def argmax(b):
    source = array(b, any_kind(b))
    loops, axis = list(range(source.rank)), b.between(0, need(source.rank) - 1)
    kept = [loop for loop in loops if loop != axis]
    outs = [
        Operand(destination(b, source.kind, element, extent(kept, source.shape), True), kept)
        for element in (source.element, "i32")
    ]

    def body(inputs, outputs, index):
        position = convert(b, index(axis), "i32")
        wins = compare(b, inputs[0], outputs[0], b.choice(("lt", "le", "gt", "ge")))
        return [select(b, wins, inputs[0], outputs[0]), select(b, wins, position, outputs[1])]

    generic(b, source.shape, [axis], [Operand(source, loops)], outs, body)


@rule(2)
def rows(b):
    """Reductions along the last dimension whose results are used along it, as in softmax."""
    x = array(b, any_kind(b), rank=b.choice((1, 2, 2, 2, 3)))
    sizes, loops, kind, element = x.shape, list(range(x.rank)), x.kind, x.element

    def reduce(inputs, outputs, index):
        term = inputs[0] if b.chance(0.6) else body_value(b, element, inputs, index, x.rank)
        return [accumulate(b, outputs[0], term, sizes[-1])]

    def apply(inputs, outputs, index):
        return [body_value(b, element, inputs, index, x.rank)]

    for _ in range(b.choice((1, 1, 2))):
        out = Operand(destination(b, kind, element, sizes[:-1], True), loops[:-1])
        (total,) = generic(b, sizes, loops[-1:], [Operand(x, loops)], [out], reduce)
        b.statements(b.chance(0.15))
        ins = [Operand(x, loops), Operand(total, loops[:-1])]
        (x,) = generic(
            b, sizes, [], ins, [Operand(destination(b, kind, element, sizes), loops)], apply
        )
