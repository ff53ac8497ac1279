"""Comments in PTX that tell the device what the instructions alone do not."""

from __future__ import annotations

from collections.abc import Iterator

from mlir import ir

from gpubuild.api import DeviceCode, ForeignCode, analysis, codegen, frozen, option, rewrite

COUNTED = b"// The cpu device counts the accesses of these kernels.\n"

# With the number of the memref among the operands. Its subscripts follow it.
_ACCESSES = {
    **dict.fromkeys(("memref.load", "memref.generic_atomic_rmw", "vector.load"), 0),
    **dict.fromkeys(("memref.store", "memref.atomic_rmw", "vector.store"), 1),
    "vector.transfer_read": 0,
    "vector.transfer_write": 1,
}
_AFFINE_ACCESSES = ("affine.load", "affine.store", "affine.vector_load", "affine.vector_store")


@frozen
class MarkerOptions(codegen.KernelOptions):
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
    if rewrite.find(code.module.operation, *_AFFINE_ACCESSES):
        rewrite.run_passes(code.module.operation, "lower-affine")
    for op in rewrite.find(code.module.operation, *_ACCESSES):
        memref = op.operands[at := _ACCESSES[op.name]]
        if not isinstance(memref.type, ir.MemRefType):
            continue
        with rewrite.before(op):
            for axis, length in _lengths(op, memref.type):
                _mark(op.operands[at + 1 + axis], memref, axis, length)


def _lengths(op: ir.Operation, memref: ir.MemRefType) -> Iterator[tuple[int, int]]:
    """Each axis that the op must stay within, and how many elements it takes along that."""
    lengths = dict.fromkeys(range(memref.rank), 1)
    if op.name.startswith("vector.") and not isinstance(memref.element_type, ir.VectorType):
        shape = (op.results[0] if _ACCESSES[op.name] == 0 else op.operands[0]).type.shape
        if "permutation_map" not in op.attributes:
            lengths |= zip(reversed(range(memref.rank)), reversed(shape), strict=False)
        elif op.opview.mask is not None or op.parent.name == "vector.mask":
            return
        else:
            axes, promises = op.attributes["permutation_map"].value, op.attributes["in_bounds"]
            for axis, length, is_inside in zip(axes.results, shape, promises, strict=True):
                if isinstance(axis := axis.maybe_downcast(), ir.AffineDimExpr):
                    lengths[axis.position] = length if is_inside.value else 0
    yield from ((axis, length) for axis, length in lengths.items() if length)


def _mark(index: ir.Value, memref: ir.Value, axis: int, length: int) -> None:
    """A size of 0 is how dynamic shared memory is declared, so it bounds nothing."""
    size, (least, most) = rewrite.size_of(memref, axis), analysis.range_of(index)
    if isinstance(size, int) and (size == 0 or (least >= 0 and most + length <= size)):
        return
    word = ir.IntegerType.get_signless(64)
    rewrite.create(
        "llvm.inline_asm",
        [rewrite.cast("index_cast", rewrite.index_value(each), word) for each in (index, size)],
        asm_string=ir.StringAttr.get(f"// gpubuild.index $0, $1, {axis}, {length};"),
        constraints=ir.StringAttr.get("l,l"),
        has_side_effects=ir.UnitAttr.get(),
    )


def keep_lines(code: DeviceCode, options: MarkerOptions) -> None:
    """Record source lines for the reports of check-indices and count-accesses."""
    if (options.check_indices or options.count_accesses) and not options.line_tables:
        codegen.add_line_tables(code.module.operation, directives_only=True)


def mark_counted(code: DeviceCode | ForeignCode, options: MarkerOptions) -> None:
    """End the PTX with a comment that asks for counts, if count-accesses is set."""
    if options.count_accesses and code.code:
        code.code += b"\n" + COUNTED
