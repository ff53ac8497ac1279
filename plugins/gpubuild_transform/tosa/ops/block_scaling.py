"""Microscaling formats: each block of elements on the last axis shares one scale."""

from __future__ import annotations

from mlir import ir

from gpubuild.api.rewrite import Number, compute
from gpubuild_transform.tosa import tensors
from gpubuild_transform.tosa.conversion import Op, Rule
from gpubuild_transform.tosa.ops.matmul import multiply_add
from gpubuild_transform.tosa.scalars import convert, zero_of
from gpubuild_transform.tosa.tensors import Tensor, converted

_BLOCK = 32


def _unscaled(op: Op, data: Tensor, scales: Tensor) -> Tensor:
    single = ir.F32Type.get()
    covered = [*scales.sizes[:-1], (Number(scales.sizes[-1]) * _BLOCK).folded]
    tensors.require_equal(op.name, *zip(data.sizes, covered, strict=True))

    def element(at: list[ir.Value]) -> ir.Value:
        scale = scales.at([*at[:-1], (Number(at[-1]) // _BLOCK).folded])
        return compute("mulf", convert(data.at(at), single), convert(scale, single))

    return tensors.generate(data.sizes, single, element)


def _matmul(op: Op) -> list[Tensor]:
    """The right side is transposed, and one of it may serve the whole batch."""
    left, right = (_unscaled(op, *op.tensors[n : n + 2]) for n in (0, 2))
    batch, row, column, inner = tensors.loops(4)
    shared = tensors.is_same(right.sizes[0], 1)
    batches = [] if shared else [(left.sizes[0], right.sizes[0])]
    tensors.require_equal(op.name, (left.sizes[2], right.sizes[2]), *batches)
    inputs = [
        (left, [batch, row, inner]),
        (right, [ir.AffineConstantExpr.get(0) if shared else batch, column, inner]),
    ]
    sums = tensors.filled([*left.sizes[:2], right.sizes[1]], zero_of(left.element))
    result = tensors.generic(inputs, (sums, [batch, row, column]), 4, multiply_add)
    return [converted(result, op.element)]


def _choose_scales(op: Op) -> list[Tensor]:
    raise op.error("is not supported: the drafts of TOSA 1.1 disagree on the scales that it gives")


RULES: dict[str, Rule] = {
    "cast_from_block_scaled": lambda op: [converted(_unscaled(op, *op.tensors), op.element)],
    "cast_to_block_scaled": _choose_scales,
    "matmul_t_block_scaled": _matmul,
}
