"""`tosa.resize`, by the nearest neighbour or bilinear."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Index, Number, compute
from gpubuild_transform.tosa import scalars, tensors
from gpubuild_transform.tosa.conversion import Op, Rule
from gpubuild_transform.tosa.scalars import arithmetic, convert
from gpubuild_transform.tosa.tensors import Tensor


def _resize(op: Op) -> list[Tensor]:
    """Positions count in units of which `units` make one pixel of the input."""
    (image,), (scale, offsets, borders) = op.tensors, op.shapes
    units, steps, lasts = scale[::2], scale[1::2], [Number(n) - 1 for n in image.sizes[1:3]]
    type = scalars.at_least_f32(op.element)
    if image.is_float and not isinstance(type, ir.FloatType):
        raise op.error(f"cannot turn {image.element} into {type}")

    def neighbours(position: ir.Value, n: int) -> tuple[Index, Index, Number]:
        """The pixels on either side, and how far past the first the position is."""
        # An offset may put it before the first pixel, though by no more than one.
        shifted = Number(position) * steps[n] + offsets[n] + units[n]
        after = shifted // units[n]
        first, second = (i.at_least(0).at_most(lasts[n]).value for i in (after - 1, after))
        return first, second, shifted % units[n]

    def mix(first: ir.Value, second: ir.Value, past: Number, n: int) -> ir.Value:
        weights = [convert(w.value, type) for w in (Number(units[n]) - past, past)]
        if isinstance(type, ir.FloatType):
            weights = [compute("divf", w, convert(Number(units[n]).value, type)) for w in weights]
        terms = (arithmetic("mul", *pair) for pair in zip((first, second), weights, strict=True))
        return arithmetic("add", *terms)

    def element(at: list[ir.Value]) -> ir.Value:
        def pixel(y: Index, x: Index) -> ir.Value:
            return convert(image.at([at[0], y, x, at[3]]), type, image.is_unsigned)

        (*ys, down), (*xs, right) = axes = [neighbours(at[n + 1], n) for n in (0, 1)]
        if op.has_case("mode", "BILINEAR"):
            upper, lower = (mix(pixel(y, xs[0]), pixel(y, xs[1]), right, 1) for y in ys)
            return convert(mix(upper, lower, down, 0), op.element)
        y, x = (
            rewrite.select(rewrite.compare("slt", (past * 2).value, unit), first, second)
            for (first, second, past), unit in zip(axes, units, strict=True)
        )
        return convert(pixel(y, x), op.element)

    spans = (lasts[n] * units[n] - offsets[n] + borders[n] for n in (0, 1))
    sizes = [(span // step + 1).folded for span, step in zip(spans, steps, strict=True)]
    return [tensors.generate([image.sizes[0], *sizes, image.sizes[3]], op.element, element)]


RULES: dict[str, Rule] = {"resize": _resize}
