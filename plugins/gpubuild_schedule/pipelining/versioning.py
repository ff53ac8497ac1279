"""Loop versioning: a loop that writes global memory is pipelined behind a test for overlap."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.analysis import Access
from gpubuild.api.kernel import Tag
from gpubuild_schedule.loops import Loop
from gpubuild_schedule.shared_memory.effects import is_global
from gpubuild_schedule.shared_memory.match_failure import MatchFailure

FALLBACK = Tag("in_order", bool)
"""On the original loop, which runs in the place of the pipelined one when buffers overlap."""


def check_comparable(loop: Loop, conflicts: list[tuple[Access, Access]]) -> None:
    """Check that comparing addresses before the loop can rule out each conflict."""
    for read, write in conflicts:
        roots = [root for root in (read.root, write.root) if root is not None]
        is_plain = len(set(roots)) == 2 and all(
            not loop.defines(root) and rewrite.describe_type(root.type).shape is not None
            for root in roots
        )
        if not (is_global(read) and is_global(write) and is_plain):
            raise MatchFailure("this may write what a later iteration copies", write.op)


def version_loop(loop: Loop, conflicts: list[tuple[Access, Access]]) -> None:
    """Put the loop under that test, and a copy of it as it is now in the other branch."""
    with rewrite.before(loop.op):
        spans = {
            access.root: rewrite.address_span(access.root) for pair in conflicts for access in pair
        }
        are_disjoint = rewrite.all_of(
            rewrite.any_of(
                spans[one.root][1].compare("ule", spans[other.root][0])
                for one, other in (pair, pair[::-1])
            )
            for pair in conflicts
        )
        choice = rewrite.create("scf.if", [are_disjoint], list(loop.op.results.types), regions=2)
        for old, new in zip(loop.op.results, choice.results, strict=True):
            old.replace_all_uses_with(new)
        with ir.InsertionPoint(choice.regions[1].blocks.append()):
            (fallback,) = rewrite.copy_here([loop.op], {})
            FALLBACK.set(fallback)
            rewrite.create("scf.yield", list(fallback.results))
        with ir.InsertionPoint(choice.regions[0].blocks.append()):
            loop.op.move_before(rewrite.create("scf.yield", list(loop.op.results)))
