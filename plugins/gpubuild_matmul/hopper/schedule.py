"""Giving a matmul a second kernel, which runs in its place whenever TMA can take the operands."""

from __future__ import annotations

from collections.abc import Sequence

from gpubuild.api import Target, rewrite
from gpubuild.api.kernel import DerivedKernel, Feature, FusedMatmul, is_fused_matmul, is_structured
from gpubuild_matmul.hopper.configuration import choose_configuration
from gpubuild_matmul.hopper.operands import TmaOperand, as_tiled, tma_operands
from gpubuild_matmul.options import MatmulOptions
from gpubuild_matmul.recognition.matmul import Matmul, read_matmul

_NEEDED = Feature.TMA | Feature.WGMMA
# A thread that an assertion ends would leave the others waiting, and a call serializes `wgmma`.
_OBSTACLES = ("func.call", "llvm.call", "cf.assert", "gpu.printf", "vector.print")
_HOPPER_SHARED = 227 * 1024


def specialize(
    kernel: DerivedKernel, matmul: Matmul, targets: Sequence[Target], options: MatmulOptions
) -> None:
    """For a matmul that is about to be tiled."""
    if not options.wgmma or options.matmul != "auto" or kernel.work.role != "whole":
        return
    if (operands := _operands(kernel, matmul)) is None or rewrite.find(
        kernel.function, *_OBSTACLES
    ):
        return
    has_features = _NEEDED in targets[0].features
    shared = min(target.limits.shared for target in targets) if has_features else _HOPPER_SHARED
    is_small = kernel.work.variant == "small"
    tiled = as_tiled(matmul, operands)
    chosen = choose_configuration(tiled, operands[0], options.matmul_tile, is_small, shared)
    if chosen is None:
        return
    if not has_features:
        kernel.gains_from(_NEEDED)
    elif all(chosen.threads <= min(t.limits.threads, t.limits.block[0]) for t in targets):
        from gpubuild_matmul.hopper.kernel import emit_kernel

        copy = kernel.specialize()
        same = read_matmul(copy.op, copy.work)
        assert isinstance(same, Matmul)
        operands = _operands(copy, same)
        assert operands is not None
        copy.explain(f"{'x'.join(map(str, chosen.tile))} tiles, TMA and wgmma")
        copy.claim(emit_kernel(copy, as_tiled(same, operands), operands, chosen), chosen)


def _operands(kernel: DerivedKernel, matmul: Matmul) -> tuple[TmaOperand, TmaOperand] | None:
    op = FusedMatmul(kernel.op).matmul.op if is_fused_matmul(kernel.op) else kernel.op
    # Only an indexing map ties a dimension's size to that of a memref.
    has_maps = is_structured(op) and not rewrite.find(op, "memref.load")
    operands = tma_operands(matmul, kernel.work.sizes, has_maps)
    arguments = rewrite.body_arguments(kernel.function)
    return operands if operands and all(one.memref in arguments for one in operands) else None
