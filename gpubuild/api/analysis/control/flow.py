"""How values pass through selects, conditionals, loops and branches."""

from __future__ import annotations

from mlir import ir

from gpubuild.api.ir.queries import ancestors, body_arguments, defining_op

LOOPS = ("scf.for", "scf.while", "scf.parallel", "scf.forall", "affine.for", "affine.parallel")
"""The structured loops."""

_COUNTED = ("scf.for", "affine.for")
_ONCE = ("scf.if", "scf.index_switch", "scf.execute_region", "affine.if", "memref.alloca_scope")
_TERMINATORS = ("scf.yield", "affine.yield", "memref.alloca_scope.return")


def destinations(op: ir.Operation, operand: int) -> list[ir.Value] | None:
    """The values that an operand may become, if the op only passes it on. None if not known."""
    name, from_end = op.name, operand - len(op.operands)
    if name == "arith.select":
        return [op.result]
    if name in _COUNTED:
        is_carried = -from_end <= len(op.results)
        return [body_arguments(op)[from_end], op.results[from_end]] if is_carried else None
    if name == "scf.while":
        return [body_arguments(op)[operand]]
    if name == "scf.condition":
        body = op.parent.regions[1].blocks[0]
        return [body.arguments[operand - 1], op.parent.results[operand - 1]] if operand else None
    if name in _TERMINATORS:
        owner = op.parent
        if owner.name == "scf.while":
            return [body_arguments(owner)[operand]]
        if owner.name in _COUNTED:
            return [body_arguments(owner)[from_end], owner.results[operand]]
        return [owner.results[operand]] if owner.name in _ONCE else None
    if name.startswith("cf.") and len(op.successors):
        type = op.operands[operand].type
        return [value for block in op.successors for value in block.arguments if value.type == type]
    return None


def sources(value: ir.Value) -> list[ir.Value] | None:
    """The values that control flow or a select may forward to `value`. None for any other value."""
    if (op := defining_op(value)) is not None:
        number = ir.OpResult(value).result_number
        if op.name == "arith.select":
            return list(op.operands)[1:]
        if op.name == "scf.while":
            return [_terminator(op, 0).operands[number + 1]]
        if op.name in _COUNTED:
            return _carried(op, number - len(op.results))
        if op.name in _ONCE:
            ends = (block.operations[-1] for region in op.regions for block in region.blocks)
            return [end.operands[number] for end in ends if end.operation.name in _TERMINATORS]
        return None
    op, number = value.owner.owner.operation, ir.BlockArgument(value).arg_number
    if op.name in _COUNTED and number:
        return _carried(op, number - 1 - len(op.results))
    if op.name == "scf.while":
        if value.owner == op.regions[0].blocks[0]:
            return [op.operands[number], _terminator(op, 1).operands[number]]
        return [_terminator(op, 0).operands[number + 1]]
    return None


def runs_once(op: ir.Operation) -> bool:
    """Whether `op` is known to run its regions at most once, and before the next op."""
    return op.name in _ONCE or op.name == "vector.mask"


def is_repeated(block: ir.Block) -> bool:
    """Whether the op that owns `block` may run it more than once."""
    owner = block.owner.operation
    is_once = runs_once(owner) or owner.name.endswith((".func", "async.execute", "gpu.launch"))
    return not is_once or block != block.region.blocks[0]


def frame_of(op: ir.Operation) -> ir.Operation:
    """The function or task whose stack `op` runs on."""
    return next(outer for outer in ancestors(op) if outer.name.endswith((".func", "async.execute")))


def _carried(loop: ir.Operation, from_end: int) -> list[ir.Value]:
    return [loop.operands[from_end], _terminator(loop, 0).operands[from_end]]


def _terminator(op: ir.Operation, region: int) -> ir.Operation:
    return op.regions[region].blocks[0].operations[-1].operation
