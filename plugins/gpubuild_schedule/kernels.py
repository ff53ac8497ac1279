"""The function of each kernel."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import DeviceCode, Kernel, rewrite


def kernels_of(code: DeviceCode) -> list[tuple[Kernel, ir.Operation]]:
    """Each kernel, with its function."""
    symbols = rewrite.symbols_in(code.module.body.operations[0].operation)
    return [(kernel, symbols[kernel.name]) for kernel in code.kernels]
