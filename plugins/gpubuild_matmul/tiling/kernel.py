"""The tiled kernel. Its buffers are single and plain: later steps pipeline and swizzle them."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import Limits, Shape, rewrite
from gpubuild.api.kernel import PIPELINE_STAGES, SWIZZLE, DerivedKernel, gpu_index
from gpubuild.api.rewrite import Number
from gpubuild_matmul.configuration.choice import Tiling
from gpubuild_matmul.recognition.matmul import Group, Matmul, Operand
from gpubuild_matmul.tiling.copies import TOKEN, Tile, TileCopy
from gpubuild_matmul.tiling.epilogue import Epilogue
from gpubuild_matmul.tiling.fma import Fma
from gpubuild_matmul.tiling.loop_hints import COLD, hinted_loop
from gpubuild_matmul.tiling.memory import FlatAccess
from gpubuild_matmul.tiling.mma import Mma

_BAND = 8  # rows of tiles that blocks go down together, so that they share operands in L2


def emit_tiled(
    kernel: DerivedKernel, matmul: Matmul, tiling: Tiling, limits: Sequence[Limits]
) -> Shape:
    """Emit the kernel's work, and return how it is launched."""
    nest = kernel.lower()  # for the scalar code of its initializer and its epilogue
    sides = (matmul.columns, tiling.columns), (matmul.rows, tiling.rows), (matmul.batch, 1)
    mosts = [min(limit.grid[n] for limit in limits) for n in range(3)]
    mosts[0] = min(mosts[0], *(limit.span // tiling.threads for limit in limits))
    x, y, z = (kernel.axis(g.extents, n, most) for (g, n), most in zip(sides, mosts, strict=True))
    with rewrite.before(nest.root):
        block = _Block(kernel, matmul, tiling, Epilogue(nest, matmul, tiling))
        # Only the number of blocks matters: they count off, and each takes the tile of its number.
        first, blocks = Number(0), Number(1)
        for name in "xyz":
            first += gpu_index("block_id", name) * blocks
            blocks *= gpu_index("grid_dim", name)
        if all(kernel.covers(a, g.extents) for a, (g, _) in zip((x, y, z), sides, strict=True)):
            block.compute(first)
        else:
            bounds = first.folded, block.count().folded, blocks.folded
            hinted_loop(COLD, bounds, [], lambda number, _: block.compute(Number(number)))
    SWIZZLE.set(kernel.function)
    return Shape((x, y, z), (tiling.threads, 1, 1))


class _Block:
    """What a block does for one tile of the output. It is made before any loop over those."""

    def __init__(
        self, kernel: DerivedKernel, matmul: Matmul, tiling: Tiling, epilogue: Epilogue
    ) -> None:
        def tile(operand: Operand, side: Group, length: int) -> Tile:
            access = operand.access
            k_major = access.stride(matmul.depth.dimensions[-1]) < access.stride(
                side.dimensions[-1]
            )
            shape = [length, tiling.depth] if k_major else [tiling.depth, length]
            buffer = kernel.add_shared_buffer(shape, access.element)
            return Tile(operand, FlatAccess(access, dimensions), side, length, k_major, buffer)

        dimensions = len(kernel.work.extents) + len(kernel.work.lengths)
        self._matmul, self._tiling, self._epilogue = matmul, tiling, epilogue
        self._thread = gpu_index("thread_id", "x")
        self._left = tile(matmul.left, matmul.rows, tiling.rows)
        self._right = tile(matmul.right, matmul.columns, tiling.columns)
        kind = Mma if tiling.uses_mma else Fma
        self._unit = kind(tiling, self._left, self._right, matmul.accumulator, self._thread)
        self._down = matmul.rows.size().ceil_div(tiling.rows)
        self._across = matmul.columns.size().ceil_div(tiling.columns)

    def count(self) -> Number:
        """The tiles of the output."""
        return self._matmul.batch.size() * self._down * self._across

    def compute(self, number: Number) -> list[ir.Value]:
        """Emit the main loop and the epilogue for the tile with this number."""
        matmul, tiling, unit = self._matmul, self._tiling, self._unit
        batch = {}
        if matmul.batch.dimensions:
            batch = matmul.batch.at(number // (self._down * self._across))
            number %= self._down * self._across
        row, column = self._origin(number)
        copies = [
            TileCopy(self._left, matmul.depth, tiling, self._thread, batch, row, unit.row_at),
            TileCopy(
                self._right, matmul.depth, tiling, self._thread, batch, column, unit.column_at
            ),
        ]

        def iteration(start: ir.Value, accumulators: list[ir.Value]) -> list[ir.Value]:
            if sum(copy.emit(Number(start)) for copy in copies):
                group = rewrite.create(
                    "nvgpu.device_async_create_group", (), [ir.Type.parse(TOKEN)]
                )
                rewrite.create("nvgpu.device_async_wait", [group.result])
            rewrite.create("gpu.barrier")
            accumulators = unit.multiply(accumulators)
            rewrite.create("gpu.barrier")
            return accumulators

        bounds = 0, matmul.depth.size().folded, tiling.depth
        accumulators = rewrite.loop(bounds, unit.zeros(), iteration)
        PIPELINE_STAGES.put(accumulators[0].owner.operation, tiling.stages)
        self._epilogue.emit(unit.fragment(accumulators), batch, (row, column))
        return []

    def _origin(self, number: Number) -> tuple[Number, Number]:
        """The first row and column of a matrix's tile with this number."""
        down, in_band = self._down, self._across * _BAND
        band, rest = number // in_band * _BAND, number % in_band
        height = (down - band).at_most(_BAND)
        if down.known is not None and (down.known < _BAND or not down.known % _BAND):
            height = Number(min(down.known, _BAND))
        return (band + rest % height) * self._tiling.rows, rest // height * self._tiling.columns
