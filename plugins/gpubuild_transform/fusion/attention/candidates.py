"""The ops that may be attention: a matmul, what computes only from its result, and a second."""

from __future__ import annotations

from functools import reduce

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.kernel import FUSED_MATMUL, dimension_of
from gpubuild_transform.fusion.attention.expressions import RESHAPES, is_plain_gather
from gpubuild_transform.fusion.op_kinds import DIVISIONS, is_pure, rereads
from gpubuild_transform.types import is_sparse_op

_SCALAR = ("arith.", "math.", "index.", "affine.apply", "linalg.index", "tensor.extract")
_MOST_OPS = 48  # from one matmul to the other
_MOST_SCALAR_OPS = 24  # of an epilogue, or of one op that is recomputed


@frozen
class Candidate:
    first: ir.Operation
    second: ir.Operation
    ops: frozenset[ir.Operation]
    """Those that become one. Nothing else uses the result of any but `root`."""
    root: ir.Operation
    """`second`, or the last op of an epilogue."""
    assertions: list[ir.Operation]
    """Those that are known to hold at `root`."""


def is_matmul(op: ir.Operation) -> bool:
    if not rewrite.is_linalg_on_tensors(op) or len(op.operands) != 3 or len(op.results) != 1:
        return False
    return bool(rewrite.reduction_loops(op) and rewrite.find(op, "arith.mulf", "math.fma"))


def candidates_from(first: ir.Operation, assertions: list[ir.Operation]) -> list[Candidate]:
    """One for each length of the epilogue, the shortest first."""
    ops, pending, found = list[ir.Operation](), {first}, []
    second, tail = None, None
    while pending and len(ops) < _MOST_OPS:
        op = reduce(lambda one, other: one if one.is_before_in_block(other) else other, pending)
        pending.remove(op)
        if not can_open(op):
            break
        if op != first and is_matmul(op):
            if second is not None or not any(rewrite.find(each, "math.exp") for each in ops):
                break
            second, tail = op, [op]
        elif tail is not None and tail[-1].results[0] in rewrite.captured_by(op):
            if not _extends(tail, op):
                break
            tail.append(op)
        ops.append(op)
        if second is not None and tail and op == tail[-1] and not pending and len(op.regions):
            held = [a for a in assertions if a.block == op.block and a.is_before_in_block(op)]
            found.append(Candidate(first, second, frozenset(ops), op, held))
        users = [user for result in op.results for user in rewrite.users(result)]
        around = [rewrite.op_in(first.block, user) for user in users]
        if any(each is None for each in around):
            break
        pending.update(filter(None, around))
    return found


def _extends(tail: list[ir.Operation], op: ir.Operation) -> bool:
    """Whether it reads each element of the last of `tail` once."""
    if not len(op.regions):
        return True
    if op.name != "linalg.generic" or rewrite.reduction_loops(op):
        return False
    reads = [number for user, number in rewrite.uses_of(tail[-1].result) if user == op]
    count = sum(len(rewrite.body_ops(each)) for each in (*tail[1:], op) if len(each.regions))
    return bool(reads) and not any(rereads(op, n) for n in reads) and count <= _MOST_SCALAR_OPS


def can_open(op: ir.Operation) -> bool:
    """Whether an element of its result is an expression, or a reduction over one loop."""
    if op.name in RESHAPES:
        tensors = op.operands[0], op.result
        return all(isinstance(v.type, ir.RankedTensorType) for v in tensors) and not is_sparse_op(
            op
        )
    if not rewrite.is_linalg_on_tensors(op) or FUSED_MATMUL.is_on(op) or is_sparse_op(op):
        return False
    body, maps = rewrite.body_ops(op)[:-1], rewrite.indexing_maps(op)
    if not all(o.name.startswith(_SCALAR) and len(o.results) == 1 for o in body):
        return False
    if any(rewrite.is_memref(value.type) for value in op.operands) or not maps:
        return False
    if not all(_is_plain(result) for map in maps for result in map.results):
        return False
    reduced = rewrite.reduction_loops(op)
    if len(reduced) > 1 or (not reduced and len(op.results) > 1):
        return False
    for result, map in zip(op.results, maps[-len(op.results) :], strict=True):
        axes = zip(map.results, result.type.shape, strict=True)
        kept = [
            dimension_of(e) for e, n in axes if n != 1 or not isinstance(e, ir.AffineConstantExpr)
        ]
        if len(kept) + len(reduced) != map.n_dims or {*kept, *reduced} != set(range(map.n_dims)):
            return False
    return is_pure(op, may_fail=False)


def _is_plain(subscript: ir.AffineExpr) -> bool:
    """A number, a loop, or a loop's quotient or remainder, as for heads that share their keys."""
    subscript = subscript.maybe_downcast()
    if not isinstance(subscript, ir.AffineFloorDivExpr | ir.AffineModExpr):
        return isinstance(subscript, ir.AffineDimExpr | ir.AffineConstantExpr)
    divisor = subscript.rhs.maybe_downcast()
    is_positive = isinstance(divisor, ir.AffineConstantExpr) and divisor.value > 0
    return is_positive and dimension_of(subscript.lhs) is not None


def is_cheap(op: ir.Operation) -> bool:
    """Whether to compute an operand or a mask where it is used, and not read it from memory."""
    if op.name == "tensor.extract_slice":
        is_strided = ir.ShapedType.get_dynamic_size() not in op.attributes["static_strides"]
        return is_strided and not is_sparse_op(op)
    if not can_open(op) or (len(op.regions) and rewrite.reduction_loops(op)):
        return False
    body = rewrite.body_ops(op)[:-1] if len(op.regions) else []
    for each in body:
        is_arithmetic = each.name.startswith(("arith.", "linalg.", "index.", "affine."))
        is_dear = each.name.startswith(DIVISIONS) and each.name != "arith.divf"
        if is_dear and each.result.type != ir.IndexType.get():
            return False
        if not is_arithmetic and not is_plain_gather(each) and not _gathers_heads(each):
            return False
    read = zip(op.operands, rewrite.body_arguments(op), strict=False) if body else ()
    floats = [value for value, element in read if rewrite.users(element) and _is_data(value)]
    if floats and floats[0].type.element_type.width > 16 and rewrite.find(op, "arith.truncf"):
        return False  # its result is the smaller one to read, and may be a matmul's epilogue
    return len(floats) <= 1 and len(body) <= _MOST_SCALAR_OPS


def _gathers_heads(op: ir.Operation) -> bool:
    """Whether it is a `tensor.extract` that is yielded, and the only read of its linalg op."""
    is_yielded = all(user.name == "linalg.yield" for user in rewrite.users(op.result))
    is_alone = len(op.parent.operands) == len(rewrite.find(op.parent, "tensor.extract")) == 1
    return op.name == "tensor.extract" and is_yielded and is_alone


def _is_data(value: ir.Value) -> bool:
    """Whether it is a tensor of floats that may differ."""
    type = value.type
    if not isinstance(type, ir.RankedTensorType) or not isinstance(type.element_type, ir.FloatType):
        return False
    op = rewrite.defining_op(value, "linalg.fill", "arith.constant")
    is_splat = op is not None and (
        op.name == "linalg.fill" or getattr(op.attributes["value"], "is_splat", False)
    )
    return bool(type.rank) and not is_splat
