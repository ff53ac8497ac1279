"""What each op does with a memref that it is given. `gpubuild.api.analysis` is built on this."""

from __future__ import annotations

import enum

from mlir import ir

from gpubuild.api.ir.queries import defining_op


class Role(enum.Enum):
    """What an op does with one memref operand."""

    SHAPE = enum.auto()
    """It uses no element, as `memref.dim`."""
    VIEW = enum.auto()
    """Its first result is a view or a cast of it."""
    READ = enum.auto()
    WRITE = enum.auto()
    UPDATE = enum.auto()
    """It reads and writes."""
    FREE = enum.auto()
    FORWARD = enum.auto()
    """It passes it on to a result or a block argument, as a select, a loop or a branch does."""
    CALL = enum.auto()
    """It passes it to a function or a kernel."""
    RETURN = enum.auto()
    ADDRESS = enum.auto()
    """It gives its address as a number."""
    ESCAPE = enum.auto()
    """It keeps the memref itself where it cannot be followed, as in memory."""
    UNKNOWN = enum.auto()


def qualified(dialect: str, names: str) -> list[str]:
    return [f"{dialect}.{name}" for name in names.split()]


_VIEWS = frozenset(
    [
        *qualified("memref", "assume_alignment cast collapse_shape expand_shape memory_space_cast"),
        *qualified("memref", "extract_strided_metadata reinterpret_cast reshape subview transpose"),
        *("memref.view", "vector.type_cast"),
    ]
)
_OPS = {
    Role.SHAPE: [*qualified("memref", "dim rank prefetch"), "affine.prefetch"],
    Role.READ: [
        *("memref.load", "affine.load", "affine.vector_load", "nvgpu.ldmatrix"),
        *qualified("vector", "load maskedload gather expandload transfer_read"),
        *qualified("gpu", "subgroup_mma_load_matrix host_register host_unregister"),
        *qualified("bufferization", "clone to_tensor"),
    ],
    Role.WRITE: [
        *qualified("vector", "store maskedstore scatter compressstore transfer_write"),
        *("affine.vector_store", "gpu.subgroup_mma_store_matrix", "gpu.memset"),
        "bufferization.materialize_in_destination",
    ],
    Role.UPDATE: qualified("memref", "atomic_rmw generic_atomic_rmw"),
    Role.FREE: ["memref.dealloc", "gpu.dealloc"],
    Role.FORWARD: [
        *("arith.select", "affine.for", "affine.yield", "memref.alloca_scope.return"),
        *qualified("scf", "for while condition yield"),
        *qualified("cf", "br cond_br switch"),
    ],
    Role.CALL: ["func.call", "gpu.launch_func"],
    Role.RETURN: ["func.return", "gpu.return"],
    Role.ADDRESS: ["memref.extract_aligned_pointer_as_index"],
}
_ROLES = {name: role for role, names in _OPS.items() for name in names}
# The role of an op's first operand, and that of the rest.
_FIRST = {
    **dict.fromkeys(_VIEWS, (Role.VIEW, Role.READ)),
    **dict.fromkeys(("memref.store", "affine.store"), (Role.ESCAPE, Role.WRITE)),
    **dict.fromkeys(("memref.copy", "linalg.pack", "linalg.unpack"), (Role.READ, Role.WRITE)),
    "linalg.softmax": (Role.READ, Role.UPDATE),
    "nvgpu.device_async_copy": (Role.WRITE, Role.READ),
}


def role_of(op: ir.Operation, operand: int) -> Role:
    """What `op` itself does with this memref operand."""
    name = op.name
    if name in _ROLES:
        return _ROLES[name]
    if name in _FIRST:
        return _FIRST[name][operand > 0]
    if name == "gpu.memcpy":
        return Role.READ if operand == len(op.operands) - 1 else Role.WRITE
    if name.startswith("linalg.") and len(op.regions):
        body = op.regions[0].blocks[0]
        from_end = operand - len(op.operands)
        if -from_end > len(body.operations[-1].operands):
            return Role.READ
        # A `linalg.map` may have no argument for its output.
        has_argument = len(body.arguments) == len(op.operands)
        return Role.UPDATE if has_argument and any(body.arguments[operand].uses) else Role.WRITE
    return Role.UNKNOWN


def view_source(value: ir.Value) -> ir.Value | None:
    """The memref that this one is a view or a cast of."""
    op = defining_op(value)
    return op.operands[0] if op is not None and op.name in _VIEWS else None


def access_of(op: ir.Operation, operand: int) -> tuple[bool, bool]:
    """Whether `op` itself may read and may write its memref operand. An unknown op does both."""
    role = role_of(op, operand)
    if role in (Role.SHAPE, Role.VIEW, Role.FREE):
        return False, False
    return role is not Role.WRITE, role is not Role.READ
