"""Loops over the elements of memrefs and vectors."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_memref.ir import indices
from gpubuild_memref.ir.indices import Index

Body = Callable[[list[ir.Value]], object]


def delinearize(number: Index, sizes: Sequence[Index]) -> list[ir.Value]:
    found: list[Index] = []
    for size in reversed(sizes[1:]):
        found.insert(0, indices.remainder(number, size, signed=False))
        number = indices.divide(number, size, signed=False)
    return [rewrite.index_value(index) for index in [number, *found][: len(sizes)]]


def parallel(sizes: Sequence[Index], body: Body) -> None:
    """An `scf.parallel` over a shape."""
    if not (rank := len(sizes)):
        body([])
        return
    operands = [rewrite.index_value(index) for index in [*[0] * rank, *sizes, *[1] * rank]]
    loop = rewrite.create(
        "scf.parallel", operands, regions=1, operandSegmentSizes=[rank, rank, rank, 0]
    )
    block = loop.regions[0].blocks.append(*[ir.IndexType.get()] * rank)
    with ir.InsertionPoint(block):
        body(list(block.arguments))
        rewrite.create("scf.reduce")


def launch(
    sizes: Sequence[Index], body: Body, after: Sequence[ir.Value], results: Sequence[ir.Type]
) -> list[ir.Value]:
    """A `gpu.launch` over a shape. It follows the tokens `after`, and may give one."""
    threads, max_blocks, count = 256, 65535, indices.product(sizes)
    blocks = indices.minimum(indices.add(indices.divide(count, threads), 1), max_blocks)

    def step(number: ir.Value, _: list[ir.Value]) -> list[ir.Value]:
        body(delinearize(number, sizes))
        return []

    with rewrite.launch((blocks, 1, 1, threads, 1, 1), after=after, results=results) as op:
        block_id, thread_id, grid_size = rewrite.body_arguments(op)[:7:3]
        first = indices.add(indices.multiply(block_id, threads), thread_id)
        rewrite.loop((first, count, indices.multiply(grid_size, threads)), [], step)
    return list(op.results)


def copy_element(source: ir.Value, target: ir.Value, at: Sequence[ir.Value]) -> None:
    rewrite.store(rewrite.load(source, at), target, at)


def expand_linalg(op: ir.Operation) -> None:
    """Replace one linalg op with loops. MLIR's pass would take every one in the function."""
    used = rewrite.captured_by(op)
    module = ir.Module.create()
    (function,) = rewrite.declare(module.operation, "func.func @loops() { return }")
    arguments = dict(
        zip(used, rewrite.add_arguments(function, [value.type for value in used]), strict=True)
    )
    block = function.regions[0].blocks[0]
    with ir.InsertionPoint.at_block_begin(block):
        rewrite.copy_here([op], arguments)
    rewrite.run_passes(module.operation, "convert-linalg-to-parallel-loops")
    for value, argument in arguments.items():
        argument.replace_all_uses_with(value)
    for each in rewrite.body_ops(block)[:-1]:
        each.move_before(op)
    op.erase()
