"""Linalg ops that run as plain loops, yet read their inputs as they were, as their kernels do."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.kernel import StructuredOp, is_structured
from gpubuild.api.rewrite import Number, move_here, product
from gpubuild_parallel import buffers
from gpubuild_parallel.derivation.linalg_ops import assumptions_of
from gpubuild_parallel.indices import size_of
from gpubuild_parallel.overlap import may_fail, require_injective


def stage_outputs(op: ir.Operation, effects: analysis.Effects, most: int | None) -> None:
    """Have it work on copies, of at most so many elements, unless its body meets its operands in
    memory. Then it runs in order and in place, as it does when it is launched."""
    if not (outputs := _outputs_to_stage(op, effects)):
        return
    assumptions = assumptions_of(StructuredOp(op), effects) if is_structured(op) else []
    if assumptions is None:
        return
    with rewrite.before(op):
        meets = may_fail(each for each in assumptions if isinstance(each, analysis.Disjoint))
        if meets is True:
            return
        if meets is not False:
            with rewrite.when(meets):
                op.clone(ir.InsertionPoint.current)
            with rewrite.unless(meets):
                move_here([op])
    for output in outputs:
        _stage(op, output, most)


def _outputs_to_stage(op: ir.Operation, effects: analysis.Effects) -> list[int]:
    """The operands that it writes, and that may overlap what it reads elsewhere."""
    if op.name == "linalg.softmax":
        return [1] if analysis.may_overlap(*op.operands) else []
    if not is_structured(op) or not (structured := StructuredOp(op)).is_regular():
        return []
    maps, reads = structured.maps, [access for access in effects.accesses(op) if access.reads]

    def is_in_place(read: analysis.Access, output: int) -> bool:
        if read.op != op or read.operand is None or read.memref != op.operands[output]:
            return False
        return read.operand == output or (
            maps[read.operand] == maps[output] and not structured.reduced
        )

    return [
        output
        for output in range(structured.inputs, len(op.operands))
        if any(
            not is_in_place(read, output)
            and (read.memref is None or analysis.may_overlap(read.memref, op.operands[output]))
            for read in reads
        )
    ]


def _stage(op: ir.Operation, operand: int, most: int | None) -> None:
    output = op.operands[operand]
    type = ir.MemRefType.get(output.type.shape, output.type.element_type)
    with rewrite.before(op):
        require_injective([output] if analysis.overlaps_itself(output) is None else [])
        sizes = [size_of(output, axis) for axis in range(type.rank)]
        if type.has_static_shape:
            copy = rewrite.allocate("memref.alloca", type)
        elif most is None:
            given = [size.value for axis, size in enumerate(sizes) if type.is_dynamic_dim(axis)]
            copy = rewrite.allocate("memref.alloc", type, given)
        else:
            copy = on_stack(type, sizes, most)
        buffers.copy_elements(output, copy)
    op.operands[operand] = copy
    with rewrite.after(op):
        buffers.copy_elements(copy, output)
        if not type.has_static_shape and most is None:
            rewrite.create("memref.dealloc", [copy])


def on_stack(type: ir.Type, sizes: list[Number], most: int) -> ir.Value:
    """Emit a row-major buffer of dynamic sizes, which has at most so many elements."""
    flat = ir.MemRefType.get([most], type.element_type, memory_space=type.memory_space)
    strides = [product(sizes[axis + 1 :]).folded for axis in range(type.rank)]
    rewrite.require(product(sizes).compare("sle", most), "this buffer is larger than was foreseen")
    memory = rewrite.allocate("memref.alloca", flat)
    return rewrite.reinterpret(memory, type, 0, [size.folded for size in sizes], strides)
