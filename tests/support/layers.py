"""Quantized, padded and deep layers on tensors, each with its arguments and NumPy's result.

A size that is a string, like "48", is dynamic in the types. Every sum is exact in any order.
"""

import json
from dataclasses import dataclass

import numpy as np

from support.products import windows

RANDOM = np.random.default_rng(0)
DTYPES = {"f16": "f2", "f32": "f4", "i8": "i1", "i32": "i4"}


@dataclass
class Layer:
    types: list
    """Of the arguments %a, %b…, and then of %r, which `body` makes."""
    body: str
    arguments: list
    expected: np.ndarray

    def text(self, name):
        *types, result = self.types
        arguments = ", ".join(f"%{x}: {type}" for x, type in zip("abcd", types, strict=False))
        constants = "".join(f"%c{n} = arith.constant {n} : index\n" for n in range(4))
        body = f"{constants}{self.body}\nreturn %r : {result}"
        return f"func.func @{name}({arguments}) -> {result} {{\n{body}\n}}\n"


def tensor(element, *sizes):
    return f"tensor<{''.join('?x' if isinstance(n, str) else f'{n}x' for n in sizes)}{element}>"


def numbers(element, *sizes, low=-8, high=8):
    return RANDOM.integers(low, high, [*map(int, sizes)]).astype(DTYPES[element])


def empty(name, type, sizes):
    """`sizes` has the operand, its type and the axis from which each dynamic size comes."""
    lines, dynamic = [], [n for n, size in enumerate(type[7:].split("x")) if size == "?"]
    for n in dynamic:
        lines.append(f"{name}{n} = tensor.dim {sizes[n][0]}, %c{sizes[n][2]} : {sizes[n][1]}")
    operands = ", ".join(f"{name}{n}" for n in dynamic)
    return "\n".join([*lines, f"{name} = tensor.empty({operands}) : {type}\n"])


def maps(subscripts):
    operands = subscripts.replace("->", ",").split(",")
    loops = ", ".join(dict.fromkeys("".join(operands[::-1])))
    listed = ", ".join(f"affine_map<({loops}) -> ({', '.join(one)})>" for one in operands)
    return f"indexing_maps = [{listed}]"


def parallel(subscripts):
    kinds = ", ".join(['"parallel"'] * len(subscripts.partition("->")[2]))
    return f"linalg.generic {{{maps(subscripts)}, iterator_types = [{kinds}]}}"


def product(subscripts, sizes, elements, arguments=None, values=None, attributes=""):
    """It adds to a third argument. `values` are the numbers for which `arguments` stand."""
    shapes = [[sizes[x] for x in one] for one in subscripts.replace("->", ",").split(",")]
    a, b, c = (tensor(e, *shape) for e, shape in zip(elements, shapes, strict=True))
    arguments = arguments or [numbers(elements[n], *shapes[n]) for n in range(2)]
    start = numbers(elements[2], *shapes[2])
    body = f"""%r = linalg.contract {maps(subscripts)} {attributes}
        ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}"""
    wide = (x.astype("f8" if elements[2][0] == "f" else "i8") for x in values or arguments)
    expected = (start + np.einsum(subscripts, *wide, optimize=True)).astype(start.dtype)
    return Layer([a, b, c, c], body, [*arguments, start], expected)


def of_bytes(subscripts, sizes, unsigned=False):
    shapes = ([sizes[x] for x in one] for one in subscripts.partition("->")[0].split(","))
    arguments = [numbers("i8", *shape, low=-128, high=128) for shape in shapes]
    values = [x.view("u1") for x in arguments] if unsigned else None
    attributes = "{cast = #linalg.type_fn<cast_unsigned>}" * unsigned
    return product(subscripts, sizes, ("i8", "i8", "i32"), arguments, values, attributes)


def of_fp8(m, n, k):
    """E5M2 is the upper byte of an f16, and E4M3 has 8 less bias and one more bit."""
    values = [numbers("f16", m, k), numbers("f16", n, k)]
    bits = values[0].view("u2")
    e4m3 = np.where(values[0], (bits >> 8 & 128) + (bits >> 7 & 255) - 64, 0).astype("u1")
    e5m2 = (values[1].view("u2") >> 8).astype("u1")
    arguments = [e4m3.view([("float8_e4m3fn", "u1")]), e5m2.view([("float8_e5m2", "u1")])]
    sizes, elements = {"m": m, "n": n, "k": k}, ("f8E4M3FN", "f8E5M2", "f32")
    return product("mk,nk->mn", sizes, elements, arguments, values)


def dequantized(m, n, k, layout="nk", packed="k", word="i8", bits=4, group=None, real="f16"):
    """Levels are packed in words along k or n, and have a scale for each n and group along k."""
    count = int(word[1:]) // bits
    sizes = {"n": n, "k": k, "g": 1, "j": count}
    if group:
        sizes |= {"g": type(k)(int(k) // group), "k": group}
    sizes[packed] = type(sizes[packed])(int(sizes[packed]) // count)
    groups = [("g" * bool(group) + "k" if x == "k" else x) + "j" * (x == packed) for x in layout]
    loops, scaled = "".join(groups), "".join(x for x in "".join(groups) if x in "gn")
    stored = loops.replace("j", "")
    a, r = tensor(real, m, k), tensor("f32", m, n)
    b, c, whole = (
        tensor(element, *(sizes[x] for x in letters))
        for element, letters in ((word, stored), (real, scaled), (real, loops))
    )
    flat = tensor(real, *({"n": n, "k": k}[x] for x in layout))
    sources = [("%b", b, stored.find(x)) for x in loops]
    body = f"""{empty("%e", whole, sources)}
      %w = {parallel(f"{stored},{scaled}->{loops}")} ins(%b, %c : {b}, {c}) outs(%e : {whole}) {{
      ^bb0(%word: {word}, %scale: {real}, %out: {real}):
        %bits = arith.constant {bits} : {word}
        %mask = arith.constant {2**bits - 1} : {word}
        %middle = arith.constant {2 ** (bits - 1)} : {word}
        %index = linalg.index {loops.index("j")} : index
        %place = arith.index_cast %index : index to {word}
        %shift = arith.muli %place, %bits : {word}
        %shifted = arith.shrui %word, %shift : {word}
        %field = arith.andi %shifted, %mask : {word}
        %centred = arith.subi %field, %middle : {word}
        %level = arith.sitofp %centred : {word} to {real}
        %weight = arith.mulf %level, %scale : {real}
        linalg.yield %weight : {real}
      }} -> {whole}
      %flat = tensor.collapse_shape %w {[[*map(loops.index, g)] for g in groups]}
        : {whole} into {flat}
      %r = linalg.contract {maps(f"mk,{layout}->mn")}
        ins(%a, %flat : {a}, {flat}) outs(%d : {r}) -> {r}"""
    x, start = numbers(real, m, k), numbers("f32", m, n)
    fields = RANDOM.integers(0, 2**bits, [int(sizes[x]) for x in loops])
    words = np.einsum(f"{loops},j->{stored}", fields, 2 ** (bits * np.arange(count)))
    scales = numbers(real, *(sizes[x] for x in scaled), low=1) / 8
    weights = np.einsum(f"{loops},{scaled}->{loops}", fields - 2.0 ** (bits - 1), scales)
    weights = weights.reshape([int({"n": n, "k": k}[x]) for x in layout])
    arguments = [x, words.astype(DTYPES[word]), scales, start]
    expected = start + np.einsum(f"mk,{layout}->mn", x, weights, optimize=True)
    return Layer([a, b, c, r, r], body, arguments, expected)


def gathered_nibbles(m, n, k):
    """Signed 4-bit weights, which `tensor.extract` reads two to a byte, with no scale."""
    a, b, r = tensor("f16", m, k), tensor("i8", n, k // 2), tensor("f32", m, n)
    whole = tensor("f16", n, k)
    body = f"""%e = tensor.empty() : {whole}
      %w = linalg.generic {{{maps("nk")}, iterator_types = ["parallel", "parallel"]}}
          outs(%e : {whole}) {{
      ^bb0(%out: f16):
        %four = arith.constant 4 : i8
        %n = linalg.index 0 : index
        %k = linalg.index 1 : index
        %pair = arith.divui %k, %c2 : index
        %half = arith.remui %k, %c2 : index
        %byte = tensor.extract %b[%n, %pair] : {b}
        %is_low = arith.cmpi eq, %half, %c0 : index
        %raised = arith.shli %byte, %four : i8
        %high = arith.select %is_low, %raised, %byte : i8
        %level = arith.shrsi %high, %four : i8
        %weight = arith.sitofp %level : i8 to f16
        linalg.yield %weight : f16
      }} -> {whole}
      %r = linalg.contract {maps("mk,nk->mn")} ins(%a, %w : {a}, {whole}) outs(%c : {r}) -> {r}"""
    x, levels, start = numbers("f16", m, k), numbers("i8", n, k), numbers("f32", m, n)
    packed = levels[:, 0::2] & 15 | levels[:, 1::2] << 4
    return Layer([a, b, r, r], body, [x, packed, start], start + x.astype("f4") @ levels.T)


def padded_convolution(n, h, w, c, f, low, high, stride=1, nchw=False, element="f16"):
    """With a window of 3 by 3."""
    image, filter = numbers(element, n, h, w, c), numbers(element, 3, 3, c, f)
    padded = np.pad(image.astype("f8"), [(0, 0), *zip(low, high, strict=True), (0, 0)])
    patches = windows(padded.transpose(0, 3, 1, 2), (3, 3), (stride, stride), (1, 1))
    start = numbers("f32", n, *patches.shape[2:4], f)
    expected = start + np.einsum("nchwuv,uvcf->nhwf", patches, filter, optimize=True)
    order, turned = ((0, 3, 1, 2), (3, 2, 0, 1)) if nchw else (range(4), range(4))

    def like_image(element, height, width, channels):
        sizes = n, type(h)(height), type(w)(width), channels
        return tensor(element, *(sizes[axis] for axis in order))

    a, wider = like_image(element, h, w, c), like_image(element, *padded.shape[1:3], c)
    b = tensor(element, *((3, 3, c, f)[axis] for axis in turned))
    r = like_image("f32", *start.shape[1:3], f)
    low, high = ([(0, *side, 0)[axis] for axis in order] for side in (low, high))
    body = f"""%zero = arith.constant 0.0 : {element}
      %padded = tensor.pad %a low{low} high{high} {{
      ^bb0(%i: index, %j: index, %k: index, %l: index):
        tensor.yield %zero : {element}
      }} : {a} to {wider}
      %r = linalg.conv_2d_{"nchw_fchw" if nchw else "nhwc_hwcf"}
        {{strides = dense<{stride}> : vector<2xi64>, dilations = dense<1> : vector<2xi64>}}
        ins(%padded, %b : {wider}, {b}) outs(%c : {r}) -> {r}"""
    arguments = image.transpose(order), filter.transpose(turned), start.transpose(order)
    arguments = [*map(np.ascontiguousarray, arguments)]
    return Layer([a, b, r, r], body, arguments, expected.transpose(order))


class Run:
    """One build of some layers by name, and a call of each, with the cpu device's checks."""

    def __init__(self, project, layers, *flags, device="cpu"):
        self.layers = layers
        source = "".join(layer.text(name) for name, layer in layers.items())
        project.compile(
            source, "--python=layers.py", *flags, output="liblayers.so", targets=[device]
        )
        for name, layer in layers.items():
            np.savez(project / f"{name}.npz", *layer.arguments)
        script = f"""
import layers, numpy as np
results = {{name: getattr(layers, name)(*np.load(name + ".npz").values()) for name in {[*layers]}}}
np.savez("results.npz", **results)"""
        env = {"GPUBUILD_DEVICE": device, "GPUBUILD_CPU_CHECKS": "all", "GPUBUILD_TRACE": "trace"}
        project.call(project.command.with_name("python"), "-c", script, env=env)
        self.results = dict(np.load(project / "results.npz"))
        self.trace = [*map(json.loads, (project / "trace").read_text().splitlines())]
        flags = f"--target={device}", "--message-format=json", *flags
        rows = map(json.loads, project.gpubuild("inspect", "main.mlir", *flags).stdout.splitlines())
        self.schedules = {row["kernel"]: row["schedule"] for row in rows if "schedule" in row}

    def check(self, name):
        """Compare its result, and return the schedules of the kernels that it launched."""
        np.testing.assert_array_equal(self.results[name], self.layers[name].expected)
        launched = (event["name"] for event in self.trace if event["op"] == "launch")
        own = f"{name}_contract", f"{name}_conv"
        return [self.schedules.get(kernel, "") for kernel in launched if kernel.startswith(own)]
