"""Matmuls and convolutions that share a kernel with the elementwise ops before and after them.

On tensors, the step `fuse` has put the three ops side by side, and given them an accumulator that
nothing else uses. On memrefs, a fill and an epilogue that work in the matmul's output join it.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import analysis, frozen, rewrite
from gpubuild.api.analysis import Effect, Effects
from gpubuild.api.kernel import FUSABLE, FUSED_MATMUL, FusedMatmul, StructuredOp, is_structured
from gpubuild.api.rewrite import Flag
from gpubuild_parallel import buffers
from gpubuild_parallel.overlap import may_share_memory
from gpubuild_parallel.regions import is_passable


@frozen
class MatmulGroup:
    initializer: ir.Operation | None
    matmul: ir.Operation
    epilogue: ir.Operation | None
    temporary: ir.Value | None = None
    """The allocation that they accumulate in, unless that is the output itself."""

    @property
    def ops(self) -> list[ir.Operation]:
        return [op for op in (self.initializer, self.matmul, self.epilogue) if op is not None]

    def fuse(self, skip_epilogue: Flag = False) -> FusedMatmul:
        """Emit them as one. With `skip_epilogue`, it stores the sums as they are."""
        output = self.matmul.operands[-1]

        def build(accumulator: ir.Value) -> None:
            if self.initializer is None:
                buffers.copy_elements(output, accumulator)
            else:
                _as_generic(self.initializer, accumulator)
            _as_generic(self.matmul, accumulator)
            if self.epilogue is None or skip_epilogue is True:
                buffers.copy_elements(accumulator, output)
            elif self.temporary is None:
                _read_from(accumulator, self.epilogue, output, skip_epilogue)
            else:
                copy = _as_generic(self.epilogue)
                for number, value in enumerate(copy.operands):
                    if _uncast(value) == self.temporary:
                        copy.operands[number] = accumulator

        shape, element = output.type.shape, output.type.element_type
        return FusedMatmul.create(ir.MemRefType.get(shape, element), build)


def group_from(op: ir.Operation, effects: Effects) -> MatmulGroup | None:
    """The one that starts with this op, if there is one."""
    if FUSED_MATMUL.is_on(op):
        return _around_temporary(op, effects)
    fill, matmul = None, op
    if op.name == "linalg.fill" and (after := _next_on_same_output(op)) is not None:
        if op.operands[0].type != op.operands[-1].type.element_type:
            return None
        fill, matmul = op, after
    if not FUSABLE.is_on(matmul) or not _is_reduction(StructuredOp(matmul)):
        return None
    if any(access.op != matmul for access in effects.accesses(matmul)):
        return None  # A convolution may have any body, which could meet the other two in memory.
    epilogue = _next_on_same_output(matmul)
    epilogue = epilogue if epilogue is not None and _is_in_place(epilogue) else None
    return None if fill is None and epilogue is None else MatmulGroup(fill, matmul, epilogue)


def may_disturb(op: ir.Operation) -> Flag:
    """Emit a test of whether the output overlaps an input that is not read in place."""
    *inputs, output = op.operands
    if not FUSABLE.is_on(op):
        inputs = [value for value in inputs if value != output]
    memrefs = (value for value in inputs if rewrite.is_memref(value.type))
    return rewrite.any_of(may_share_memory(memref, output, False) for memref in memrefs)


def _around_temporary(first: ir.Operation, effects: Effects) -> MatmulGroup | None:
    """The tag only says where to look: that the three ops may run as one is proved here."""
    ops = [first]
    while len(ops) < 3:
        after = _next_access(ops[-1], Effect.FREE)
        if after is None or not FUSED_MATMUL.is_on(after):
            return None
        ops.append(after)
    initializer, matmul, epilogue = map(StructuredOp, ops)
    temporary = _uncast(matmul.op.operands[-1])
    if not analysis.is_allocation(temporary) or temporary.owner.operation.block != first.block:
        return None
    if not _is_reduction(matmul) or len(matmul.outputs) != 1 or len(initializer.outputs) != 1:
        return None
    for part in (initializer, epilogue):
        pairs = zip(part.op.operands, part.maps, strict=True)
        maps = [map for value, map in pairs if _uncast(value) == temporary]
        if part.reduced or not part.is_regular() or len(maps) != 1 or not maps[0].is_permutation:
            return None
    if _uncast(initializer.outputs[0]) != temporary or initializer.is_read(initializer.inputs):
        return None
    for part in (initializer, matmul, epilogue):
        for access in effects.accesses(part.op):
            base, is_operand = access.base_in(part.op), access.op == part.op
            if base is None or not isinstance(base.type, ir.MemRefType):
                return None
            is_output = is_operand and (access.operand or 0) >= part.inputs
            is_accumulator = is_operand and _uncast(base) == temporary
            if is_accumulator and is_output != (part is epilogue):
                continue
            if analysis.may_overlap(base, temporary) or (access.writes and not is_output):
                return None
    is_dead = not analysis.Uses(temporary).may_be_read_after(epilogue.op)
    return MatmulGroup(first, matmul.op, epilogue.op, temporary) if is_dead else None


def _uncast(value: ir.Value) -> ir.Value:
    return rewrite.source_through(value, "memref.cast")


def _is_reduction(op: StructuredOp) -> bool:
    covers = op.maps[-1].is_projected_permutation
    return bool(covers and op.parallel and op.reduced and op.is_regular())


def _is_in_place(op: ir.Operation) -> bool:
    """Whether it is elementwise, and meets its one output only at the element that it writes."""
    if op.name == "linalg.fill":
        return False
    epilogue, output = StructuredOp(op), op.operands[-1]
    own = [map for map, value in zip(epilogue.maps, op.operands, strict=True) if value == output]
    # It is computed even where its result is dropped, so it must not be able to fail.
    is_safe = all(map(analysis.can_speculate, rewrite.body_ops(op)))
    is_single = len(epilogue.outputs) == 1 and epilogue.is_regular()
    return is_safe and is_single and all(map == own[0] and map.is_permutation for map in own)


def _next_access(op: ir.Operation, passed: Effect = Effect.NONE) -> ir.Operation | None:
    """The next op that may touch memory, if that is a linalg op."""
    after = rewrite.next_op(op)
    while after is not None and is_passable(after, Effect.ALLOCATE | Effect.FAIL | passed):
        after = rewrite.next_op(after)
    return after if after is not None and is_structured(after) else None


def _next_on_same_output(op: ir.Operation) -> ir.Operation | None:
    after = _next_access(op)
    return after if after is not None and after.operands[-1] == op.operands[-1] else None


def _as_generic(op: ir.Operation, output: ir.Value | None = None) -> ir.Operation:
    """Emit a copy of a linalg op, with another last operand if one is given."""
    part, operands = StructuredOp(op), list(op.operands)
    operands[-1] = operands[-1] if output is None else output
    copy = op.clone(ir.InsertionPoint.current).operation
    with op.location:
        inputs, outputs = operands[: part.inputs], operands[part.inputs :]
        generic = rewrite.create_generic(inputs, outputs, part.maps, part.reduced)
    copy.regions[0].blocks[0].append_to(generic.regions[0])
    copy.erase()
    return generic


def _read_from(accumulator: ir.Value, op: ir.Operation, output: ir.Value, skip: Flag) -> None:
    """Emit an epilogue that worked in place, to read the accumulator and write `output`."""
    epilogue, (*inputs, own) = StructuredOp(op), op.operands
    kept = [n for n, value in enumerate(inputs) if value != own]
    maps = [epilogue.maps[n] for n in (-1, *kept, -1)]
    with op.location:
        generic = rewrite.create_generic([accumulator, *(inputs[n] for n in kept)], [output], maps)
        with ir.InsertionPoint(body := rewrite.add_body(generic)):
            total, *elements, _ = body.arguments
            given = dict.fromkeys(range(len(op.operands)), total) | dict(
                zip(kept, elements, strict=True)
            )
            mapping = {argument: given[n] for n, argument in enumerate(rewrite.body_arguments(op))}
            *ops, end = rewrite.body_ops(op)
            rewrite.copy_here(ops, mapping)
            value = mapping.get(end.operands[0], end.operands[0])
            value = value if skip is False else rewrite.select(skip, total, value)
            rewrite.create("linalg.yield", [value])
