"""A new buffer with the type and the contents of another."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, rewrite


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
    if _fits(plain, wanted):
        sizes = [_size(buffer, axis) for axis in range(type.rank) if type.is_dynamic_dim(axis)]
        copy = _allocate(plain, sizes)
    else:
        copy = _allocate_strided(buffer)
    rewrite.create("memref.copy", [buffer, copy])
    return copy if copy.type == wanted else rewrite.create("memref.cast", [copy], [wanted]).result


def _fits(plain: ir.Type, wanted: ir.Type) -> bool:
    if isinstance(wanted, ir.UnrankedMemRefType):
        return True
    unknown = ir.ShapedType.get_dynamic_stride_or_offset()
    strides, offset = wanted.get_strides_and_offset()
    pairs = zip([*strides, offset], [*plain.get_strides_and_offset()[0], 0], strict=True)
    return all(number in (unknown, row_major) for number, row_major in pairs)


def _allocate_strided(like: ir.Value) -> ir.Value:
    """A buffer with the very strides and offset of `like`."""
    type, index = like.type, ir.IndexType.get()
    base = ir.MemRefType.get([], type.element_type, None, type.memory_space)
    _, offset, *numbers = rewrite.create(
        "memref.extract_strided_metadata", [like], [base, *[index] * (1 + 2 * type.rank)]
    ).results
    sizes, strides = numbers[: type.rank], numbers[type.rank :]
    length = rewrite.create("arith.addi", [offset, rewrite.constant(1)], [index]).result
    for size, stride in zip(sizes, strides, strict=True):
        span = rewrite.create("arith.muli", [size, stride], [index]).result
        length = rewrite.create("arith.addi", [length, span], [index]).result
    unknown = ir.ShapedType.get_dynamic_size()
    flat = _allocate(
        ir.MemRefType.get([unknown], type.element_type, None, type.memory_space), [length]
    )
    static_strides, static_offset = type.get_strides_and_offset()
    groups = [
        [value for value, number in zip(values, known, strict=True) if number == unknown]
        for values, known in (
            ([offset], [static_offset]),
            (sizes, type.shape),
            (strides, static_strides),
        )
    ]
    return rewrite.create(
        "memref.reinterpret_cast",
        [flat, *(value for group in groups for value in group)],
        [type],
        static_offsets=ir.DenseI64ArrayAttr.get([static_offset]),
        static_sizes=ir.DenseI64ArrayAttr.get(type.shape),
        static_strides=ir.DenseI64ArrayAttr.get(static_strides),
        operandSegmentSizes=[1, *map(len, groups)],
    ).result


def _allocate(type: ir.Type, sizes: list[ir.Value]) -> ir.Value:
    return rewrite.create("memref.alloc", sizes, [type], operandSegmentSizes=[len(sizes), 0]).result


def _size(buffer: ir.Value, axis: int) -> ir.Value:
    operands = [buffer, rewrite.constant(axis)]
    return rewrite.create("memref.dim", operands, [ir.IndexType.get()]).result
