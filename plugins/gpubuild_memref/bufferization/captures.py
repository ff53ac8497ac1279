"""Tensors that a region captures, when it runs many times or in many threads.

One-shot bufferization knows that of the `scf` loops alone. In any other region it would update a
captured tensor in place, and the next iteration would see the change.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild_memref.bufferization.tensors import (
    VIEWS,
    copy_of,
    only_reads,
    root_tensor,
    to_buffer,
    to_tensor,
)
from gpubuild_memref.ir.buffers import is_tensor, uses_tensors

_BORROWED = ("arith.constant", "bufferization.to_tensor", "ml_program.global_load")
_ANALYZED = ("scf.for", "scf.while", "scf.forall", "scf.forall.in_parallel")


def protect_captures(function: ir.Operation) -> None:
    for op in rewrite.find(function)[:-1]:
        if op.name == "scf.while":
            _copy_borrowed_yields(op)
        elif op.name == "scf.forall.in_parallel":
            _copy_shared_sources(op)
        if not len(op.regions) or op.name in _ANALYZED:
            continue
        if uses_tensors(op):
            if not analysis.runs_once(op):
                _copy_before_writing(op)
        elif not analysis.runs_once(op) or op.name == "affine.if":
            _capture_buffers(op)


def _copy_borrowed_yields(loop: ir.Operation) -> None:
    """The analysis lets the next iteration write what the body yields, whoever else has it."""
    end, taken = loop.regions[1].blocks[0].operations[-1].operation, set[ir.Value]()
    for number, tensor in enumerate(end.operands):
        if isinstance(tensor.type, ir.RankedTensorType):
            aliases = analysis.tensor_aliases(tensor, loop)
            if any(_is_borrowed(alias, loop) or alias in taken for alias in aliases):
                with rewrite.before(end):
                    end.operands[number] = copy_of(tensor)
            else:
                taken.update(aliases)


def _is_borrowed(tensor: ir.Value, loop: ir.Operation) -> bool:
    return not rewrite.is_inside(tensor, loop) or bool(rewrite.defining_op(tensor, *_BORROWED))


def _copy_shared_sources(end: ir.Operation) -> None:
    """The insertions of an `scf.forall` happen one by one, so one may change another's source."""
    inserts = rewrite.find(end, "tensor.parallel_insert_slice")
    destinations = [op.operands[1] for op in inserts]
    for number, op in enumerate(inserts):
        others = {*destinations[:number], *destinations[number + 1 :]}
        if others and others.intersection(analysis.tensor_aliases(op.operands[0], end.parent)):
            with rewrite.before(end):
                op.operands[0] = copy_of(op.operands[0])


def _tensor_uses(op: ir.Operation) -> list[tuple[ir.Operation, int]]:
    users = rewrite.find(op)[:-1]
    return [(u, n) for u in users for n, value in enumerate(u.operands) if is_tensor(value.type)]


def _copy_before_writing(op: ir.Operation) -> None:
    """Its reads stay as they are, so the analysis still sees them beside the op's own writes."""
    for user, operand in _tensor_uses(op):
        tensor = user.operands[operand]
        is_copy = user.name == "bufferization.alloc_tensor"
        is_view = user.name == "bufferization.to_buffer" and "read_only" in user.attributes
        if only_reads(user, operand) or user.name in VIEWS or is_copy or is_view:
            continue
        if not rewrite.is_inside(root_tensor(tensor), op):
            is_last = user.parent.name == "scf.forall.in_parallel"
            with rewrite.before(user.parent if is_last else user):
                user.operands[operand] = copy_of(tensor)


def _capture_buffers(op: ir.Operation) -> None:
    """Give each region a read-only tensor over the buffer of each one that it captures."""
    buffers: dict[ir.Value, ir.Value] = {}
    tensors: dict[tuple[ir.Value, ir.Block], ir.Value] = {}
    for user, operand in _tensor_uses(op):
        if rewrite.is_inside(value := user.operands[operand], op):
            continue
        if value not in buffers:
            with rewrite.before(op):
                # What follows an asynchronous op may overwrite the tensor while it still runs.
                buffers[value] = to_buffer(
                    copy_of(value) if analysis.is_asynchronous(op) else value
                )
        outer = next(each for each in (user, *rewrite.ancestors(user)) if each.parent == op)
        entry = outer.block.region.blocks[0]
        if (value, entry) not in tensors:
            with rewrite.at_start(entry):
                tensors[value, entry] = to_tensor(buffers[value], value.type, writable=False)
        user.operands[operand] = tensors[value, entry]
