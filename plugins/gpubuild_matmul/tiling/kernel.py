"""The tiled kernel. Its buffers are single and plain: later steps pipeline and swizzle them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from mlir import ir

from gpubuild.api import Limits, Shape, rewrite
from gpubuild.api.kernel import PIPELINE_STAGES, SWIZZLE, DerivedKernel, Nest, gpu_index
from gpubuild.api.rewrite import Number
from gpubuild_matmul.configuration.choice import Tiling
from gpubuild_matmul.recognition.matmul import Group, Matmul, Operand, Point
from gpubuild_matmul.recognition.operands import Computation, PaddedAccess
from gpubuild_matmul.tiling.copies import TOKEN, TileCopy
from gpubuild_matmul.tiling.dequantization import ComputedCopy, ScalarCode
from gpubuild_matmul.tiling.epilogue import Epilogue, Fragment
from gpubuild_matmul.tiling.fma import Fma
from gpubuild_matmul.tiling.loop_hints import COLD, hinted_loop
from gpubuild_matmul.tiling.memory import FlatAccess
from gpubuild_matmul.tiling.mma import Mma
from gpubuild_matmul.tiling.tiles import Tile

_BAND = 8  # rows of tiles that blocks go down together, so that they share operands in L2

_Copy = TileCopy | ComputedCopy


def emit_tiled(
    kernel: DerivedKernel, matmul: Matmul, tiling: Tiling, limits: Sequence[Limits]
) -> Shape:
    """Emit the kernel's work, and return how it is launched."""
    nest = kernel.lower()  # for the scalar code of its initializer and its epilogue
    matmul = matmul.as_tiled(tiling.uses_mma)
    sizes = matmul.columns.extents, matmul.rows.extents, [*matmul.batch.extents, matmul.splits]
    mosts = [min(limit.grid[n] for limit in limits) for n in range(3)]
    mosts[0] = min(mosts[0], *(limit.span // tiling.threads for limit in limits))
    x, y, z = map(kernel.axis, sizes, (tiling.columns, tiling.rows, 1), mosts)
    with rewrite.before(nest.root):
        block = _Block(kernel, matmul, tiling, nest)
        # Only the number of blocks matters: they count off, and each takes the tile of its number.
        first, blocks = Number(0), Number(1)
        for name in "xyz":
            first += gpu_index("block_id", name) * blocks
            blocks *= gpu_index("grid_dim", name)
        if all(map(kernel.covers, (x, y, z), sizes)):
            block.compute(first)
        else:
            bounds = first.folded, block.count().folded, blocks.folded
            hinted_loop(COLD, bounds, [], lambda number, _: block.compute(Number(number)))
    SWIZZLE.set(kernel.function)
    return Shape((x, y, z), (tiling.threads, 1, 1))


class _Block:
    """What a block does for one tile of the output. It is made before any loop over those."""

    def __init__(self, kernel: DerivedKernel, matmul: Matmul, tiling: Tiling, nest: Nest) -> None:
        def tile(operand: Operand, side: Group, length: int) -> tuple[Tile, Callable[..., _Copy]]:
            access, depth = operand.access, matmul.depth
            copy: Callable[..., _Copy]
            if isinstance(access, Computation):
                code = ScalarCode(nest, access, operand.factor)
                k_major, copy = code.is_k_major(side, depth), partial(ComputedCopy, code)
            else:
                guards = access.guards if isinstance(access, PaddedAccess) else []
                access = access.inside if isinstance(access, PaddedAccess) else access
                k_major = access.stride(depth.dimensions[-1]) < access.stride(side.dimensions[-1])
                copy = partial(TileCopy, FlatAccess(access, dimensions), guards)
            shape = [length, tiling.depth] if k_major else [tiling.depth, length]
            buffer = kernel.add_shared_buffer(shape, access.element)
            made = Tile(operand, side, length, k_major, buffer)
            return made, partial(copy, made, depth, tiling, self._thread)

        dimensions = len(kernel.work.extents) + len(kernel.work.lengths)
        self._matmul, self._tiling, self._work = matmul, tiling, kernel.work
        self._epilogue, self._thread = Epilogue(nest, matmul, tiling), gpu_index("thread_id", "x")
        left, self._copy_left = tile(matmul.left, matmul.rows, tiling.rows)
        right, self._copy_right = tile(matmul.right, matmul.columns, tiling.columns)
        kind = Mma if tiling.uses_mma else Fma
        self._unit = kind(tiling, left, right, matmul.accumulator, self._thread)
        self._down = matmul.rows.size().ceil_div(tiling.rows)
        self._across = matmul.columns.size().ceil_div(tiling.columns)
        self._tiles = matmul.batch.size() * self._down * self._across

    def count(self) -> Number:
        """The tiles of the output, once for each split."""
        return self._tiles * self._matmul.splits

    def compute(self, number: Number) -> list[ir.Value]:
        """Emit the main loop and the epilogue for the tile with this number."""
        matmul, tiling, unit = self._matmul, self._tiling, self._unit
        batch, split, first, end = {}, Number(0), Number(0), matmul.depth.size()
        if matmul.splits.known != 1:
            split, number = number // self._tiles, number % self._tiles
            share = end.ceil_div(tiling.depth).ceil_div(matmul.splits) * tiling.depth
            first = split * share
            end = end.at_most(first + share)
        if matmul.batch.dimensions:
            batch = matmul.batch.at(number // (self._down * self._across))
            number %= self._down * self._across
        row, column = self._origin(number)
        copies = [
            self._copy_left(batch, row, unit.row_at),
            self._copy_right(batch, column, unit.column_at),
        ]
        fragment = unit.fragment(self._accumulate(copies, first, end))

        def finish() -> list[ir.Value]:
            self._epilogue.emit(fragment, batch, (row, column))
            return []

        keep = partial(self._keep_part, fragment, split, batch, (row, column))
        is_whole = self._work.variant != "split" and matmul.splits.equals(1)
        return rewrite.branch(is_whole, [], finish, keep)

    def _keep_part(
        self, fragment: Fragment, split: Number, batch: Point, origin: tuple[Number, Number]
    ) -> list[ir.Value]:
        """Store the sums as they are, for the kernel that adds up the splits."""
        work, zero = self._work, rewrite.constant(0, self._matmul.accumulator)
        with Nest.create(work.extents) as nest:
            (total,) = Nest.reduce(work.lengths, [zero], lambda _, carried: carried)
            place = split
            for index, extent in zip(nest.parallel, work.extents, strict=True):
                place = place * extent + index
            rewrite.store(total, work.scratch[0], [place.folded])
        Epilogue(nest, self._matmul, self._tiling).emit(fragment, batch, origin)
        nest.root.erase()
        return []

    def _accumulate(self, copies: list[_Copy], first: Number, end: Number) -> list[ir.Value]:
        """The main loop takes whole tiles of aligned operands, and a second loop any others."""
        flags, depth = [copy.is_direct for copy in copies], self._tiling.depth

        def loop(
            start: Number,
            end: Number,
            initial: list[ir.Value],
            kind: Literal["only", "hot", "cold"],
        ) -> list[ir.Value]:
            def iteration(start: ir.Value, accumulators: list[ir.Value]) -> list[ir.Value]:
                is_hot, pairs = kind == "hot", zip(copies, flags, strict=True)
                if sum(copy.emit(Number(start), is_hot or flag, is_hot) for copy, flag in pairs):
                    token = ir.Type.parse(TOKEN)
                    group = rewrite.create("nvgpu.device_async_create_group", (), [token])
                    rewrite.create("nvgpu.device_async_wait", [group.result])
                rewrite.create("gpu.barrier")
                accumulators = self._unit.multiply(accumulators, kind == "cold")
                rewrite.create("gpu.barrier")
                return accumulators

            bounds = start.folded, end.folded, depth
            if kind == "cold":  # A gather waits for its loads, so that stages would gain it little.
                return hinted_loop(COLD, bounds, initial, iteration)
            accumulators = rewrite.loop(bounds, initial, iteration)
            PIPELINE_STAGES.put(accumulators[0].owner.operation, self._tiling.stages)
            return accumulators

        zeros, has_two = self._unit.zeros(), self._tiling.is_async or self._matmul.is_computed
        if not has_two or (is_direct := rewrite.all_of(flags)) is False:
            return loop(first, end, zeros, "only")
        middle = (end // depth * depth).at_least(first)
        if is_direct is not True:
            middle = Number(rewrite.select(is_direct, middle.value, first.value))
        return loop(middle, end, loop(first, middle, zeros, "hot"), "cold")

    def _origin(self, number: Number) -> tuple[Number, Number]:
        """The first row and column of a matrix's tile with this number."""
        down, in_band = self._down, self._across * _BAND
        band, rest = number // in_band * _BAND, number % in_band
        height = (down - band).at_most(_BAND)
        if down.known is not None and (down.known < _BAND or not down.known % _BAND):
            height = Number(min(down.known, _BAND))
        return (band + rest % height) * self._tiling.rows, rest // height * self._tiling.columns
