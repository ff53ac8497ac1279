"""Two-dimensional Fourier transforms."""

from __future__ import annotations

import functools
import math

from mlir import ir

from gpubuild.api.rewrite import Index, Number, compute, loop_index
from gpubuild_transform.tosa import scalars, tensors
from gpubuild_transform.tosa.conversion import Op, Rule
from gpubuild_transform.tosa.scalars import convert, zero_of
from gpubuild_transform.tosa.tensors import Tensor, converted


def _fourier(op: Op) -> list[Tensor]:
    """By the definition, one axis after the other. A real input gives half of the last axis."""
    if not op.tensors[0].is_float:
        raise op.error(f"is not defined for {op.tensors[0].element}")
    parts = [converted(part, scalars.at_least_f32(op.element)) for part in op.tensors]
    tensors.require_equal(op.name, *zip(parts[0].sizes, parts[-1].sizes, strict=True))
    full_angle = 2 * math.pi * (1 if op.has_case("inverse", "true") else -1)
    _, height, width = parts[0].sizes
    count = width if parts[1:] else (Number(width) // 2 + 1).folded
    parts = _transform(parts, 2, count, full_angle)
    return [converted(part, op.element) for part in _transform(parts, 1, height, full_angle)]


def _transform(parts: list[Tensor], axis: int, count: Index, full_angle: float) -> list[Tensor]:
    """The real and imaginary parts of the first `count` frequencies along an axis."""
    type, sizes = parts[0].element, list(parts[0].sizes)
    length, sizes[axis] = Number(sizes[axis]), count
    *kept, summed = tensors.loops(4)
    inputs = [(part, [*kept[:axis], summed, *kept[axis + 1 :]]) for part in parts]

    def body(is_imaginary: bool, *values: ir.Value) -> ir.Value:
        accumulator = values[-1]
        phase = convert((Number(loop_index(axis)) * loop_index(3) % length).value, type)
        angle = compute("mulf", compute("divf", phase, convert(length.value, type)), full_angle)
        cosine, sine = compute("math.cos", angle), compute("math.sin", angle)
        twiddles = (sine, cosine) if is_imaginary else (cosine, compute("negf", sine))
        terms = [compute("mulf", *pair) for pair in zip(values[:-1], twiddles, strict=False)]
        return compute("addf", accumulator, compute("addf", *terms) if terms[1:] else terms[0])

    sums = (tensors.filled(sizes, zero_of(type)), kept)
    return [tensors.generic(inputs, sums, 4, functools.partial(body, b)) for b in (False, True)]


RULES: dict[str, Rule] = {"fft2d": _fourier, "rfft2d": _fourier}
