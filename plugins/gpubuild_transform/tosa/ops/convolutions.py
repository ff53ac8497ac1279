"""Convolutions. Images have their channels last."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Index, Number
from gpubuild_transform.tosa import tensors
from gpubuild_transform.tosa.conversion import Op, Rule
from gpubuild_transform.tosa.ops.matmul import as_named, contraction_operands, multiply_add
from gpubuild_transform.tosa.scalars import arithmetic, convert, zero_of
from gpubuild_transform.tosa.tensors import Tensor
from gpubuild_transform.types import signless


class Window(NamedTuple):
    """How a kernel slides over an image. `pad` has two numbers an axis, and the rest one."""

    kernel: Sequence[Index]
    stride: Sequence[int]
    dilation: Sequence[int]
    pad: Sequence[Index]

    @staticmethod
    def of(op: Op, kernel: Sequence[Index]) -> Window:
        is_dilated = "dilation" in op.operation.attributes
        dilation = list(op["dilation"]) if is_dilated else [1] * len(kernel)
        return Window(kernel, list(op["stride"]), dilation, list(op["pad"]))

    def over(self, name: str, image: Tensor, border: ir.Value) -> tuple[Tensor, list[Index]]:
        """The padded image, and the batch's size followed by the positions on each axis."""
        image = tensors.padded(image, [0, 0, *self.pad, 0, 0], border)
        sizes = [image.sizes[0]]
        for size, kernel, stride, dilation in zip(image.sizes[1:], *self[:3], strict=False):
            slack = Number(size) - (Number(kernel) - 1) * dilation - 1
            rewrite.require(slack.compare("sge", 0), f"{name} has a kernel larger than its image")
            sizes.append((slack // stride + 1).folded)
        return image, sizes

    def subscripts(
        self, positions: Sequence[ir.AffineExpr], taps: Sequence[ir.AffineExpr]
    ) -> list[ir.AffineExpr]:
        axes = zip(positions, self.stride, taps, self.dilation, strict=True)
        return [position * stride + tap * dilation for position, stride, tap, dilation in axes]

    def as_named(self, result: Tensor, name: str) -> Tensor:
        listed = {"strides": self.stride, "dilations": self.dilation}
        dense = {key: f"dense<{list(numbers)}> : tensor<2xi64>" for key, numbers in listed.items()}
        return as_named(result, name, **dense)


def _convolve(name: str, image: Tensor, weights: Tensor, zero: ir.Value, window: Window) -> Tensor:
    tensors.require_equal(name, (image.sizes[-1], weights.sizes[-1]))
    image, sizes = window.over(name, image, zero_of(image.element))
    loops = tensors.loops(2 * image.rank - 1)
    (batch, *positions, output), (*taps, channel) = loops[: image.rank], loops[image.rank :]
    inputs = [
        (image, [batch, *window.subscripts(positions, taps), channel]),
        (weights, [output, *taps, channel]),
    ]
    sums = tensors.filled([*sizes, weights.sizes[0]], zero)
    sums = tensors.generic(inputs, (sums, loops[: image.rank]), len(loops), multiply_add)
    return window.as_named(sums, "conv_2d_nhwc_fhwc") if image.rank == 4 else sums


def _with_bias(op: Op, sums: Tensor) -> list[Tensor]:
    def body(accumulator: ir.Value, bias: ir.Value) -> ir.Value:
        return arithmetic("add", convert(accumulator, op.element), convert(bias, op.element))

    return [tensors.broadcast(op.name, [sums, op.tensors[2]], op.element, body)]


def _convolution(op: Op) -> list[Tensor]:
    image, weights, zero = contraction_operands(op)
    window = Window.of(op, weights.sizes[1:-1])
    return _with_bias(op, _convolve(op.name, image, weights, zero, window))


def _depthwise(op: Op) -> list[Tensor]:
    image, weights, zero = contraction_operands(op)
    tensors.require_equal(op.name, (image.sizes[3], weights.sizes[2]))
    window = Window.of(op, weights.sizes[:2])
    image, sizes = window.over(op.name, image, zero_of(image.element))
    batch, y, x, channel, copy, *taps = loops = tensors.loops(7)
    inputs = [
        (image, [batch, *window.subscripts([y, x], taps), channel]),
        (weights, [*taps, channel, copy]),
    ]
    sums = tensors.filled([*sizes, *weights.sizes[2:]], zero)
    sums = tensors.generic(inputs, (sums, loops[:5]), len(loops), multiply_add)
    sums = window.as_named(sums, "depthwise_conv_2d_nhwc_hwcm")
    sizes.append((Number(weights.sizes[2]) * weights.sizes[3]).folded)
    return _with_bias(op, tensors.reassociated(sums, sizes, [[0], [1], [2], [3, 4]]))


def _transposed(op: Op) -> list[Tensor]:
    """Outputs that are a stride apart meet the same taps: a *phase*, and a plain convolution."""
    image, weights, zero = contraction_operands(op)
    strides, pad = list(op["stride"]), list(op["out_pad"])
    outputs, *kernel, channels = map(Number, weights.sizes)
    taps = [(size + stride - 1) // stride for size, stride in zip(kernel, strides, strict=True)]

    def if_inside(
        place: Sequence[Number], ends: Sequence[Number], read: Callable[[], ir.Value], type: ir.Type
    ) -> ir.Value:
        inside = rewrite.all_of(n.compare("ult", end) for n, end in zip(place, ends, strict=True))
        return rewrite.branch(inside, [type], lambda: [read()], lambda: [zero_of(type)])[0]

    def weight(at: list[ir.Value]) -> ir.Value:
        phase, output = Number(at[0]) // outputs, Number(at[0]) % outputs
        axes = zip(taps, at[1:3], strides, (phase // strides[1], phase % strides[1]), strict=True)
        place = [(count - 1 - tap) * stride + offset for count, tap, stride, offset in axes]
        subscripts = [output.folded, *(n.folded for n in place), at[3]]
        return if_inside(place, kernel, lambda: weights.at(subscripts), signless(weights.element))

    shape = [n.folded for n in (outputs * strides[0] * strides[1], *taps, channels)]
    border = [(count - 1).folded for count in taps for _ in range(2)]
    window = Window(shape[1:3], [1, 1], [1, 1], border)
    filters = tensors.generate(shape, weights.element, weight)
    phases = _convolve(op.name, image, filters, zero, window)
    reach = [(Number(image.sizes[n + 1]) - 1) * strides[n] + kernel[n] for n in (0, 1)]

    def element(at: list[ir.Value]) -> ir.Value:
        y, x = place = [Number(at[n + 1]) - pad[2 * n] for n in (0, 1)]
        output = (y % strides[0] * strides[1] + x % strides[1]) * outputs + at[3]
        subscripts = [at[0], (y // strides[0]).folded, (x // strides[1]).folded, output.folded]
        return if_inside(place, reach, lambda: phases.at(subscripts), zero.type)

    sizes = [(reach[n] + pad[2 * n] + pad[2 * n + 1]).folded for n in (0, 1)]
    result = tensors.generate([image.sizes[0], *sizes, outputs.folded], zero.type, element)
    return _with_bias(op, result)


RULES: dict[str, Rule] = {
    "conv2d": _convolution,
    "conv3d": _convolution,
    "depthwise_conv2d": _depthwise,
    "transpose_conv2d": _transposed,
}
