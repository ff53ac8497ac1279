"""Calls, returns and launches, which bufferization's analysis does not see across.

A tensor argument is a row-major memref that the callee never writes. A tensor result is a
row-major buffer that the caller owns and that aliases nothing. So a function's buffers follow
from its declared type, whichever file defines it.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild_memref.bufferization import conversions
from gpubuild_memref.bufferization.borrowed_memrefs import protect_read_memrefs
from gpubuild_memref.bufferization.captures import protect_captures
from gpubuild_memref.bufferization.destinations import guard_destinations
from gpubuild_memref.bufferization.globals import is_read_before_change
from gpubuild_memref.bufferization.tensors import (
    buffer_type,
    copy_of,
    root_tensor,
    to_buffer,
    to_tensor,
)
from gpubuild_memref.ir.buffers import is_tensor

TENSOR_RESULTS = "gpubuild.fresh"
"""On a call or a return, the indices of the results that were tensors."""

_CALLS = ("func.call", "func.call_indirect", "gpu.launch_func")


def wrap(function: ir.Operation, symbols: analysis.Symbols) -> None:
    """Make `function` take, pass and return buffers, while its body still works on tensors."""
    for op in rewrite.find(function, "bufferization.to_tensor"):
        conversions.take_snapshot(op)
    protect_read_memrefs(function)
    ops, stores, views = rewrite.find(function), [], []
    guard_destinations(function, ops)
    for op in ops:
        if op.name == "bufferization.to_buffer":
            views += conversions.prepare(op, symbols)
        elif op.name == "ml_program.global_load" and not is_read_before_change(op):
            with rewrite.after(op):
                copy = copy_of(op.result)
            op.result.replace_all_uses_except(copy, copy.owner.operation)
        elif op.name == "ml_program.global_store":
            stores.append(op)
        elif op.name == "bufferization.materialize_in_destination" and _targets_argument(op):
            rewrite.replace_op(op, [op.operands[0]])
        elif op.name in _CALLS:
            _wrap_call(op)
        elif op.name in ("func.return", "gpu.return"):
            _tag_tensors(op, list(op.operands))
            _pass_buffers(op)
    for op in stores:
        _store_by_copying(op)
    protect_captures(function)
    conversions.keep_tensors_alive(views)
    if len(function.regions[0].blocks):
        entry = function.regions[0].blocks[0]
        with rewrite.at_start(entry):
            for argument in entry.arguments:
                _receive(argument, writable=False)
    _retype_functions(function)


def extract_via_copy(extract: ir.Operation) -> None:
    """An argument may be in device memory, which the host can copy from but not read."""
    tensor, *at = extract.operands
    if rewrite.defining_op(root_tensor(tensor)) is not None:
        return
    type = ir.RankedTensorType.get([], extract.result.type)
    with rewrite.before(extract):
        element = rewrite.create_slice("tensor.extract_slice", [tensor], [type], at, [1] * len(at))
        rewrite.replace_op(extract, [rewrite.load(copy_of(element.result))])


def _targets_argument(materialize: ir.Operation) -> bool:
    """Whether it is there for its result, and its destination is one that is never written."""
    if not len(materialize.results) or not rewrite.users(materialize.result):
        return False
    source, destination = materialize.operands
    owner = root_tensor(destination).owner
    is_argument = isinstance(owner, ir.Block) and owner.owner.operation.name == "func.func"
    return is_argument and source.type == destination.type


def _store_by_copying(store: ir.Operation) -> None:
    """The analysis takes a store not to read its tensor, and may leave its buffer unwritten."""
    (tensor,), name = store.operands, {"global": store.attributes["global"]}
    with rewrite.before(store):
        place = rewrite.create("ml_program.global_load", (), [tensor.type], **name).result
        rewrite.create("memref.copy", [to_buffer(tensor), to_buffer(place)])
    store.erase()


def _retype_functions(function: ir.Operation) -> None:
    declared = function.attributes["function_type"].value
    function.attributes["function_type"] = ir.TypeAttr.get(buffer_type(declared))
    for op in rewrite.find(function):
        for value in rewrite.defined_by(op):
            if isinstance(value.type, ir.FunctionType):
                value.set_type(buffer_type(value.type))


def _wrap_call(call: ir.Operation) -> None:
    _tag_tensors(call, list(call.results))
    _pass_buffers(call)
    with rewrite.after(call):
        for result in call.results:
            _receive(result, writable=True)


def _tag_tensors(op: ir.Operation, values: Sequence[ir.Value]) -> None:
    if indices := [index for index, value in enumerate(values) if is_tensor(value.type)]:
        op.attributes[TENSOR_RESULTS] = ir.DenseI64ArrayAttr.get(indices)


def _pass_buffers(op: ir.Operation) -> None:
    with rewrite.before(op):
        for index, value in enumerate(op.operands):
            if is_tensor(value.type):
                op.operands[index] = _row_major(value) if op.name in _CALLS else to_buffer(value)


def _row_major(tensor: ir.Value) -> ir.Value:
    """An unranked buffer has any strides, so it is made from a ranked one where there is one."""
    cast = rewrite.defining_op(tensor, "tensor.cast")
    if isinstance(tensor.type, ir.RankedTensorType) or cast is None:
        return to_buffer(tensor)
    ranked = _row_major(cast.operands[0])
    return rewrite.create("memref.cast", [ranked], [buffer_type(tensor.type)]).result


def _receive(value: ir.Value, *, writable: bool) -> None:
    """Make a buffer of `value` if it is a tensor, and give its users a tensor over that buffer."""
    if is_tensor(type := value.type):
        value.set_type(buffer_type(type))
        tensor = to_tensor(value, type, writable=writable)
        value.replace_all_uses_except(tensor, tensor.owner.operation)
