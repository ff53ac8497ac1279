"""Finding and reading IR. Operations come back as `ir.Operation`, never as an `ir.OpView`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice

from mlir import ir

from gpubuild.model.diagnostics import BuildError
from gpubuild.model.units import Unit

_ADVANCE = ir.WalkResult.ADVANCE
_CAST = "builtin.unrealized_conversion_cast"
_MOST_LEFTOVERS = 5
_REFERENCES = {
    **dict.fromkeys(("func.call", "llvm.call", "llvm.invoke", "async.call"), "callee"),
    "func.constant": "value",
    "memref.get_global": "name",
    "llvm.mlir.addressof": "global_name",
    "llvm.dso_local_equivalent": "function_name",
    "llvm.func": "personality",
}


def find(root: ir.Operation, *names: str) -> list[ir.Operation]:
    """The ops in `root` with these names, or all; in source order, but inner before outer."""
    found: list[ir.Operation] = []

    def visit(op: ir.Operation) -> ir.WalkResult:
        if not names or op.name in names:
            found.append(op)
        return _ADVANCE

    root.walk(visit)
    return found


def op_names(root: ir.Operation) -> set[str]:
    """The names of the ops in `root`, and for each dialect among them its prefix, like `scf.`."""
    names = {op.name for op in find(root)}
    return names | {name.partition(".")[0] + "." for name in names}


def ancestors(op: ir.Operation) -> Iterator[ir.Operation]:
    """The ops around `op`, innermost first."""
    while (op := op.parent) is not None:
        yield op


def body_ops(holder: ir.Operation | ir.Block) -> list[ir.Operation]:
    """The ops of a block, or of an op's first block, with its terminator."""
    block = holder if isinstance(holder, ir.Block) else holder.regions[0].blocks[0]
    return [view.operation for view in block.operations]


def child_ops(op: ir.Operation) -> list[ir.Operation]:
    """The ops of every block of every region of `op`, but not those inside them."""
    return [inner for region in op.regions for block in region for inner in body_ops(block)]


def attributions_of(kernel: ir.Operation) -> tuple[list[ir.Value], list[ir.Value]]:
    """The workgroup buffers and the private buffers of a `gpu.func` or a `gpu.launch`."""
    attributes, key = kernel.attributes, "workgroup_attributions"
    if kernel.name == "gpu.func":
        first = len(attributes["function_type"].value.inputs)
    else:  # after the ids and sizes of the grid, the block and any cluster
        first = 18 if operand_groups(kernel)[7] else 12
    values = body_arguments(kernel)[first:]
    count = attributes[key].value if key in attributes else 0
    return values[:count], values[count:]


def body_arguments(op: ir.Operation) -> list[ir.Value]:
    """The arguments of an op's first block."""
    return list(op.regions[0].blocks[0].arguments)


def op_in(block: ir.Block, op: ir.Operation) -> ir.Operation | None:
    """The op of `block` that is or holds `op`."""
    while (parent := op.parent) is not None:
        if op.block == block:
            return op
        op = parent
    return None


def next_op(op: ir.Operation) -> ir.Operation | None:
    """The op after `op` in its block."""
    following = ir.InsertionPoint.after(op).ref_operation
    return None if following is None else following.operation


def function_of(op: ir.Operation) -> ir.Operation:
    """The function, of whatever dialect, that `op` is in."""
    return next(outer for outer in ancestors(op) if outer.parent.name.endswith(".module"))


def is_inside(value: ir.Value, outer: ir.Operation) -> bool:
    """Whether `value` is defined in one of the regions of `outer`."""
    owner = value.owner
    home = owner.owner.operation if isinstance(owner, ir.Block) else owner.operation.parent
    return home == outer or outer in ancestors(home)


def defined_by(op: ir.Operation) -> list[ir.Value]:
    """The results of `op`, and the arguments of its blocks."""
    values = list(op.results)
    for index in range(len(op.regions)):
        for block in op.regions[index].blocks:
            values += block.arguments
    return values


def captured_by(op: ir.Operation) -> list[ir.Value]:
    """The operands of `op`, and the values from outside it that its regions use."""
    used = dict.fromkeys(value for inner in find(op) for value in inner.operands)
    return [value for value in used if not is_inside(value, op)]


def defining_op(value: ir.Value, *names: str) -> ir.Operation | None:
    """None for a block argument, and for an op that has none of the `names`, if any are given."""
    owner = value.owner
    if isinstance(owner, ir.Block):
        return None
    op = owner.operation
    return op if not names or op.name in names else None


def source_through(value: ir.Value, *names: str) -> ir.Value:
    """Follow the first operand of ops with these names, such as casts, back as far as they go."""
    while (op := defining_op(value, *names)) is not None:
        value = op.operands[0]
    return value


def users(value: ir.Value) -> list[ir.Operation]:
    """The op of each use."""
    return [use.owner.operation for use in value.uses]


def uses_of(value: ir.Value) -> list[tuple[ir.Operation, int]]:
    """The op and the operand number of each use. Changing a use does not change the list."""
    return [(use.owner.operation, use.operand_number) for use in value.uses]


def operand_groups(op: ir.Operation) -> list[list[ir.Value]]:
    """The operands of an op with `operandSegmentSizes`, a list for each segment."""
    operands = iter(op.operands)
    return [list(islice(operands, size)) for size in op.attributes["operandSegmentSizes"]]


def mixed_operands(op: ir.Operation, key: str, given: Iterable[ir.Value]) -> list[int | ir.Value]:
    """An attribute such as `static_offsets`, with one of `given` for each dynamic entry."""
    values, unknown = iter(given), ir.ShapedType.get_dynamic_size()
    return [next(values) if number == unknown else number for number in op.attributes[key]]


def constant_of(value: ir.Value) -> int | None:
    """The value of an integer or index constant."""
    op = defining_op(value)
    if op is None or not op.name.endswith(".constant") or "value" not in op.attributes:
        return None
    attribute = op.attributes["value"]
    return int(attribute.value) if isinstance(attribute, ir.IntegerAttr | ir.BoolAttr) else None


def symbol_name(op: ir.Operation) -> str:
    """The name of a function, global or module, without the `@`."""
    return str(op.attributes["sym_name"].value)


def symbols_in(table: ir.Operation) -> dict[str, ir.Operation]:
    """The named ops directly inside a module."""
    return {symbol_name(op): op for op in body_ops(table) if "sym_name" in op.attributes}


def symbols_used(root: ir.Operation) -> dict[str, list[ir.Operation]]:
    """The ops in `root` that refer to each flat symbol."""
    used: dict[str, list[ir.Operation]] = {}
    for op in find(root):
        if (key := reference_key(op)) is not None:
            used.setdefault(op.attributes[key].value, []).append(op)
    return used


def symbols_reached(symbols: Mapping[str, ir.Operation], names: Iterable[str]) -> Iterator[str]:
    """Those of `symbols` with these names, and all that they refer to in turn, each once.

    A symbol is read only after it has been yielded, so the caller may change it meanwhile.
    """
    reached = [name for name in dict.fromkeys(names) if name in symbols]
    for name in reached:  # the list grows
        yield name
        reached += [n for n in symbols_used(symbols[name]) if n in symbols and n not in reached]


def reference_key(op: ir.Operation) -> str | None:
    """The attribute by which `op` refers to a function or a global, if it does."""
    key = _REFERENCES.get(op.name)
    return key if key is not None and key in op.attributes else None


def is_declaration(op: ir.Operation) -> bool:
    """Whether a function or global is defined elsewhere."""
    has_value = "initial_value" in op.attributes or "value" in op.attributes
    return not has_value and not any(len(region.blocks) for region in op.regions)


def is_public(op: ir.Operation) -> bool:
    """Whether other sources can refer to a function or global."""
    attributes = op.attributes
    if "linkage" in attributes and str(attributes["linkage"]) != "#llvm.linkage<external>":
        return False
    return "sym_visibility" not in attributes or attributes["sym_visibility"].value == "public"


def refuse_leftovers(
    unit: Unit,
    root: ir.Operation,
    is_leftover: Callable[[ir.Operation], bool],
    problem: str,
    help: str | None = None,
) -> None:
    """Check a stage's postcondition. `problem` completes "`some.op` …" for each op that fails."""
    first: dict[str, ir.Operation] = {}
    for op in find(root):
        if is_leftover(op):
            first.setdefault(op.name, op)
    # A cast is only the trace of some other op that was not converted, if there is one.
    cast = first.pop(_CAST, None)
    for name, op in list(first.items())[:_MOST_LEFTOVERS]:
        unit.report(BuildError(f"`{name}` {problem}", at=op, help=help))
    if cast is not None and not first:
        types = [" and ".join(str(v.type) for v in side) for side in (cast.operands, cast.results)]
        unit.report(BuildError(f"a cast of {types[0]} to {types[1]} {problem}", at=cast, help=help))
