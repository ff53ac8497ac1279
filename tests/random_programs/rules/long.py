"""Work that gets a schedule of its own only at some size: transposes, scans and attention."""

import numpy as np

from ..memory import contents
from ..values import INDEX, Type, defined, require
from .arrays import any_kind, array, destination, load, store
from .control import iter_args, iterate
from .generics import map_or_reduce
from .named import transpose
from .registry import rule
from .scalars import accumulate, binary, convert, expression


@rule()
def tiled_transpose(b):
    shape = [b.choice((16, 17, 32, 33)), b.choice((16, 20, 33)), *[2] * b.chance(0.3)]
    made = transpose(b, array(b, any_kind(b), None, b.rng.sample(shape, len(shape))))
    if b.chance(0.5):
        map_or_reduce(b, made)


@rule(nests=True)
def scan(b):
    """The accumulator is carried, or read from the element before."""
    length, reloads = b.choice((1030, 1100, 2100)), b.chance(0.3)
    x = array(b, any_kind(b), b.choice(("i8", "i32", "i64", "f32", "f64")), [length])
    out = destination(b, "memref", x.element, [length], read=True)
    steps = range(int(reloads), length)
    limits = [b.known(n) for n in (steps.start, steps.stop, steps.step)]
    starts = [] if reloads else [b.known(b.between(-2, 2), x.element)]
    i, state = b.value(INDEX, span=steps), [b.like(start) for start in starts]
    with b.block(i, *state) as body:
        before = state[0] if state else load(b, out, [binary(b, "subi", i, b.constant(1))])
        term = load(b, x, [i])
        term = expression(b, x.element, [term]) if b.chance(0.3) else term
        after = accumulate(b, before, term, length)
        store(b, after if reloads or b.chance(0.7) else before, out, [i])
        b.finish("scf.yield", [after][: len(state)])
    text = "scf.for {} = {} to {} step {}".format(i, *limits)
    text += f" {iter_args(state, starts)} {body}"
    results = [b.like(start) for start in starts]
    b.emit(text, lambda v: iterate(v, body, range(*v[limits]), starts), results, [body])
    b.visible.append(out)


ATTENTION = """scf.execute_region -> {result} {{
  %at.zero = arith.constant 0.0 : f32
  %at.lowest = arith.constant 0xFF800000 : f32
  %at.wide = arith.constant 256.0 : f32
  %at.reach = arith.constant {reach} : index
  %at.rows = tensor.dim {q}, {first} : {q.type}
  %at.keys = tensor.dim {k}, {first} : {k.type}
  %at.blank = tensor.empty({score_sizes}) : {scores}
  %at.zeros = linalg.fill ins(%at.zero : f32) outs(%at.blank : {scores}) -> {scores}
  %at.dots = linalg.contract indexing_maps = [affine_map<(i, j, d) -> (i, d)>,
      affine_map<(i, j, d) -> (j, d)>, affine_map<(i, j, d) -> (i, j)>]
      ins({q}, {k} : {q.type}, {k.type}) outs(%at.zeros : {scores}) -> {scores}
  %at.scores = linalg.generic {{indexing_maps = [{each}, {each}], iterator_types = [{both}]}}
      ins(%at.dots : {scores}) outs(%at.blank : {scores}) {{
    ^bb0(%at.dot: f32, %at.old: f32):
    %at.i = linalg.index 0 : index
    %at.j = linalg.index 1 : index
    %at.long = arith.index_cast %at.j : index to i32
    %at.place = arith.sitofp %at.long : i32 to f32
    %at.spread = arith.mulf %at.dot, %at.wide : f32
    %at.unique = arith.addf %at.spread, %at.place : f32
    %at.sharp = arith.mulf %at.unique, %at.wide : f32
    %at.last = arith.addi %at.i, %at.reach : index
    %at.seen = arith.cmpi sle, %at.j, %at.last : index
    %at.score = arith.select %at.seen, %at.sharp, %at.lowest : f32
    linalg.yield %at.score : f32
  }} -> {scores}
  %at.shares = linalg.softmax dimension(1) ins(%at.scores : {scores})
      outs(%at.blank : {scores}) -> {scores}
  %at.weights = {rounding}
  %at.room = tensor.empty({result_sizes}) : {result}
  %at.start = linalg.fill ins(%at.zero : f32) outs(%at.room : {result}) -> {result}
  %at.sums = linalg.matmul ins(%at.weights, {v} : {weights}, {v.type})
      outs(%at.start : {result}) -> {result}
  scf.yield %at.sums : {result}
}}"""


@rule(0.7)
def attention(b):
    """Scores lie so far apart that one key has all the weight, which keeps the result exact."""
    rows, keys = b.choice((1, 5, 17, 66)), b.choice((3, 33, 66, 90))
    element, reach = b.choice(("f16", "f16", "bf16", "f32")), b.choice((0, 3, 100))
    depth, width = b.choice((16, 24)), b.choice((16, 19))

    def operand(length, channels):
        x = array(b, "tensor", b.choice((element, "i8")), [length, channels])
        x = convert(b, x, element)
        type = x.type.but(dims=(x.type.dims[0], channels))
        return b.op(f"tensor.cast {x} : {x.type} to {type}", lambda v: v[x], type, x.shape)

    q, k, values = operand(rows, depth), operand(keys, depth), operand(keys, width)
    scores = Type("f32", "tensor", (q.type.dims[0], k.type.dims[0]))
    result, weights = scores.but(dims=(q.type.dims[0], width)), scores.but(element=element)
    sizes = [n for n, d in zip(("%at.rows", "%at.keys"), scores.dims, strict=True) if d is None]
    name = "tensor.cast" if element == "f32" else "arith.truncf"
    text = ATTENTION.format(
        q=q,
        k=k,
        v=values,
        first=b.constant(0),
        reach=reach,
        scores=scores,
        result=result,
        weights=weights,
        rounding=f"{name} %at.shares : {scores} to {weights}",
        score_sizes=", ".join(sizes),
        result_sizes="%at.rows" * (result.dims[0] is None),
        each="affine_map<(i, j) -> (i, j)>",
        both='"parallel", "parallel"',
    )

    def run(v):
        left, right, chosen = (defined(contents(v[x])) for x in (q, k, values))
        require((len(left), len(right), len(chosen)) == (rows, keys, keys))
        require((abs(left) @ abs(right).T).max() < 1 << 15)
        i, j = np.indices((rows, keys))
        return chosen[np.where(j <= i + reach, left @ right.T * 256 + j, -np.inf).argmax(1)]

    made = b.op(text, run, result, (rows, width))
    if b.chance(0.3):
        map_or_reduce(b, made)
