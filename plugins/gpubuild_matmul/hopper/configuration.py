"""The tile and the stages. They come from reasoning: none has been timed on a GPU."""

from __future__ import annotations

import math

from gpubuild.api.kernel import Configuration
from gpubuild_matmul.hopper.operands import SWIZZLE, TmaOperand
from gpubuild_matmul.recognition.matmul import Matmul

WARPGROUP = 128
WGMMA_ROWS = 64
STAGING = 16 * 32 * 4
"""The bytes through which a warp's accumulators go to its epilogue."""
BARRIERS = 2 * 8
"""The bytes of a stage's two mbarriers."""

_TILES = ((128, 256), (128, 128), (64, 256), (128, 64), (64, 128), (64, 64))
_MULTIPROCESSORS = 132
_MOST_STAGES = 8
_LOADING = 48  # what a row of an operand costs, in outputs


def choose_configuration(
    matmul: Matmul, operand: TmaOperand, asked: tuple[int, ...], is_small: bool, shared: int
) -> Configuration | None:
    """For a matmul from `as_tiled`. `asked` is the option `matmul-tile`."""
    depth = operand.row
    # 8-bit floats need each accumulator twice.
    tiles = [tile for tile in _TILES if tile[1] <= 128 or not is_promoted(operand)]
    if asked:
        tiles = [tile for tile in tiles if (*tile, depth) == asked]
    elif not _fills_tiles(matmul, depth):
        return None
    if not tiles:
        return None
    rows, columns = min(tiles, key=lambda tile: _cost(matmul, tile, 256 if is_small else 4096))
    stages = min((shared - _staging(rows)) // _stage(rows, columns), _MOST_STAGES)
    threads = (rows // WGMMA_ROWS + 1) * WARPGROUP
    tile, subtile = (rows, columns, depth), (WGMMA_ROWS, columns)
    return Configuration("matmul", threads, tile, subtile, stages, "wgmma") if stages > 1 else None


def is_promoted(operand: TmaOperand) -> bool:
    """Whether each stage's products are added up outside the tensor cores, whose sums of 8-bit
    floats keep only about 14 bits."""
    return operand.type in ("e4m3", "e5m2")


def shared_bytes(configuration: Configuration) -> int:
    rows, columns, _ = configuration.tile
    return configuration.stages * _stage(rows, columns) + _staging(rows)


def _stage(rows: int, columns: int) -> int:
    return (rows + columns) * SWIZZLE + BARRIERS


def _staging(rows: int) -> int:
    return rows // 16 * STAGING


def _fills_tiles(matmul: Matmul, depth: int) -> bool:
    """The host has seen to dynamic sizes, but not to the last of several dimensions of depth."""
    *outer, last = matmul.depth.extents
    is_deep = not outer if last.known is None else last.known > depth // 2
    sides = matmul.rows.known, matmul.columns.known
    return is_deep and all(size is None or size > WGMMA_ROWS // 2 for size in sides)


def _cost(matmul: Matmul, tile: tuple[int, int], guess: int) -> int:
    """The waves of tiles, times the work of one."""
    tiles = matmul.batch.least
    for group, length in zip((matmul.rows, matmul.columns), tile, strict=True):
        tiles *= -(-(group.known or max(group.least, guess)) // length)
    return -(-tiles // _MULTIPROCESSORS) * (math.prod(tile) + _LOADING * sum(tile))
