"""Products and convolutions as cases of `support.arrays`."""

import numpy as np

from support.arrays import Array, Case

MATMUL = "linalg.matmul ins(%a, %b : !a, !b) outs(%c : !c)"


def wide(array):
    return array.astype(np.float64 if array.dtype.kind == "f" else np.int64)


def accumulate(subscripts):
    def expect(a, b, c):
        c[...] = (wide(c) + np.einsum(subscripts, wide(a), wide(b))).astype(c.dtype)

    return expect


def contraction(subscripts, sizes, element="f32", total=None, op="contract", arrays=(), **layout):
    """As in `einsum`, with `sizes` by letter. `arrays` has more of each operand's layout."""
    operands = subscripts.replace("->", ",").split(",")
    loops = ", ".join(dict.fromkeys("".join(operands[::-1])))
    maps = ", ".join(f"affine_map<({loops}) -> ({', '.join(one)})>" for one in operands)
    attributes = f"indexing_maps = [{maps}]" if op == "contract" else ""
    elements = (element, element, total or element)
    return Case(
        [
            Array(tuple(sizes[letter] for letter in one), type, **layout, **more)
            for one, type, more in zip(operands, elements, arrays or [{}] * 3, strict=True)
        ],
        f"linalg.{op} {attributes} ins(%a, %b : !a, !b) outs(%c : !c)",
        accumulate(subscripts),
        inputs=2,
    )


def matmul(m, n, k, element="f32", total=None, **layout):
    return contraction("mk,kn->mn", {"m": m, "n": n, "k": k}, element, total, "matmul", **layout)


def windows(image, window, strides, dilations):
    """Of the last axes: by the output's position, and then by the place in the window."""
    axes = tuple(range(-len(window), 0))
    spans = [(size - 1) * gap + 1 for size, gap in zip(window, dilations, strict=True)]
    every = np.lib.stride_tricks.sliding_window_view(image, spans, axes)
    return every[(..., *(slice(None, None, step) for step in (*strides, *dilations)))]


def convolution(op, layouts, sizes, element="f32", stride=1, dilation=1, **layout):
    """`layouts` is like "nchw,fcuv->nfhw": h and w are positions, u and v are in the window."""
    image, filter, result = layouts.replace("->", ",").split(",")
    spatial = [(p, q) for p, q in ("hu", "wv") if p in image]
    grown = {p: (sizes[p] - 1) * stride + (sizes[q] - 1) * dilation + 1 for p, q in spatial}
    order = [letter for letter in image if letter not in grown] + list(grown)
    count = len(spatial)

    def expect(a, b, c):
        a = a.transpose([image.index(letter) for letter in order])
        cut = windows(a, [sizes[q] for _, q in spatial], [stride] * count, [dilation] * count)
        accumulate(f"{''.join(order + [q for _, q in spatial])},{filter}->{result}")(cut, b, c)

    shapes = [
        [(sizes | grown)[n] for n in image],
        *([sizes[n] for n in o] for o in (filter, result)),
    ]
    elements = (element, element, "f32")
    return Case(
        [Array(tuple(s), type, **layout) for s, type in zip(shapes, elements, strict=True)],
        f"""linalg.{op} {{strides = dense<{stride}> : vector<{count}xi64>,
                          dilations = dense<{dilation}> : vector<{count}xi64>}}
              ins(%a, %b : !a, !b) outs(%c : !c)""",
        expect,
        inputs=2,
    )


def on_tensors(arrays, body, expect, **more):
    """`body` sees tensors %ta, %tb… of the types $a, $b…, and makes %r for the last array."""
    letters, start = "abcdef"[: len(arrays)], ""
    for letter, array in zip(letters, arrays, strict=True):
        sizes = "".join(f"{'?' if array.dynamic else n}x" for n in array.shape)
        if letter != letters[-1]:
            start += "%t@ = bufferization.to_tensor %@ restrict : !@ to $@\n".replace("@", letter)
        else:
            body += f"""
              bufferization.materialize_in_destination %r in restrict writable %{letter}
                : (${letter}, !{letter}) -> ()"""
        start, body = (
            s.replace(f"${letter}", f"tensor<{sizes}{array.element}>") for s in (start, body)
        )
    return Case(arrays, start + body, expect, inputs=len(arrays) - 1, **more)


def counts(results, name):
    """Those of the one kernel that a case launched."""
    (launch,) = results.launches(name)
    (counted,) = (
        e for e in results.done.trace if e["op"] == "counts" and e["name"] == launch["name"]
    )
    return counted
