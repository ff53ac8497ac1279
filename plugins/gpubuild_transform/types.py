"""The types of a module's values, and changing a kind of type throughout."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator

from mlir import ir

_TYPE_ATTRIBUTES = ("function_type", "type", "elem_type", "global_type")


def _values(op: ir.Operation) -> Iterator[ir.Value]:
    yield from op.results
    for region in op.regions:
        for block in region.blocks:
            yield from block.arguments


def types_of(ops: Iterable[ir.Operation]) -> dict[ir.Type, ir.Operation]:
    """Each with the first op that has a value of it."""
    found: dict[ir.Type, ir.Operation] = {}
    for op in ops:
        for value in _values(op):
            found.setdefault(value.type, op)
    return found


def replace_types(ops: Iterable[ir.Operation], change: Callable[[ir.Type], ir.Type]) -> None:
    """`change` also sees the types within function types, tensors and memrefs."""
    replaced = functools.cache(functools.partial(replaced_in, change=change))
    for op in ops:
        for value in _values(op):
            value.set_type(replaced(value.type))
        for name in (name for name in _TYPE_ATTRIBUTES if name in op.attributes):
            if isinstance(attribute := op.attributes[name], ir.TypeAttr):
                op.attributes[name] = ir.TypeAttr.get(replaced(attribute.value))


def replaced_in(type: ir.Type, change: Callable[[ir.Type], ir.Type]) -> ir.Type:
    if isinstance(type, ir.FunctionType):
        sides = (type.inputs, type.results)
        type = ir.FunctionType.get(*([replaced_in(t, change) for t in side] for side in sides))
    elif isinstance(type, ir.RankedTensorType):
        type = ir.RankedTensorType.get(type.shape, change(type.element_type), type.encoding)
    elif isinstance(type, ir.UnrankedTensorType):
        type = ir.UnrankedTensorType.get(change(type.element_type))
    elif isinstance(type, ir.MemRefType):
        element = change(type.element_type)
        type = ir.MemRefType.get(type.shape, element, type.layout, type.memory_space)
    elif isinstance(type, ir.UnrankedMemRefType):
        type = ir.UnrankedMemRefType.get(change(type.element_type), type.memory_space)
    return change(type)
