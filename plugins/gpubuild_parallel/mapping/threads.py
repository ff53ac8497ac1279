"""The general mapping of a derived kernel to threads, for those that no other step has claimed."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

from mlir import ir

from gpubuild.api import Axis, Shape, Target, rewrite
from gpubuild.api.kernel import (
    ATTENTION,
    Configuration,
    DerivedKernel,
    Feature,
    gpu_index,
    is_structured,
)
from gpubuild.api.rewrite import Number, when
from gpubuild_parallel.builders import Values, loop
from gpubuild_parallel.indices import SMALL
from gpubuild_parallel.mapping.elementwise import Elementwise
from gpubuild_parallel.mapping.reduction import Reducer
from gpubuild_parallel.mapping.reduction_groups import Block
from gpubuild_parallel.mapping.rows import Rows
from gpubuild_parallel.mapping.transpose import find_transpose, map_transpose
from gpubuild_parallel.options import MapOptions

_REGISTERS, _RESIDENT_BLOCKS = 65536, 16  # what a multiprocessor of every NVIDIA chip can hold
_ENDLESS = 1 << 38  # threads, whose vectors would fill terabytes


def map_kernel(kernel: DerivedKernel, targets: Sequence[Target], options: MapOptions) -> None:
    limits, work, op = [target.limits for target in targets], kernel.work, kernel.op
    subgroup = min(limit.subgroup for limit in limits)
    size = min(options.block_size, *(min(limit.threads, limit.block[0]) for limit in limits))
    size = max(1 << size.bit_length() - 1, subgroup)
    most = min(options.max_blocks or SMALL, *(limit.grid[0] for limit in limits))
    most = min(most, *(limit.span // size for limit in limits))
    factors = [*work.extents, work.group_size, *([] if work.role == "total" else [work.splits])]
    wanted = math.prod(math.inf if factor.known is None else factor.known for factor in factors)
    covers = is_structured(op) and not rewrite.find(op, "linalg.index")
    if ATTENTION.is_on(op):
        from gpubuild_parallel.mapping.attention.schedule import map_attention

        if map_attention(kernel, targets, most):
            return
    nest = kernel.lower()
    if work.role == "whole" and not work.lengths:
        with rewrite.before(nest.root):
            transpose = find_transpose(nest, work.extents)
        if transpose is not None:
            map_transpose(kernel, transpose, size, limits, most)
            return

    with rewrite.before(nest.root):
        body: Elementwise | Reducer | Rows
        if work.role == "rows":
            name, body = "rows", Rows(nest, work, size)
        elif work.group_size.known == 1 and work.splits.known == 1:
            name, body = "elementwise", Elementwise(nest, work, covers)
        else:
            name, body = "reduction", Reducer(nest, work, size, covers)
        while size > subgroup and size // 2 * body.width >= wanted:
            size //= 2
        axis = kernel.axis(factors, size * body.width, most)
        is_covered = kernel.covers(axis, factors)
        is_wide = body.width > 1 or work.role == "rows"
        can_trap = all(Feature.TRAP in target.features for target in targets)
        if is_wide and can_trap and size * most >= _ENDLESS and len(axis.arguments) == len(factors):
            # A loop around the body would take up to half of its registers.
            with when(Number(size * most).below(body.threads)):
                rewrite.create("llvm.intr.trap")
            is_covered = True
        block = Block(kernel, size, subgroup, gpu_index("thread_id", "x"))
        _cover(block, body.threads, is_covered, partial(body.emit, block))
    if body.registers and all(Feature.MIN_BLOCKS in target.features for target in targets):
        # Left alone, ptxas unrolls until too few threads fit to keep the memory busy.
        blocks = min(max(_REGISTERS // (body.registers * size), 1), _RESIDENT_BLOCKS)
        word = ir.IntegerType.get_signless(32)
        kernel.function.attributes["nvvm.minctasm"] = ir.IntegerAttr.get(word, blocks)
    configuration = Configuration(name, size, (size * body.width,), (body.width,))
    kernel.claim(Shape((axis, Axis(), Axis()), (size, 1, 1)), configuration)


def _cover(block: Block, threads: Number, is_covered: bool, emit: Callable[[Number], None]) -> None:
    """A grid-stride loop. Whole blocks iterate together, so that their threads can meet."""
    start = gpu_index("block_id", "x") * block.size
    if is_covered:
        emit(start + block.thread)
        return

    def iteration(first: Number, _: Values) -> Values:
        emit(first + block.thread)
        return []

    loop(start, threads, gpu_index("grid_dim", "x") * block.size, (), iteration)
