"""The tiled kernel. Its buffers are single and plain: later steps pipeline and swizzle them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from mlir import ir

from gpubuild.api import Axis, Limits, Shape, rewrite
from gpubuild.api.rewrite import Number
from gpubuild_matmul.configuration.choice import Plan
from gpubuild_matmul.indices import count_tiles
from gpubuild_matmul.recognition.accesses import Flat
from gpubuild_matmul.recognition.matmul import Factor, Group, Product
from gpubuild_matmul.tiling.copies import TOKEN, Copier, Tile
from gpubuild_matmul.tiling.epilogue import Finisher
from gpubuild_matmul.tiling.fma import Fma
from gpubuild_matmul.tiling.loop_hints import COLD, hinted_loop
from gpubuild_matmul.tiling.mma import Cores

_NAMEABLE = 64  # the arguments that a `Shape` can refer to
_BAND = 8  # rows of tiles that blocks walk down together, so that they share operands in L2


def tile(kernel: ir.Operation, product: Product, plan: Plan, limits: Sequence[Limits]) -> Shape:
    """Emit the kernel's work, and return how it is launched."""
    thread = _register("thread_id", "x")
    tiles = (
        _new_tile(kernel, product, product.left, product.rows, plan.rows, plan.depth),
        _new_tile(kernel, product, product.right, product.columns, plan.columns, plan.depth),
    )
    flats = [Flat(tile.factor.access, product.nest.variables) for tile in tiles]
    unit = (Cores if plan.has_cores else Fma)(plan, *tiles, product.total, thread)
    finisher = Finisher(product, plan)
    down = count_tiles(product.rows.size(), plan.rows)
    across = count_tiles(product.columns.size(), plan.columns)

    def work(number: Number) -> list[ir.Value]:
        batch = {}
        if product.batch.variables:
            batch = product.batch.at(number // (down * across))
            number %= down * across
        band, rest = number // (across * _BAND) * _BAND, number % (across * _BAND)
        height = (down - band).at_most(_BAND)
        if down.known is not None and (down.known < _BAND or not down.known % _BAND):
            height = Number(min(down.known, _BAND))
        row, column = (band + rest % height) * plan.rows, rest // height * plan.columns
        copiers = [
            Copier(tiles[0], flats[0], product.depth, plan, thread, batch, row, unit.row_at),
            Copier(tiles[1], flats[1], product.depth, plan, thread, batch, column, unit.column_at),
        ]

        def turn(start: ir.Value, sums: list[ir.Value]) -> list[ir.Value]:
            if sum(copier.copy(Number(start)) for copier in copiers):
                name, token = "nvgpu.device_async_create_group", ir.Type.parse(TOKEN)
                rewrite.create(
                    "nvgpu.device_async_wait", [rewrite.create(name, (), [token]).result]
                )
            rewrite.create("gpu.barrier")
            sums = unit.multiply(sums)
            rewrite.create("gpu.barrier")
            return sums

        sums = rewrite.loop((0, product.depth.size().folded, plan.depth), unit.zeros(), turn)
        stages = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), plan.stages)
        sums[0].owner.attributes["gpubuild.stages"] = stages
        finisher.finish(unit.share(sums), batch, (row, column))
        return []

    sides = (product.columns, plan.columns), (product.rows, plan.rows), (product.batch, 1)
    mosts = [min(limit.grid[n] for limit in limits) for n in range(3)]
    mosts[0] = min(mosts[0], *(limit.span // plan.threads for limit in limits))
    x, y, z = (_axis(*side, most) for side, most in zip(sides, mosts, strict=True))
    # Only the number of blocks matters: they count off, and each takes the tile of its number.
    first, blocks = Number(0), Number(1)
    for name in "xyz":
        first += _register("block_id", name) * blocks
        blocks *= _register("grid_dim", name)
    if all(_has_room(group, axis) for (group, _), axis in zip(sides, (x, y, z), strict=True)):
        work(first)
    else:
        count = product.batch.size() * down * across
        hinted_loop(
            COLD, (first.folded, count.folded, blocks.folded), [], lambda n, _: work(Number(n))
        )
    kernel.attributes["gpubuild.swizzle"] = ir.UnitAttr.get()
    kernel.attributes["known_block_size"] = ir.DenseI32ArrayAttr.get([plan.threads, 1, 1])
    if "known_grid_size" in kernel.attributes:
        del kernel.attributes["known_grid_size"]
    return Shape((x, y, z), (plan.threads, 1, 1))


def _register(name: str, axis: str) -> Number:
    op = rewrite.create(f"gpu.{name}", (), [ir.IndexType.get()], dimension=f"#gpu<dim {axis}>")
    return Number(op.result)


def _axis(group: Group, per_block: int, most: int) -> Axis:
    numbers = (ir.BlockArgument(size.argument).arg_number for size in group.sizes)
    return Axis(tuple(number for number in numbers if number < _NAMEABLE), per_block, most)


def _has_room(group: Group, axis: Axis) -> bool:
    size = math.inf if group.known is None else group.known
    return len(axis.arguments) == len(group.sizes) and size <= axis.per_block * axis.most


def _new_tile(
    kernel: ir.Operation, product: Product, factor: Factor, side: Group, length: int, depth: int
) -> Tile:
    access = factor.access
    runs_deep = access.pace(product.depth.variables[-1]) < access.pace(side.variables[-1])
    space = ir.Attribute.parse("#gpu.address_space<workgroup>")
    shape = [length, depth] if runs_deep else [depth, length]
    type = ir.MemRefType.get(shape, access.element, memory_space=space)
    entry = kernel.regions[0].blocks[0]
    buffer = entry.add_argument(type, ir.Location.current)
    count = len(entry.arguments) - len(kernel.attributes["function_type"].value.inputs)
    kernel.attributes["workgroup_attributions"] = ir.IntegerAttr.get(
        ir.IntegerType.get_signless(64), count
    )
    return Tile(factor, side, length, runs_deep, buffer)
