"""What the cpu device is timed on: each is a function `f` in MLIR, and the same in PyTorch."""

import math
from collections.abc import Callable
from typing import NamedTuple

TOKENS, WIDTH, HEADS = 128, 256, 4
CHANNELS, IMAGES, SIDE = (3, 32, 64, 128), 4, 32


class Tensor(NamedTuple):
    name: str
    shape: tuple[int, ...]
    element: str = "f32"

    @property
    def type(self) -> str:
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}{self.element}>"


class Function:
    """Writes linalg. Subscripts are as einsum's, and a letter may be a sum, as in `2*y+i`."""

    def __init__(self) -> None:
        self.arguments: list[Tensor] = []
        self._lines: list[str] = []

    def argument(self, *shape: int, element: str = "f32") -> Tensor:
        self.arguments.append(Tensor(f"%a{len(self.arguments)}", shape, element))
        return self.arguments[-1]

    def add(self, shape: tuple[int, ...], op: Callable[[str], str]) -> Tensor:
        made = Tensor(f"%t{len(self._lines)}", shape)
        self._lines.append(f"{made.name} = {op(made.type)}")
        return made

    def filled(self, shape: tuple[int, ...], value: str = "%zero") -> Tensor:
        empty = self.add(shape, lambda t: f"tensor.empty() : {t}")
        return self.add(
            shape, lambda t: f"linalg.fill ins({value} : f32) outs({empty.name} : {t}) -> {t}"
        )

    def named(self, op: str, out: Tensor, *inputs: Tensor) -> Tensor:
        return self.add(out.shape, lambda t: f"linalg.{op} {_operands(inputs, out)} -> {t}")

    def generic(self, subscripts: str, body: str, *inputs: Tensor) -> Tensor:
        """`body` makes %r of %x0, %x1… and the output's %old, which starts at 0."""
        *read, written = subscripts.replace("->", ",").split(",")
        sizes = {d: n for s, t in zip(read, inputs) for d, n in zip(s, t.shape)}  # noqa: B905
        loops = [*dict.fromkeys(written + "".join(read))]
        out = self.filled(tuple(sizes[d] for d in written))
        maps = (f"affine_map<({','.join(loops)}) -> ({','.join(s)})>" for s in (*read, written))
        kinds = ('"parallel"' if d in written else '"reduction"' for d in loops)
        traits = f"{{indexing_maps = [{', '.join(maps)}], iterator_types = [{', '.join(kinds)}]}}"
        arguments = "".join(f"%x{n}: f32, " for n in range(len(inputs)))
        ops = "".join(f"{op} : f32\n" for op in body.split(";"))
        region = f"{{ ^bb0({arguments}%old: f32):\n{ops}linalg.yield %r : f32 }}"
        return self.add(
            out.shape, lambda t: f"linalg.generic {traits} {_operands(inputs, out)} {region} -> {t}"
        )

    def product(self, subscripts: str, left: Tensor, right: Tensor) -> Tensor:
        body = "%p = arith.mulf %x0, %x1; %r = arith.addf %old, %p"
        return self.generic(subscripts, body, left, right)

    def softmax(self, x: Tensor) -> Tensor:
        out, axis = self.filled(x.shape), len(x.shape) - 1
        return self.named(f"softmax dimension({axis})", out, x)

    def source(self, result: Tensor) -> str:
        numbers = {"zero": 0, "mean": 1 / WIDTH, "tiny": 1e-5, "scale": (HEADS / WIDTH) ** 0.5}
        constants = [f"%{name} = arith.constant {v:.9e} : f32" for name, v in numbers.items()]
        arguments = ", ".join(f"{one.name}: {one.type}" for one in self.arguments)
        body = "\n".join([*constants, *self._lines, f"return {result.name} : {result.type}"])
        return f"func.func @f({arguments}) -> {result.type} {{\n{body}\n}}\n"


def _operands(inputs, out: Tensor) -> str:
    names, types = (", ".join(getattr(one, key) for one in inputs) for key in ("name", "type"))
    return f"ins({names} : {types}) outs({out.name} : {out.type})"


ADD, RELU = "%r = arith.addf %x0, %x1", "%s = arith.addf %x0, %x1; %r = arith.maximumf %s, %zero"


def transformer(f: Function) -> Tensor:
    def norm(x):
        body = "%m = arith.mulf %x0, %mean; %r = arith.addf %old, %m"
        x = f.generic("tw,t->tw", "%r = arith.subf %x0, %x1", x, f.generic("tw->t", body, x))
        scale = "%v = arith.mulf %x1, %mean; %e = arith.addf %v, %tiny; %s = math.rsqrt %e"
        squares = f.product("tw,tw->t", x, x)
        return f.generic("tw,t->tw", f"{scale}; %r = arith.mulf %x0, %s", x, squares)

    x, head = f.argument(TOKENS, WIDTH), WIDTH // HEADS
    normal = norm(x)
    q, k, v = (f.product("tw,hdw->htd", normal, f.argument(HEADS, head, WIDTH)) for _ in range(3))
    scores = f.generic("hts->hts", "%r = arith.mulf %x0, %scale", f.product("htd,hsd->hts", q, k))
    mixed = f.product("hts,hsd->thd", f.softmax(scores), v)
    x = f.generic(
        "tw,tw->tw", ADD, x, f.product("thd,whd->tw", mixed, f.argument(WIDTH, HEADS, head))
    )
    up = f.product("tw,uw->tu", norm(x), f.argument(4 * WIDTH, WIDTH))
    up = f.generic("tu,u->tu", RELU, up, f.argument(4 * WIDTH))
    return f.generic("tw,tw->tw", ADD, x, f.product("tu,wu->tw", up, f.argument(WIDTH, 4 * WIDTH)))


def transformer_in_torch(torch, x, q, k, v, mix, up, bias, down):
    functional = torch.nn.functional
    normal = functional.layer_norm(x, (WIDTH,))
    mixed = functional.scaled_dot_product_attention(*((normal @ w.mT)[None] for w in (q, k, v)))
    x = x + functional.linear(mixed[0].transpose(0, 1).flatten(1), mix.flatten(1))
    hidden = functional.linear(functional.layer_norm(x, (WIDTH,)), up, bias).relu()
    return x + functional.linear(hidden, down)


def convnet(f: Function) -> Tensor:
    x = f.argument(IMAGES, CHANNELS[0], SIDE, SIDE)
    for stride, channels in zip((1, 2, 2), CHANNELS[1:], strict=True):
        _, given, side, _ = x.shape
        region = "{ ^bb0(%n: index, %c: index, %y: index, %x: index): tensor.yield %zero : f32 }"
        pad = f"tensor.pad {x.name} low[0, 0, 1, 1] high[0, 0, 1, 1] {region} : {x.type} to "
        x = f.add((IMAGES, given, side + 2, side + 2), pad.__add__)
        out = f.filled((IMAGES, channels, side // stride, side // stride))
        op = f"conv_2d_nchw_fchw {{strides = dense<{stride}> : tensor<2xi64>}}"
        x = f.named(op, out, x, f.argument(channels, given, 3, 3))
        x = f.generic("ncyx,c->ncyx", RELU, x, f.argument(channels))
    pooled = f.generic("ncyx->nc", "%r = arith.addf %old, %x0", x)
    return f.product("nc,kc->nk", pooled, f.argument(10, CHANNELS[-1]))


def convnet_in_torch(torch, x, *weights):
    for stride, filters, bias in zip((1, 2, 2), weights[:6:2], weights[1::2], strict=True):
        x = torch.nn.functional.conv2d(x, filters, bias, stride, 1).relu()
    return x.sum((2, 3)) @ weights[-1].T


def matmul(element: str) -> Callable[[Function], Tensor]:
    return lambda f: f.named(
        "matmul", f.filled((256, 256)), *(f.argument(256, 256, element=element) for _ in range(2))
    )


def elementwise(f: Function) -> Tensor:
    body = "%p = arith.mulf %x0, %x1; %r = arith.addf %p, %x0"
    return f.generic("i,i->i", body, f.argument(2**20), f.argument(2**20))


WORKLOADS = {
    "transformer": (transformer, transformer_in_torch),
    "convnet": (convnet, convnet_in_torch),
    "matmul-f32": (matmul("f32"), lambda torch, a, b: a @ b),
    "matmul-f16": (matmul("f16"), lambda torch, a, b: a.float() @ b.float()),
    "elementwise": (elementwise, lambda torch, x, y: x * y + x),
    "softmax": (lambda f: f.softmax(f.argument(256, 1024)), lambda torch, x: x.softmax(1)),
    "sum": (
        lambda f: f.generic("i->", "%r = arith.addf %old, %x0", f.argument(2**20)),
        lambda torch, x: x.sum(),
    ),
    "transpose": (
        lambda f: f.generic("ij->ji", "%r = arith.negf %x0", f.argument(1024, 1024)),
        lambda torch, x: (-x.T).contiguous(),
    ),
}


def inputs(arguments: list[Tensor], random) -> list:
    """Small enough that a deep net's values stay near 1."""
    return [
        random.normal(0, math.prod(one.shape[1:]) ** -0.5, one.shape).astype(
            {"f32": "f4", "f16": "f2"}[one.element]
        )
        for one in arguments
    ]
