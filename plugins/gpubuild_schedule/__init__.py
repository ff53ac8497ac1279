"""Scheduling: each kernel's shared memory is arranged, and it is fitted to the targets of a family.

A build of hand-written kernels imports the shared-memory steps only if an option asks for them.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import DeviceCode, ForeignCode, Source, Steps, hookimpl, rewrite
from gpubuild.api.kernel import PIPELINE_STAGES, SWIZZLE
from gpubuild_schedule.footprint import measure
from gpubuild_schedule.kernels import kernels_of
from gpubuild_schedule.limits import check_foreign_limits, check_limits
from gpubuild_schedule.options import PipelineOptions, SwizzleOptions


def expand_dma(source: Source) -> None:
    """Turn each `dma_start` into a loop that copies, which the step `pipeline` can run ahead."""
    names = ("affine.dma_start", "affine.dma_wait", "memref.dma_start", "memref.dma_wait")
    if ops := rewrite.find(source.module.operation, *names):
        from gpubuild_schedule.dma import expand

        expand(ops)


def swizzle(code: DeviceCode, options: SwizzleOptions) -> None:
    """Permute each shared buffer so that the accesses of a warp fall in different banks."""
    is_auto = options.swizzle == "auto"
    if options.swizzle is True or (is_auto and any(map(SWIZZLE.is_on, _derived_kernels(code)))):
        from gpubuild_schedule.swizzling.permutation import swizzle_kernels

        swizzle_kernels(code, is_requested=not is_auto)


def pipeline(code: DeviceCode, options: PipelineOptions) -> None:
    """Start a loop's copies to shared memory some iterations before it needs them."""
    if options.pipeline > 1 or (not options.pipeline and _has_staged_loop(code)):
        from gpubuild_schedule.pipelining.planner import pipeline_loops

        pipeline_loops(code, options)


def multi_buffer(code: DeviceCode, options: PipelineOptions) -> None:
    """Rotate a loop's iterations through several copies of a shared buffer, saving a barrier."""
    is_implied = not options.multi_buffer and options.pipeline != 1
    if options.multi_buffer > 1 or (is_implied and _has_staged_loop(code)):
        from gpubuild_schedule.pipelining.planner import multi_buffer_loops

        multi_buffer_loops(code, options)


def make_dynamic(code: DeviceCode) -> None:
    """Move a derived kernel's buffers to dynamic shared memory if they pass the static limit."""
    most = min(target.limits.static_shared for target in code.targets)
    if any(kernel.shape and kernel.shared > most for kernel in code.kernels):
        from gpubuild_schedule.shared_memory.dynamic import move_to_dynamic

        move_to_dynamic(code)


def _derived_kernels(code: DeviceCode) -> list[ir.Operation]:
    if not any(kernel.shape for kernel in code.kernels):
        return []
    return [function for kernel, function in kernels_of(code) if kernel.shape]


def _has_staged_loop(code: DeviceCode) -> bool:
    loops = (op for function in _derived_kernels(code) for op in rewrite.find(function, "scf.for"))
    return any(map(PIPELINE_STAGES.is_on, loops))


@hookimpl
def gpubuild_memref(steps: Steps[Source]) -> None:
    steps.add("expand-dma", expand_dma, after="note-declared-types", before="bufferize")


@hookimpl
def gpubuild_schedule(steps: Steps[DeviceCode]) -> None:
    # A step that makes shared buffers, or accesses to them, goes before this one.
    steps.add("swizzle", swizzle, options=SwizzleOptions, optional=True)
    steps.add("pipeline", pipeline, options=PipelineOptions, after="swizzle", optional=True)
    steps.add(
        "multi-buffer",
        multi_buffer,
        options=PipelineOptions,
        after="pipeline",
        before="measure",
        optional=True,
    )
    steps.add("measure", measure)
    steps.add("make-dynamic", make_dynamic, after="measure")
    steps.add("check-limits", check_limits, after="make-dynamic")


@hookimpl
def gpubuild_lower(foreign: Steps[ForeignCode]) -> None:
    foreign.add("check-limits", check_foreign_limits, after="check-target")
