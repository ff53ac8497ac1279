"""Deriving kernels from linalg ops and parallel loops.

`outline` wraps each parallel region in a launch without knowing the target, and `schedule` maps
what the kernel holds to threads. A build of hand-written kernels imports neither half.
"""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from gpubuild.api import DeviceCode, Source, Steps, hookimpl, rewrite
from gpubuild.api.kernel import IN_BLOCK, derived_kernels, record_work, rewritten_kernels
from gpubuild_parallel.options import DeriveOptions, MapOptions
from gpubuild_parallel.regions import is_bulk_write, is_region


def open_softmaxes(source: Source) -> None:
    """Lower to loops each `linalg.softmax` in a kernel or a parallel loop."""
    if ops := rewrite.find(source.module.operation, "linalg.softmax"):
        from gpubuild_parallel.derivation.softmax import is_in_parallel_code, softmax_as_loops

        for op in filter(is_in_parallel_code, ops):
            softmax_as_loops(op)


def place_loops(source: Source) -> None:
    """Give each `scf.forall` with a `mapping` to the blocks or the threads that it names."""
    ops = rewrite.find(source.module.operation, "scf.forall", "gpu.launch", "gpu.func")
    if any(map(_may_need_placing, ops)):
        from gpubuild_parallel.distribution.launches import distribute

        distribute(source)


def _may_need_placing(op: ir.Operation) -> bool:
    if op.name == "scf.forall":
        return "mapping" in op.attributes
    return any(is_bulk_write(each) or IN_BLOCK.is_on(each) for each in rewrite.find(op))


def derive_kernels(source: Source, options: DeriveOptions) -> None:
    """Wrap each linalg op, each parallel loop and each scan of the host in a launch."""
    ops = rewrite.find(source.module.operation)
    has_regions = any(map(is_region, ops))
    if loops := [op for op in ops if _may_be_scan(op)]:
        from gpubuild_parallel.scans.launches import derive_scans

        derive_scans(source, loops)
    if has_regions:
        from gpubuild_parallel.derivation.deriver import derive

        derive(source, options)


def _may_be_scan(op: ir.Operation) -> bool:
    """Whether it stores, and either carries a value or loads from where it stores."""
    if op.name != "scf.for" or len(op.results) > 1 or is_region(op):
        return False
    body = rewrite.body_ops(op)
    written = {each.operands[1] for each in body if each.name == "memref.store"}
    reloads = any(each.name == "memref.load" and each.operands[0] in written for each in body)
    return bool(written) and (reloads or len(op.results) == 1)


def adopt_scripts(code: DeviceCode, proceed: Callable[[], None]) -> None:
    """Give a derived kernel that a script has mapped the launch that the script describes."""
    if rewritten := rewritten_kernels(code):
        from gpubuild_parallel.mapping.scripts import adopt

        for kernel in rewritten:
            adopt(code, kernel)
    proceed()


def map_threads(code: DeviceCode, options: MapOptions) -> None:
    """Give each iteration of a derived kernel to a thread, or to a group of them."""
    if kernels := derived_kernels(code):
        from gpubuild_parallel.mapping.threads import map_kernel

        for kernel in kernels:
            map_kernel(kernel, code.targets, options)


@hookimpl
def gpubuild_memref(steps: Steps[Source]) -> None:
    steps.add("open-softmaxes", open_softmaxes, after="bufferize")
    steps.add("place-loops", place_loops, after="open-softmaxes", before="check-spaces")


@hookimpl
def gpubuild_outline(steps: Steps[Source]) -> None:
    steps.add("derive-kernels", derive_kernels, options=DeriveOptions, before="sink", optional=True)
    steps.add("keep-markers", record_work, after="place-private", before="detach")


@hookimpl
def gpubuild_schedule(steps: Steps[DeviceCode]) -> None:
    steps.add("map-threads", map_threads, options=MapOptions, before="swizzle")
    steps.wrap("map-threads", adopt_scripts)  # around the tiling of matmuls too
