"""A loop that writes global memory runs its copies ahead only if their sources lie elsewhere."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Index, compute_index
from gpubuild_schedule.effects import Access
from gpubuild_schedule.lifetimes import TWIN
from gpubuild_schedule.obstacles import Obstacle
from gpubuild_schedule.turns import Loop


def check_comparable(loop: Loop, clashes: list[tuple[Access, Access]]) -> None:
    for read, write in clashes:
        roots = (read.root, write.root)
        is_plain = all(
            not loop.has(root) and rewrite.describe_type(root.type).shape is not None
            for root in roots
        )
        if read.root == write.root or not (read.is_global and write.is_global and is_plain):
            raise Obstacle("this may write what a later turn copies", write.op)


def run_if_apart(loop: Loop, clashes: list[tuple[Access, Access]]) -> None:
    """Put the loop under a condition, and the loop as it is now in the other branch."""
    with rewrite.before(loop.op):
        spans = {access.root: _span(access.root) for pair in clashes for access in pair}
        is_apart = rewrite.all_of(
            rewrite.any_of(
                rewrite.compare_indices("ule", spans[one.root][1], spans[other.root][0])
                for one, other in (pair, pair[::-1])
            )
            for pair in clashes
        )
        choice = rewrite.create("scf.if", [is_apart], list(loop.op.results.types), regions=2)
        for old, new in zip(loop.op.results, choice.results, strict=True):
            old.replace_all_uses_with(new)
        with ir.InsertionPoint(choice.regions[1].blocks.append()):
            (twin,) = rewrite.copy_here([loop.op], {})
            twin.attributes[TWIN] = ir.UnitAttr.get()
            rewrite.create("scf.yield", list(twin.results))
        with ir.InsertionPoint(choice.regions[0].blocks.append()):
            loop.op.move_before(rewrite.create("scf.yield", list(loop.op.results)))


def _span(memref: ir.Value) -> tuple[Index, Index]:
    """Its first address, and the one past its last."""
    low, strides = rewrite.offset_and_strides(memref)
    high = compute_index("addi", low, 1)
    for axis, stride in enumerate(strides):
        last = compute_index("subi", rewrite.size_of(memref, axis), 1)
        reach = compute_index("muli", last, stride)
        low = compute_index("addi", low, compute_index("minsi", reach, 0))
        high = compute_index("addi", high, compute_index("maxsi", reach, 0))
    name, size = "memref.extract_aligned_pointer_as_index", memref.type.element_type
    base = rewrite.create(name, [memref], [ir.IndexType.get()]).result
    first, end = (compute_index("muli", n, rewrite.byte_size(size) or 1) for n in (low, high))
    return compute_index("addi", base, first), compute_index("addi", base, end)
