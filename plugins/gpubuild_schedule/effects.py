"""What the ops of a loop do to memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild_schedule.tiles import root_of

ASYNC_COPY = "nvgpu.device_async_copy"
ASYNC_GROUP = "nvgpu.device_async_create_group"
ASYNC_WAIT = "nvgpu.device_async_wait"
ASYNC_TOKEN = "!nvgpu.device.async.token"

# These give the same in whichever turn they run, and touch no memory but their memref operands.
_PLAIN = (
    *("arith.", "math.", "index.", "complex.", "ub.", "affine.", "scf.", "linalg.", "memref."),
    *("vector.", "builtin.unrealized_conversion_cast", "func.return", "nvgpu.device_async_"),
    *("gpu.thread_id", "gpu.block_", "gpu.grid_dim", "gpu.global_id", "gpu.lane_id"),
    *("gpu.subgroup_id", "gpu.subgroup_size", "gpu.num_subgroups", "gpu.dynamic_shared_memory"),
    *(f"nvvm.read.ptx.sreg.{name}" for name in ("tid", "ntid", "ctaid", "nctaid", "laneid")),
    *("llvm.mlir.", "llvm.bitcast", "llvm.extract", "llvm.insert", "nvgpu.rcp"),
)
# Nor do these, but they must stay in their turn.
_ANCHORED = (
    *("gpu.barrier", "gpu.printf", "vector.print", "gpu.shuffle", "gpu.rotate", "gpu.subgroup_"),
    *("gpu.yield", "nvgpu.mma.", "nvgpu.ldmatrix", "nvvm.mma.", "nvvm.shfl.", "nvvm.vote."),
    *("memref.alloc", "memref.dealloc"),
)
_OWNERS = ("memref.alloc", "memref.alloca", "memref.get_global", "gpu.dynamic_shared_memory")


@frozen
class Access:
    op: ir.Operation
    operand: int
    root: ir.Value
    reads: bool
    writes: bool

    @property
    def is_shared(self) -> bool:
        return rewrite.space_of(self.root.type) == "workgroup"

    @property
    def is_private(self) -> bool:
        maker = rewrite.defining_op(self.root)
        is_allocated = maker is not None and maker.name in ("memref.alloc", "memref.alloca")
        return is_allocated or rewrite.space_of(self.root.type) == "private"

    @property
    def is_global(self) -> bool:
        return not self.is_shared and not self.is_private


def accesses(*ops: ir.Operation) -> list[Access]:
    """Those of the ops and of all that is inside them."""
    return [access for op in ops for inner in rewrite.find(op) for access in _own_accesses(inner)]


def _own_accesses(op: ir.Operation) -> Iterator[Access]:
    if op.name.startswith(("arith.", "math.", "scf.", "memref.extract_aligned")):
        return
    for number, operand in enumerate(op.operands):
        if rewrite.is_memref(operand.type):
            reads, writes = rewrite.access_of(op, number)
            if writes and op.name in ("linalg.copy", "linalg.fill", "linalg.transpose"):
                reads = False
            if reads or writes:
                yield Access(op, number, root_of(operand), reads, writes)


def is_movable(op: ir.Operation) -> bool:
    """Whether the op itself may run in an earlier turn, if memory allows."""
    if op.name == "func.call":
        callee = rewrite.symbols_in(rewrite.function_of(op).parent)[op.attributes["callee"].value]
        if rewrite.is_declaration(callee):
            return rewrite.symbol_name(callee).startswith("__nv_") and not _takes_pointer(op)
        body = rewrite.find(callee)[:-1]
        is_plain = all(inner.name != "func.call" and is_movable(inner) for inner in body)
        return is_plain and not accesses(*body)
    return op.name.startswith(_PLAIN) and not op.name.startswith(_ANCHORED)


def is_understood(op: ir.Operation) -> bool:
    """Whether `accesses` tells all that the op does to memory, and the thread goes on after it."""
    return op.name.startswith(_ANCHORED) or is_movable(op)


def _takes_pointer(op: ir.Operation) -> bool:
    return any(str(operand.type).startswith("!llvm.ptr") for operand in op.operands)


def clashes(some: Iterable[Access], others: Iterable[Access]) -> list[tuple[Access, Access]]:
    """The pairs that may touch the same memory, one of them writing; one for each two buffers."""

    def distinct(group: Iterable[Access]) -> list[Access]:
        return list({(access.root, access.writes): access for access in group}.values())

    others = distinct(others)
    pairs = ((one, other) for one in distinct(some) for other in others)
    return [(a, b) for a, b in pairs if (a.writes or b.writes) and _may_overlap(a, b)]


def _may_overlap(one: Access, other: Access) -> bool:
    if one.root == other.root or not (_is_traced(one.root) and _is_traced(other.root)):
        return True
    if one.is_private or other.is_private or one.is_shared != other.is_shared:
        return False
    makers = [rewrite.defining_op(access.root) for access in (one, other)]
    if one.is_shared:
        names = [None if maker is None else _shared_name(maker) for maker in makers]
        return names[0] is not None and names[0] == names[1]
    return not any(map(_is_restricted, (one.root, other.root)))


def _shared_name(maker: ir.Operation) -> str:
    is_static = maker.name == "memref.get_global" and 0 not in maker.result.type.shape
    return str(maker.attributes["name"]) if is_static else "dynamic"


def _is_traced(root: ir.Value) -> bool:
    """False for a memref that was chosen at run time."""
    if (maker := rewrite.defining_op(root)) is not None:
        return maker.name in _OWNERS
    function = root.owner.owner.operation
    return bool(function.name == "gpu.func" and root.owner == function.regions[0].blocks[0])


def _is_restricted(root: ir.Value) -> bool:
    if rewrite.defining_op(root) is not None:
        return False
    attributes = root.owner.owner.attributes
    tables = list(attributes["arg_attrs"]) if "arg_attrs" in attributes else []
    number = ir.BlockArgument(root).arg_number
    return number < len(tables) and "llvm.noalias" in tables[number]
