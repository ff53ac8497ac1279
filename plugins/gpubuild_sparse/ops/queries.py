"""The ops that only look at a sparse tensor's parts, or pass them on."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, rewrite
from gpubuild_sparse.builders.scalars import Array, Number, choose, number, require, values_of
from gpubuild_sparse.formats.entries import readable
from gpubuild_sparse.formats.parts import (
    buffer_of,
    is_joined,
    joined,
    level_size,
    outermost_positions,
    parts_of,
    sizes_of,
)
from gpubuild_sparse.formats.storage import Storage, is_slice, is_sparse, plain_type
from gpubuild_sparse.ops.assemble import by_batch

_ARRAYS = tuple(
    f"sparse_tensor.{name}" for name in ("positions", "coordinates", "coordinates_buffer", "values")
)
_KEEPERS = ("tensor.cast", "sparse_tensor.load", "bufferization.alloc_tensor")
OF_SLICES = ("sparse_tensor.slice.offset", "sparse_tensor.slice.stride")


def answer(op: ir.Operation) -> ir.Value | None:
    """The result of `op`, if it is one of them."""
    name = op.name
    if name == "arith.select":
        pairs = zip(parts_of(op.operands[1]), parts_of(op.operands[2]), strict=True)
        chosen = [choose(Number(op.operands[0]), *map(Number, pair)).value for pair in pairs]
        return joined(chosen, op.result.type)
    whole = next((value for value in op.operands if is_sparse(value.type)), None)
    if whole is None or not is_joined(whole):
        return None
    storage, parts, rank = Storage.of(whole.type), parts_of(whole), whole.type.rank
    if name in _KEEPERS and is_sparse(op.result.type):
        return (
            _as_type(op, storage, parts) if _is_stored_alike(whole.type, op.result.type) else None
        )
    if name == "sparse_tensor.reinterpret_map":
        return _reinterpreted(storage, parts, op.result.type)
    if name in ("tensor.dim", "sparse_tensor.lvl"):
        levels = range(len(storage.levels))
        sizes = (
            sizes_of(whole)
            if name == "tensor.dim"
            else [level_size(storage, parts, n) for n in levels]
        )
        size = sizes[0]
        for index, other in enumerate(sizes):
            size = choose(Number(op.operands[1]).equals(index), other, size)
        return size.value
    if name in OF_SLICES:
        return parts[rank * (1 + OF_SLICES.index(name)) + op.attributes["dim"].value]
    if name == "sparse_tensor.number_of_entries":
        return Array(parts[-1]).size().value
    if name not in _ARRAYS:
        return None
    buffer = _array(op, whole, storage)
    if buffer.type != op.result.type:
        buffer = rewrite.create("memref.cast", [buffer], [op.result.type]).result
    return buffer


def _is_stored_alike(one: ir.Type, other: ir.Type) -> bool:
    return bool(plain_type(one).encoding == plain_type(other).encoding)


def _as_type(op: ir.Operation, storage: Storage, parts: list[ir.Value]) -> ir.Value:
    type, rank = op.result.type, storage.type.rank
    window: list[ir.Value] = []
    if is_slice(type):
        whole = [number(each).value for each in [0] * rank + [1] * rank]
        window = list(op.operands)[1:] or parts[rank : storage.first_array] or whole
    return joined([*parts[:rank], *window, *parts[storage.first_array :]], type)


def _reinterpreted(storage: Storage, parts: list[ir.Value], type: ir.Type) -> ir.Value:
    new, sizes = Storage.of(type), [number(1)] * type.rank
    for index, level in enumerate(new.levels):
        size = level_size(storage, parts, index)
        sizes[level.dimension] *= size
        if level.modulus:
            require(size.equals(level.modulus), "a level does not have the size of its blocks")
    return joined([*values_of(*sizes), *parts[storage.type.rank :]], type)


def _array(op: ir.Operation, whole: ir.Value, storage: Storage) -> ir.Value:
    parts, depth = parts_of(whole), op.result.type.rank - 1
    is_positions, level = op.name.endswith("positions"), None
    if op.name.endswith("values"):
        part: int | None = len(parts) - 1
    elif op.name.endswith("buffer"):
        part = next((each.coordinates for each in storage.levels if each.offset), None)
    else:
        level = storage.levels[op.attributes["level"].value]
        if is_positions and level.format == "compressed" and level.positions is None:
            return buffer_of(outermost_positions(storage, parts))
        part = level.positions if is_positions else level.coordinates
    if part is None:
        help = "a dense level has neither, and only compressed ones have positions"
        raise BuildError(f"this level has no array for `{op.name}` to give", at=op, help=help)
    buffer = buffer_of(by_batch(storage, readable(parts), part, depth) if depth else parts[part])
    if is_positions or level is None or level.stride == 1:
        return buffer
    *sizes, length = (Array(buffer).size(axis) for axis in range(depth + 1))
    strides = [*[ir.ShapedType.get_dynamic_stride_or_offset()] * depth, level.stride]
    return rewrite.create(
        "memref.subview",
        values_of(Array(buffer), *sizes, length // level.stride),
        [rewrite.memref_like(buffer.type, layout=ir.StridedLayoutAttr.get(level.offset, strides))],
        operandSegmentSizes=[1, 0, depth + 1, 0],
        static_offsets=ir.DenseI64ArrayAttr.get([*[0] * depth, level.offset]),
        static_sizes=ir.DenseI64ArrayAttr.get(buffer.type.shape),
        static_strides=ir.DenseI64ArrayAttr.get([*[1] * depth, level.stride]),
    ).result
