"""Tiling matrix products and convolutions through shared memory and registers.

`outline` lets the host choose among kernels where sizes are dynamic, and `schedule` claims each
derived kernel that is a sum of products. A build with no multiplication in a derived kernel
imports neither half.
"""

from __future__ import annotations

from collections.abc import Callable

from gpubuild.api import DeviceCode, Source, Steps, hookimpl
from gpubuild_matmul.marks import find_candidates
from gpubuild_matmul.options import MatmulOptions


def split_by_size(source: Source) -> None:
    """Give a product of dynamic size a kernel for large sizes, one for small, and one for thin."""
    if candidates := [c for c in find_candidates(source.module.operation) if c.is_dynamic]:
        from gpubuild_matmul.size_variants import split

        for candidate in candidates:
            split(candidate)


def tile_products(code: DeviceCode, proceed: Callable[[], None], options: MatmulOptions) -> None:
    """Tile matrix products and convolutions, on tensor cores where their types allow."""
    if candidates := find_candidates(code.module.operation):
        from gpubuild_matmul.schedule import claim

        for candidate in candidates:
            claim(candidate, code, options)
    proceed()


@hookimpl
def gpubuild_outline(steps: Steps[Source]) -> None:
    steps.add("split-by-size", split_by_size, after="derive-kernels", before="sink", optional=True)


@hookimpl
def gpubuild_schedule(steps: Steps[DeviceCode]) -> None:
    # As a part of that step, so that whatever a user puts before it has the first claim.
    steps.wrap("map-threads", tile_products, options=MatmulOptions, optional=True)
