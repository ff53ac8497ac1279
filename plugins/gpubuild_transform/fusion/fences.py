"""The cost model of elementwise fusion, as fences that MLIR's pass cannot fuse across.

That pass fuses a producer into its one consumer whatever that costs, and reshapes any linalg op.
A fence is an opaque op on an edge that must stay. All are removed afterwards.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel import ATTENTION, FUSED_MATMUL, Tag
from gpubuild_transform.fusion.memory_effects import aliases_memrefs, may_write
from gpubuild_transform.fusion.op_kinds import (
    DIVISIONS,
    is_contraction,
    is_parallel,
    is_pure,
    rereads,
)
from gpubuild_transform.types import is_sparse_op

_GENERIC = "linalg.generic"
_RESHAPES = ("tensor.expand_shape", "tensor.collapse_shape", "tensor.cast")
_FENCE = Tag("fence", bool)

# What a producer may cost and still be recomputed at each read: a load and a little arithmetic.
_LOAD, _CHEAP, _EXPENSIVE = 4, 7, 100
_FREE_OPS = ("linalg.yield", "linalg.index", "arith.constant")


def insert_fences(function: ir.Operation) -> None:
    ops = rewrite.find(function)
    # No read of a tensor that aliases a memref may move past a write. Each write starts an epoch.
    has_aliases = aliases_memrefs(ops)
    producers: dict[ir.Value, tuple[int, int]] = {}  # the cost of an element, and the epoch
    epoch = 0
    for op in ops:
        if (
            op.name == _GENERIC
            and not len(op.results)
            and not any(rewrite.is_memref(v.type) for v in op.operands)
        ):
            _pin_arguments(op)  # it is there for its assertions alone
        elif not rewrite.is_linalg_on_tensors(op):
            epoch += has_aliases and may_write(op)
        elif must_not_fuse(op) or _has_effects(op):
            _isolate(op)
        elif op.name == _GENERIC:
            cost = _cost_of_body(op)
            for index in range(len(op.operands) - len(op.results)):
                value = rewrite.source_through(op.operands[index], *_RESHAPES)
                inner, producer_epoch = producers.get(value, (_LOAD, epoch))
                if value in producers:
                    repeats = rereads(op, index) or value.owner.operation.block != op.block
                    if producer_epoch != epoch or (repeats and inner > _CHEAP):
                        _fence_operand(op, index)
                        inner = _LOAD
                cost += inner
            if is_parallel(op):
                producers |= dict.fromkeys(op.results, (cost, epoch))


def remove_fences(function: ir.Operation) -> None:
    fences = rewrite.find(function, "builtin.unrealized_conversion_cast", "vector.print")
    for op in reversed(fences):
        if _FENCE.is_on(op):
            rewrite.replace_op(op, list(op.operands)[: len(op.results)])


def must_not_fuse(op: ir.Operation) -> bool:
    """Whether later stages must find this linalg op unfused."""
    if op.name != _GENERIC:
        return bool(op.name != "linalg.fill")
    return FUSED_MATMUL.is_on(op) or ATTENTION.is_on(op) or is_sparse_op(op) or is_contraction(op)


def _has_effects(op: ir.Operation) -> bool:
    """Whether `op` must run where it stands. An assertion may move along with a used result."""
    return not is_pure(op, may_fail=any(map(rewrite.users, op.results)))


def _cost_of_body(generic: ir.Operation) -> int:
    def cost(name: str) -> int:
        if name in _FREE_OPS:
            return 0
        if name == "tensor.extract":
            return _LOAD
        return 1 if name.startswith("arith.") and not name.startswith(DIVISIONS) else _EXPENSIVE

    return sum(cost(op.name) for op in rewrite.find(generic)[:-1])


def _isolate(op: ir.Operation) -> None:
    for index, value in enumerate(op.operands):
        if isinstance(value.type, ir.RankedTensorType):
            _fence_operand(op, index)
    with rewrite.after(op):
        for result in op.results:
            fenced = _fence(result)
            result.replace_all_uses_except(fenced, fenced.owner.operation)
        # An op with effects stays even if nothing uses its results, so something must seem to.
        _pin(_fence(op.results[0], ir.IndexType.get()))
    if op.name == _GENERIC and is_sparse_op(op):
        # A sparse op keeps parts of its outputs even if it never reads them, so it must seem to.
        _pin_arguments(op)


def _pin_arguments(generic: ir.Operation) -> None:
    body = generic.regions[0].blocks[0]
    with rewrite.at_start(body):
        for argument in body.arguments:
            _pin(argument)


def _pin(scalar: ir.Value) -> None:
    """A use that no pass removes."""
    _FENCE.set(rewrite.create("vector.print", [scalar]))


def _fence_operand(op: ir.Operation, index: int) -> None:
    with rewrite.before(op):
        op.operands[index] = _fence(op.operands[index])


def _fence(value: ir.Value, type: ir.Type | None = None) -> ir.Value:
    # With one operand, a cast to the same type would fold away.
    operands = [value, rewrite.constant(0)]
    fence = rewrite.create("builtin.unrealized_conversion_cast", operands, [type or value.type])
    _FENCE.set(fence)
    return fence.result
