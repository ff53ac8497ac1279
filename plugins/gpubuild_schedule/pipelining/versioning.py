"""A loop that writes global memory runs its copies ahead only if their sources lie elsewhere."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.analysis import Access
from gpubuild_schedule.loops import Loop
from gpubuild_schedule.pipelining.liveness import TWIN
from gpubuild_schedule.shared_memory.effects import is_global
from gpubuild_schedule.shared_memory.obstacles import Obstacle


def check_comparable(loop: Loop, clashes: list[tuple[Access, Access]]) -> None:
    for read, write in clashes:
        roots = [root for root in (read.root, write.root) if root is not None]
        is_plain = len(set(roots)) == 2 and all(
            not loop.has(root) and rewrite.describe_type(root.type).shape is not None
            for root in roots
        )
        if not (is_global(read) and is_global(write) and is_plain):
            raise Obstacle("this may write what a later turn copies", write.op)


def run_if_apart(loop: Loop, clashes: list[tuple[Access, Access]]) -> None:
    """Put the loop under a condition, and the loop as it is now in the other branch."""
    with rewrite.before(loop.op):
        spans = {
            access.root: rewrite.address_span(access.root) for pair in clashes for access in pair
        }
        is_apart = rewrite.all_of(
            rewrite.any_of(
                spans[one.root][1].compare("ule", spans[other.root][0])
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
