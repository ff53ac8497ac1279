"""`to_tensor` and `to_buffer`. A tensor is a value, so it and a memref may not change each other.

Bufferization's analysis sees no use of a memref, and MLIR's folds take `to_buffer` and `to_tensor`
for each other's inverse. So a memref that may be written is a copy from the start.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, analysis, rewrite
from gpubuild.api.analysis import Role
from gpubuild.api.kernel import Tag
from gpubuild_memref.bufferization.borrowed_memrefs import Writes
from gpubuild_memref.bufferization.clones import can_cast
from gpubuild_memref.bufferization.partial_bufferization import sink_to_first_use
from gpubuild_memref.bufferization.tensors import copy_of, to_buffer
from gpubuild_memref.ir.buffers import MATERIALIZE, has_layout

MANAGED = Tag("frees", bool)
"""On the op that fills a new buffer, if gpubuild is to free that buffer."""

_DEALLOCATIONS = ("memref.realloc", "bufferization.dealloc")


def separate(ops: list[ir.Operation]) -> None:
    """Insert the copies that these conversions need, before anything is folded."""
    symbols, functions = analysis.Symbols(), [*map(rewrite.function_of, ops)]
    for op in ops:
        if op.name == "bufferization.to_tensor":
            take_snapshot(op)
        elif is_user_owned(op.result, symbols):
            _copy_to_buffer(op, is_managed=False)
        elif "read_only" not in op.attributes:
            if analysis.Uses(op.result).writes:
                _copy_to_buffer(op, is_managed=True)
            else:
                op.attributes["read_only"] = ir.UnitAttr.get()
    for function in dict.fromkeys(functions):
        copy_borrowed(function, may_fold=True)


def copy_borrowed(function: ir.Operation, *, may_fold: bool = False) -> None:
    """Make a copy of each tensor with `restrict` whose memref changes while it is in use."""
    if ops := rewrite.find(function, "bufferization.to_tensor"):
        writes = Writes(function, may_fold=may_fold)
        for op in list(filter(writes.affect, ops)):
            _snapshot(op)


def take_snapshot(to_tensor: ir.Operation) -> None:
    """Without `restrict`, anything may write the memref later, so the tensor is a copy."""
    if "restrict" not in to_tensor.attributes:
        to_tensor.attributes["restrict"] = ir.UnitAttr.get()
        if isinstance(to_tensor.result.type, ir.RankedTensorType):
            _snapshot(to_tensor)


def prepare(to_buffer: ir.Operation, symbols: analysis.Symbols) -> list[ir.Operation]:
    """Copy it if the user owns it. Returns it if it is a read-only view of a tensor's buffer."""
    if is_user_owned(to_buffer.result, symbols):
        _copy_to_buffer(to_buffer, is_managed=False)
    elif "read_only" in to_buffer.attributes:
        return [to_buffer]
    return []


def keep_tensors_alive(views: list[ir.Operation]) -> None:
    """Show the analysis a read of each tensor after the last use of its buffer."""
    for view in views:
        last, is_plain, uses = view, True, analysis.Uses(view.result)
        # A pointer to it may be used until the block ends.
        end = view.block.operations[-2].operation
        for user in [*uses.users, *([end] if uses.escapes else [])]:
            outer = rewrite.op_in(view.block, user)
            around = (user, *rewrite.ancestors(user))
            if outer is None or any(map(analysis.is_asynchronous, around)):
                is_plain = False
            elif user.name == "bufferization.to_tensor" and "restrict" in user.attributes:
                is_plain &= _is_only_copied(user)
                last = outer if last.is_before_in_block(outer) else last
            elif last.is_before_in_block(outer):
                last = outer
        if is_plain and (after := rewrite.next_op(last)) is not None:
            with rewrite.before(after):
                to_buffer(view.operands[0])
        elif isinstance(view.operands[0].type, ir.RankedTensorType):
            with rewrite.before(view):
                view.operands[0] = copy_of(view.operands[0])


def _is_only_copied(to_tensor: ir.Operation) -> bool:
    return all(op.name == "bufferization.alloc_tensor" for op in rewrite.users(to_tensor.result))


def is_user_owned(memref: ir.Value, symbols: analysis.Symbols) -> bool:
    """Whether the user frees or stores it or a view of it, or its function returns or yields it."""
    home = rewrite.function_of(memref.owner.operation)
    for op, _, role in analysis.Uses(memref, symbols=symbols).uses:
        if role in (Role.FREE, Role.ESCAPE) or op.name in _DEALLOCATIONS:
            return True
        is_yielded = role is Role.FORWARD and op.name.startswith(("scf.", "affine.", "memref."))
        is_given = is_yielded or role is Role.RETURN or op.name == "async.yield"
        if is_given and rewrite.function_of(op) == home:
            return True
    return False


def _copy_to_buffer(op: ir.Operation, *, is_managed: bool) -> None:
    """Replace a `to_buffer` by a new buffer, whose lifetime has nothing to do with the tensor's."""
    tensor, wanted = op.operands[0], op.result.type
    while isinstance(tensor.type, ir.UnrankedTensorType):
        if (cast := rewrite.defining_op(tensor, "tensor.cast")) is None:
            return
        tensor = cast.operands[0]
    type = ir.MemRefType.get(tensor.type.shape, wanted.element_type, None, wanted.memory_space)
    if has_layout(wanted) and not can_cast(type, wanted):
        type = wanted
        layout = rewrite.describe_type(type)
        if layout.strides is not None and None in (*layout.strides, layout.offset):
            help = "give it a row-major layout, or one whose strides and offset are all static"
            raise BuildError(f"a tensor cannot be copied into a {type}", at=op, help=help)
    with rewrite.before(op):
        axes = (axis for axis in range(type.rank) if type.is_dynamic_dim(axis))
        sizes = [rewrite.index_value(rewrite.size_of(tensor, axis)) for axis in axes]
        buffer = rewrite.allocate("memref.alloc", type, sizes)
        copy = rewrite.create(MATERIALIZE, [tensor, buffer], writable="unit")
        if is_managed and _spans_blocks(op):
            _free_previous_instance(buffer, op.parent)
        elif is_managed:
            MANAGED.set(copy)
        if type != wanted:
            buffer = rewrite.create("memref.cast", [buffer], [wanted]).result
    rewrite.replace_op(op, [buffer])


def _spans_blocks(to_buffer: ir.Operation) -> bool:
    """Whether later blocks of its function use it, and no branch passes it on as an argument."""
    function, block = to_buffer.parent, to_buffer.block
    if function.name != "func.func" or block == function.regions[0].blocks[0]:
        return False
    users = analysis.Uses(to_buffer.result).users
    around = (outer for user in users for outer in (user, *rewrite.ancestors(user)))
    if any(len(op.successors) or analysis.is_asynchronous(op) for op in around):
        return False
    return any(rewrite.op_in(block, user) is None for user in users)


def _free_previous_instance(buffer: ir.Value, function: ir.Operation) -> None:
    """Keep the latest buffer in a stack slot. Free it when the next is made, and on return.

    `deallocation` cannot: once branches are loops, it is a result of one, which may be undefined.
    """
    type = buffer.type
    with rewrite.at_start(function.regions[0].blocks[0]):
        slot = rewrite.allocate("memref.alloca", ir.MemRefType.get([], type))
        zeros = [rewrite.constant(0) for axis in range(type.rank) if type.is_dynamic_dim(axis)]
        rewrite.store(rewrite.allocate("memref.alloc", type, zeros), slot)
    rewrite.create("memref.dealloc", [rewrite.load(slot)])
    rewrite.store(buffer, slot)
    for end in rewrite.find(function, "func.return"):
        with rewrite.before(end):
            rewrite.create("memref.dealloc", [rewrite.load(slot)])


def _snapshot(to_tensor: ir.Operation) -> None:
    tensor, needs_free = to_tensor.result, sink_to_first_use(to_tensor)
    users = rewrite.uses_of(tensor)
    with rewrite.after(to_tensor):
        if isinstance(tensor.type, ir.RankedTensorType):
            copy = copy_of(tensor)
        else:
            ranked = rewrite.create("tensor.cast", [tensor], [_ranked_type(to_tensor)]).result
            copy = rewrite.create("tensor.cast", [copy_of(ranked)], [tensor.type]).result
        if needs_free:
            rewrite.create("memref.dealloc", [to_tensor.operands[0]])
    for user, operand in users:
        user.operands[operand] = copy


def _ranked_type(to_tensor: ir.Operation) -> ir.Type:
    """The rank of an unranked tensor, as a cast shows that runs whenever the op does."""
    casts = (op for op in rewrite.users(to_tensor.result) if op.name == "tensor.cast")
    types = [op.result.type for op in casts if op.block == to_tensor.block]
    types += [view.operands[0].type for view in analysis.view_chain(to_tensor.operands[0])[:1]]
    if (known := next((type for type in types if type.has_rank), None)) is None:
        message = (
            "a memref of unknown rank cannot be copied, and it changes while this tensor is used"
        )
        raise BuildError(message, at=to_tensor, help="cast it to a ranked memref first")
    sizes = [ir.ShapedType.get_dynamic_size()] * known.rank
    return ir.RankedTensorType.get(sizes, known.element_type)
