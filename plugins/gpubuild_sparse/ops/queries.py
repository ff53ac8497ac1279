"""The ops that only read or forward a sparse tensor's parts: sizes, arrays and casts."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import BuildError, rewrite
from gpubuild.api.rewrite import is_sparse
from gpubuild_sparse.builders.buffers import buffer_of
from gpubuild_sparse.builders.scalars import Array, Scalar, require, scalar, select, values_of
from gpubuild_sparse.formats.mlir_layout import by_batch, outermost_positions
from gpubuild_sparse.formats.parts import from_parts, has_parts, parts_of, sizes_of
from gpubuild_sparse.formats.storage import Storage, is_slice
from gpubuild_sparse.formats.tensor import SparseTensor
from gpubuild_sparse.formats.types import plain_type

_ARRAYS = tuple(
    f"sparse_tensor.{name}" for name in ("positions", "coordinates", "coordinates_buffer", "values")
)
_CASTS = ("tensor.cast", "sparse_tensor.load", "bufferization.alloc_tensor")
SLICE_QUERIES = ("sparse_tensor.slice.offset", "sparse_tensor.slice.stride")


def answer(op: ir.Operation) -> ir.Value | None:
    """The result of `op`, if it is one of them."""
    name = op.name
    if name == "arith.select":
        pairs = zip(parts_of(op.operands[1]), parts_of(op.operands[2]), strict=True)
        chosen = [select(Scalar(op.operands[0]), *map(Scalar, pair)).value for pair in pairs]
        return from_parts(chosen, op.result.type)
    whole = next((value for value in op.operands if is_sparse(value.type)), None)
    if whole is None or not has_parts(whole):
        return None
    tensor, rank = SparseTensor.of(whole), whole.type.rank
    if name in _CASTS and is_sparse(op.result.type):
        is_alike = plain_type(whole.type).encoding == plain_type(op.result.type).encoding
        return _as_type(op, tensor) if is_alike else None
    if name == "sparse_tensor.reinterpret_map":
        return _reinterpreted(tensor, op.result.type)
    if name in ("tensor.dim", "sparse_tensor.lvl"):
        levels = (tensor.level_size(n) for n in range(len(tensor.levels)))
        sizes = sizes_of(whole) if name == "tensor.dim" else [*levels]
        size = sizes[0]
        for index, other in enumerate(sizes):
            size = select(Scalar(op.operands[1]).equals(index), other, size)
        return size.value
    if name in SLICE_QUERIES:
        return tensor.parts[rank * (1 + SLICE_QUERIES.index(name)) + op.attributes["dim"].value]
    if name == "sparse_tensor.number_of_entries":
        return tensor.values.size().value
    if name not in _ARRAYS:
        return None
    buffer = _array(op, tensor)
    if buffer.type != op.result.type:
        buffer = rewrite.create("memref.cast", [buffer], [op.result.type]).result
    return buffer


def _as_type(op: ir.Operation, tensor: SparseTensor) -> ir.Value:
    type, parts, first = op.result.type, tensor.parts, tensor.storage.first_array
    rank = type.rank
    bounds: Sequence[ir.Value] = []
    if is_slice(type):
        whole = [scalar(each).value for each in [0] * rank + [1] * rank]
        bounds = list(op.operands)[1:] or parts[rank:first] or whole
    return from_parts([*parts[:rank], *bounds, *parts[first:]], type)


def _reinterpreted(tensor: SparseTensor, type: ir.Type) -> ir.Value:
    new, sizes = Storage.of(type), [scalar(1)] * type.rank
    for index, level in enumerate(new.levels):
        size = tensor.level_size(index)
        sizes[level.dimension] *= size
        if level.modulus:
            require(size.equals(level.modulus), "a level does not have the size of its blocks")
    return from_parts([*values_of(*sizes), *tensor.parts[len(tensor.sizes) :]], type)


def _array(op: ir.Operation, tensor: SparseTensor) -> ir.Value:
    parts, depth = tensor.parts, op.result.type.rank - 1
    is_positions, level = op.name.endswith("positions"), None
    if op.name.endswith("values"):
        part: int | None = len(parts) - 1
    elif op.name.endswith("buffer"):
        part = next((each.coordinates for each in tensor.levels if each.offset), None)
    else:
        level = tensor.levels[op.attributes["level"].value]
        if is_positions and level.format == "compressed" and level.positions is None:
            return buffer_of(outermost_positions(tensor))
        part = level.positions if is_positions else level.coordinates
    if part is None:
        help = "a dense level has neither, and only compressed ones have positions"
        raise BuildError(f"this level has no array for `{op.name}` to give", at=op, help=help)
    buffer = buffer_of(by_batch(tensor.on_host(), part, depth) if depth else parts[part])
    if is_positions or level is None or level.stride == 1:
        return buffer
    sizes = [rewrite.size_of(buffer, axis) for axis in range(depth + 1)]
    strides = [*[ir.ShapedType.get_dynamic_stride_or_offset()] * depth, level.stride]
    type = rewrite.memref_like(buffer.type, layout=ir.StridedLayoutAttr.get(level.offset, strides))
    offsets, steps = [*[0] * depth, level.offset], [*[1] * depth, level.stride]
    sizes[-1] = (Array(buffer).size(depth) // level.stride).value
    return rewrite.create_slice("memref.subview", [buffer], [type], offsets, sizes, steps).result
