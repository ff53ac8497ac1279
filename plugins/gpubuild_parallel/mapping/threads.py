"""The general mapping of a derived kernel to threads, for those that no other step has claimed."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from mlir import ir

from gpubuild.api import Axis, DeviceCode, Shape, rewrite
from gpubuild.api.rewrite import Number, when
from gpubuild_parallel.builders import Values, loop
from gpubuild_parallel.indices import SMALL, register
from gpubuild_parallel.mapping.elementwise import Elementwise
from gpubuild_parallel.mapping.reduction import Reducer
from gpubuild_parallel.mapping.reduction_groups import Block
from gpubuild_parallel.mapping.rows import Rows
from gpubuild_parallel.nests import Nest
from gpubuild_parallel.options import MapOptions
from gpubuild_parallel.regions import is_structured
from gpubuild_parallel.structured import Structured
from gpubuild_parallel.work import Marked, find_marked

_NAMEABLE = 64  # the arguments that a `Shape` can refer to
_REGISTERS, _RESIDENT_BLOCKS = 65536, 16  # what a multiprocessor of every NVIDIA chip can hold
_ENDLESS = 1 << 38  # threads, whose packs would fill terabytes


def map_kernels(code: DeviceCode, options: MapOptions) -> None:
    symbols = rewrite.symbols_in(code.module.body.operations[0].operation)
    for number, kernel in enumerate(code.kernels):
        if (marked := find_marked(symbols[kernel.name])) is not None:
            shape = _map(symbols[kernel.name], marked, code, options)
            code.kernels[number] = replace(kernel, shape=shape)


def _map(kernel: ir.Operation, marked: Marked, code: DeviceCode, options: MapOptions) -> Shape:
    limits, work = [target.limits for target in code.targets], marked.work
    subgroup = min(limit.subgroup for limit in limits)
    size = min(options.block_size, *(min(limit.threads, limit.block[0]) for limit in limits))
    size = max(1 << size.bit_length() - 1, subgroup)
    most = min(options.max_blocks or SMALL, *(limit.grid[0] for limit in limits))
    most = min(most, *(limit.span // size for limit in limits))
    factors = [*work.extents, work.team, *([] if work.role == "total" else [work.parts])]
    wanted = math.prod(math.inf if factor.known is None else factor.known for factor in factors)
    numbers = [ir.BlockArgument(value).arg_number for value in marked.factors]
    named = tuple(number for number in numbers if number < _NAMEABLE)

    with rewrite.before(marked.op):
        covers = is_structured(marked.op) and not rewrite.find(marked.op, "linalg.index")
        nest = Structured(marked.op).as_nest() if is_structured(marked.op) else Nest(marked.op)
        body: Elementwise | Reducer | Rows
        if work.role == "rows":
            body = Rows(nest, work, size)
        elif work.team.known == 1 and work.parts.known == 1:
            body = Elementwise(nest, work, covers)
        else:
            body = Reducer(nest, work, size, covers)
        while size > subgroup and size // 2 * body.width >= wanted:
            size //= 2
        has_room = wanted <= size * body.width * most and len(named) == len(numbers)
        is_wide = body.width > 1 or work.role == "rows"
        is_nvvm = all("nvvm" in target.traits for target in code.targets)
        if is_wide and is_nvvm and size * most >= _ENDLESS and named == tuple(numbers):
            # A loop around the body would take up to half of its registers.
            with when(Number(size * most).below(body.threads)):
                rewrite.create("llvm.intr.trap")
            has_room = True
        block = Block(kernel, size, subgroup, register("thread_id", "x"))
        _cover(block, body.threads, has_room, partial(body.emit, block))
    for op in dict.fromkeys([nest.root, marked.op, marked.marker]):
        op.erase()
    kernel.attributes["known_block_size"] = ir.DenseI32ArrayAttr.get([size, 1, 1])
    if body.registers and all(target.platform == "cuda" for target in code.targets):
        # Left alone, ptxas unrolls until too few threads fit to keep the memory busy.
        blocks = min(max(_REGISTERS // (body.registers * size), 1), _RESIDENT_BLOCKS)
        word = ir.IntegerType.get_signless(32)
        kernel.attributes["nvvm.minctasm"] = ir.IntegerAttr.get(word, blocks)
    if "known_grid_size" in kernel.attributes:
        del kernel.attributes["known_grid_size"]
    return Shape((Axis(named, size * body.width, most), Axis(), Axis()), (size, 1, 1))


def _cover(block: Block, threads: Number, has_room: bool, emit: Callable[[Number], None]) -> None:
    """Whole blocks go round together, so that their threads can meet."""
    start = register("block_id", "x") * block.size
    if has_room:
        emit(start + block.thread)
        return

    def turn(first: Number, _: Values) -> Values:
        emit(first + block.thread)
        return []

    loop(start, threads, register("grid_dim", "x") * block.size, (), turn)
