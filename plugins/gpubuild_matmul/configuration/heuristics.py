"""Whether a matmul is worth tiling, and with which tile. Nothing here depends on the target.

The tile sizes and thresholds come from reasoning: none has been timed on a GPU.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from gpubuild.api.rewrite import Flag, Number, all_of, any_of, product, select
from gpubuild_matmul.options import DEEP
from gpubuild_matmul.recognition.matmul import Group, Matmul

_LARGEST, _SMALLEST = 128, 16
_SMALL_TILE = (32, 64)
_BUSY = 100  # blocks, about one for each multiprocessor of a large GPU
_BUSY_THREADS = 1 << 17
_SPLIT_TILE, _SPLIT_BLOCKS, _SHORTEST_SPLIT = 64, 256, 256


def tiling_conditions(matmul: Matmul, group_size: Number) -> Iterator[tuple[Flag, str]]:
    """What makes tiles faster than the general mapping, each with what it is otherwise."""
    batch, rows, columns, depth = matmul.batch, matmul.rows, matmul.columns, matmul.depth
    is_half = matmul.as_halves().is_half
    is_packed = is_half and matmul.is_computed  # Only tiles read such weights in whole vectors.
    least = 1 if is_packed else 2 if is_half else 4
    yield (
        all_of([_reaches(least, rows), _reaches(least, columns)]),
        f"it has fewer than {least} rows or columns",
    )
    yield _reaches(8, depth), "each sum has fewer than 8 terms"
    yield (
        _reaches(1 << 9 if is_half else 1 << 15, batch, rows, columns, depth),
        "it is too small to gain",
    )
    yield (
        any_of([_reaches(256, rows, columns), batch.size().compare("sle", 4 * _BUSY)]),
        "its matrices are many and tiny",
    )
    is_alone = group_size.equals(1)
    is_short = depth.size().compare("sle", 128)
    is_split = all_of([_reaches(256, rows, columns), _reaches(DEEP, depth)])
    yield (
        any_of([_reaches(4096, batch, rows, columns), is_short, is_alone, is_split, is_packed]),
        "it has few outputs and long sums, which groups of threads share better",
    )


def split_count(matmul: Matmul, group_size: Number, is_tiled: Flag) -> Number:
    """Into how many parts to split the depth, so that few outputs still keep a GPU busy."""
    batch, rows, columns, depth = (
        group.size() for group in (matmul.batch, matmul.rows, matmul.columns, matmul.depth)
    )
    if (is_deep := _reaches(DEEP, matmul.depth)) is False:
        return Number(1)
    tiles = (batch * rows.ceil_div(_SPLIT_TILE) * columns.ceil_div(_SPLIT_TILE)).at_least(1)
    of_tiles = (depth // _SHORTEST_SPLIT).at_most(Number(_SPLIT_BLOCKS) // tiles)
    threads = (batch * rows * columns * group_size).at_least(1)
    of_threads = (depth // (group_size * 64)).at_most(Number(_BUSY_THREADS) // threads)
    splits = _choose(is_tiled, _choose(tiles.below(_BUSY), of_tiles, Number(1)), of_threads)
    return _choose(is_deep, splits.at_least(1), Number(1))


def _choose(condition: Flag, chosen: Number, otherwise: Number) -> Number:
    if chosen.known is not None and chosen.known == otherwise.known:
        return chosen
    if isinstance(condition, bool):
        return chosen if condition else otherwise
    return Number(select(condition, chosen.value, otherwise.value))


def is_large(matmul: Matmul) -> Flag:
    """Whether dynamic sizes fill enough of the largest tiles."""
    groups = matmul.rows, matmul.columns
    if all(group.known is not None for group in (matmul.batch, *groups)):
        return True
    tile = _fitted(matmul, (_LARGEST, _LARGEST))
    pairs = list(zip(groups, tile, strict=True))
    if tile == _fitted(matmul, _SMALL_TILE):
        return True
    blocks = product([matmul.batch.size(), *(group.size().ceil_div(n) for group, n in pairs)])
    filled = [group.known is not None or _reaches(n // 2 + 1, group) for group, n in pairs]
    return all_of([*filled, blocks.compare("sge", _BUSY // 2)])


def block_tile(matmul: Matmul, is_small: bool) -> tuple[int, int]:
    """The largest that leaves a block for each multiprocessor."""
    largest = _fitted(matmul, _SMALL_TILE if is_small else (_LARGEST, _LARGEST))
    batch, height, width = matmul.batch.known, matmul.rows.known, matmul.columns.known
    if batch is None or height is None or width is None:
        return largest
    for rows, columns in smaller_tiles(*largest):
        blocks = batch * math.ceil(height / rows) * math.ceil(width / columns)
        blocks *= matmul.splits.known or 1
        if blocks >= (_BUSY if max(rows, columns) > 2 * _SMALLEST else _BUSY // 2):
            break
    return rows, columns


def smaller_tiles(rows: int, columns: int) -> Iterator[tuple[int, int]]:
    """This tile, and then each half of the one before."""
    yield rows, columns
    while max(rows, columns) > _SMALLEST:
        rows, columns = (rows // 2, columns) if rows >= columns else (rows, columns // 2)
        yield rows, columns


def fit(size: int | None, most: int) -> int:
    """A side of a tile, for a side of the problem."""
    return most if size is None else max(_SMALLEST, min(most, 1 << (size - 1).bit_length()))


def _fitted(matmul: Matmul, most: tuple[int, int]) -> tuple[int, int]:
    return fit(matmul.rows.known, most[0]), fit(matmul.columns.known, most[1])


def _reaches(least: int, *groups: Group) -> Flag:
    """Whether their sizes multiply to that. Any kernel will do for a size of 0."""
    if math.prod(group.least for group in groups) >= least:
        return True
    return product([group.size() for group in groups]).compare("sge", least)
