"""Maximum and average pooling."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from gpubuild.api.rewrite import Number, compute, loop_index
from gpubuild_transform.tosa import scalars, tensors
from gpubuild_transform.tosa.conversion import Op, Rule
from gpubuild_transform.tosa.ops.convolutions import Window
from gpubuild_transform.tosa.ops.elementwise import extremum
from gpubuild_transform.tosa.ops.matmul import without_zero_point
from gpubuild_transform.tosa.ops.reductions import comparable, identity_of
from gpubuild_transform.tosa.scalars import arithmetic, convert, integer, zero_of
from gpubuild_transform.tosa.tensors import Tensor, converted


def _pool(
    op: Op, image: Tensor, border: ir.Value, start: ir.Value, body: Callable[..., ir.Value]
) -> Tensor:
    """`body` gets an element and the accumulator. An unread operand gives the window's size."""
    window = Window.of(op, list(op["kernel"]))
    image, sizes = window.over(op.name, image, border)
    batch, y, x, channel, *taps = loops = tensors.loops(6)
    inputs = [
        (image, [batch, *window.subscripts([y, x], taps), channel]),
        (tensors.empty(window.kernel, start.type), taps),
    ]
    pooled = (tensors.filled([*sizes, image.sizes[3]], start), loops[:4])
    return tensors.generic(inputs, pooled, len(loops), lambda value, _, acc: body(value, acc))


def _max_pool(op: Op) -> list[Tensor]:
    start, name = identity_of(op, "max"), extremum(op, "max")
    maxima = _pool(op, comparable(op.tensors[0]), start, start, lambda x, y: compute(name, y, x))
    if name in ("maximumf", "maxsi"):
        maxima = Window.of(op, list(op["kernel"])).as_named(maxima, "pooling_nhwc_max")
    return [converted(maxima, op.element)]


def _average_pool(op: Op) -> list[Tensor]:
    """The padding does not count."""
    (image, before, after), type = op.tensors, op["acc_type"].value
    kernel, stride, pad = (list(op[name]) for name in ("kernel", "stride", "pad"))

    def add(value: ir.Value, acc: ir.Value) -> ir.Value:
        return arithmetic("add", acc, convert(value, type))

    def mean(acc: ir.Value) -> ir.Value:
        count = Number(1)
        for n in (0, 1):
            start = Number(loop_index(n + 1)) * stride[n] - pad[2 * n]
            inside = (start + kernel[n]).at_most(image.sizes[n + 1]) - start.at_least(0)
            count *= inside if any(pad[2 * n : 2 * n + 2]) else kernel[n]
        if image.is_float:
            return convert(compute("divf", acc, convert(count.value, type)), op.element)
        zero = convert(after.scalar(), integer(64), image.is_unsigned)
        result = compute("addi", _divide(acc, convert(count.value, integer(64))), zero)
        return scalars.saturate(result, op.element, image.is_unsigned)

    values = without_zero_point(image, before, type)
    pooled = _pool(op, values, zero_of(values.element), zero_of(type), add)
    pooled = Window.of(op, kernel).as_named(pooled, "pooling_nhwc_sum")
    return [tensors.broadcast(op.name, [pooled], op.element, mean)]


def _divide(acc: ir.Value, count: ir.Value) -> ir.Value:
    """By the reciprocal in fixed point, which decides how the specification rounds."""
    bits = compute("subi", 64, compute("math.ctlz", compute("subi", count, 1)))
    reciprocal = compute("divui", compute("shli", 2**30 + 1, bits), count)
    return scalars.scale(acc, reciprocal, compute("addi", bits, 30))


RULES: dict[str, Rule] = {"avg_pool2d": _average_pool, "max_pool2d": _max_pool}
