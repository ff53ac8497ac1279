"""Tensors' views and readers, and the ops that lead from a tensor to a buffer and back."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite

VIEWS = ("tensor.cast", "tensor.collapse_shape", "tensor.expand_shape", "tensor.extract_slice")
_READERS = ("tensor.extract", "tensor.dim", "tensor.rank", "vector.transfer_read", "func.call")


def root_tensor(tensor: ir.Value) -> ir.Value:
    """The tensor that it is a cast, a reshape or a slice of."""
    return rewrite.source_through(tensor, *VIEWS)


def only_reads(op: ir.Operation, operand: int) -> bool:
    """Whether `op` is known to leave the buffer of this tensor alone, and to give no view of it."""
    if op.name.startswith("linalg.") and len(op.regions):
        return bool(operand < len(op.operands) - len(op.results))
    return op.name in _READERS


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


def copy_of(tensor: ir.Value) -> ir.Value:
    return rewrite.create(
        "bufferization.alloc_tensor", [tensor], [tensor.type], operandSegmentSizes=[0, 1, 0]
    ).result


def to_buffer(tensor: ir.Value) -> ir.Value:
    type = buffer_type(tensor.type)
    return rewrite.create("bufferization.to_buffer", [tensor], [type], read_only="unit").result


def to_tensor(buffer: ir.Value, type: ir.Type, *, writable: bool) -> ir.Value:
    tensor = rewrite.create("bufferization.to_tensor", [buffer], [type], restrict="unit")
    if writable:
        tensor.attributes["writable"] = ir.UnitAttr.get()
    return tensor.result
