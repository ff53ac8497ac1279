"""The shared and private memory that each kernel declares."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from mlir import ir

from gpubuild.api import DeviceCode, rewrite


def measure(code: DeviceCode) -> None:
    """Record each kernel's static shared memory and its private buffers."""
    symbols = rewrite.symbols_in(code.module.body.operations[0].operation)
    for index, kernel in enumerate(code.kernels):
        totals = {"shared": 0, "private": 0}
        names = [kernel.name]
        for name in names:
            names += [used for used in rewrite.symbols_used(symbols[name]) if used not in names]
            for type in _buffers(symbols[name]):
                kind = "shared" if rewrite.space_of(type) == "workgroup" else "private"
                element = rewrite.byte_size(type.element_type) or 8
                totals[kind] += -totals[kind] % element + _elements(type) * element
        code.kernels[index] = replace(kernel, shared=totals["shared"], private=totals["private"])


def _buffers(symbol: ir.Operation) -> Iterator[ir.Type]:
    if symbol.name == "memref.global":
        if rewrite.space_of(type := symbol.attributes["type"].value) == "workgroup":
            yield type
    elif symbol.name == "gpu.func":
        inputs = len(symbol.attributes["function_type"].value.inputs)
        yield from (value.type for value in list(symbol.regions[0].blocks[0].arguments)[inputs:])
    yield from (alloca.result.type for alloca in rewrite.find(symbol, "memref.alloca"))


def _elements(type: ir.Type) -> int:
    return math.prod(type.shape) if type.has_static_shape else 0
