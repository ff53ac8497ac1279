"""How values pass through selects, conditionals, loops and branches."""

from __future__ import annotations

from mlir import ir

from gpubuild.api.ir.queries import ancestors, defining_op

LOOPS = ("scf.for", "scf.while", "scf.parallel", "scf.forall", "affine.for", "affine.parallel")
"""The structured loops."""

_COUNTED = ("scf.for", "affine.for")
_ONCE = ("scf.if", "scf.index_switch", "scf.execute_region", "affine.if", "memref.alloca_scope")
_ENDS = ("scf.yield", "affine.yield", "memref.alloca_scope.return")


def destinations(op: ir.Operation, operand: int) -> list[ir.Value] | None:
    """The values that an operand may become, if the op only passes it on. None if not known."""
    name, from_end = op.name, operand - len(op.operands)
    if name == "arith.select":
        return [op.result]
    if name in _COUNTED:
        is_carried = -from_end <= len(op.results)
        return [_arguments(op)[from_end], op.results[from_end]] if is_carried else None
    if name == "scf.while":
        return [_arguments(op)[operand]]
    if name == "scf.condition":
        return [_arguments(op.parent, 1)[from_end], op.parent.results[from_end]]
    if name in _ENDS:
        owner = op.parent
        if owner.name == "scf.while":
            return [_arguments(owner)[operand]]
        if owner.name in _COUNTED:
            return [_arguments(owner)[from_end], owner.results[operand]]
        return [owner.results[operand]] if owner.name in _ONCE else None
    if name.startswith("cf.") and len(op.successors):
        type = op.operands[operand].type
        return [value for block in op.successors for value in block.arguments if value.type == type]
    return None


def sources(value: ir.Value) -> list[ir.Value] | None:
    """The values that it may be, if it is only chosen among them. None if it is not."""
    if (op := defining_op(value)) is not None:
        number = ir.OpResult(value).result_number
        if op.name == "arith.select":
            return list(op.operands)[1:]
        if op.name == "scf.while":
            return [_end(op, 0).operands[number + 1]]
        if op.name in _COUNTED:
            return _carried(op, number - len(op.results))
        if op.name in _ONCE:
            ends = (block.operations[-1] for region in op.regions for block in region.blocks)
            return [end.operands[number] for end in ends if end.operation.name in _ENDS]
        return None
    op, number = value.owner.owner.operation, ir.BlockArgument(value).arg_number
    if op.name in _COUNTED and number:
        return _carried(op, number - 1 - len(op.results))
    if op.name == "scf.while":
        if value.owner == op.regions[0].blocks[0]:
            return [op.operands[number], _end(op, 1).operands[number]]
        return [_end(op, 0).operands[number + 1]]
    return None


def runs_once(op: ir.Operation) -> bool:
    """Whether it is known to run its regions at most once, and before the op after it."""
    return op.name in _ONCE or op.name == "vector.mask"


def is_repeated(block: ir.Block) -> bool:
    """Whether the op around it may run it more than once."""
    owner = block.owner.operation
    is_once = runs_once(owner) or owner.name.endswith((".func", "async.execute", "gpu.launch"))
    return not is_once or block != block.region.blocks[0]


def frame_of(op: ir.Operation) -> ir.Operation:
    """The function or task whose stack `op` runs on."""
    return next(outer for outer in ancestors(op) if outer.name.endswith((".func", "async.execute")))


def _carried(loop: ir.Operation, from_end: int) -> list[ir.Value]:
    return [loop.operands[from_end], _end(loop, 0).operands[from_end]]


def _arguments(op: ir.Operation, region: int = 0) -> list[ir.Value]:
    return list(op.regions[region].blocks[0].arguments)


def _end(op: ir.Operation, region: int) -> ir.Operation:
    return op.regions[region].blocks[0].operations[-1].operation
