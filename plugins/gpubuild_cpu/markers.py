"""Comments in PTX that tell the device what the instructions alone do not."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from mlir import ir

from gpubuild.api import DeviceCode, ForeignCode, analysis, frozen, option, rewrite

COUNTED = b"// The cpu device counts the accesses of these kernels.\n"

# With the number of the memref among the operands. Its subscripts follow it.
_ACCESSES = {
    **dict.fromkeys(("memref.load", "memref.generic_atomic_rmw", "vector.load"), 0),
    **dict.fromkeys(("memref.store", "memref.atomic_rmw", "vector.store"), 1),
    **dict.fromkeys(("vector.transfer_read", "gpu.subgroup_mma_load_matrix"), 0),
    **dict.fromkeys(("vector.transfer_write", "gpu.subgroup_mma_store_matrix"), 1),
}
_MASKED_ACCESSES = ("vector.maskedload", "vector.maskedstore")
_ASYNC_COPY = "nvgpu.device_async_copy"
_AFFINE_ACCESSES = ("affine.load", "affine.store", "affine.vector_load", "affine.vector_store")

_Span = tuple[ir.Value, int]
"""Along one axis, the first subscript of an access and how many elements it takes."""


@frozen
class MarkerOptions:
    check_indices: bool = option(
        False,
        "Tell the cpu device each subscript and its dimension, as `gpubuild test` does.",
        needs_locations=True,
    )
    count_accesses: bool = option(
        False,
        "Make the cpu device count memory transactions and bank conflicts, and fail on a race.",
        needs_locations=True,
    )


def mark_indices(code: DeviceCode, options: MarkerOptions) -> None:
    """Put each subscript that may leave its dimension into a comment, with the dimension's size."""
    if not options.check_indices:
        return
    module = code.module.operation
    if rewrite.find(module, *_AFFINE_ACCESSES):
        rewrite.run_passes(module, "lower-affine")
    derived = {kernel.name for kernel in code.kernels if kernel.derivation}
    ops = rewrite.find(module, *_ACCESSES, *_MASKED_ACCESSES, _ASYNC_COPY, "gpu.barrier")
    for number, op in enumerate(ops):
        if op.parent.name == "vector.mask":  # whose region holds nothing else
            continue
        is_handwritten = rewrite.symbol_name(rewrite.function_of(op)) not in derived
        with rewrite.before(op):
            if op.name in _ACCESSES:
                _mark_access(op, is_handwritten)
            elif is_handwritten and op.name in _MASKED_ACCESSES:
                _mark_masked_access(op)
            elif is_handwritten and op.name == _ASYNC_COPY:
                _mark_async_copy(op)
        if is_handwritten:
            _pin(op, number)


def _mark_access(op: ir.Operation, is_handwritten: bool) -> None:
    memref = op.operands[at := _ACCESSES[op.name]]
    if not isinstance(memref.type, ir.MemRefType):
        return
    spans = {
        axis: (op.operands[at + 1 + axis], length) for axis, length in _lengths(op, memref.type)
    }
    while True:
        for axis, (index, length) in spans.items():
            _mark(index, rewrite.size_of(memref, axis), axis, length)
        view = rewrite.defining_op(rewrite.source_through(memref, "memref.cast"), "memref.subview")
        if view is None or not is_handwritten:
            return
        memref, spans = view.operands[0], dict(_spans_in_source(view, spans))


def _spans_in_source(view: ir.Operation, spans: dict[int, _Span]) -> Iterator[tuple[int, _Span]]:
    """A subview may reach past its source, but an access through it may not."""
    groups = zip(("offsets", "sizes", "strides"), rewrite.operand_groups(view)[1:], strict=True)
    offsets, sizes, strides = (rewrite.mixed_operands(view, f"static_{k}", v) for k, v in groups)
    # Only axes of size 1 are dropped, and whichever they are, their subscript is 0.
    kept = (axis for axis, size in enumerate(view.result.type.shape) if size != 1)
    for axis, (offset, size, stride) in enumerate(zip(offsets, sizes, strides, strict=True)):
        if isinstance(size, int) and size == 1:
            yield axis, (rewrite.index_value(offset), 1)
        elif span := spans.get(next(kept, -1)):
            index = rewrite.Number(offset) + rewrite.Number(span[0]) * rewrite.Number(stride)
            is_dense = isinstance(stride, int) and stride == 1
            yield axis, (rewrite.index_value(index.folded), span[1] if is_dense else 1)


def _mark_masked_access(op: ir.Operation) -> None:
    memref, *indices, mask, _ = op.operands
    if mask.type.rank != 1:
        return
    count = rewrite.index_value(0)
    for lane in range(mask.type.shape[0]):
        position = {"static_position": ir.DenseI64ArrayAttr.get([lane])}
        is_set = rewrite.create("vector.extract", [mask], [mask.type.element_type], **position)
        count = rewrite.select(is_set.result, rewrite.index_value(lane + 1), count)
    _mark_run(memref, indices, count)


def _mark_async_copy(op: ir.Operation) -> None:
    (to,), to_indices, (source,), source_indices, given = rewrite.operand_groups(op)
    count = op.attributes["dstElements"].value
    _mark_run(to, to_indices, count)
    _mark_run(source, source_indices, given[0] if given else count)


def _mark_run(memref: ir.Value, indices: Sequence[ir.Value], count: int | ir.Value) -> None:
    """So many elements along the last dimension. A run of none may start anywhere."""
    for axis, index in enumerate(indices):
        size, is_last = rewrite.size_of(memref, axis), axis == len(indices) - 1
        if isinstance(count, int):
            _mark(index, size, axis, count if is_last else 1)
        elif not isinstance(size, int) or size:
            if is_last:
                index = rewrite.compute("addi", index, rewrite.compute("subi", count, 1))
            has_any = rewrite.compare("ne", count, 0)
            size = rewrite.select(has_any, rewrite.index_value(size), 1)
            _mark(rewrite.select(has_any, index, 0), size, axis, 1)


def _lengths(op: ir.Operation, memref: ir.MemRefType) -> Iterator[tuple[int, int]]:
    """Each axis that the op must stay within, and how many elements it takes along that."""
    lengths = dict.fromkeys(range(memref.rank), 1)
    if op.name.startswith("vector.") and not isinstance(memref.element_type, ir.VectorType):
        shape = (op.results[0] if _ACCESSES[op.name] == 0 else op.operands[0]).type.shape
        if "permutation_map" not in op.attributes:
            lengths |= zip(reversed(range(memref.rank)), reversed(shape), strict=False)
        elif rewrite.operand_groups(op)[-1]:  # the mask
            return
        else:
            axes, promises = op.attributes["permutation_map"].value, op.attributes["in_bounds"]
            for axis, length, is_inside in zip(axes.results, shape, promises, strict=True):
                if isinstance(axis := axis.maybe_downcast(), ir.AffineDimExpr):
                    lengths[axis.position] = length if is_inside.value else 0
    yield from ((axis, length) for axis, length in lengths.items() if length)


def _mark(index: ir.Value, size: int | ir.Value, axis: int, length: int) -> None:
    """A size of 0 is how dynamic shared memory is declared, so it bounds nothing."""
    least, most = analysis.range_of(index)
    if not isinstance(size, int) or (size and (least < 0 or most + length > size)):
        _comment(f"gpubuild.index $0, $1, {axis}, {length};", index, size)


def _pin(op: ir.Operation, number: int) -> None:
    """Keep LLVM from moving, merging or dropping an op, which would hide a bug or lose its line.

    It also folds the loads of a shared buffer unless that one's address escapes.
    """
    shared = [
        operand
        for operand in op.operands
        if isinstance(operand.type, ir.MemRefType) and rewrite.space_of(operand.type) == "workgroup"
    ]
    with rewrite.before(op):
        name, index = "memref.extract_aligned_pointer_as_index", ir.IndexType.get()
        addresses = (rewrite.create(name, [memref], [index]).result for memref in shared)
        _comment(f"access {number}", *addresses)
    with rewrite.after(op):
        _comment(f"end of access {number}")


def _comment(text: str, *indices: int | ir.Value) -> None:
    word = ir.IntegerType.get_signless(64)
    rewrite.create(
        "llvm.inline_asm",
        [rewrite.cast("index_cast", rewrite.index_value(each), word) for each in indices],
        asm_string=ir.StringAttr.get(f"// {text}"),
        constraints=ir.StringAttr.get(",".join("l" * len(indices))),
        has_side_effects=ir.UnitAttr.get(),
    )


def mark_counted(code: DeviceCode | ForeignCode, options: MarkerOptions) -> None:
    """End the PTX with a comment that asks for counts, if count-accesses is set."""
    if options.count_accesses and code.code:
        code.code += b"\n" + COUNTED
