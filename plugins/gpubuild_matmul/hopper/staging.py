"""A warp's accumulators go through shared memory, so that each lane has whole vectors to store.

`wgmma` leaves a lane 2 of each 8 columns, in two of its warp's 16 rows. It takes 32 columns at a
time, which also lets the epilogue be a loop.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Number, compute
from gpubuild_matmul.hopper import ptx
from gpubuild_matmul.tiling.epilogue import Fragment
from gpubuild_matmul.tiling.loop_hints import COLD, hinted_loop
from gpubuild_matmul.tiling.memory import elements_of, load_vector, store_vector, to_vector

_COLUMNS = 32
_WIDTH = _COLUMNS // 4  # what a lane has of a row


def drain(
    accumulators: Sequence[ir.Value],
    buffer: ir.Value,
    lane: Number,
    run: int,
    finish: Callable[[Fragment, Number], None],
) -> None:
    """`finish` takes each fragment, in runs of 4 or 8 columns, and the column where that starts."""
    row, each = lane // 4, 2 * _WIDTH

    def column(item: Number) -> Number:
        return lane % 4 * run + item // run * (4 * run) + item % run

    def part(number: ir.Value, _: list[ir.Value]) -> list[ir.Value]:
        # Registers cannot be indexed.
        for first in range(0, len(accumulators), each):
            with rewrite.when(Number(number).equals(first // each)):
                for n in range(0, each, 2):
                    at = _place(row + n % 4 * 4, lane % 4 * 2 + n // 4 * 8)
                    store_vector(to_vector(accumulators[first + n : first + n + 2]), buffer, [at])
        ptx.sync_warp()
        places = (_place(row + down, column(Number(n))) for down in (0, 8) for n in (0, 4))
        own = [value for at in places for value in elements_of(load_vector(buffer, [at], 4))]
        ptx.sync_warp()
        fragment = Fragment(own, lambda item: row + item * 8, column, _WIDTH, run)
        finish(fragment, Number(number) * _COLUMNS)
        return []

    hinted_loop(COLD, (0, len(accumulators) // each, 1), [], part)
    ptx.sync_warp()


def _place(row: Number, column: Number) -> Number:
    """Swizzled by 16 bytes. Writes of four rows and reads of two have no bank conflict."""
    pattern = row % 2 * 5 + row // 2 % 2 * 2
    return row * _COLUMNS + Number(compute("xori", column.value, (pattern * 4).value))
