"""Where tensors leave the sight of bufferization's analysis: calls, launches, the user's memrefs.

A tensor argument is a row-major memref that the callee never writes. A tensor result is a
row-major buffer that the caller owns and that aliases nothing. So a function's buffers follow
from its declared type, whichever file defines it.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_memref.buffers import is_tensor
from gpubuild_memref.partial import wait_for_contents
from gpubuild_memref.state import VIEWS, is_read_before_change

BRIDGES = ("bufferization.to_buffer", "bufferization.to_tensor")
FRESH = "gpubuild.fresh"
"""On a call or a return, the indices of the results that were tensors."""

_CALLS = ("func.call", "func.call_indirect", "gpu.launch_func")
# The analysis takes the body of each of these to run once, and at once.
_CONCURRENT = ("gpu.launch", "scf.parallel", "affine.parallel", "async.execute")
_FREES = ("memref.dealloc", "memref.realloc", "gpu.dealloc", "bufferization.dealloc")


def block_of(value: ir.Value) -> ir.Block:
    owner = value.owner
    return owner if isinstance(owner, ir.Block) else owner.operation.block


def buffer_type(type: ir.Type) -> ir.Type:
    """The type that crosses a boundary in the place of `type`."""
    if isinstance(type, ir.RankedTensorType):
        return ir.MemRefType.get(type.shape, type.element_type)
    if isinstance(type, ir.UnrankedTensorType):
        return ir.UnrankedMemRefType.get(type.element_type, None)
    if isinstance(type, ir.FunctionType):
        return ir.FunctionType.get(*([*map(buffer_type, s)] for s in (type.inputs, type.results)))
    return type


def wrap(function: ir.Operation) -> None:
    """Make `function` take, pass and return buffers, while its body still works on tensors."""
    ops, stores = rewrite.find(function), []
    for op in ops:
        if op.name == "bufferization.to_buffer" and _escapes(op.result):
            _hand_over(op)
        elif op.name == "bufferization.to_tensor" and "restrict" not in op.attributes:
            _snapshot(op)
        elif op.name == "ml_program.global_load" and not is_read_before_change(op):
            with rewrite.after(op):
                copy = _copy(op.result)
            op.result.replace_all_uses_except(copy, copy.owner.operation)
        elif op.name == "ml_program.global_store":
            stores.append(op)
        elif op.name in _CALLS:
            _wrap_call(op)
        elif op.name in ("func.return", "gpu.return"):
            _note_tensors(op, list(op.operands))
            _pass_buffers(op)
    for op in stores:
        _store_by_copying(op)
    for op in rewrite.find(function, *_CONCURRENT):
        _capture_buffers(op)
    if len(function.regions[0].blocks):
        entry = function.regions[0].blocks[0]
        with ir.InsertionPoint.at_block_begin(entry), function.location:
            for argument in entry.arguments:
                _receive(argument, writable=False)
    _retype_functions(function)


def fetch_if_argument(extract: ir.Operation) -> None:
    """An argument may be in device memory, which the host can copy from but not read."""
    tensor, *at = extract.operands
    root = tensor
    while (view := rewrite.defining_op(root)) is not None and view.name in VIEWS:
        root = view.operands[0]
    if view is not None:
        return
    type, array = ir.RankedTensorType.get([], extract.result.type), ir.DenseI64ArrayAttr.get
    with rewrite.before(extract):
        element = rewrite.create(
            "tensor.extract_slice",
            [tensor, *at],
            [type],
            static_offsets=array([ir.ShapedType.get_dynamic_size()] * len(at)),
            static_sizes=array([1] * len(at)),
            static_strides=array([1] * len(at)),
            operandSegmentSizes=[1, len(at), 0, 0],
        )
        rewrite.replace_op(extract, [rewrite.load(_copy(element.result))])


def _store_by_copying(store: ir.Operation) -> None:
    """The analysis takes a store not to read its tensor, and may hand it a blank buffer."""
    (tensor,), name = store.operands, {"global": store.attributes["global"]}
    with rewrite.before(store):
        place = rewrite.create("ml_program.global_load", (), [tensor.type], **name).result
        rewrite.create("memref.copy", [_to_buffer(tensor), _to_buffer(place)])
    store.erase()


def _retype_functions(function: ir.Operation) -> None:
    declared = function.attributes["function_type"].value
    function.attributes["function_type"] = ir.TypeAttr.get(buffer_type(declared))
    for op in rewrite.find(function):
        blocks = (block for region in op.regions for block in region.blocks)
        for value in (*op.results, *(value for block in blocks for value in block.arguments)):
            if isinstance(value.type, ir.FunctionType):
                value.set_type(buffer_type(value.type))


def _wrap_call(call: ir.Operation) -> None:
    _note_tensors(call, list(call.results))
    _pass_buffers(call)
    with rewrite.after(call):
        for result in call.results:
            _receive(result, writable=True)


def _note_tensors(op: ir.Operation, values: Sequence[ir.Value]) -> None:
    if indices := [index for index, value in enumerate(values) if is_tensor(value.type)]:
        op.attributes[FRESH] = ir.DenseI64ArrayAttr.get(indices)


def _pass_buffers(op: ir.Operation) -> None:
    with rewrite.before(op):
        for index, value in enumerate(op.operands):
            if is_tensor(value.type):
                op.operands[index] = _to_buffer(value)


def _receive(value: ir.Value, *, writable: bool) -> None:
    """Make a buffer of `value` if it is a tensor, and give its users a tensor over that buffer."""
    if is_tensor(type := value.type):
        value.set_type(buffer_type(type))
        tensor = _to_tensor(value, type, writable=writable)
        value.replace_all_uses_except(tensor, tensor.owner.operation)


def _capture_buffers(op: ir.Operation) -> None:
    """Let the body of `op` only read the tensors around it, since its threads share them."""
    captured: dict[ir.Value, ir.Value] = {}
    for user in rewrite.find(op):
        for index, value in enumerate(user.operands if user != op else ()):
            if not is_tensor(value.type) or rewrite.is_inside(value, op):
                continue
            if value not in captured:
                with rewrite.before(op):
                    # What follows an asynchronous op may overwrite the tensor while it still runs.
                    is_async = any("async.token" in str(type) for type in op.results.types)
                    buffer = _to_buffer(_copy(value) if is_async else value)
                with ir.InsertionPoint.at_block_begin(op.regions[0].blocks[0]), op.location:
                    captured[value] = _to_tensor(buffer, value.type, writable=False)
            user.operands[index] = captured[value]


def _escapes(buffer: ir.Value) -> bool:
    """Whether the user frees, returns, stores or yields this memref or a view of it."""
    for use in buffer.uses:
        user = use.owner.operation
        views = [value for value in user.results if rewrite.is_memref(value.type)]
        is_stored = user.name.endswith(".store") and use.operand_number == 0
        is_passed_on = user.name.endswith((".return", ".yield", ".condition"))
        is_carried = bool(views) and len(user.regions) > 0
        if user.name in _FREES or is_stored or is_passed_on or is_carried:
            return True
        if any(map(_escapes, views)):
            return True
    return False


def _hand_over(to_buffer: ir.Operation) -> None:
    """Give the user a buffer of their own, whose life has nothing to do with the tensor's."""
    tensor, wanted = to_buffer.operands[0], to_buffer.result.type
    while isinstance(tensor.type, ir.UnrankedTensorType):
        cast = rewrite.defining_op(tensor)
        if cast is None or cast.name != "tensor.cast":
            return
        tensor = cast.operands[0]
    type = ir.MemRefType.get(tensor.type.shape, wanted.element_type, None, wanted.memory_space)
    with rewrite.before(to_buffer):
        sizes = [
            rewrite.create("tensor.dim", [tensor, rewrite.constant(axis)], [ir.IndexType.get()])
            for axis in range(type.rank)
            if type.is_dynamic_dim(axis)
        ]
        buffer = rewrite.create(
            "memref.alloc",
            [size.result for size in sizes],
            [type],
            operandSegmentSizes=[len(sizes), 0],
        ).result
        rewrite.create(
            "bufferization.materialize_in_destination",
            [tensor, buffer],
            restrict="unit",
            writable="unit",
        )
        if type != wanted:
            buffer = rewrite.create("memref.cast", [buffer], [wanted]).result
    rewrite.replace_op(to_buffer, [buffer])


def _snapshot(to_tensor: ir.Operation) -> None:
    """Without `restrict`, anything may write the memref later, so the tensor is a copy."""
    to_tensor.attributes["restrict"] = ir.UnitAttr.get()
    if isinstance(to_tensor.result.type, ir.RankedTensorType):
        is_left = wait_for_contents(to_tensor)
        with rewrite.after(to_tensor):
            copy = _copy(to_tensor.result)
            if is_left:
                rewrite.create("memref.dealloc", [to_tensor.operands[0]])
        to_tensor.result.replace_all_uses_except(copy, copy.owner.operation)


def _copy(tensor: ir.Value) -> ir.Value:
    return rewrite.create(
        "bufferization.alloc_tensor", [tensor], [tensor.type], operandSegmentSizes=[0, 1, 0]
    ).result


def _to_buffer(tensor: ir.Value) -> ir.Value:
    type = buffer_type(tensor.type)
    return rewrite.create("bufferization.to_buffer", [tensor], [type], read_only="unit").result


def _to_tensor(buffer: ir.Value, type: ir.Type, *, writable: bool) -> ir.Value:
    tensor = rewrite.create("bufferization.to_tensor", [buffer], [type], restrict="unit")
    if writable:
        tensor.attributes["writable"] = ir.UnitAttr.get()
    return tensor.result
