"""Matmuls, convolutions and pooling. Images have their channels last."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Index, Number, compute
from gpubuild_transform.fusion.elements import indices
from gpubuild_transform.signedness import signless
from gpubuild_transform.tosa import scalars, tensors
from gpubuild_transform.tosa.conversion import Op, Rule
from gpubuild_transform.tosa.ops.elementwise import extremum, without_zero_point, zero_of
from gpubuild_transform.tosa.ops.reductions import comparable, converted, neutral
from gpubuild_transform.tosa.scalars import arithmetic, convert, integer
from gpubuild_transform.tosa.tensors import Tensor


class _Window(NamedTuple):
    """How a kernel slides over an image. `pad` has two numbers an axis, and the rest one."""

    kernel: Sequence[Index]
    stride: Sequence[int]
    dilation: Sequence[int]
    pad: Sequence[Index]

    @staticmethod
    def of(op: Op, kernel: Sequence[Index]) -> _Window:
        is_dilated = "dilation" in op.operation.attributes
        dilation = list(op["dilation"]) if is_dilated else [1] * len(kernel)
        return _Window(kernel, list(op["stride"]), dilation, list(op["pad"]))

    def over(self, name: str, image: Tensor, border: ir.Value) -> tuple[Tensor, list[Index]]:
        """The padded image, and the batch's size followed by the positions on each axis."""
        image = tensors.padded(image, [0, 0, *self.pad, 0, 0], border)
        sizes = [image.sizes[0]]
        for size, kernel, stride, dilation in zip(image.sizes[1:], *self[:3], strict=False):
            room = Number(size) - (Number(kernel) - 1) * dilation - 1
            rewrite.require(room.compare("sge", 0), f"{name} has a kernel larger than its image")
            sizes.append((room // stride + 1).folded)
        return image, sizes

    def subscripts(
        self, positions: Sequence[ir.AffineExpr], taps: Sequence[ir.AffineExpr]
    ) -> list[ir.AffineExpr]:
        axes = zip(positions, self.stride, taps, self.dilation, strict=True)
        return [position * stride + tap * dilation for position, stride, tap, dilation in axes]


def _named(result: Tensor, name: str, window: _Window | None = None) -> Tensor:
    """The same generic as the named op that it spells, after which its kernel is named."""
    generic = result.value.owner.operation
    attributes: dict[str, Any] = {"indexing_maps": generic.attributes["indexing_maps"]}
    if window:
        listed = {"strides": window.stride, "dilations": window.dilation}
        attributes = {key: f"dense<{list(v)}> : tensor<2xi64>" for key, v in listed.items()}
    attributes |= {"regions": 1, "operandSegmentSizes": [2, 1]}
    op = rewrite.create(f"linalg.{name}", generic.operands, generic.results.types, **attributes)
    generic.regions[0].blocks[0].append_to(op.regions[0])
    generic.erase()
    return Tensor(op.result, result.sizes)


def multiply_add(left: ir.Value, right: ir.Value, total: ir.Value) -> ir.Value:
    product = arithmetic("mul", convert(left, total.type), convert(right, total.type))
    return arithmetic("add", total, product)


def _operands(op: Op) -> tuple[Tensor, Tensor, ir.Value]:
    """The two that are multiplied, less their zero points, and what sums start from."""
    left, right, *_, left_zero, right_zero = op.tensors
    type = op["acc_type"].value if "acc_type" in op.operation.attributes else op.element
    if left.is_float and not isinstance(type, ir.FloatType):
        raise op.refusal(f"cannot sum {left.element} as {type}")
    left, right = (
        without_zero_point(left, left_zero, type),
        without_zero_point(right, right_zero, type),
    )
    return left, right, zero_of(type)


def _matmul(op: Op) -> list[Tensor]:
    (left, right, zero), (batch, row, column, inner) = _operands(op), tensors.loops(4)
    tensors.require_equal(op.name, (left.sizes[0], right.sizes[0]), (left.sizes[2], right.sizes[1]))
    totals = tensors.filled([*left.sizes[:2], right.sizes[2]], zero)
    inputs = [(left, [batch, row, inner]), (right, [batch, inner, column])]
    totals = tensors.generic(inputs, (totals, [batch, row, column]), 4, multiply_add)
    return [_named(totals, "batch_matmul")]


def _convolve(name: str, image: Tensor, weights: Tensor, zero: ir.Value, window: _Window) -> Tensor:
    tensors.require_equal(name, (image.sizes[-1], weights.sizes[-1]))
    image, sizes = window.over(name, image, zero_of(image.element))
    loops = tensors.loops(2 * image.rank - 1)
    (batch, *positions, output), (*taps, channel) = loops[: image.rank], loops[image.rank :]
    inputs = [
        (image, [batch, *window.subscripts(positions, taps), channel]),
        (weights, [output, *taps, channel]),
    ]
    totals = tensors.filled([*sizes, weights.sizes[0]], zero)
    totals = tensors.generic(inputs, (totals, loops[: image.rank]), len(loops), multiply_add)
    return _named(totals, "conv_2d_nhwc_fhwc", window) if image.rank == 4 else totals


def _with_bias(op: Op, totals: Tensor) -> list[Tensor]:
    def body(total: ir.Value, bias: ir.Value) -> ir.Value:
        return arithmetic("add", convert(total, op.element), convert(bias, op.element))

    return [tensors.broadcast(op.name, [totals, op.tensors[2]], op.element, body)]


def _convolution(op: Op) -> list[Tensor]:
    image, weights, zero = _operands(op)
    window = _Window.of(op, weights.sizes[1:-1])
    return _with_bias(op, _convolve(op.name, image, weights, zero, window))


def _depthwise(op: Op) -> list[Tensor]:
    image, weights, zero = _operands(op)
    tensors.require_equal(op.name, (image.sizes[3], weights.sizes[2]))
    window = _Window.of(op, weights.sizes[:2])
    image, sizes = window.over(op.name, image, zero_of(image.element))
    batch, y, x, channel, copy, *taps = loops = tensors.loops(7)
    inputs = [
        (image, [batch, *window.subscripts([y, x], taps), channel]),
        (weights, [*taps, channel, copy]),
    ]
    totals = tensors.filled([*sizes, *weights.sizes[2:]], zero)
    totals = tensors.generic(inputs, (totals, loops[:5]), len(loops), multiply_add)
    totals = _named(totals, "depthwise_conv_2d_nhwc_hwcm", window)
    sizes.append((Number(weights.sizes[2]) * weights.sizes[3]).folded)
    return _with_bias(op, tensors.regrouped(totals, sizes, [[0], [1], [2], [3, 4]]))


def _transposed(op: Op) -> list[Tensor]:
    """Outputs that are a stride apart meet the same taps: a *phase*, and a plain convolution."""
    (image, weights, zero), strides, pad = _operands(op), list(op["stride"]), list(op["out_pad"])
    outputs, *kernel, channels = map(Number, weights.sizes)
    taps = [(size + stride - 1) // stride for size, stride in zip(kernel, strides, strict=True)]

    def within(
        place: Sequence[Number], ends: Sequence[Number], read: Callable[[], ir.Value], type: ir.Type
    ) -> ir.Value:
        inside = rewrite.all_of(n.compare("ult", end) for n, end in zip(place, ends, strict=True))
        return rewrite.branch(inside, [type], lambda: [read()], lambda: [zero_of(type)])[0]

    def weight(at: list[ir.Value]) -> ir.Value:
        phase, output = Number(at[0]) // outputs, Number(at[0]) % outputs
        axes = zip(taps, at[1:3], strides, (phase // strides[1], phase % strides[1]), strict=True)
        place = [(count - 1 - tap) * stride + offset for count, tap, stride, offset in axes]
        subscripts = [output.folded, *(n.folded for n in place), at[3]]
        return within(place, kernel, lambda: weights.at(subscripts), signless(weights.element))

    shape = [n.folded for n in (outputs * strides[0] * strides[1], *taps, channels)]
    border = [(count - 1).folded for count in taps for _ in range(2)]
    window = _Window(shape[1:3], [1, 1], [1, 1], border)
    phases = _convolve(
        op.name, image, tensors.generate(shape, weights.element, weight), zero, window
    )
    reach = [(Number(image.sizes[n + 1]) - 1) * strides[n] + kernel[n] for n in (0, 1)]

    def total(at: list[ir.Value]) -> ir.Value:
        y, x = place = [Number(at[n + 1]) - pad[2 * n] for n in (0, 1)]
        output = (y % strides[0] * strides[1] + x % strides[1]) * outputs + at[3]
        subscripts = [at[0], (y // strides[0]).folded, (x // strides[1]).folded, output.folded]
        return within(place, reach, lambda: phases.at(subscripts), zero.type)

    sizes = [(reach[n] + pad[2 * n] + pad[2 * n + 1]).folded for n in (0, 1)]
    return _with_bias(
        op, tensors.generate([image.sizes[0], *sizes, outputs.folded], zero.type, total)
    )


def _pool(
    op: Op, image: Tensor, border: ir.Value, start: ir.Value, body: Callable[..., ir.Value]
) -> Tensor:
    """`body` gets an element and the total. As in linalg, an unread operand is the window."""
    window = _Window.of(op, list(op["kernel"]))
    image, sizes = window.over(op.name, image, border)
    batch, y, x, channel, *taps = loops = tensors.loops(6)
    inputs = [
        (image, [batch, *window.subscripts([y, x], taps), channel]),
        (tensors.empty(window.kernel, start.type), taps),
    ]
    totals = (tensors.filled([*sizes, image.sizes[3]], start), loops[:4])
    return tensors.generic(inputs, totals, len(loops), lambda value, _, total: body(value, total))


def _max_pool(op: Op) -> list[Tensor]:
    start, name = neutral(op, "max"), extremum(op, "max")
    maxima = _pool(op, comparable(op.tensors[0]), start, start, lambda x, y: compute(name, y, x))
    if name in ("maximumf", "maxsi"):
        maxima = _named(maxima, "pooling_nhwc_max", _Window.of(op, list(op["kernel"])))
    return [converted(maxima, op.element)]


def _average_pool(op: Op) -> list[Tensor]:
    """The padding does not count."""
    (image, before, after), type = op.tensors, op["acc_type"].value
    kernel, stride, pad = (list(op[name]) for name in ("kernel", "stride", "pad"))

    def add(value: ir.Value, total: ir.Value) -> ir.Value:
        return arithmetic("add", total, convert(value, type))

    def mean(total: ir.Value) -> ir.Value:
        at, count = indices(4), Number(1)
        for n in (0, 1):
            start = Number(at[n + 1]) * stride[n] - pad[2 * n]
            inside = (start + kernel[n]).at_most(image.sizes[n + 1]) - start.at_least(0)
            count *= inside if any(pad[2 * n : 2 * n + 2]) else kernel[n]
        if image.is_float:
            return convert(compute("divf", total, convert(count.value, type)), op.element)
        zero = convert(after.scalar(), integer(64), image.is_unsigned)
        result = compute("addi", _divide(total, convert(count.value, integer(64))), zero)
        return scalars.saturate(result, op.element, image.is_unsigned)

    values = without_zero_point(image, before, type)
    totals = _pool(op, values, zero_of(values.element), zero_of(type), add)
    totals = _named(totals, "pooling_nhwc_sum", _Window.of(op, kernel))
    return [tensors.broadcast(op.name, [totals], op.element, mean)]


def _divide(total: ir.Value, count: ir.Value) -> ir.Value:
    """By the reciprocal in fixed point, which decides how the specification rounds."""
    bits = compute("subi", 64, compute("math.ctlz", compute("subi", count, 1)))
    reciprocal = compute("divui", compute("shli", 2**30 + 1, bits), count)
    return scalars.scale(total, reciprocal, compute("addi", bits, 30))


RULES: dict[str, Rule] = {
    "avg_pool2d": _average_pool,
    "conv2d": _convolution,
    "conv3d": _convolution,
    "depthwise_conv2d": _depthwise,
    "matmul": _matmul,
    "max_pool2d": _max_pool,
    "transpose_conv2d": _transposed,
}
