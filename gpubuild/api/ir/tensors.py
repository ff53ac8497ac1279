"""Creating tensors."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from gpubuild.api.ir.builders import create
from gpubuild.api.ir.indices import Index, index_value, size_of


def empty_tensor(type: ir.Type, size: Callable[[int], Index]) -> ir.Value:
    """A `tensor.empty`. `size` is asked for the length of each dynamic axis."""
    sizes = [index_value(size(axis)) for axis in range(type.rank) if type.is_dynamic_dim(axis)]
    return create("tensor.empty", sizes, [type]).result


def empty_like(tensor: ir.Value, type: ir.Type | None = None) -> ir.Value:
    """A `tensor.empty` with the sizes of `tensor`, and by default its type."""
    return empty_tensor(type or tensor.type, lambda axis: size_of(tensor, axis))


def cast_tensor(tensor: ir.Value, type: ir.Type) -> ir.Value:
    """A `tensor.cast`, unless there is nothing to change."""
    return tensor if tensor.type == type else create("tensor.cast", [tensor], [type]).result
