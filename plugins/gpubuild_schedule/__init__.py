"""Scheduling: each kernel's shared memory is arranged, and it is fitted to the targets of a family.

A build of hand-written kernels imports the shared-memory steps only if an option asks for them.
"""

from __future__ import annotations

from gpubuild.api import DeviceCode, Source, Steps, hookimpl, rewrite
from gpubuild_schedule.footprint import measure
from gpubuild_schedule.kernels import asks_for_stages, asks_for_swizzle
from gpubuild_schedule.limits import check_limits
from gpubuild_schedule.options import StageOptions, SwizzleOptions


def expand_dma(source: Source) -> None:
    """Turn each `dma_start` into a loop that copies, which the step `pipeline` can run ahead."""
    names = ("affine.dma_start", "affine.dma_wait", "memref.dma_start", "memref.dma_wait")
    if ops := rewrite.find(source.module.operation, *names):
        from gpubuild_schedule.dma import expand

        expand(ops)


def swizzle(code: DeviceCode, options: SwizzleOptions) -> None:
    """Permute each shared buffer so that the accesses of a warp fall in different banks."""
    if options.swizzle is True or (options.swizzle == "auto" and asks_for_swizzle(code)):
        from gpubuild_schedule.swizzling.permutation import swizzle_kernels

        swizzle_kernels(code, options)


def pipeline(code: DeviceCode, options: StageOptions) -> None:
    """Start a loop's copies to shared memory some turns before it needs them."""
    if options.pipeline > 1 or (not options.pipeline and asks_for_stages(code)):
        from gpubuild_schedule.pipelining.planner import pipeline_loops

        pipeline_loops(code, options)


def multi_buffer(code: DeviceCode, options: StageOptions) -> None:
    """Let the turns of a loop take turns at several copies of a shared buffer, saving a barrier."""
    is_implied = not options.multi_buffer and options.pipeline != 1
    if options.multi_buffer > 1 or (is_implied and asks_for_stages(code)):
        from gpubuild_schedule.pipelining.planner import multi_buffer_loops

        multi_buffer_loops(code, options)


def make_dynamic(code: DeviceCode) -> None:
    """Move a derived kernel's buffers to dynamic shared memory if they pass the static limit."""
    most = min(target.limits.static_shared for target in code.targets)
    if any(kernel.shape and kernel.shared > most for kernel in code.kernels):
        from gpubuild_schedule.shared_memory.budget import move_to_dynamic

        move_to_dynamic(code)


@hookimpl
def gpubuild_memref(steps: Steps[Source]) -> None:
    steps.add("expand-dma", expand_dma, after="note-declared-types", before="bufferize")


@hookimpl
def gpubuild_schedule(steps: Steps[DeviceCode]) -> None:
    placed = ("map-threads", "expand-collectives", "place-shared")
    steps.add("swizzle", swizzle, options=SwizzleOptions, after=placed, optional=True)
    steps.add("pipeline", pipeline, options=StageOptions, after="swizzle", optional=True)
    steps.add(
        "multi-buffer",
        multi_buffer,
        options=StageOptions,
        after="pipeline",
        before="measure",
        optional=True,
    )
    steps.add("measure", measure)
    steps.add("make-dynamic", make_dynamic, after="measure")
    steps.add("check-limits", check_limits, after="make-dynamic")
