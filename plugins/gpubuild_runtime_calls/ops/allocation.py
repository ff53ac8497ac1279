"""`gpu.alloc`: memory from the runtime, and a memref descriptor for it."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import BuildError, rewrite
from gpubuild.api.kernel import WORKSPACE
from gpubuild_runtime_calls.call_builder import CallBuilder


def allocate(runtime: CallBuilder, op: ir.Operation, queue: ir.Value) -> ir.Value:
    type, dynamic = op.results[0].type, rewrite.operand_groups(op)[1]
    if type != rewrite.memref_like(type, layout=None):  # the memref stage leaves none
        raise BuildError(f"gpu.alloc cannot choose the layout of a {type}", at=op)
    if WORKSPACE.is_on(op):
        return _allocate(runtime, "gb_allocate_scratch", [], type, dynamic)
    leading = [queue, runtime.int32("hostShared" in op.attributes)]
    return _allocate(runtime, "gb_allocate", leading, type, dynamic)


def allocate_result(
    runtime: CallBuilder, alloc: ir.Operation, function: str, number: int
) -> ir.Value:
    """Replaces a `memref.alloc` that the public `function` returns as its result `number`."""
    alignment = alloc.attributes["alignment"].value if "alignment" in alloc.attributes else 32
    leading = [runtime.string(function), runtime.int64(number), runtime.int64(alignment)]
    return _allocate(
        runtime, "gb_allocate_result", leading, alloc.result.type, list(alloc.operands)
    )


def memref_at(data: ir.Value, type: ir.Type, dynamic: Sequence[ir.Value]) -> ir.Value:
    """A row-major memref at a pointer."""
    sizes = _sizes(type, dynamic)
    strides = [rewrite.constant(1)] if sizes else []
    for extent in reversed(sizes[1:]):
        strides.insert(0, rewrite.compute("muli", strides[0], extent))
    return rewrite.reinterpret(_rank_zero_memref(data, type), type, 0, sizes, strides)


def _allocate(
    runtime: CallBuilder,
    name: str,
    leading: list[ir.Value],
    type: ir.Type,
    dynamic: Sequence[ir.Value],
) -> ir.Value:
    direct = [*leading, runtime.element_size(type), runtime.int64(type.rank)]
    data = runtime.call(name, direct, _sizes(type, dynamic), [runtime.pointer]).result
    return memref_at(data, type, dynamic)


def _sizes(type: ir.Type, dynamic: Sequence[ir.Value]) -> list[ir.Value]:
    given = iter(dynamic)
    return [
        next(given) if type.is_dynamic_dim(axis) else rewrite.constant(size)
        for axis, size in enumerate(type.shape)
    ]


def _rank_zero_memref(data: ir.Value, like: ir.Type) -> ir.Value:
    fields = ir.Type.parse("!llvm.struct<(ptr, ptr, i64)>")
    descriptor = rewrite.create("llvm.mlir.zero", (), [fields]).result
    for index in (0, 1):
        position = ir.DenseI64ArrayAttr.get([index])
        descriptor = rewrite.create(
            "llvm.insertvalue", [descriptor, data], [fields], position=position
        ).result
    type = ir.MemRefType.get([], like.element_type, memory_space=like.memory_space)
    return rewrite.create("builtin.unrealized_conversion_cast", [descriptor], [type]).result
