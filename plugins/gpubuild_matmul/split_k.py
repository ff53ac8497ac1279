"""Split-K: blocks sum parts of the depth into scratch, and a second kernel adds those in order."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel import WORKSPACE, DerivedLaunch, Work
from gpubuild.api.rewrite import Number, product

_MANY_SPLITS, _GROUP = 16, 4  # from so many on, so many threads add up each output


@contextmanager
def split_depth(derived: DerivedLaunch, splits: Number, accumulator: ir.Type) -> Iterator[Work]:
    """Emit what surrounds the launch of the parts, and give their work. One part does all."""
    if splits.known == 1:
        yield derived.work
        return
    size = (splits * (splits - 1).at_most(1) * product(derived.work.extents)).folded
    type = ir.MemRefType.get(rewrite.static_entries([size]), accumulator)
    scratch = rewrite.allocate("gpu.alloc", type, rewrite.dynamic_entries([size]))
    WORKSPACE.set(scratch.owner.operation)
    yield (parts := replace(derived.work, splits=splits, role="parts", scratch=[scratch]))
    with rewrite.when(Number(1).below(splits)):
        group_size = Number(1 if splits.below(_MANY_SPLITS) is True else _GROUP)
        derived.copy("", "_total", replace(parts, group_size=group_size, role="total"))
    rewrite.create("gpu.dealloc", [scratch])
