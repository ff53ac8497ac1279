"""Choosing a matmul's configuration from its sizes, the target's features and the options."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import Limits
from gpubuild.api.kernel import Configuration, Feature
from gpubuild_matmul.configuration.heuristics import block_tile, fit, smaller_tiles
from gpubuild_matmul.options import MatmulOptions
from gpubuild_matmul.recognition.matmul import Matmul

WARP = 32
WIDEST_ACCESS = 16  # bytes
NARROWEST_COPY = 4  # bytes
MMA_DEPTH = 32  # bytes of each row that one `mma.sync` multiplies
_STAGE = 16 * 1024  # bytes of both tiles: three such stages fit static shared memory


class Tiling:
    """A configuration for a target, in the terms of the code that emits it."""

    def __init__(self, configuration: Configuration, features: Feature) -> None:
        self.rows, self.columns, self.depth = configuration.tile
        self.subtile = configuration.subtile
        """The rows and columns of a warp on tensor cores, and otherwise of a thread."""
        self.threads, self.stages = configuration.threads, configuration.stages
        self.uses_mma = configuration.instruction == "mma"
        self.is_async = Feature.ASYNC_COPY in features
        self.unrolls = Feature.NATIVE_CODE in features
        """Whether FMAs are unrolled, which only costs build time unless an assembler sees it."""


def choose_configuration(
    matmul: Matmul,
    features: Feature,
    limits: Sequence[Limits],
    options: MatmulOptions,
    is_small: bool,
) -> Configuration | None:
    """With the tile that is asked for, or else the best within the limits. None if none is."""
    if options.matmul_tile:
        return _configure(matmul, features, options, *options.matmul_tile)
    rows, columns = block_tile(matmul, is_small)
    tiles = smaller_tiles(rows, min(columns, 64) if matmul.accumulator.width > 32 else columns)
    candidates = (_configure(matmul, features, options, *tile) for tile in tiles)
    return next((c for c in candidates if all(_fits(c, matmul, limit) for limit in limits)), None)


def _fits(configuration: Configuration, matmul: Matmul, limits: Limits) -> bool:
    """With one stage: the pipeliner adds only those that there is memory for."""
    rows, columns, depth = configuration.tile
    matmul = matmul.as_tiled(configuration.instruction == "mma")
    left, right = matmul.left.access.element_size, matmul.right.access.element_size
    has_threads = configuration.threads <= min(limits.threads, limits.block[0])
    return has_threads and (rows * left + columns * right) * depth <= limits.shared


def _configure(
    matmul: Matmul,
    features: Feature,
    options: MatmulOptions,
    rows: int,
    columns: int,
    depth: int | None = None,
) -> Configuration:
    uses_mma = _suits_mma(matmul, options) and Feature.MMA in features and options.matmul == "auto"
    matmul = matmul.as_tiled(uses_mma)
    is_async = Feature.ASYNC_COPY in features
    sizes = [operand.access.element_size for operand in (matmul.left, matmul.right)]
    is_wide = matmul.accumulator.width > 32

    if depth is None:
        # Without async copies, the next tiles wait in registers, and Vulkan may allow only 32 KiB.
        budget = _STAGE if is_async else _STAGE // 2
        size = max(*sizes, 1 if uses_mma else 2)
        most = min(128 // min(size, 2) if uses_mma else 32, budget // ((rows + columns) * size))
        depth = min(fit(matmul.depth.known, 128), max(8, 1 << most.bit_length() - 1))
    if uses_mma:
        depth = max(depth, MMA_DEPTH // max(sizes))
    subtile = _warp_tile(rows, columns) if uses_mma else _thread_tile(rows, columns, is_wide)
    threads = rows * columns // (subtile[0] * subtile[1]) * (WARP if uses_mma else 1)
    # Each thread copies the same share of each tile, and no less than one copy can move.
    depth = max(depth, threads * max(1, NARROWEST_COPY // min(sizes)) // min(rows, columns))
    # Small tiles are soon multiplied, so that more of them must be on their way.
    stages = 4 if (rows * sizes[0] + columns * sizes[1]) * depth <= _STAGE // 2 else 3
    iterations = -(-(matmul.depth.known or stages * depth) // depth)
    stages = min(iterations, stages if is_async else 2)
    instruction = "mma" if uses_mma else "fma"
    return Configuration("matmul", threads, (rows, columns, depth), subtile, stages, instruction)


def describe(
    configuration: Configuration, matmul: Matmul, features: Feature, options: MatmulOptions
) -> str:
    """With why it is not on tensor cores, if one might expect it to be."""
    unit = "tensor cores" if configuration.instruction == "mma" else "FMA"
    if unit == "FMA" and _suits_mma(matmul, options):
        unit += " as asked" if Feature.MMA in features else ": tensor cores are used from sm_80 on"
    if (matmul.splits.known or 1) > 1:
        unit += f", split-K in {matmul.splits.known}"
    return f"{'x'.join(map(str, configuration.tile))} tiles, {unit}"


def _suits_mma(matmul: Matmul, options: MatmulOptions) -> bool:
    is_tf32 = options.tf32 and matmul.is_of(ir.F32Type.get())
    return matmul.as_halves().is_half or matmul.is_int8 or is_tf32


def _warp_tile(rows: int, columns: int) -> tuple[int, int]:
    """Four warps where the tile allows, since larger warp tiles read less from shared memory."""
    height, width = min(rows, 64), min(columns, 64)
    while rows * columns < 4 * height * width and height * width > 16 * 16:
        height, width = (height // 2, width) if height > width else (height, width // 2)
    return height, width


def _thread_tile(rows: int, columns: int, is_wide: bool) -> tuple[int, int]:
    height, width = (
        min(8, rows // 4),
        4 if is_wide or rows * columns < 128 * 64 or columns < 64 else 8,
    )
    while rows * columns < 128 * height * width and height > 1:
        height //= 2
    return height, width
