"""The kernel. One thread of the first warpgroup loads, and each other one multiplies 64 rows.

Both kinds walk the block's tiles in the same order and meet only at the pipeline's mbarriers, so
the next tile is loaded during the epilogue of the last.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import Shape, rewrite
from gpubuild.api.kernel import Configuration, DerivedKernel, Feature, gpu_index
from gpubuild.api.rewrite import Number, cast, compare, compute
from gpubuild_matmul.configuration.choice import WARP, Tiling
from gpubuild_matmul.hopper import ptx, wgmma
from gpubuild_matmul.hopper.configuration import WARPGROUP, WGMMA_ROWS, is_promoted, shared_bytes
from gpubuild_matmul.hopper.operands import SWIZZLE, TmaOperand
from gpubuild_matmul.hopper.pipeline import Pipeline, Position
from gpubuild_matmul.hopper.staging import drain
from gpubuild_matmul.indices import word_of
from gpubuild_matmul.recognition.matmul import Group, Matmul, Point
from gpubuild_matmul.tiling.epilogue import Epilogue
from gpubuild_matmul.tiling.loop_hints import COLD, hinted_loop

_BAND = 2048  # rows that blocks go down together, so that a wave's tiles make a square in L2
_ROLLED = "unroll = <disable = true>"
# Three warpgroups start with 168 registers for each thread, and share the same total anew.
_PRODUCER_REGISTERS, _CONSUMER_REGISTERS = 40, 232

_TileWork = Callable[[Point, Number, Number, Position], Position]


def emit_kernel(
    kernel: DerivedKernel,
    matmul: Matmul,
    operands: Sequence[TmaOperand],
    configuration: Configuration,
) -> Shape:
    """Emit the kernel's work, and return how it is launched. The matmul is from `as_tiled`."""
    rows, columns, _ = configuration.tile
    maps = [
        kernel.add_tensor_map(operand.memref, operand.box(length), 128, operand.groups)
        for operand, length in zip(operands, (rows, columns), strict=True)
    ]
    nest = kernel.lower()  # for the scalar code of its initializer and its epilogue
    stores = rewrite.find(nest.root, "memref.store")
    is_narrow = any((rewrite.byte_size(op.operands[0].type) or 4) < 4 for op in stores)
    # Without it, ptxas cannot tell how many registers there are to share.
    kernel.function.attributes["nvvm.minctasm"] = ir.Attribute.parse("1 : i32")
    with rewrite.before(nest.root):
        epilogue = Epilogue(nest, matmul, Tiling(configuration, Feature.WGMMA))
        _Block(matmul, operands, configuration, maps).emit(epilogue, 8 if is_narrow else 4)
    sides = (matmul.columns, columns), (matmul.rows, rows), (matmul.batch, 1)
    x, y, z = (kernel.axis(group.extents, length, 65535) for group, length in sides)
    block = configuration.threads, 1, 1
    return Shape((x, y, z), block, shared_bytes(configuration), is_persistent=True)


class _Block:
    def __init__(
        self,
        matmul: Matmul,
        operands: Sequence[TmaOperand],
        configuration: Configuration,
        maps: Sequence[ir.Value],
    ) -> None:
        self._matmul, self._operands, self._maps = matmul, operands, maps
        self._rows, self._columns, self._depth = configuration.tile
        self._pipeline = Pipeline(configuration)
        self._thread = gpu_index("thread_id", "x")
        *outer, last = matmul.depth.extents
        self._steps = Group(matmul.depth.dimensions, [*outer, last.ceil_div(self._depth)])
        """The iterations of the main loop."""

    def emit(self, epilogue: Epilogue, run: int) -> None:
        """`run` is how many neighbouring columns a lane stores."""
        self._pipeline.initialize(self._thread)
        number = ptx.uniform(word_of(self._thread // WARP))
        warp = Number(cast("index_castui", number, ir.IndexType.get()))
        count = self._columns // 2 * (2 if is_promoted(self._operands[0]) else 1)
        shares_registers = self._rows > WGMMA_ROWS and count >= 128

        def produce() -> list[ir.Value]:
            if shares_registers:
                ptx.emit(f"setmaxnreg.dec.sync.aligned.u32 {_PRODUCER_REGISTERS};")
            with rewrite.when(self._thread.equals(0)):
                self._each_tile(self._load, parity=1)
            return []

        def consume() -> list[ir.Value]:
            own, lane = warp - WARPGROUP // WARP, self._thread % WARP
            if shares_registers:
                ptx.emit(f"setmaxnreg.inc.sync.aligned.u32 {_CONSUMER_REGISTERS};")
            buffer = self._pipeline.staging(own, self._matmul.accumulator)

            def tile(batch: Point, row: Number, column: Number, position: Position) -> Position:
                accumulators, position = self._multiply(own, lane, position)
                top = row + own * 16
                drain(
                    accumulators,
                    buffer,
                    lane,
                    run,
                    lambda fragment, start: epilogue.emit(fragment, batch, (top, column + start)),
                )
                return position

            self._each_tile(tile, parity=0)
            return []

        rewrite.branch(warp.below(WARPGROUP // WARP), [], produce, consume)

    def _each_tile(self, work: _TileWork, parity: int) -> None:
        matmul, band = self._matmul, _BAND // self._rows
        down = matmul.rows.size().ceil_div(self._rows)
        across = matmul.columns.size().ceil_div(self._columns)

        def tile(index: ir.Value, carried: list[ir.Value]) -> Position:
            number, batch = Number(index), {}
            if matmul.batch.dimensions:
                batch = matmul.batch.at(number // (down * across))
                number %= down * across
            top, rest = number // (across * band) * band, number % (across * band)
            height = (down - top).at_most(band)
            if down.known is not None and (down.known < band or not down.known % band):
                height = Number(min(down.known, band))
            row, column = (top + rest % height) * self._rows, rest // height * self._columns
            return work(batch, row, column, Position(*carried))

        count = matmul.batch.size() * down * across
        bounds = gpu_index("block_id", "x").folded, count.folded, gpu_index("grid_dim", "x").folded
        hinted_loop(COLD, bounds, [ptx.word(0), ptx.word(parity)], tile)

    def _load(self, batch: Point, row: Number, column: Number, start: Position) -> Position:
        pipeline, pointer = self._pipeline, ir.Type.parse("!llvm.ptr")

        def iteration(step: ir.Value, carried: list[ir.Value]) -> Position:
            position = Position(*carried)
            ptx.wait(pipeline.empty(position.stage), position.parity)
            full = pipeline.full(position.stage)
            ptx.arrive_and_expect(full, pipeline.stage_bytes)  # zeros past an edge count too
            point = batch | self._steps.at(Number(step))
            point[self._operands[0].depth] *= self._depth
            sides = zip((row, column), (self._rows, self._columns), strict=True)
            for operand, map, tile, (first, length) in zip(
                self._operands, self._maps, pipeline.tiles(position.stage), sides, strict=True
            ):
                address = rewrite.create("builtin.unrealized_conversion_cast", [map], [pointer])
                for offset in range(0, length, length if operand.k_major else operand.row):
                    corner = point | {operand.side: first + offset}
                    at = [ptx.word(0) if n is None else word_of(corner[n]) for n in operand.axes]
                    ptx.load_box(compute("addi", tile, offset * SWIZZLE), address.result, at, full)
            return pipeline.advance(position)

        return Position(*hinted_loop(_ROLLED, (0, self._steps.size().folded, 1), start, iteration))

    def _multiply(
        self, warp: Number, lane: Number, start: Position
    ) -> tuple[list[ir.Value], Position]:
        """The main loop. A stage is released one iteration late, to keep the tensor cores busy."""
        pipeline, operands, count = self._pipeline, self._operands, self._columns // 2
        promotes, is_first = is_promoted(operands[0]), compare("eq", lane.value, 0)
        own_rows = word_of(warp // (WARPGROUP // WARP) * (WGMMA_ROWS * SWIZZLE))

        def release(stage: ir.Value) -> None:
            ptx.arrive(pipeline.empty(stage), compute("andi", is_first, compare("sge", stage, 0)))

        def iteration(_: ir.Value, carried: list[ir.Value]) -> list[ir.Value]:
            position, held, sums = Position(*carried[:2]), carried[2], carried[3:]
            ptx.wait(pipeline.full(position.stage), position.parity)
            left, right = pipeline.tiles(position.stage)
            tiles = compute("addi", left, own_rows), right
            if promotes:
                parts = wgmma.multiply(operands, tiles, sums[count:], overwrites=True, pending=0)
                release(position.stage)
                sums = [compute("addf", *pair) for pair in zip(sums, parts, strict=False)] + parts
            else:
                sums = wgmma.multiply(operands, tiles, sums, overwrites=False, pending=1)
                release(held)
                held = position.stage
            return [*pipeline.advance(position), held, *sums]

        zeros = [rewrite.constant(0, self._matmul.accumulator)] * count * (1 + promotes)
        bounds = 0, self._steps.size().folded, 1
        stage, parity, held, *sums = hinted_loop(
            _ROLLED, bounds, [*start, ptx.word(-1), *zeros], iteration
        )
        if not promotes:
            sums = wgmma.finish(sums)
            release(held)
        return sums[:count], Position(stage, parity)
