"""Which sizes of a function's arguments must be equal, for callers from outside to be held to."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from mlir import ir

from gpubuild.api import Source, ValueType, rewrite
from gpubuild_transform.structured import loop_axes

_NOTE = "gpubuild.equal_sizes"
_Size: TypeAlias = ir.Value | tuple[ir.Value, int] | int
"""An index, an axis of a tensor or a memref, or a number."""
_FIXED = -1
"""In the place of the other argument, where the number after it is the size itself."""


def note_equal_sizes(source: Source) -> None:
    """Find the dynamic sizes of each public function's arguments that its ops equate or fix."""
    for function in rewrite.symbols_in(source.module.operation).values():
        if function.name != "func.func" or rewrite.is_declaration(function):
            continue
        type = str(function.attributes["function_type"])
        # A sparse tensor is passed as several parts, and its products check their own sizes.
        if "?" not in type or "#sparse_tensor" in type or not rewrite.is_public(function):
            continue
        if pairs := list(_equal_sizes(function.regions[0].blocks[0])):
            numbers = ir.DenseI64ArrayAttr.get([number for pair in pairs for number in pair])
            noted = [function.attributes["function_type"], numbers]
            function.attributes[_NOTE] = ir.ArrayAttr.get(noted)


def list_equal_sizes(source: Source) -> None:
    """Move what was noted into each function's symbol, unless its type has changed since."""
    functions = rewrite.symbols_in(source.module.operation)
    for index, symbol in enumerate(source.symbols):
        if (function := functions.get(symbol.name)) and _NOTE in function.attributes:
            type, numbers = function.attributes[_NOTE]
            del function.attributes[_NOTE]
            if str(type) == symbol.declared:
                flat = list(numbers)
                found = list(zip(flat[::4], flat[1::4], flat[2::4], flat[3::4], strict=True))
                pairs = tuple(pair for pair in found if pair[2] != _FIXED)
                arguments = list(symbol.arguments)
                for argument, axis, other, size in found:
                    if other == _FIXED:
                        arguments[argument] = _with_size(arguments[argument], axis, size)
                source.symbols[index] = replace(symbol, arguments=(*arguments,), equal_sizes=pairs)


def _with_size(type: ValueType, axis: int, size: int) -> ValueType:
    shape = type.shape or ()
    return replace(type, shape=(*shape[:axis], size, *shape[axis + 1 :]))


@dataclass
class _Classes:
    parents: dict[_Size, _Size] = field(default_factory=dict)

    def of(self, size: _Size) -> _Size:
        while size in self.parents:
            size = self.parents[size]
        return size

    def join(self, one: _Size, other: _Size) -> None:
        roots = dict.fromkeys([self.of(one), self.of(other)])
        if len(roots) == 2:
            older, newer = sorted(roots, key=lambda root: not isinstance(root, int))
            self.parents[newer] = older


def _equal_sizes(entry: ir.Block) -> Iterator[tuple[int, int, int, int]]:
    """Only ops that every call reaches count, and none after the function's own first check."""
    classes = _Classes()
    for op in (view.operation for view in entry.operations):
        if op.name == "cf.assert":
            break
        for one, other in _equated(op):
            classes.join(one, other)
    first: dict[_Size, tuple[int, int]] = {}
    for index, argument in enumerate(entry.arguments):
        for axis in _dynamic_axes(argument.type):
            root = classes.of((argument, axis))
            if isinstance(root, int):
                yield (index, axis, _FIXED, root)
            elif (known := first.setdefault(root, (index, axis))) != (index, axis):
                yield (index, axis, *known)


def _dynamic_axes(type: ir.Type) -> list[int]:
    if isinstance(type, ir.MemRefType):
        if "affine_map" in str(type):  # normalizing its layout gives it other axes
            return []
    elif not isinstance(type, ir.RankedTensorType):
        return []
    return [axis for axis in range(type.rank) if type.is_dynamic_dim(axis)]


def _equated(op: ir.Operation) -> Iterator[tuple[_Size, _Size]]:
    if op.name in ("tensor.dim", "memref.dim"):
        if (axis := rewrite.constant_of(op.operands[1])) is not None:
            yield (op.operands[0], axis), op.result
    elif op.name in ("tensor.empty", "memref.alloc"):
        for size, axis in zip(op.operands, _dynamic_axes(op.result.type), strict=False):
            yield size, (op.result, axis)
    elif op.name.startswith(("arith.", "math.")) and len(op.results):
        result = op.results[0]
        for operand in op.operands:
            yield from (((operand, axis), (result, axis)) for axis in _dynamic_axes(operand.type))
    elif op.name.startswith("linalg."):
        for first, *others in loop_axes(op):
            for value, axis in (first, *others):
                yield first, (value, axis)
                if not value.type.is_dynamic_dim(axis) and "affine_map" not in str(value.type):
                    yield first, value.type.shape[axis]
        outputs = list(op.operands)[len(op.operands) - len(op.results) :]
        for result, output in zip(op.results, outputs, strict=True):
            yield from (((output, axis), (result, axis)) for axis in _dynamic_axes(result.type))
