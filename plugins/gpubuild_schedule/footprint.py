"""The shared and private memory that each kernel declares."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import replace

from mlir import ir

from gpubuild.api import DeviceCode, rewrite

_Buffer = tuple[bool, int, int]
"""Whether it is shared, its bytes, and its alignment."""

_BARRIER_BYTES = 8


def measure(code: DeviceCode) -> None:
    """Record each kernel's static shared memory and its private buffers."""
    symbols = rewrite.symbols_in(code.module.body.operations[0].operation)
    for index, kernel in enumerate(code.kernels):
        names = rewrite.symbols_reached(symbols, [kernel.name])
        buffers = [buffer for name in names for buffer in _buffers(symbols[name])]
        totals = {True: 0, False: 0}
        for is_shared, size, alignment in buffers:
            if size:
                totals[is_shared] += -totals[is_shared] % alignment + size
        code.kernels[index] = replace(kernel, shared=totals[True], private=totals[False])


def _buffers(symbol: ir.Operation) -> Iterator[_Buffer]:
    attributes = symbol.attributes
    if symbol.name == "memref.global":
        if rewrite.space_of(type := attributes["type"].value) == "workgroup":
            yield True, _bytes(type), _alignment(symbol)
    elif symbol.name == "llvm.mlir.global":
        if "addr_space" in attributes and attributes["addr_space"].value == 3:
            yield True, _bytes(attributes["global_type"].value), _alignment(symbol)
    elif symbol.name == "gpu.func":
        yield from _attributions(symbol)
    for op in rewrite.find(symbol, "memref.alloca", "llvm.alloca", "nvgpu.mbarrier.create"):
        if op.name == "memref.alloca":
            yield False, _bytes(op.result.type), _alignment(op)
        elif op.name == "llvm.alloca":
            count = rewrite.constant_of(op.operands[0]) or 0
            yield False, count * _bytes(op.attributes["elem_type"].value), _alignment(op)
        else:
            group = re.search(r"num_barriers = (\d+)", str(op.result.type))
            yield True, (int(group[1]) if group else 1) * _BARRIER_BYTES, _BARRIER_BYTES


def _attributions(function: ir.Operation) -> Iterator[_Buffer]:
    shared, private = rewrite.attributions_of(function)
    for kind, values in (("workgroup", shared), ("private", private)):
        key = f"{kind}_attrib_attrs"
        tables = list(function.attributes[key]) if key in function.attributes else []
        for index, value in enumerate(values):
            is_aligned = index < len(tables) and "llvm.align" in tables[index]
            alignment = tables[index]["llvm.align"].value if is_aligned else 1
            yield kind == "workgroup", _bytes(value.type), alignment


def _alignment(op: ir.Operation) -> int:
    return max(int(op.attributes["alignment"].value), 1) if "alignment" in op.attributes else 1


def _bytes(type: ir.Type) -> int:
    """0 if they are known only at run time, or only to LLVM."""
    if isinstance(type, ir.MemRefType):
        count = math.prod(type.shape) if type.has_static_shape else 0
        return count * (rewrite.byte_size(type.element_type) or 8)
    if array := re.fullmatch(r"!llvm\.array<(\d+) x (.*)>", str(type)):
        inner = array[2]
        prefix = "!llvm." if inner.startswith(("array", "struct", "ptr")) else ""
        return int(array[1]) * _bytes(ir.Type.parse(prefix + inner))
    return rewrite.byte_size(type) or 0
