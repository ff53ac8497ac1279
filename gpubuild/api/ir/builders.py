"""Creating and moving ops, at the current insertion point and location."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from mlir import ir

from gpubuild.api.ir.queries import body_ops, find, reference_key, symbol_name, symbols_used


@contextmanager
def before(op: ir.Operation) -> Iterator[None]:
    """Build just before `op`, with its location."""
    with ir.InsertionPoint(op), op.location:
        yield


@contextmanager
def after(op: ir.Operation) -> Iterator[None]:
    """Build just after `op`, with its location."""
    with ir.InsertionPoint.after(op), op.location:
        yield


@contextmanager
def at_start(block: ir.Block) -> Iterator[None]:
    """Build at the start of `block`, with the location of the op that holds it."""
    with ir.InsertionPoint.at_block_begin(block), block.owner.location:
        yield


@contextmanager
def after_definition(value: ir.Value) -> Iterator[None]:
    """Build at the first place where a result or a block argument exists, with its location."""
    owner, point = value.owner, ir.InsertionPoint
    place = point.at_block_begin(owner) if isinstance(owner, ir.Block) else point.after(owner)
    with place, value.location:
        yield


def create(
    name: str,
    /,
    operands: Sequence[ir.Value] = (),
    results: Sequence[ir.Type] = (),
    *,
    regions: int = 0,
    **attributes: Any,
) -> ir.Operation:
    """An op in generic form. A `str` attribute is parsed; `operandSegmentSizes` may be a list."""
    ir.Context.current.get_dialect_descriptor(name.partition(".")[0])  # loads the dialect
    for key, value in attributes.items():
        if isinstance(value, str):
            attributes[key] = ir.Attribute.parse(value)
        elif key == "operandSegmentSizes" and isinstance(value, list):
            attributes[key] = ir.DenseI32ArrayAttr.get(value)
    return ir.Operation.create(
        name, list(results), list(operands), attributes, regions=regions
    ).operation


def constant(value: float, type: ir.Type | None = None) -> ir.Value:
    """An `arith.constant`, by default of `index`. An integer wraps; a vector is a splat."""
    type = ir.IndexType.get() if type is None else type
    element = type.element_type if isinstance(type, ir.VectorType) else type
    if isinstance(element, ir.FloatType):
        attribute = ir.FloatAttr.get(element, float(value))
    elif isinstance(element, ir.IndexType) or 0 <= value < 2 ** min(element.width, 63):
        attribute = ir.IntegerAttr.get(element, int(value))
    else:  # The bindings take only 64 bits, and extend them with zeros.
        attribute = ir.Attribute.parse(f"{int(value) % 2**element.width} : {element}")
    if isinstance(type, ir.VectorType):
        attribute = ir.DenseElementsAttr.get_splat(type, attribute)
    return create("arith.constant", (), [type], value=attribute).result


def allocate(name: str, type: ir.Type, sizes: Sequence[ir.Value] = ()) -> ir.Value:
    """By `memref.alloc`, `memref.alloca`, `gpu.alloc` or `bufferization.alloc_tensor`.

    `sizes` are those of the dynamic axes.
    """
    count = len(sizes)
    segments = {"gpu.alloc": [0, count, 0], "bufferization.alloc_tensor": [count, 0, 0]}
    return create(name, sizes, [type], operandSegmentSizes=segments.get(name, [count, 0])).result


def move_here(ops: Iterable[ir.Operation]) -> None:
    """Move `ops` to the insertion point, in order."""
    for op in ops:
        ir.InsertionPoint.current.insert(op.detach_from_parent())


def copy_here(ops: Iterable[ir.Operation], mapping: dict[ir.Value, ir.Value]) -> list[ir.Operation]:
    """Clone `ops` with the operands that `mapping` gives, and add their results to it."""
    copies = []
    for op in ops:
        copy = op.clone(ir.InsertionPoint.current).operation
        for inner in find(copy) if len(copy.regions) else [copy]:
            for position, operand in enumerate(inner.operands):
                if operand in mapping:
                    inner.operands[position] = mapping[operand]
        mapping.update(zip(op.results, copy.results, strict=True))
        copies.append(copy)
    return copies


def inline_block(block: ir.Block, arguments: Sequence[ir.Value]) -> list[ir.Value]:
    """Move a block's ops here, with values for its arguments, and give what it yields."""
    for old, new in zip(block.arguments, arguments, strict=True):
        if old != new:
            old.replace_all_uses_with(new)
    *body, end = body_ops(block)
    move_here(body)
    return list(end.operands)


def retype_value(value: ir.Value, type: ir.Type, cast: str) -> ir.Operation:
    """Give a value another type, and its users an op named `cast` back to the old. Returns that."""
    old = value.type
    value.set_type(type)
    with after_definition(value):
        back = create(cast, [value], [old])
    value.replace_all_uses_except(back.result, back)
    return back


def replace_op(op: ir.Operation, values: Sequence[ir.Value] = ()) -> None:
    """Erase `op`, and use `values` in the place of its results."""
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    op.erase()


def declare(table: ir.Operation, text: str) -> list[ir.Operation]:
    """Parse functions or globals, and move them to the end of the module `table`."""
    parsed = ir.Module.parse(text)
    ops = body_ops(parsed.body)
    for op in ops:
        table.regions[0].blocks[0].append(op)
    return ops


def rename_symbols(table: ir.Operation, names: Mapping[str, str]) -> None:
    """Rename functions and globals of the module `table`, and their uses outside inner modules."""
    for op in table.regions[0].blocks[0].operations:
        if "sym_name" in op.attributes and symbol_name(op) in names:
            op.attributes["sym_name"] = ir.StringAttr.get(names[symbol_name(op)])
        if not op.operation.name.endswith(".module"):
            for name, users in symbols_used(op.operation).items():
                for user in users if name in names else ():
                    user.attributes[reference_key(user)] = ir.FlatSymbolRefAttr.get(names[name])


def add_arguments(function: ir.Operation, types: Sequence[ir.Type]) -> list[ir.Value]:
    """Give a `func.func` or `gpu.func` more arguments, at the end. Calls are not updated."""
    old = function.attributes["function_type"].value
    entry = function.regions[0].blocks[0]
    # A gpu.func's memory attributions are the block arguments that follow the real ones.
    attributions = list(entry.arguments)[len(old.inputs) :]
    added = [entry.add_argument(type, function.location) for type in types]
    for attribution in attributions:
        attribution.replace_all_uses_with(entry.add_argument(attribution.type, function.location))
    for _ in attributions:
        entry.erase_argument(len(old.inputs))
    new = ir.FunctionType.get([*old.inputs, *types], old.results)
    function.attributes["function_type"] = ir.TypeAttr.get(new)
    if "arg_attrs" in function.attributes:
        empty = [ir.DictAttr.get({})] * len(types)
        function.attributes["arg_attrs"] = ir.ArrayAttr.get(
            [*function.attributes["arg_attrs"], *empty]
        )
    return added
