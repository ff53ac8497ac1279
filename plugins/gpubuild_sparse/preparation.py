"""What a function needs before its ops can be lowered one by one."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import is_sparse
from gpubuild_sparse.builders.tensors import is_empty
from gpubuild_sparse.formats.parts import empty_like
from gpubuild_sparse.formats.storage import is_slice
from gpubuild_sparse.formats.types import plain_type, touches_sparse
from gpubuild_sparse.ops import control_flow, insert
from gpubuild_sparse.ops.data_movement import Slice, kept_axes
from gpubuild_sparse.ops.queries import SLICE_QUERIES

_FORWARDING = (
    *control_flow.CALLS_AND_REGIONS,
    *control_flow.TERMINATORS,
    "tensor.cast",
    "arith.select",
)


def prepare(function: ir.Operation) -> None:
    if rewrite.find(function, "cf.br", "cf.cond_br", "cf.switch"):
        rewrite.run_passes(function, "lift-cf-to-scf")
    if any(map(touches_sparse, rewrite.find(function, "affine.for", "affine.if"))):
        rewrite.lower_affine(function)
    for op in rewrite.find(function):
        prints_batches = op.name == "sparse_tensor.print" and not is_slice(op.operands[0].type)
        if op.name not in _FORWARDING + SLICE_QUERIES and not prints_batches:
            _use_plain_types(op)
    for op in rewrite.find(function, "tensor.cast"):
        if is_slice(op.result.type):
            _attach_slice_operands(op)
    _separate_empties(function)
    insert.lower_expansions(function)
    insert.make_lists(function)


def _use_plain_types(op: ir.Operation) -> None:
    """Only casts and control flow keep slices and `batch` levels."""
    for index, value in enumerate(op.operands):
        if is_sparse(value.type):
            with rewrite.before(op):
                op.operands[index] = rewrite.cast_tensor(value, plain_type(value.type))
    for result in op.results:
        if is_sparse(result.type) and result.type != (plain := plain_type(result.type)):
            rewrite.retype_value(result, plain, "tensor.cast")


def _attach_slice_operands(cast: ir.Operation) -> None:
    """A slice is a tensor of its own. The cast that makes it takes its offsets and strides too."""
    source = rewrite.source_through(cast.operands[0], "tensor.cast")
    if (producer := rewrite.defining_op(source, "tensor.extract_slice")) is None:
        return
    with rewrite.before(cast):
        bounds, axes = Slice.of(producer), kept_axes(producer, producer.result.type)
        numbers = [each[axis].value for each in (bounds.offsets, bounds.strides) for axis in axes]
        new = rewrite.create(cast.name, [cast.operands[0], *numbers], [cast.result.type])
    rewrite.replace_op(cast, [new.result])


def _separate_empties(function: ir.Operation) -> None:
    """Each use of an empty tensor gets its own, since MLIR fills it in place. No cast hides one."""
    for op in rewrite.find(function, "tensor.empty", "bufferization.alloc_tensor"):
        pending = [op.result] if is_sparse(op.result.type) and is_empty(op.result) else []
        for value in pending:
            for user, index in rewrite.uses_of(value):
                with rewrite.before(user):
                    if user.name == "tensor.cast" and not is_slice(user.result.type):
                        pending.append(empty_like(value, user.result.type))
                        rewrite.replace_op(user, pending[-1:])
                    else:
                        user.operands[index] = empty_like(value, value.type)
