"""The effects that each op has by itself, apart from its regions and from what it calls."""

from __future__ import annotations

import enum
from functools import cache

from mlir import ir

from gpubuild.api.ir.operands import Role, qualified, role_of
from gpubuild.api.ir.queries import constant_of
from gpubuild.api.ir.types import is_memref


class Effect(enum.Flag):
    """What an op may do besides giving its results."""

    NONE = 0
    READ = enum.auto()
    WRITE = enum.auto()
    ALLOCATE = enum.auto()
    FREE = enum.auto()
    PRINT = enum.auto()
    FAIL = enum.auto()
    """It may stop the program, as an assertion does."""
    SYNCHRONIZE = enum.auto()
    """Threads synchronize in it, as in a barrier or a shuffle, so it must stay where it is."""
    UNKNOWN = enum.auto()
    """It may do anything, to any memory. An op that is not known has this."""


# By prefix, and the first match decides. What an op does to its memref operands comes on top.
_PREFIXES: tuple[tuple[Effect, tuple[str, ...]], ...] = (
    (Effect.NONE, ("memref.alloca_scope", "gpu.subgroup_id", "gpu.subgroup_size")),
    (Effect.ALLOCATE, ("memref.alloc", "gpu.alloc", "bufferization.clone")),
    (Effect.PRINT, ("vector.print", "gpu.printf", "sparse_tensor.print")),
    (Effect.FAIL, ("cf.assert", "ub.unreachable")),
    (
        Effect.SYNCHRONIZE,
        (
            *qualified("gpu", "barrier shuffle rotate subgroup_ all_reduce warp_execute_on_lane_0"),
            *qualified("nvgpu", "mma. ldmatrix"),
            *qualified("nvvm", "mma. shfl. vote."),
        ),
    ),
    (
        Effect.UNKNOWN,
        (
            *qualified("memref", "realloc dma_ distinct_objects"),
            *qualified("tosa", "variable custom"),
            *("llvm.intr.experimental.", "affine.dma_", "func.call_indirect", "gpu.launch_func"),
        ),
    ),
    (
        Effect.NONE,
        (
            *("arith.", "math.", "index.", "complex.", "ub.", "shape.", "tensor.", "tosa."),
            *("affine.", "scf.", "cf.", "func.", "linalg.", "memref.", "vector."),
            *("builtin.unrealized_conversion_cast", "nvgpu.device_async_", "nvgpu.rcp"),
            *qualified(
                "bufferization", "alloc_tensor dealloc_tensor to_ materialize_in_destination"
            ),
            *qualified("gpu", "thread_id block_ grid_dim global_id lane_id num_subgroups cluster_"),
            *qualified("gpu", "dynamic_shared_memory yield return terminator launch func"),
            *qualified("gpu", "memcpy memset dealloc"),
            *qualified("nvvm.read.ptx.sreg", "tid ntid ctaid nctaid laneid warpsize"),
            *qualified("sparse_tensor", "yield unary binary reduce select"),
            *qualified("llvm", "mlir. extract insert shufflevector getelementptr select freeze"),
            *qualified(
                "llvm", "add sub mul udiv sdiv urem srem and or xor shl lshr ashr icmp fcmp"
            ),
            *qualified("llvm", "fadd fsub fmul fdiv frem fneg fpext fpt sitofp uitofp bitcast"),
            *qualified("llvm", "sext zext trunc"),
            *qualified("llvm.intr", "abs fabs fma fmuladd sqrt exp log pow sin cos floor ceil"),
            *qualified("llvm.intr", "trunc round rint copysign max min smax smin umax umin"),
            *qualified("llvm.intr", "ctlz cttz ctpop bitreverse bswap fsh vector. stepvector"),
            *qualified("llvm.intr", "tan asin acos atan ldexp frexp nearbyint lrint llrint lround"),
            *qualified("llvm.intr", "llround is. sadd. uadd. ssub. usub. smul. umul. sshl. ushl."),
            *qualified("llvm.intr", "scmp ucmp matrix.multiply matrix.transpose get.active."),
        ),
    ),
)
_OF_ROLES = {
    Role.READ: Effect.READ,
    Role.WRITE: Effect.WRITE,
    Role.UPDATE: Effect.READ | Effect.WRITE,
    Role.FREE: Effect.FREE,
    Role.UNKNOWN: Effect.UNKNOWN,
}
_DIVISIONS = (
    *qualified("arith", "divsi divui remsi remui ceildivsi ceildivui floordivsi"),
    *qualified("index", "divs divu rems remu ceildivs ceildivu floordivs"),
)
_THROUGH_POINTERS = (
    *qualified("llvm", "load store atomicrmw cmpxchg inline_asm call_intrinsic"),
    *qualified("llvm.intr", "mem masked. matrix.column vp.load vp.store experimental.vp.strided"),
    *qualified("ptr", "load store masked_ gather scatter"),
)
_TOTAL = ("arith.", "index.", "math.", "complex.", "linalg.index", "linalg.yield")


def own_effects(op: ir.Operation) -> Effect:
    """The effects of `op` itself. A `func.call` has none: `Effects` looks into what it calls."""
    effect = effects_by_name(op.name)
    for _, role in memref_operands(op):
        effect |= _OF_ROLES.get(role, Effect.NONE)
    return effect


@cache
def effects_by_name(name: str) -> Effect:
    return next((e for e, prefixes in _PREFIXES if name.startswith(prefixes)), Effect.UNKNOWN)


def memref_operands(op: ir.Operation) -> list[tuple[int, Role]]:
    if op.name.startswith(("arith.", "math.")):
        return []
    return [(n, role_of(op, n)) for n, value in enumerate(op.operands) if is_memref(value.type)]


def uses_pointers(op: ir.Operation) -> bool:
    """Whether `op` itself may read or write memory through a raw pointer."""
    return bool(op.name.startswith(_THROUGH_POINTERS))


def can_speculate(op: ir.Operation) -> bool:
    """Whether it is arithmetic that may run where the program would not have run it."""
    name: str = op.name
    if name in _DIVISIONS:
        return (constant_of(op.operands[1]) or 0) > 0
    if name in ("memref.dim", "tensor.dim"):
        return hasattr(op.operands[0].type, "shape") and constant_of(op.operands[1]) is not None
    return name.startswith(_TOTAL) and name != "math.ipowi"
