"""A new buffer with the type and the contents of another."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, rewrite
from gpubuild_memref.ir import indices


def clone_buffer(buffer: ir.Value, user: ir.Operation) -> ir.Value:
    """Copy `buffer` for `user`, at the current insertion point."""
    wanted = buffer.type
    while isinstance(buffer.type, ir.UnrankedMemRefType):
        if (ranked := rewrite.view_source(buffer)) is None:
            raise BuildError(
                f"`{user.name}` needs a copy of a tensor whose rank is not known",
                at=user,
                help="cast it to a ranked tensor first",
            )
        buffer = ranked
    type = buffer.type
    plain = ir.MemRefType.get(type.shape, type.element_type, None, type.memory_space)
    if can_cast(plain, wanted):
        sizes = [
            rewrite.size_of(buffer, axis) for axis in range(type.rank) if type.is_dynamic_dim(axis)
        ]
        copy = rewrite.allocate("memref.alloc", plain, sizes)
    else:
        copy = _allocate_strided(buffer)
    rewrite.create("memref.copy", [buffer, copy])
    return copy if copy.type == wanted else rewrite.create("memref.cast", [copy], [wanted]).result


def can_cast(plain: ir.Type, wanted: ir.Type) -> bool:
    """Whether a row-major memref of the same shape can be cast to `wanted`."""
    if isinstance(wanted, ir.UnrankedMemRefType):
        return True
    if rewrite.describe_type(wanted).kind != "memref":
        return False
    unknown = ir.ShapedType.get_dynamic_stride_or_offset()
    strides, offset = wanted.get_strides_and_offset()
    pairs = zip([*strides, offset], [*plain.get_strides_and_offset()[0], 0], strict=True)
    return all(number in (unknown, row_major) for number, row_major in pairs)


def _allocate_strided(like: ir.Value) -> ir.Value:
    """A buffer with the same strides and offset of `like`."""
    type, sizes = like.type, indices.sizes_of(like)
    offset, strides = rewrite.offset_and_strides(like)
    length = indices.total([offset, 1, *map(indices.multiply, sizes, strides)])
    unknown = ir.ShapedType.get_dynamic_size()
    flat = ir.MemRefType.get([unknown], type.element_type, None, type.memory_space)
    memory = rewrite.allocate("memref.alloc", flat, [rewrite.index_value(length)])
    return rewrite.reinterpret(memory, type, offset, sizes, strides)
