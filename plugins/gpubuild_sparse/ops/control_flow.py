"""Functions, calls, loops and conditionals pass a sparse tensor's parts in its place."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel import DECLARED_TYPE
from gpubuild.api.rewrite import is_sparse
from gpubuild_sparse.formats.parts import from_parts, parts_of
from gpubuild_sparse.formats.storage import Storage

CALLS_AND_REGIONS = (
    *("func.call", "func.call_indirect", "scf.for", "scf.while", "scf.if"),
    *("scf.index_switch", "scf.execute_region"),
)
TERMINATORS = ("func.return", "scf.yield", "scf.condition")


def flat_types(types: Iterable[ir.Type], at: ir.Operation) -> list[ir.Type]:
    flat = []
    for type in types:
        if isinstance(type, ir.FunctionType):
            inputs, results = flat_types(type.inputs, at), flat_types(type.results, at)
            flat.append(ir.FunctionType.get(inputs, results))
        else:
            flat += Storage.of(type, at).part_types if is_sparse(type) else [type]
    return flat


def flatten_function(function: ir.Operation) -> list[ir.Value]:
    """Gives what stands for its arguments, if they have changed."""
    declared = function.attributes["function_type"].value
    (flat,) = flat_types([declared], function)
    if flat == declared:
        return []
    if rewrite.is_declaration(function) or rewrite.is_public(function):
        DECLARED_TYPE.put(function, str(declared))
    function.attributes["function_type"] = ir.TypeAttr.get(flat)
    for key, types in (("arg_attrs", declared.inputs), ("res_attrs", declared.results)):
        if key in function.attributes:
            spread = []
            for type, own in zip(types, function.attributes[key], strict=True):
                count = len(flat_types([type], function))
                spread += [ir.DictAttr.get({})] * count if is_sparse(type) else [own]
            function.attributes[key] = ir.ArrayAttr.get(spread)
    blocks = function.regions[0].blocks
    return _flatten_arguments(blocks[0], function) if len(blocks) else []


def flatten(op: ir.Operation) -> ir.Operation:
    """Replace one of `CALLS_AND_REGIONS` or `TERMINATORS`. Its body still sees whole values."""
    with rewrite.before(op):
        operands = [p for v in op.operands for p in (parts_of(v) if is_sparse(v.type) else [v])]
        kept = (name for name in op.attributes if name not in ("arg_attrs", "res_attrs"))
        attributes = {name: op.attributes[name] for name in kept}
        types = flat_types(op.results.types, op)
        new = rewrite.create(op.name, operands, types, regions=len(op.regions), **attributes)
        results = _regrouped(iter(new.results), list(op.results.types), op)
    for old, region in zip(op.regions, new.regions, strict=True):
        for block in list(old.blocks):
            block.append_to(region)
        for block in list(region.blocks)[:1]:
            _flatten_arguments(block, new)
    rewrite.replace_op(op, results)
    return new


def _flatten_arguments(block: ir.Block, owner: ir.Operation) -> list[ir.Value]:
    old = list(block.arguments)
    types = [argument.type for argument in old]
    new = [block.add_argument(type, owner.location) for type in flat_types(types, owner)]
    with rewrite.at_start(block):
        values = _regrouped(iter(new), types, owner)
    for argument, value in zip(old, values, strict=True):
        argument.replace_all_uses_with(value)
    for _ in types:
        block.erase_argument(0)
    return values


def _regrouped(
    flat: Iterator[ir.Value], types: Sequence[ir.Type], at: ir.Operation
) -> list[ir.Value]:
    def whole(type: ir.Type) -> ir.Value:
        parts = list(islice(flat, len(flat_types([type], at))))
        for axis in range(type.rank):
            if not type.is_dynamic_dim(axis):
                parts[axis] = rewrite.constant(type.shape[axis])
        return from_parts(parts, type)

    return [whole(type) if is_sparse(type) else next(flat) for type in types]
