"""The function of each kernel, and its memory attributions."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import DeviceCode, Kernel, rewrite


def kernels_of(code: DeviceCode) -> list[tuple[Kernel, ir.Operation]]:
    """Each kernel, with its function."""
    symbols = rewrite.symbols_in(code.module.body.operations[0].operation)
    return [(kernel, symbols[kernel.name]) for kernel in code.kernels]


def attributions_of(function: ir.Operation) -> tuple[list[ir.Value], list[ir.Value]]:
    """The workgroup buffers and the private buffers of a `gpu.func`."""
    attributes, key = function.attributes, "workgroup_attributions"
    values = rewrite.body_arguments(function)[len(attributes["function_type"].value.inputs) :]
    count = attributes[key].value if key in attributes else 0
    return values[:count], values[count:]
