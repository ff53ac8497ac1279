"""Named linalg ops."""

import functools
import re

import numpy as np

from ..builder import need
from ..memory import contents
from ..values import PRECISION, defined, fit, listed, require, typed
from .arrays import (
    any_kind,
    array,
    collapse,
    destination,
    expand,
    fill,
    uninitialized,
    update,
    with_dims,
)
from .generics import map_or_reduce
from .registry import rule
from .scalars import arith_name, combiner, convert, meaning, pointwise, summable
from .tensors import pad

CONTRACTIONS = {
    "matmul": "mk,kn->mn",
    "batch_matmul": "bmk,bkn->bmn",
    "batch_reduce_matmul": "bmk,bkn->mn",
    "matvec": "mk,k->m",
    "vecmat": "k,kn->n",
    "dot": "k,k->",
}
WIDER = {"i8": "i32", "i16": "i32", "f16": "f32", "bf16": "f32"}


def values(v, *arrays):
    return [defined(contents(v[x])) for x in arrays]


def contracted(formula, x, y, start, element):
    """`start` plus the einsum of `x` and `y`."""
    sizes = {}
    for letters, data in zip(formula.replace("->", ",").split(","), (x, y, start), strict=True):
        for letter, size in zip(letters, data.shape, strict=True):
            require(sizes.setdefault(letter, size) == size)
    if element in PRECISION and start.size:
        bound = np.einsum(formula, abs(x).astype(float), abs(y).astype(float)) + abs(start)
        fit(np.max(bound), element)
    with np.errstate(over="ignore"):
        total = np.asarray(np.einsum(formula, x, y) + start)
    return pointwise(lambda number: fit(number, element), total)


@rule(3)
def contraction(b):
    name = b.choice(("matmul",) * 4 + tuple(CONTRACTIONS))
    formula, maps = CONTRACTIONS[name], ""
    if name == "matmul" and b.chance(0.3):
        formula = f"{b.choice(('mk', 'km'))},{b.choice(('kn', 'nk'))}->mn"
        shown = (f"affine_map<(m, n, k) -> ({listed(x)})>" for x in re.findall(r"\w+", formula))
        maps = f"indexing_maps = [{listed(shown)}]"
    left, right, result = formula.replace("->", ",").split(",")
    sizes = {letter: b.size() for letter in "bmnk"}
    if name == "matmul" and b.chance(0.25):  # large enough to be tiled
        sizes |= {letter: b.choice((16, 32, 33, 40)) for letter in "mnk"}
        x = array(b, any_kind(b), None, [sizes[letter] for letter in left])
    else:
        x = array(b, any_kind(b), rank=len(left))
        sizes |= dict(zip(left, x.shape, strict=True))
    y = array(b, x.kind, x.element, [sizes[letter] for letter in right])
    element = WIDER.get(x.element, x.element) if b.chance(0.5) else x.element
    out = destination(b, x.kind, element, [sizes[letter] for letter in result], read=True)

    def compute(v):
        return contracted(formula, *values(v, x, y, out), element)

    made = update(b, f"{name} {maps}", [x, y], out, compute)
    if b.chance(0.3):
        map_or_reduce(b, made)


@rule(2)
def layer(b):
    """A matmul on tensors with what fuses into it, and perhaps a reshape before its epilogue."""
    m, n, k = (b.choice((16, 32, 33)) if b.chance(0.3) else b.size() for _ in "mnk")
    narrow = b.element()
    element = WIDER.get(narrow, narrow)

    def matrix(element, shape):
        if b.chance(0.5):
            return array(b, "tensor", element, shape)
        if b.chance(0.6):
            return transpose(b, array(b, "tensor", element, shape[::-1]), [1, 0])
        return broadcast(b, array(b, "tensor", element, shape[1:]), 0, shape[0])

    x, y = (matrix(narrow, shape) for shape in ((m, k), (k, n)))
    x, y = (convert(b, z, element) if b.chance(0.5) else z for z in (x, y))
    fresh = b.chance(0.6) and uninitialized(b, "tensor", element, b.bounded((m, n)))
    out = fill(b, fresh) if fresh else matrix(element, (m, n))

    def compute(v):
        return contracted("mk,kn->mn", *values(v, x, y, out), element)

    made = update(b, "matmul", [x, y], out, compute)
    for change in b.rng.choices((expand, expand, collapse, transpose), k=b.between(0, 2)):
        made = change(b, made)
    map_or_reduce(b, made)


@rule(0.7)
def quantized_layer(b):
    """A matmul whose weights are signed nibbles, two to a byte along either axis, with scales."""
    m, n, k = b.choice((1, 5, 17)), b.choice((8, 18, 32)), b.choice((8, 34, 64))
    element, along = b.choice(("f16", "f16", "bf16", "f32")), b.between(0, 1)
    halved = [size // 2 if axis == along else size for axis, size in enumerate((k, n))]
    packed, scales = array(b, "tensor", "i8", halved), array(b, "tensor", element, [halved[1]])
    shape = [*halved[: along + 1], 2, *halved[along + 1 :]]
    dims = [*b.dims(halved[: along + 1]), 2, *b.dims(halved[along + 1 :])]
    out = uninitialized(b, "tensor", element, shape, dims)
    loops = ("k, j, n", "k, n, j")[along]
    maps = listed(f"affine_map<({loops}) -> ({used})>" for used in ("k, n", "n", loops))
    text = f"""linalg.generic {{indexing_maps = [{maps}],
        iterator_types = ["parallel", "parallel", "parallel"]}}
        ins({typed([packed, scales])}) outs({typed([out])}) {{
      ^bb0(%byte: i8, %scale: {element}, %old: {element}):
        %four = arith.constant 4 : i8
        %j = linalg.index {along + 1} : index
        %half = arith.index_cast %j : index to i8
        %shift = arith.muli %half, %four : i8
        %raised = arith.shli %byte, %shift : i8
        %nibble = arith.shrsi %raised, %four : i8
        %level = arith.sitofp %nibble : i8 to {element}
        %weight = arith.mulf %level, %scale : {element}
        linalg.yield %weight : {element}
      }} -> {out.type}"""

    def unpack(v):
        bytes, factors = values(v, packed, scales)
        nibbles = [bytes >> 4, (bytes + 8) % 16 - 8]
        weights = np.stack([level * factors for level in nibbles], along + 1)
        require(weights.shape == v[out].shape)
        return pointwise(lambda number: fit(number, element), weights)

    groups = [[0, 1], [2]] if along == 0 else [[0], [1, 2]]
    y = collapse(b, b.op(text, unpack, out.type, shape), groups)
    x, start = array(b, "tensor", element, [m, k]), destination(b, "tensor", "f32", [m, n], True)

    def compute(v):
        return contracted("mk,kn->mn", *values(v, x, y, start), "f32")

    made = update(b, "matmul", [x, y], start, compute)
    if b.chance(0.3):
        map_or_reduce(b, made)


@rule(0.5)
def deep_matmul(b):
    """Its sums are long enough to be split, for which its operands are larger than others."""
    m, n, k = b.choice((2, 16, 17)), b.choice((16, 33)), b.choice((2048, 2101))
    narrow = b.choice(("i8", "f16", "i32"))
    element = WIDER.get(narrow, narrow)
    x, y = b.tensor_leaf(narrow, (m, k)), b.tensor_leaf(narrow, (k, n))
    out = destination(b, "tensor", element, [m, n], read=True)

    def compute(v):
        return contracted("mk,kn->mn", *values(v, x, y, out), element)

    made = update(b, "matmul", [x, y], out, compute)
    if b.chance(0.5):
        map_or_reduce(b, made)


@rule()
def convolution(b):
    rank = b.between(1, 2)
    x = array(b, any_kind(b), rank=rank)
    window = [b.between(1, min(need(size), 3)) for size in x.shape]
    y = array(b, x.kind, x.element, window)
    shape = [size - width + 1 for size, width in zip(x.shape, window, strict=True)]
    out = destination(b, x.kind, x.element, shape, read=True)

    def compute(v):
        image, weights, start = values(v, x, y, out)
        require(image.shape == x.shape)
        windows = np.lib.stride_tricks.sliding_window_view(image, window)
        return contracted(("ik,k->i", "ijkl,kl->ij")[rank - 1], windows, weights, start, x.element)

    update(b, f"conv_{rank}d", [x, y], out, compute)


@rule(1.5)
def fill_whole(b):
    fill(b, destination(b, any_kind(b), b.element(), b.shape()))


@rule()
def copy(b):
    x = array(b, any_kind(b))
    out = destination(b, x.kind, x.element, x.shape)

    def compute(v):
        require(v[x].shape == v[out].shape)
        return contents(v[x])

    update(b, "copy", [x], out, compute, in_step=True)


@rule(2)
def elementwise(b):
    x = array(b, any_kind(b))
    y, out = array(b, x.kind, x.element, x.shape), destination(b, x.kind, x.element, x.shape)
    name = b.choice(("add", "sub", "mul"))
    op = arith_name(name, x.element)

    def compute(v):
        require(v[x].shape == v[out].shape)
        return pointwise(meaning(op, x.element), *values(v, x, y))

    head = b.choice((name, f"elementwise kind=#linalg.elementwise_kind<{name}>", "map"))
    if head == "map":
        x, y = (with_dims(b, z, out.type.dims) for z in (x, y))
        head = f"map {{arith.{op}}}"
    update(b, head, [x, y], out, compute, "" if "map" in head else None, in_step=True)


def conformed(b, source, shape, dims, read=False):
    return with_dims(b, destination(b, source.kind, source.element, shape, read), dims)


@rule(1.5)
def transpose(b, x=None, order=None):
    x = x or array(b, any_kind(b))
    order = order or b.permutation(need(x.rank))
    out = conformed(b, x, *([sizes[axis] for axis in order] for sizes in (x.shape, x.type.dims)))

    def compute(v):
        result = contents(v[x]).transpose(order)
        require(result.shape == v[out].shape)
        return result

    return update(b, "transpose", [x], out, compute, f"permutation = {order}")


@rule()
def broadcast(b, x=None, axis=None, size=None):
    if x is None:
        x = array(b, any_kind(b), rank=b.between(0, 2))
        axis, size = b.between(0, x.rank), b.size()
    pairs = (x.shape, size), (x.type.dims, b.dims([size])[0])
    out = conformed(b, x, *([*sizes[:axis], new, *sizes[axis:]] for sizes, new in pairs))

    def compute(v):
        result = np.expand_dims(contents(v[x]), axis).repeat(v[out].shape[axis], axis)
        require(result.shape == v[out].shape)
        return result

    return update(b, "broadcast", [x], out, compute, f"dimensions = [{axis}]")


@rule(2)
def reduce(b):
    x = array(b, any_kind(b))
    axes = sorted(b.rng.sample(range(x.rank), b.between(1, need(x.rank))))
    kept = [axis for axis in range(x.rank) if axis not in axes]
    out = conformed(b, x, *([sizes[n] for n in kept] for sizes in (x.shape, x.type.dims)), True)
    name = combiner(b, x.element)

    def compute(v):
        data, start = values(v, x, out)
        data = data.transpose(kept + axes)
        require(data.shape[: len(kept)] == start.shape)
        result = np.array(start)
        for at in np.ndindex(start.shape):
            terms = [summable(n, x.element, data[at].size) for n in data[at].ravel().tolist()]
            result[at] = functools.reduce(meaning(name, x.element), terms, int(start[at]))
        return result

    update(b, f"reduce {{arith.{name}}}", [x], out, compute, f"dimensions = {axes}")


@rule(1.2)
def window_op(b):
    """Convolution or pooling with channels, strides and dilations."""
    batch, channels, filters = b.between(1, 2), min(b.size(), 8), min(b.size(), 16)
    shape, window = [b.between(1, 5) for _ in "hw"], [b.between(1, 3) for _ in "hw"]
    stride, dilation = b.between(1, 2), b.between(1, 2)
    image = [(n - 1) * stride + (k - 1) * dilation + 1 for n, k in zip(shape, window, strict=True)]
    if b.chance(0.4):
        low, high = ([0, *(b.between(0, size // 2) for size in image), 0] for _ in "lh")
        inner = np.subtract([batch, *image, channels], np.add(low, high)).tolist()
        source = array(b, "tensor", None, inner)
        x = pad(b, source, b.constant(0, source.element), [low, high])
    else:
        x = array(b, any_kind(b), None, [batch, *image, channels])
    name, formula, weights, depth = b.choice(
        [
            ("conv_2d_nhwc_hwcf", "nhwijc,ijcf->nhwf", [*window, channels, filters], filters),
            ("conv_2d_nhwc_fhwc", "nhwijc,fijc->nhwf", [filters, *window, channels], filters),
            ("depthwise_conv_2d_nhwc_hwc", "nhwijc,ijc->nhwc", [*window, channels], channels),
            ("pooling_nhwc_sum", "nhwijc,ij->nhwc", window, channels),
        ]
    )
    y = array(b, x.kind, x.element, weights)
    out = destination(b, x.kind, x.element, [batch, *shape, depth], read=True)

    def compute(v):
        data, factors, start = values(v, x, y, out)
        require(data.shape == x.shape)
        h, w, i, j = np.indices([*shape, *window])
        patches = data[:, h * stride + i * dilation, w * stride + j * dilation]
        factors = np.ones_like(factors) if "pooling" in name else factors
        return contracted(formula, patches, factors, start, x.element)

    attributes = f"""{{strides = dense<{stride}> : tensor<2xi64>,
        dilations = dense<{dilation}> : tensor<2xi64>}}"""
    made = update(b, f"{name} {attributes}", [x, y], out, compute)
    if b.chance(0.3):
        map_or_reduce(b, made)
