"""Sparse values as their parts, and the bridges to and from the form that MLIR's sparsifier knows.

The parts are dense tensors, so bufferization owns, copies and frees them as it does any others.
Inside the sparsifier a value is buffers with room to grow, which are copied out and freed at once.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_sparse.builders.scalars import Array, Number, number, require, values_of
from gpubuild_sparse.builders.tensors import cast, copied, empty_of, filled, is_empty
from gpubuild_sparse.formats.storage import Storage, array_type

_CAST = "builtin.unrealized_conversion_cast"
_PARTS = "gpubuild.parts"
_GETTERS = {"pos": "positions", "crd": "coordinates", "val": "values"}


def buffer_of(tensor: ir.Value) -> ir.Value:
    type = ir.MemRefType.get(tensor.type.shape, tensor.type.element_type)
    return shielded(
        rewrite.create("bufferization.to_buffer", [tensor], [type], read_only="unit").result
    )


def shielded(buffer: ir.Value) -> ir.Value:
    """MLIR would fold a load from a tensor's buffer into a read of the tensor, past any store."""
    return rewrite.create(
        "memref.assume_alignment", [buffer], [buffer.type], alignment="1 : i32"
    ).result


def joined(parts: Sequence[ir.Value], type: ir.Type) -> ir.Value:
    """A sparse value that stands for `parts` until all of its users have been rewritten."""
    op = rewrite.create(_CAST, parts, [type])
    op.attributes[_PARTS] = ir.UnitAttr.get()
    return op.result


def is_joined(value: ir.Value) -> bool:
    op = rewrite.defining_op(value)
    return op is not None and op.name == _CAST and _PARTS in op.attributes


def parts_of(value: ir.Value) -> list[ir.Value]:
    assert is_joined(value)
    return list(value.owner.operands)


def size_of(value: ir.Value, axis: int) -> Number:
    type = value.type
    if not type.is_dynamic_dim(axis):
        return number(type.shape[axis])
    if is_empty(value):
        return Number(value.owner.operands[sum(map(type.is_dynamic_dim, range(axis)))])
    return Number(value.owner.operands[axis]) if is_joined(value) else Array(value).size(axis)


def sizes_of(value: ir.Value) -> list[Number]:
    return [size_of(value, axis) for axis in range(value.type.rank)]


def empty_like(tensor: ir.Value, type: ir.Type) -> ir.Value:
    return empty_of(sizes_of(tensor), type)


def zeros_like(tensor: ir.Value, type: ir.Type) -> ir.Value:
    return filled(empty_like(tensor, type), number(0, type.element_type))


def new_buffer(sizes: Sequence[Number], element: ir.Type) -> Array:
    """One that bufferization owns, so that it is freed or returned as any tensor's is."""
    type = ir.RankedTensorType.get([ir.ShapedType.get_dynamic_size()] * len(sizes), element)
    segments = [len(sizes), 0, 0]
    op = rewrite.create(
        "bufferization.alloc_tensor", values_of(*sizes), [type], operandSegmentSizes=segments
    )
    return _own_buffer(op.result)


def writable(tensor: ir.Value) -> Array:
    """A new buffer with its elements."""
    return _own_buffer(copied(tensor))


def _own_buffer(tensor: ir.Value) -> Array:
    type = ir.MemRefType.get(tensor.type.shape, tensor.type.element_type)
    return Array(shielded(rewrite.create("bufferization.to_buffer", [tensor], [type]).result))


def tensor_of(array: Array) -> ir.Value:
    """Of a buffer from `new_buffer` or `writable`, once it has been written."""
    type = ir.RankedTensorType.get(array.value.type.shape, array.element)
    return rewrite.create(
        "bufferization.to_tensor", [array.value], [type], restrict="unit", writable="unit"
    ).result


def replace_by_parts(op: ir.Operation, parts: Sequence[ir.Value]) -> None:
    rewrite.replace_op(op, [joined(parts, op.result.type)])


def level_size(storage: Storage, parts: Sequence[ir.Value], index: int) -> Number:
    level = storage.levels[index]
    return (
        number(level.modulus) if level.modulus else Number(parts[level.dimension]) // level.divisor
    )


def outermost_positions(storage: Storage, parts: Sequence[ir.Value]) -> ir.Value:
    """Those of a compressed first level, which are not among the parts."""
    level = storage.levels[0]
    count = Array(parts[level.coordinates or 0]).size() // level.stride
    require_width(count + 1, storage.position, "entries for posWidth")
    ends = [each.to(storage.position).value for each in (number(0), count)]
    pair = rewrite.create(
        "tensor.from_elements", ends, [ir.RankedTensorType.get([2], storage.position)]
    )
    return cast(pair.result, array_type(storage.position))


def hand_over(storage: Storage, parts: Sequence[ir.Value], arrays: Sequence[ir.Value]) -> ir.Value:
    """The sparsifier's value over the buffers of `arrays`, which has one for each of its fields.

    `sparse_tensor.assemble` takes only static shapes, and reads the arrays on the host. This is
    what `sparse-tensor-codegen` makes of a value, cast back, so the casts cancel.
    """
    fields = fields_of(storage)
    type = ir.Type.parse(f"!sparse_tensor.storage_specifier<{storage.type.encoding}>")
    specifier = rewrite.create("sparse_tensor.storage_specifier.init", (), [type]).result
    sizes = [("lvl_sz", n, level_size(storage, parts, n)) for n in range(len(storage.levels))]
    for (kind, level, _), array in zip(fields, arrays, strict=True):
        sizes.append((f"{kind}_mem_sz", level, Array(array).size(array.type.rank - 1)))
    for kind, level, size in sizes:
        specifier = rewrite.create(
            "sparse_tensor.storage_specifier.set",
            [specifier, size.value],
            [type],
            specifierKind=f"#sparse_tensor<kind {kind}>",
            **_at_level(kind, level),
        ).result
    return rewrite.create(_CAST, [*map(buffer_of, arrays), specifier], [storage.type]).result


def take_over(value: ir.Value) -> list[ir.Value]:
    """The parts of a value of the sparsifier's, as copies. It is then freed."""
    storage = Storage.of(value.type)
    parts = [Array(value).size(axis).value for axis in range(value.type.rank)]
    for kind, level, part in fields_of(storage):
        if part is None:
            continue
        name, attributes = _GETTERS[kind], _at_level(kind, level)
        if kind == "crd" and storage.levels[level].stride > 1:
            name, attributes = "coordinates_buffer", {}
        type = storage.part_types[part]
        memref = ir.MemRefType.get(type.shape, type.element_type)
        buffer = rewrite.create(f"sparse_tensor.{name}", [value], [memref], **attributes).result
        borrowed = rewrite.create("bufferization.to_tensor", [buffer], [type], restrict="unit")
        parts.append(copied(borrowed.result))
    rewrite.create("bufferization.dealloc_tensor", [value])
    require_widths(storage, parts)
    return parts


def require_whole_blocks(storage: Storage, sizes: Sequence[Number]) -> None:
    for level in storage.levels:
        if level.modulus:
            is_whole = (sizes[level.dimension] % level.modulus).equals(0)
            require(is_whole, f"a size of the tensor is not a multiple of {level.modulus}")


def require_widths(storage: Storage, parts: Sequence[ir.Value]) -> None:
    for index, stored in enumerate(storage.levels):
        if stored.coordinates is not None:
            size, count = level_size(storage, parts, index), Array(parts[stored.coordinates]).size()
            require_width(size, storage.coordinate, "rows or columns for crdWidth")
            if stored.format in ("compressed", "loose"):
                require_width(count // stored.stride + 1, storage.position, "entries for posWidth")


def require_width(count: Number, type: ir.Type, what: str) -> None:
    """That `type` holds each number below `count`. MLIR would wrap them around."""
    if (width := getattr(type, "width", 64)) < 64:
        require(count <= 1 << width, f"the sparse tensor has too many {what} = {width}")


def _at_level(kind: str, level: int) -> dict[str, Any]:
    return {} if kind.startswith("val") else {"level": f"{level} : index"}


def fields_of(storage: Storage) -> list[tuple[str, int, int | None]]:
    """The sparsifier's buffers in its order: the kind, level and part of each."""
    fields: list[tuple[str, int, int | None]] = []
    for index, level in enumerate(storage.levels):
        if level.format in ("compressed", "loose"):
            fields.append(("pos", index, level.positions))
        if level.coordinates is not None and not level.offset:
            fields.append(("crd", index, level.coordinates))
    return [*fields, ("val", 0, len(storage.about.parts) - 1)]
