"""Types: the signedness of integers, and replacing a kind of type throughout a module."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from mlir import ir

from gpubuild.api import rewrite


def signless(type: ir.Type) -> ir.Type:
    """`arith` takes only signless integers."""
    return ir.IntegerType.get_signless(type.width) if isinstance(type, ir.IntegerType) else type


def cast_signedness(scalar: ir.Value, type: ir.Type) -> ir.Value:
    if scalar.type == type:
        return scalar
    return rewrite.create("builtin.unrealized_conversion_cast", [scalar], [type]).result


def is_sparse_op(op: ir.Operation) -> bool:
    """Whether `op` takes or gives a sparse tensor."""
    return any(rewrite.is_sparse(value.type) for value in (*op.operands, *op.results))


def types_of(ops: Iterable[ir.Operation]) -> dict[ir.Type, ir.Operation]:
    """Each type, with the first op that defines a value of it."""
    found: dict[ir.Type, ir.Operation] = {}
    for op in ops:
        for value in rewrite.defined_by(op):
            found.setdefault(value.type, op)
    return found


def replace_types(module: ir.Operation, change: Callable[[ir.Type], ir.Type]) -> None:
    """Like `rewrite.retype`, but also for element types, and for the types that `llvm` ops name."""

    def convert(type: ir.Type) -> ir.Type:
        if isinstance(type, ir.ShapedType):
            type = rewrite.with_element(type, change(type.element_type))
        return change(type)

    rewrite.retype(module, convert)
    for op in rewrite.find(module):
        for key in (key for key in ("elem_type", "global_type") if key in op.attributes):
            if isinstance(attribute := op.attributes[key], ir.TypeAttr):
                op.attributes[key] = ir.TypeAttr.get(convert(attribute.value))
