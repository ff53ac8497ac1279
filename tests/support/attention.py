"""Attention in the spellings of several exporters, as MLIR and with NumPy.

Axes are letters: batch, key head, query head of its group, query, key, channel and output channel.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

LOWEST = {"f16": "0xFC00", "bf16": "0xFF80", "f32": "0xFF800000"}


@dataclass
class Tensor:
    name: str
    axes: str
    element: str


@dataclass
class Attention:
    sizes: dict
    element: str = "f16"
    dynamic: str = ""
    """The axes whose sizes the types leave open."""
    mask: str = "causal"
    """Or `window`, `added` (a tensor), `added_causal`, `finite` or `none`."""
    softmax: str = "plain"
    """Or `op`, `deferred`, `torch` (which guards empty rows), `other_sum` or `columns`."""
    keys: str = "bhjd"
    output: str = "bhgie"
    collapsed: bool = False
    """Whether the matmuls have one batch axis, and copies of the keys for each head."""
    rounds: bool = True
    """Whether the weights are rounded to `element`."""

    def arguments(self, seed=0):
        random, sizes = np.random.default_rng(seed), self.sizes
        q, k, v, bias = (
            random.integers(-15, 16, [sizes[axis] for axis in axes]).astype("f4") / 8
            for axes in ("bhgid", self.keys, "bhje", "bij")
        )
        bias[random.random(bias.shape) < 0.3] = -np.inf
        bias[:1, 1::9] = -np.inf
        bias[:, 2::9, :70] = -np.inf
        return [*(x.astype("f2" if self.element == "f16" else "f4") for x in (q, k, v)), bias]

    def expected(self, q, k, v, bias, offset):
        scores = np.einsum(f"bhgid,{self.keys}->bhgij", q.astype(float), k.astype(float)) * 0.125
        i, j = np.indices(scores.shape[-2:])
        seen = (j <= i + offset) & ((j > i + offset - 50) | (self.mask != "window"))
        if self.mask == "added":
            scores += bias[:, None, None]
        elif self.mask != "none":
            scores = np.where(seen, scores, -1e9 if self.mask == "finite" else -np.inf)
        with np.errstate(invalid="ignore"):
            powers = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
            summed = powers * 2 if self.softmax == "other_sum" else powers
            weights = powers / summed.sum(3 if self.softmax == "columns" else 4, keepdims=True)
        if self.softmax == "torch":
            weights[(scores == -np.inf).all(-1)] = 0
        return np.einsum(f"bhgij,bhje->{self.output}", weights, v.astype(float))

    def text(self, name):
        return _Writer(self).function(name)


class _Writer:
    def __init__(self, case):
        self.case, self.lines, self.numbers = case, [], itertools.count()
        self.sizes = case.sizes | {"n": math.prod(case.sizes[axis] for axis in "bhg"), "u": 1}
        self.dynamic = case.dynamic + "n" * ("b" in case.dynamic)

    def type(self, x):
        sizes = "".join(f"{'?' if a in self.dynamic else self.sizes[a]}x" for a in x.axes)
        return f"tensor<{sizes}{x.element}>"

    def emit(self, axes, element, text):
        x = Tensor(f"%t{next(self.numbers)}", axes, element)
        self.lines.append(f"{x.name} = {text.replace('TYPE', self.type(x))}")
        return x

    def new(self, axes, element, start=None):
        sizes = ", ".join(f"%size_{axis}" for axis in axes if axis in self.dynamic)
        x = self.emit(axes, element, f"tensor.empty({sizes}) : TYPE")
        if start is None:
            return x
        scalar = self.emit("", element, f"arith.constant {start} : {element}")
        text = f"linalg.fill ins({scalar.name} : {element}) outs({x.name} : TYPE) -> TYPE"
        return self.emit(axes, element, text)

    def generic(self, inputs, axes, element, body, start=None):
        """`body` takes %x, %y… and %out, and computes %r."""
        operands = [*inputs, self.new(axes, element, start)]
        loops = [*dict.fromkeys(axes + "".join(x.axes for x in inputs).replace("u", ""))]
        spelled = (", ".join(a if a in loops else "0" for a in x.axes) for x in operands)
        maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({each})>" for each in spelled)
        kinds = ", ".join('"parallel"' if loop in axes else '"reduction"' for loop in loops)
        names, types = ", ".join(x.name for x in inputs), ", ".join(map(self.type, inputs))
        elements = "".join(f"%{n}: {x.element}, " for n, x in zip("xyz", inputs, strict=False))
        indices = " ".join(f"%{a} = linalg.index {n} : index" for n, a in enumerate(loops))
        text = f"""linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
            {f"ins({names} : {types})" * bool(inputs)} outs({operands[-1].name} : TYPE) {{
          ^bb0({elements}%out: {element}):
            {indices} {body}
            linalg.yield {"%r" if body else "%x"} : {element}
          }} -> TYPE"""
        return self.emit(axes, element, text)

    def cast(self, x, element):
        name = "extf" if element == "f32" else "truncf"
        body = f"%r = arith.{name} %x : {x.element} to {element}"
        return x if x.element == element else self.generic([x], x.axes, element, body)

    def gathered(self, x):
        """A copy that broadcasts a dynamic size of 1, as PyTorch's."""
        picks = [f"%at_{a} = arith.select %is_one_{a}, %c0, %{a} : index" for a in x.axes]
        at = ", ".join(f"%at_{a}" if a in self.dynamic else f"%{a}" for a in x.axes)
        body = f"{' '.join(picks)} %r = tensor.extract {x.name}[{at}] : {self.type(x)}"
        return self.generic([], x.axes, x.element, body)

    def matmul(self, x, y, rows, inner, columns):
        if not self.case.collapsed:
            x, y = (self.cast(each, "f32") for each in (x, y))
            body = "%p = arith.mulf %x, %y : f32 %r = arith.addf %out, %p : f32"
            return self.generic([x, y], f"bhg{rows}{columns}", "f32", body, "0.0")
        operands = []
        for each, axes in ((x, rows + inner), (y, inner + columns)):
            whole = self.gathered(self.generic([each], "bhg" + axes, each.element, ""))
            text = f"tensor.collapse_shape {whole.name} [[0, 1, 2], [3], [4]] : {self.type(whole)}"
            operands.append(self.emit("n" + axes, each.element, f"{text} into TYPE"))
        out, (x, y) = self.new(f"n{rows}{columns}", "f32", "0.0"), operands
        inputs = f"ins({x.name}, {y.name} : {self.type(x)}, {self.type(y)})"
        z = self.emit(
            out.axes, "f32", f"linalg.batch_matmul {inputs} outs({out.name} : TYPE) -> TYPE"
        )
        return self.expanded(z, f"bhg{rows}{columns}", "[[0, 1, 2], [3], [4]]")

    def expanded(self, x, axes, groups):
        shape = ", ".join(f"%size_{a}" if a in self.dynamic else str(self.sizes[a]) for a in axes)
        text = f"tensor.expand_shape {x.name} {groups} output_shape [{shape}] : {self.type(x)}"
        return self.emit(axes, x.element, f"{text} into TYPE")

    def masked(self, scores, bias):
        mask, each = self.case.mask, scores.axes
        if mask == "added":
            return self.generic([scores, bias], each, "f32", "%r = arith.addf %x, %y : f32")
        if mask == "none":
            return scores
        body = """%gap = arith.subi %j, %i : index
            %long = arith.index_cast %gap : index to i64
            %ahead = arith.subi %long, %offset : i64
            %before = arith.cmpi sle, %ahead, %zero : i64
            %near = arith.cmpi sgt, %ahead, %far : i64"""
        other = "%near" if mask == "window" else "%before"
        seen = self.generic([], "ij", "i1", f"{body} %r = arith.andi %before, {other} : i1")
        if mask == "added_causal":
            bias = self.generic([seen], "ij", "f32", "%r = arith.select %x, %none, %lowest : f32")
            return self.generic([scores, bias], each, "f32", "%r = arith.addf %x, %y : f32")
        low = "%low" if mask == "finite" else "%lowest"
        return self.generic([seen, scores], each, "f32", f"%r = arith.select %x, %y, {low} : f32")

    def softmax(self, scores):
        """The weights, and what is still to divide the result."""
        kind, each, row = self.case.softmax, scores.axes, scores.axes[:-1]
        if kind == "op":
            out = self.new(each, "f32")
            text = f"linalg.softmax dimension(4) ins({scores.name} : TYPE) outs({out.name} : TYPE)"
            return self.emit(each, "f32", f"{text} -> TYPE"), None
        top = self.generic(
            [scores], row, "f32", "%r = arith.maximumf %x, %out : f32", LOWEST["f32"]
        )
        if kind == "torch":
            top = self.expanded(top, row + "u", "[[0], [1], [2], [3, 4]]")
        below = self.generic([scores, top], each, "f32", "%r = arith.subf %x, %y : f32")
        summed = powers = self.generic([below], each, "f32", "%r = math.exp %x : f32")
        if kind == "other_sum":
            summed = self.generic([powers], each, "f32", "%r = arith.addf %x, %x : f32")
        kept = "bhgj" if kind == "columns" else row
        total = self.generic([summed], kept, "f32", "%r = arith.addf %x, %out : f32", "0.0")
        if kind == "deferred":
            return powers, total
        weights = self.generic([powers, total], each, "f32", "%r = arith.divf %x, %y : f32")
        if kind == "torch":
            negate = """%f = arith.uitofp %x : i1 to f32 %r = arith.cmpf oeq, %f, %none : f32"""
            hidden = self.generic([scores], each, "i1", "%r = arith.cmpf oeq, %x, %lowest : f32")
            seen = self.generic([hidden], each, "i1", negate)
            some = self.generic([seen], row, "i1", "%r = arith.ori %x, %out : i1", "0")
            empty = self.generic([some], row, "i1", negate)
            body = "%r = arith.select %x, %none, %y : f32"
            weights = self.generic([empty, weights], each, "f32", body)
        return weights, None

    def function(self, name):
        case = self.case
        passed = "f16" if case.element == "f16" else "f32"
        axes = "bhgid", case.keys, "bhje"
        given = [Tensor(f"%{n}_in", each, passed) for n, each in zip("qkv", axes, strict=True)]
        given.append(bias := Tensor("%bias", "bij", "f32"))
        self.lines += [f"%c{n} = arith.constant {n} : index" for n in range(5)]
        constants = {"scale": "0.125", "none": "0.0", "low": "-1.0e9", "lowest": LOWEST["f32"]}
        self.lines += [f"%{n} = arith.constant {value} : f32" for n, value in constants.items()]
        self.lines += ["%zero = arith.constant 0 : i64", "%far = arith.constant -50 : i64"]
        for axis in "bhgijde":
            x = next(x for x in given if axis in x.axes)
            self.lines += [
                f"%size_{axis} = tensor.dim {x.name}, %c{x.axes.index(axis)} : {self.type(x)}",
                f"%is_one_{axis} = arith.cmpi eq, %size_{axis}, %c1 : index",
            ]
        self.lines.append("%heads = arith.muli %size_h, %size_g : index")
        self.lines.append("%size_n = arith.muli %size_b, %heads : index")
        q, k, v = (self.cast(x, case.element) for x in given[:3])
        dots = self.matmul(q, k, "i", "d", "j")
        scores = self.generic([dots], dots.axes, "f32", "%r = arith.mulf %x, %scale : f32")
        weights, total = self.softmax(self.masked(scores, bias))
        weights = self.cast(weights, case.element) if case.rounds else weights
        result = self.matmul(weights, v, "i", "j", "e")
        if total is not None:
            result = self.generic(
                [result, total], result.axes, "f32", "%r = arith.divf %x, %y : f32"
            )
        result = self.generic([self.cast(result, passed)], case.output, passed, "")
        parameters = ", ".join(f"{x.name}: {self.type(x)}" for x in given)
        head = f"func.func @{name}({parameters}, %offset: i64) -> {self.type(result)} {{"
        return "\n".join([head, *self.lines, f"return {result.name} : {self.type(result)}", "}\n"])
