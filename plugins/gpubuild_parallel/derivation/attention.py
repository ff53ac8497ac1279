"""The launches of an attention.

Few queries would leave the device idle. Then blocks share their keys, as in Flash-Decoding, and a
second kernel merges the parts in order.
"""

from __future__ import annotations

import math

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel import ATTENTION, Nest, StructuredOp, Work
from gpubuild.api.rewrite import Flag, Number, all_of, compute, copy_here, when
from gpubuild_parallel import buffers
from gpubuild_parallel.builders import Values, body_of, load, loop, store
from gpubuild_parallel.derivation.launcher import Launcher
from gpubuild_parallel.indices import negated
from gpubuild_parallel.mapping.attention.problem import Problem, read_problem

_FEW_ROWS, _MANY_KEYS = 16, 2048
_BLOCKS = 1024  # that keep a large GPU busy
_SPAN = 128  # keys, of which a part has a multiple


def launch_attention(launcher: Launcher, structured: StructuredOp) -> None:
    extents, nest = structured.extents(), structured.as_nest()
    problem = read_problem(nest, extents)
    is_split = problem is not None and _is_worth_splitting(problem, nest)
    if is_split is not True:
        with when(negated(is_split)):
            launcher.launch("attention", structured.op, [Work(extents, [])])
    if problem is not None and is_split is not False:
        with when(is_split):
            _launch_parts(launcher, problem, nest)
    nest.root.erase()


def _is_worth_splitting(problem: Problem, nest: Nest) -> Flag:
    rows, keys = problem.rows.size().known, problem.keys.size()
    if rows is None or rows > _FEW_ROWS:
        return False
    if keys.known is None and rewrite.is_inside(keys.value, nest.root):
        return False
    return all_of([problem.batch.size().below(_BLOCKS // 4), keys.compare("sge", _MANY_KEYS)])


def _launch_parts(launcher: Launcher, problem: Problem, nest: Nest) -> None:
    keys, ops, extents = problem.keys.size(), nest.ops, nest.extents
    span = keys.ceil_div(Number(_BLOCKS) // problem.batch.size().at_least(1) * _SPAN) * _SPAN
    count, place = keys.ceil_div(span), ops.index(problem.loop.keys)
    states = [buffers.allocate([count, *extents], ir.F32Type.get()) for _ in range(3)]

    with Nest.create([count, *extents]) as parts:
        first = span * parts.parallel[0]
        length = (keys - first).at_most(span).value
        mapping = dict(zip(nest.parallel, parts.parallel[1:], strict=True))
        own = copy_here(ops[: place + 1], mapping)[-1]
        own.operands[1], key = length, body_of(own).arguments[0]
        with rewrite.at_start(body_of(own)):
            shifted = compute("addi", first.value, key)
        key.replace_all_uses_except(shifted, shifted.owner.operation)
        for value, state in zip(own.results, states, strict=True):
            store(value, state, [*map(Number, parts.parallel)])
    ATTENTION.set(parts.root)
    launcher.nest(parts, "attention_parts")

    with Nest.create(extents) as total:

        def merge(part: Number, state: Values) -> Values:
            return _merged(state, [load(s, [part, *map(Number, total.parallel)]) for s in states])

        mapping = dict(zip(nest.parallel, total.parallel, strict=True))
        copy_here(ops[:place], mapping)
        empty = [rewrite.constant(number, ir.F32Type.get()) for number in (-math.inf, 0, 0)]
        merged = loop(Number(0), count, Number(1), empty, merge)
        mapping.update(zip(problem.loop.keys.results, merged, strict=True))
        copy_here(ops[place + 1 :], mapping)
    launcher.nest(total, "attention_total")
    for state in states:
        buffers.free(state)


def _merged(one: Values, other: Values) -> Values:
    """Of two states of an online softmax."""
    top = compute("maxnumf", one[0], other[0])
    shift = rewrite.select(rewrite.compare("oeq", top, -math.inf), 0, top)
    first, second = (compute("math.exp", compute("subf", x[0], shift)) for x in (one, other))
    pairs = zip(one[1:], other[1:], strict=True)
    return [top, *(compute("math.fma", x, first, compute("mulf", y, second)) for x, y in pairs)]
