"""Branches, loops and variables."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import cast_tensor
from gpubuild_transform.tosa.conversion import Op, Rule, as_declared, integers_of
from gpubuild_transform.tosa.tensors import Tensor


def _inline(op: Op, number: int, arguments: Sequence[Tensor]) -> list[Tensor]:
    """Convert one of the op's regions at the insertion point, and return what it yields."""
    block, here = op.operation.regions[number].blocks[0], ir.InsertionPoint.current.block
    for argument, tensor in zip(block.arguments, arguments, strict=False):
        op.conversion.replace(argument, tensor, op.operation)
    *body, end = rewrite.body_ops(block)
    for inner in body:
        here.append(inner)
    op.conversion.convert_block(here)
    yielded = [op.conversion.tensor_of(value, op.operation) for value in end.operands]
    end.erase()
    return yielded


def _ranked(declared: ir.Type, tensor: Tensor) -> ir.Type:
    """The declared type, or if that is unranked, one of the tensor's rank."""
    if isinstance(declared, ir.RankedTensorType):
        return declared
    return ir.RankedTensorType.get([ir.ShapedType.get_dynamic_size()] * tensor.rank, tensor.element)


def _cast(op: Op, tensors: Sequence[Tensor], types: Sequence[ir.Type]) -> list[ir.Value]:
    pairs = zip(tensors, types, strict=True)
    return [cast_tensor(as_declared(t, type, op.operation).value, type) for t, type in pairs]


def _cond_if(op: Op) -> list[Tensor]:
    (condition, *inputs), declared = op.tensors, list(op.operation.results.types)
    branch = rewrite.create("scf.if", [condition.scalar()], declared, regions=2)
    for number, region in enumerate(branch.regions):
        with ir.InsertionPoint(region.blocks.append()):
            yielded = _inline(op, number, inputs)
            declared = [_ranked(*pair) for pair in zip(declared, yielded, strict=True)]
            rewrite.create("scf.yield", _cast(op, yielded, declared))
    for result, type in zip(branch.results, declared, strict=True):
        result.set_type(type)
    return [Tensor.of(result) for result in branch.results]


def _while_loop(op: Op) -> list[Tensor]:
    declared = op.operation.regions[1].blocks[0].arguments.types
    types = [_ranked(*pair) for pair in zip(declared, op.tensors, strict=True)]
    results = rewrite.repeat(
        _cast(op, op.tensors, types),
        lambda *values: _inline(op, 0, [Tensor.of(value) for value in values])[0].scalar(),
        lambda *values: _cast(op, _inline(op, 1, [Tensor.of(value) for value in values]), types),
    )
    return [Tensor.of(result) for result in results]


def _variable(op: Op) -> list[Tensor]:
    """A private global, which starts as zeros if it has no value."""
    sizes = [
        n if n >= 0 else ir.ShapedType.get_dynamic_size() for n in integers_of(op["var_shape"])
    ]
    type = ir.RankedTensorType.get(sizes, op["type"].value)
    if not type.has_static_shape:
        raise op.error("needs a static shape")
    variable = rewrite.create(
        "ml_program.global",
        sym_name=op["sym_name"],
        sym_visibility='"private"',
        is_mutable=ir.UnitAttr.get(),
        type=ir.TypeAttr.get(type),
    )
    if "initial_value" in op.operation.attributes:
        variable.attributes["value"] = op["initial_value"]
    op.conversion.variables[op["sym_name"].value] = type
    return []


def _read(op: Op) -> list[Tensor]:
    type, name = op.conversion.variables[op["name"].value], _reference(op)
    return [Tensor.of(rewrite.create("ml_program.global_load", (), [type], **name).result)]


def _write(op: Op) -> list[Tensor]:
    values = _cast(op, op.tensors, [op.conversion.variables[op["name"].value]])
    rewrite.create("ml_program.global_store", values, **_reference(op))
    return []


def _reference(op: Op) -> dict[str, ir.Attribute]:
    return {"global": ir.FlatSymbolRefAttr.get(op["name"].value)}


RULES: dict[str, Rule] = {
    "cond_if": _cond_if,
    "variable": _variable,
    "variable_read": _read,
    "variable_write": _write,
    "while_loop": _while_loop,
}
