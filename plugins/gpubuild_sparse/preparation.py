"""What a function needs before its ops can be lowered one by one."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_sparse.builders.tensors import is_empty, uncast
from gpubuild_sparse.formats.parts import empty_like
from gpubuild_sparse.formats.storage import is_slice, is_sparse, plain_type, touches_sparse
from gpubuild_sparse.ops import control_flow, insert
from gpubuild_sparse.ops.data_movement import Window, kept_axes
from gpubuild_sparse.ops.queries import OF_SLICES

_PASS_ON = (*control_flow.CARRIERS, *control_flow.ENDS, "tensor.cast", "arith.select")


def prepare(function: ir.Operation) -> None:
    if rewrite.find(function, "cf.br", "cf.cond_br", "cf.switch"):
        rewrite.run_passes(function, "lift-cf-to-scf")
    if any(map(touches_sparse, rewrite.find(function, "affine.for", "affine.if"))):
        rewrite.lower_affine(function)
    for op in rewrite.find(function):
        prints_batches = op.name == "sparse_tensor.print" and not is_slice(op.operands[0].type)
        if op.name not in _PASS_ON + OF_SLICES and not prints_batches:
            _use_plain_types(op)
    for op in rewrite.find(function, "tensor.cast"):
        if is_slice(op.result.type):
            _note_window(op)
    _separate_empties(function)
    insert.lower_expansions(function)
    insert.make_lists(function)


def _use_plain_types(op: ir.Operation) -> None:
    """Only casts and control flow keep slices and `batch` levels."""
    for index, value in enumerate(op.operands):
        if is_sparse(value.type) and value.type != (plain := plain_type(value.type)):
            with rewrite.before(op):
                op.operands[index] = rewrite.create("tensor.cast", [value], [plain]).result
    for result in op.results:
        if not is_sparse(declared := result.type) or declared == (plain := plain_type(declared)):
            continue
        result.set_type(plain)
        with rewrite.after(op):
            cast = rewrite.create("tensor.cast", [result], [declared])
        result.replace_all_uses_except(cast.result, cast)


def _note_window(cast: ir.Operation) -> None:
    """A slice is a tensor of its own. The cast that makes it takes its offsets and strides too."""
    maker = rewrite.defining_op(uncast(cast.operands[0]))
    if maker is None or maker.name != "tensor.extract_slice":
        return
    with rewrite.before(cast):
        window, axes = Window.of(maker), kept_axes(maker, maker.result.type)
        numbers = [each[axis].value for each in (window.offsets, window.strides) for axis in axes]
        new = rewrite.create(cast.name, [cast.operands[0], *numbers], [cast.result.type])
    rewrite.replace_op(cast, [new.result])


def _separate_empties(function: ir.Operation) -> None:
    """Each use of an empty tensor gets its own, since MLIR fills it in place. No cast hides one."""
    for op in rewrite.find(function, "tensor.empty", "bufferization.alloc_tensor"):
        pending = [op.result] if is_sparse(op.result.type) and is_empty(op.result) else []
        for value in pending:
            for user, index in [(use.owner.operation, use.operand_number) for use in value.uses]:
                with rewrite.before(user):
                    if user.name == "tensor.cast" and not is_slice(user.result.type):
                        pending.append(empty_like(value, user.result.type))
                        rewrite.replace_op(user, pending[-1:])
                    else:
                        user.operands[index] = empty_like(value, value.type)
