"""The attributes by which the schedule of a derived kernel asks for the shared-memory steps."""

from __future__ import annotations

from collections.abc import Iterator

from mlir import ir

from gpubuild.api import DeviceCode, Kernel, rewrite

STAGES = "gpubuild.stages"
"""On an `scf.for`: its depth. It promises that a turn reads from its tiles only what it wrote."""
SWIZZLE = "gpubuild.swizzle"
"""On a kernel."""


def is_scratch(buffer: ir.Value) -> bool:
    """Whether the step `expand-collectives` made it."""
    maker = rewrite.defining_op(buffer)
    return maker is not None and "gpubuild.scratch" in maker.attributes


def kernels_of(code: DeviceCode) -> Iterator[tuple[Kernel, ir.Operation]]:
    """Each kernel, with its function."""
    symbols = rewrite.symbols_in(code.module.body.operations[0].operation)
    return ((kernel, symbols[kernel.name]) for kernel in code.kernels)


def _derived(code: DeviceCode) -> list[ir.Operation]:
    if not any(kernel.shape for kernel in code.kernels):
        return []
    return [function for kernel, function in kernels_of(code) if kernel.shape]


def asks_for_swizzle(code: DeviceCode) -> bool:
    return any(SWIZZLE in function.attributes for function in _derived(code))


def asks_for_stages(code: DeviceCode) -> bool:
    loops = (loop for function in _derived(code) for loop in rewrite.find(function, "scf.for"))
    return any(STAGES in loop.attributes for loop in loops)
