"""How a block works on its tile, given the product, the targets and the options."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mlir import ir

from gpubuild.api import Target, frozen
from gpubuild_matmul.configuration.heuristics import block_tile, fit
from gpubuild_matmul.options import MatmulOptions
from gpubuild_matmul.recognition.matmul import Product

WARP = 32
WIDEST_ACCESS = 16  # bytes
NARROWEST_COPY = 4  # bytes
_STAGE = 16 * 1024  # bytes of both tiles: three such stages fit static shared memory


@frozen
class Plan:
    rows: int
    columns: int
    depth: int
    part: tuple[int, int]
    """The rows and columns of a warp on tensor cores, and otherwise of a thread."""
    has_cores: bool
    is_async: bool
    stages: int
    reads_ahead: bool
    """Whether FMAs are unrolled, which only costs build time unless a chip's compiler sees it."""
    remark: str
    """Why it is not on tensor cores, if one might expect it to be."""

    @property
    def threads(self) -> int:
        parts = self.rows * self.columns // (self.part[0] * self.part[1])
        return parts * WARP if self.has_cores else parts

    def __str__(self) -> str:
        unit = "tensor cores" if self.has_cores else "FMA"
        return f"{self.rows}x{self.columns}x{self.depth} tiles, {unit}{self.remark}"


def make_plan(
    product: Product, targets: Sequence[Target], options: MatmulOptions, is_small: bool
) -> Plan:
    is_ampere = all(map(_has_ampere_ops, targets))
    suits_cores = product.is_half or (options.tf32 and product.is_of(ir.F32Type.get()))
    has_cores = suits_cores and is_ampere and options.matmul == "auto"
    remark = ""
    if suits_cores and not has_cores:
        remark = " as asked" if is_ampere else ": tensor cores are used from sm_80 on"
    sizes = [factor.access.element_size for factor in (product.left, product.right)]
    is_wide = product.total.width > 32

    if options.matmul_tile:
        rows, columns, depth = options.matmul_tile
    else:
        rows, columns = block_tile(product, is_small)
        columns = min(columns, 64) if is_wide else columns
        # Without async copies, the next tiles wait in registers, and Vulkan may allow only 32 KiB.
        room = _STAGE if is_ampere else _STAGE // 2
        most = min(64 if has_cores else 32, room // ((rows + columns) * max(*sizes, 2)))
        depth = min(fit(product.depth.known, 64), max(8, 1 << most.bit_length() - 1))
    part = _warp_part(rows, columns) if has_cores else _thread_part(rows, columns, is_wide)
    is_chip = all(target.platform in ("cuda", "rocm") for target in targets)
    plan = Plan(rows, columns, depth, part, has_cores, is_ampere, 1, is_chip, remark)
    # Each thread copies the same share of each tile, and no less than one copy can move.
    depth = max(depth, plan.threads * max(1, NARROWEST_COPY // min(sizes)) // min(rows, columns))
    # Small tiles are soon multiplied, so that more of them must be on their way.
    stages = 4 if (rows * sizes[0] + columns * sizes[1]) * depth <= _STAGE // 2 else 3
    turns = -(-(product.depth.known or stages * depth) // depth)
    stages = min(turns, stages if is_ampere else 2)
    return replace(plan, depth=depth, stages=stages)


def _has_ampere_ops(target: Target) -> bool:
    """`mma.sync` of 16 terms, and `cp.async`. The `cpu` device runs what sm_90 would."""
    return "nvvm" in target.traits and target.family != "sm_75"


def _warp_part(rows: int, columns: int) -> tuple[int, int]:
    """Four warps where the tile allows, since larger parts read less from shared memory."""
    height, width = min(rows, 64), min(columns, 64)
    while rows * columns < 4 * height * width and height * width > 16 * 16:
        height, width = (height // 2, width) if height > width else (height, width // 2)
    return height, width


def _thread_part(rows: int, columns: int, is_wide: bool) -> tuple[int, int]:
    height, width = (
        min(8, rows // 4),
        4 if is_wide or rows * columns < 128 * 64 or columns < 64 else 8,
    )
    while rows * columns < 128 * height * width and height > 1:
        height //= 2
    return height, width
