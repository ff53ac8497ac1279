"""Which sizes of a function's arguments must be equal, for the C and Python interfaces to check."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace

from mlir import ir

from gpubuild.api import Source, ValueType, rewrite
from gpubuild_memref.checks.facts import CHECK, Facts
from gpubuild_memref.checks.shapes import has_map, is_dynamic

_EQUAL_SIZES = "gpubuild.equal_sizes"
_FIXED = -1
"""In the place of the other argument, where the number after it is the size itself."""


def record_equal_sizes(source: Source) -> None:
    """Find the dynamic sizes of each public function's arguments that its checks equate or fix."""
    for function in rewrite.symbols_in(source.module.operation).values():
        if function.name != "func.func" or rewrite.is_declaration(function):
            continue
        type = str(function.attributes["function_type"])
        # A sparse tensor is passed as several parts, so the arguments' numbers would be wrong.
        if "?" not in type or "#sparse_tensor" in type or not rewrite.is_public(function):
            continue
        if pairs := list(_equal_sizes(function.regions[0].blocks[0])):
            numbers = ir.DenseI64ArrayAttr.get([number for pair in pairs for number in pair])
            recorded = [function.attributes["function_type"], numbers]
            function.attributes[_EQUAL_SIZES] = ir.ArrayAttr.get(recorded)


def list_equal_sizes(source: Source) -> None:
    """Move the recorded sizes into each function's symbol, unless its type has changed since."""
    functions = rewrite.symbols_in(source.module.operation)
    for index, symbol in enumerate(source.symbols):
        if (function := functions.get(symbol.name)) and _EQUAL_SIZES in function.attributes:
            type, numbers = function.attributes[_EQUAL_SIZES]
            del function.attributes[_EQUAL_SIZES]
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


def _equal_sizes(entry: ir.Block) -> Iterator[tuple[int, int, int, int]]:
    """Only checks that every call reaches count, and none after the function's own first."""
    facts = Facts()
    for op in rewrite.body_ops(entry):
        if op.name == "cf.assert":
            if not CHECK.is_on(op):
                break
            facts.assume(op.operands[0])
    first: dict[Hashable, tuple[int, int]] = {}
    for index, argument in enumerate(entry.arguments):
        if not is_dynamic(argument) or not argument.type.has_rank or has_map(argument):
            continue
        for axis in filter(argument.type.is_dynamic_dim, range(argument.type.rank)):
            found = facts.class_of((argument, axis))
            if isinstance(found, int):
                yield (index, axis, _FIXED, found)
            elif (known := first.setdefault(found, (index, axis))) != (index, axis):
                yield (index, axis, *known)
