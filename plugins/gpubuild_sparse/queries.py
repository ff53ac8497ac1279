"""The ops that only look at a sparse tensor's parts, or pass them on."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_sparse.expressions import Array, Number, choose
from gpubuild_sparse.parts import (
    buffer_of,
    is_joined,
    level_size,
    outermost_positions,
    parts_of,
    replace_by_parts,
    size_of,
)
from gpubuild_sparse.storage import Storage, is_slice, is_sparse

_ARRAYS = tuple(
    f"sparse_tensor.{name}" for name in ("positions", "coordinates", "coordinates_buffer", "values")
)
_KEEPERS = (
    "tensor.cast",
    "sparse_tensor.convert",
    "sparse_tensor.load",
    "bufferization.alloc_tensor",
)


def answer(op: ir.Operation) -> bool:
    """Replace `op` if it is one of them."""
    name = op.name
    if name == "arith.select":
        pairs = zip(parts_of(op.operands[1]), parts_of(op.operands[2]), strict=True)
        replace_by_parts(op, [choose(Number(op.operands[0]), *map(Number, p)).value for p in pairs])
        return True
    whole = next((value for value in op.operands if is_sparse(value.type)), None)
    if whole is None or not is_joined(whole):
        return False
    storage, parts = Storage.of(whole.type), parts_of(whole)
    if name in _KEEPERS and _is_stored_alike(whole.type, op.result.type):
        replace_by_parts(op, parts)
    elif name in ("tensor.dim", "sparse_tensor.lvl"):
        if name == "tensor.dim":
            sizes = [size_of(whole, axis) for axis in range(whole.type.rank)]
        else:
            sizes = [level_size(storage, parts, level) for level in range(len(storage.levels))]
        size = sizes[0]
        for index, other in enumerate(sizes):
            size = choose(Number(op.operands[1]).equals(index), other, size)
        rewrite.replace_op(op, [size.value])
    elif name == "sparse_tensor.number_of_entries":
        rewrite.replace_op(op, [Array(parts[-1]).size().value])
    elif name in _ARRAYS and (buffer := _array(op, storage, parts)) is not None:
        if buffer.type != op.result.type:
            buffer = rewrite.create("memref.cast", [buffer], [op.result.type]).result
        rewrite.replace_op(op, [buffer])
    else:
        return False
    return True


def _is_stored_alike(one: ir.Type, other: ir.Type) -> bool:
    if not is_sparse(other) or is_slice(other):
        return False
    return bool(one.encoding == other.encoding and one.element_type == other.element_type)


def _array(op: ir.Operation, storage: Storage, parts: list[ir.Value]) -> ir.Value | None:
    if op.name.endswith("values"):
        return buffer_of(parts[-1])
    if op.name.endswith("buffer"):
        shared = [level.coordinates for level in storage.levels if level.offset]
        return buffer_of(parts[shared[0] or 0]) if shared else None
    index = op.attributes["level"].value
    level = storage.levels[index]
    if op.name.endswith("positions") and index == 0 and level.format == "compressed":
        return buffer_of(outermost_positions(storage, parts))
    if (part := level.positions if op.name.endswith("positions") else level.coordinates) is None:
        return None
    buffer = buffer_of(parts[part])
    if op.name.endswith("positions") or level.stride == 1:
        return buffer
    count = (Array(buffer).size() // level.stride).value
    layout = ir.StridedLayoutAttr.get(level.offset, [level.stride])
    return rewrite.create(
        "memref.subview",
        [buffer, count],
        [rewrite.memref_like(buffer.type, layout=layout)],
        operandSegmentSizes=[1, 0, 1, 0],
        static_offsets=ir.DenseI64ArrayAttr.get([level.offset]),
        static_sizes=ir.DenseI64ArrayAttr.get(buffer.type.shape),
        static_strides=ir.DenseI64ArrayAttr.get([level.stride]),
    ).result
