"""The schedule for matmuls and convolutions: tiles in shared memory and in registers.

`outline` splits deep sums and lets the host choose among kernels where sizes are dynamic, and
`schedule` claims each derived kernel that is a sum of products. A build with no multiplication in a
derived kernel imports neither half.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from mlir import ir

from gpubuild.api import DeviceCode, Source, Steps, hookimpl, rewrite
from gpubuild.api.kernel import Work, derived_kernels, derived_launches
from gpubuild_matmul.options import DEEP, MatmulOptions


def split_by_size(source: Source) -> None:
    """Split a deep matmul's sums, and give one of dynamic size large, small and thin kernels."""
    for launch in derived_launches(source.module.operation):
        work = launch.work
        is_dynamic = any(size.known is None for size in work.extents + work.lengths)
        is_deep = math.prod(size.known or 0 for size in work.lengths) >= DEEP
        if (is_dynamic or is_deep) and work.role == "whole" and _may_be_matmul(launch.op, work):
            from gpubuild_matmul.size_variants import add_variants

            add_variants(launch)


def tile_matmuls(code: DeviceCode, proceed: Callable[[], None], options: MatmulOptions) -> None:
    """Tile matmuls and convolutions, on tensor cores where their types allow."""
    for kernel in derived_kernels(code):
        if kernel.work.role != "total" and _may_be_matmul(kernel.op, kernel.work):
            from gpubuild_matmul.schedule import schedule

            schedule(kernel, code.targets, options)
    proceed()


def _may_be_matmul(op: ir.Operation, work: Work) -> bool:
    return bool(work.lengths and rewrite.find(op, "arith.mulf", "arith.muli", "math.fma"))


@hookimpl
def gpubuild_outline(steps: Steps[Source]) -> None:
    steps.add("split-by-size", split_by_size, after="derive-kernels", before="sink", optional=True)


@hookimpl
def gpubuild_schedule(steps: Steps[DeviceCode]) -> None:
    # As a part of that step, so that whatever a user puts before it has the first claim.
    steps.wrap("map-threads", tile_matmuls, options=MatmulOptions, optional=True)
