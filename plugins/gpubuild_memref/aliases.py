"""Following a buffer through views, choices, loops and calls."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import frozen, rewrite

LOOPS = ("scf.for", "scf.while", "scf.parallel", "scf.forall", "affine.for", "affine.parallel")
_YIELDS = ("scf.yield", "scf.condition", "affine.yield", "memref.alloca_scope.return")
_HIDING = (
    *("func.return", "gpu.return", "async.", "builtin.", "ptr.", "llvm."),
    "memref.extract_aligned_pointer_as_index",
)


def root_of(value: ir.Value) -> ir.Value:
    while (source := rewrite.view_source(value)) is not None:
        value = source
    return value


def is_within(op: ir.Operation, block: ir.Block) -> bool:
    return any(each.parent and each.block == block for each in (op, *rewrite.ancestors(op)))


def frame_of(op: ir.Operation) -> ir.Operation:
    """The function or task whose stack `op` runs on."""
    return next(o for o in rewrite.ancestors(op) if o.name.endswith((".func", "async.execute")))


def is_repeated(block: ir.Block) -> bool:
    """Whether the op around it may run it more than once."""
    return block.owner.operation.name in LOOPS or block != block.region.blocks[0]


@frozen
class Uses:
    """The users of every value that may be the buffer which an op makes."""

    users: list[ir.Operation]
    leaves: bool
    """Whether it goes where it cannot be followed: to a caller, to memory, or to a pointer."""
    carried: bool
    """Whether it may still be in use when the op runs again."""

    @classmethod
    def of(cls, maker: ir.Operation) -> Uses:
        values, users = _memrefs(maker.results), []
        leaves = carried = False
        frame, around = frame_of(maker), list(rewrite.ancestors(maker))
        is_again = any(is_repeated(op.block) for op in (maker, *around[: around.index(frame)]))
        for value in values:
            for use in value.uses:
                users.append(user := use.owner.operation)
                is_stored = user.name.endswith(".store") and use.operand_number == 0
                leaves |= is_stored or user.name.startswith(_HIDING) or frame_of(user) != frame
                holder = user.parent if user.name in _YIELDS else user
                blocks = [block for region in holder.regions for block in region.blocks]
                blocks += user.successors
                carried |= holder.name in LOOPS and holder in around
                carried |= is_again and len(user.successors) > 0
                found = [*holder.results, *(a for block in blocks for a in block.arguments)]
                values += [alias for alias in _memrefs(found) if alias not in values]
        return cls(users, leaves, carried or (leaves and is_again))


def _memrefs(values: list[ir.Value]) -> list[ir.Value]:
    return [value for value in values if rewrite.is_memref(value.type)]
