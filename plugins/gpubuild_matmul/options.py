"""The options for tiling matmuls."""

from __future__ import annotations

from typing import Literal

from gpubuild.api import frozen, option

DEEP = 2048
"""The least depth that is split. Below it, a second launch costs more than it saves."""


def _check_tile(tile: tuple[int, ...]) -> str | None:
    fits = len(tile) == 3 and all(size in (16, 32, 64, 128, 256) for size in tile)
    if not tile or (fits and tile[0] * tile[1] <= 256 * 128):
        return None
    return "empty, or [rows, columns, depth]: powers of two from 16 to 256, and at most 256x128"


@frozen
class MatmulOptions:
    matmul: Literal["auto", "fma", "untiled"] = option(
        "auto", "Tile matmuls on tensor cores where possible, or never on those, or not at all."
    )
    matmul_tile: tuple[int, ...] = option(
        (),
        "Rows, columns and depth of a block's tile, for every matmul, thin and small ones too; "
        "empty chooses for each. Columns are the output's contiguous dimension.",
        check=_check_tile,
    )
    wgmma: bool = option(
        True, "On sm_90, use TMA and `wgmma` for the matmuls that suit them, and not `mma.sync`."
    )
    tf32: bool = option(
        False, "Multiply f32 on tensor cores, with operands rounded to 10 bits of mantissa."
    )
