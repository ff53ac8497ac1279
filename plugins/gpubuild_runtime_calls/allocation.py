"""`gpu.alloc`: memory from the runtime, and a memref around it."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, rewrite
from gpubuild_runtime_calls.runtime import Runtime


def allocate(runtime: Runtime, op: ir.Operation, queue: ir.Value) -> ir.Value:
    type = op.results[0].type
    size = runtime.element_size(type)
    if type != rewrite.memref_like(type, layout=None):  # the memref stage leaves none
        raise BuildError(f"gpu.alloc cannot choose the layout of a {type}", at=op)
    given = iter(rewrite.operand_groups(op)[1])
    sizes = [
        next(given) if type.is_dynamic_dim(axis) else rewrite.constant(known)
        for axis, known in enumerate(type.shape)
    ]
    strides = [rewrite.constant(1)] if sizes else []
    for extent in reversed(sizes[1:]):
        strides.insert(0, rewrite.compute("muli", strides[0], extent))

    direct = [queue, runtime.flag("hostShared" in op.attributes), size, runtime.word(len(sizes))]
    data = runtime.call("gb_allocate", direct, sizes, [runtime.pointer]).result
    return rewrite.reinterpret(_rank_zero(data, type), type, 0, sizes, strides)


def _rank_zero(data: ir.Value, like: ir.Type) -> ir.Value:
    fields = ir.Type.parse("!llvm.struct<(ptr, ptr, i64)>")
    descriptor = rewrite.create("llvm.mlir.zero", (), [fields]).result
    for index in (0, 1):
        position = ir.DenseI64ArrayAttr.get([index])
        descriptor = rewrite.create(
            "llvm.insertvalue", [descriptor, data], [fields], position=position
        ).result
    type = ir.MemRefType.get([], like.element_type, memory_space=like.memory_space)
    return rewrite.create("builtin.unrealized_conversion_cast", [descriptor], [type]).result
