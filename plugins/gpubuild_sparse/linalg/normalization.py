"""Rewrites of a `linalg.generic` that keep its meaning, and bring it nearer to what MLIR takes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import body_arguments, body_ops, is_sparse, reduction_loops
from gpubuild_sparse.analysis import semirings
from gpubuild_sparse.analysis.structure import SUMS, is_summed, reduction_of
from gpubuild_sparse.builders.scalars import Array, Scalar, scalar
from gpubuild_sparse.builders.tensors import copied, is_empty, zeroed
from gpubuild_sparse.formats.parts import empty_like, has_parts

_IDENTITIES = {
    **dict.fromkeys(("addf", "addi", "ori", "xori", "maxui"), 0),
    **dict.fromkeys(("mulf", "muli"), 1),
    **dict.fromkeys(("andi", "minui"), -1),
    **dict.fromkeys(("maximumf", "maxnumf"), -math.inf),
    **dict.fromkeys(("minimumf", "minnumf"), math.inf),
}


def as_select(op: ir.Operation) -> ir.Operation | None:
    """Undo the conversion to linalg of an `arith.select` between whole tensors."""
    *body, end = body_ops(op)
    if [inner.name for inner in body] != ["arith.select"] or list(end.operands) != [body[0].result]:
        return None
    whole = dict(zip(body_arguments(op), list(op.operands)[:-1], strict=False))
    condition, *sides = (whole.get(value, value) for value in body[0].operands)
    is_scalar = not rewrite.is_inside(condition, op) and isinstance(condition.type, ir.IntegerType)
    maps = {str(each) for each in rewrite.indexing_maps(op) if len(each.results)}
    if not is_scalar or len(maps) != 1 or not _writes_everywhere(op, len(op.operands) - 1):
        return None
    if any(side.type != op.result.type for side in sides):
        return None
    with rewrite.before(op):
        select_op = rewrite.create("arith.select", [condition, *sides], [op.result.type])
    rewrite.replace_op(op, [select_op.result])
    return select_op


def forget_unread_outputs(op: ir.Operation) -> None:
    """An elementwise op may name any tensor for its shape; the sparsifier needs an empty one."""
    for index, old in _outputs(op):
        is_unread = has_parts(out := op.operands[index]) and not rewrite.users(old)
        if is_unread and _writes_everywhere(op, index):
            op.operands[index] = empty_like(out, out.type)


def _writes_everywhere(op: ir.Operation, index: int) -> bool:
    """False along a diagonal or in one row, and for a reduction, which may have no iterations."""
    if op.name == "linalg.generic":
        return bool(rewrite.indexing_maps(op)[index].is_permutation)
    return bool(op.name != "linalg.reduce")


def initialize_outputs(op: ir.Operation) -> None:
    """An empty dense output starts from zero, or from the identity of `sparse_tensor.reduce`.

    As in MLIR, a reduction to a scalar also starts from an identity not known to be neutral.
    """
    reduction = reduction_of(op)
    for index, old in _outputs(op):
        out = op.operands[index]
        if is_sparse(out.type):
            continue
        if reduction is not None and old in reduction.operands:
            if is_empty(out) or not (out.type.rank or _operator_of(reduction)):
                op.operands[index] = rewrite.filled(out, reduction.operands[2])
        elif is_empty(out) and (rewrite.users(old) or semirings.has_semiring(op)):
            op.operands[index] = zeroed(out)


def _outputs(op: ir.Operation) -> list[tuple[int, ir.Value]]:
    """The index of each, and its element in the body."""
    return list(enumerate(body_arguments(op)))[len(op.operands) - len(op.results) :]


def without_scalars(op: ir.Operation) -> ir.Operation | None:
    """If `op` has scalar operands, replace it by one that captures them."""
    kept = [n for n, value in enumerate(op.operands) if isinstance(value.type, ir.RankedTensorType)]
    if len(kept) == len(op.operands):
        return None
    block, maps = op.regions[0].blocks[0], rewrite.indexing_maps(op)
    for index in sorted(set(range(len(op.operands))) - set(kept), reverse=True):
        block.arguments[index].replace_all_uses_with(op.operands[index])
        block.erase_argument(index)
    return _rebuilt(op, [op.operands[n] for n in kept], [maps[n] for n in kept])


def out_of_place(op: ir.Operation) -> list[ir.Operation]:
    """Replace an update of a sparse tensor by ops that make new ones, if it can be done."""
    out, maps = op.operands[-1], rewrite.indexing_maps(op)
    if not has_parts(out) or not maps[-1].is_projected_permutation:
        return []
    if not reduction_loops(op):
        op.regions[0].blocks[0].add_argument(out.type.element_type, op.location)
        return [_rebuilt(op, [*op.operands, empty_like(out, out.type)], [*maps, maps[-1]])]
    if not is_summed(op) or rewrite.find(op, "arith.ori", "arith.xori"):
        return []
    return [op, add_afterwards(op)]


def add_afterwards(op: ir.Operation) -> ir.Operation:
    """Make a sum start from an empty tensor, and give the op that then adds the old output."""
    out = op.operands[-1]
    with rewrite.before(op):
        op.operands[len(op.operands) - 1] = empty_like(out, out.type)
    with rewrite.after(op):
        maps = [ir.AffineMap.get_identity(out.type.rank)] * 3
        total = rewrite.create_generic([out, op.result], [empty_like(out, out.type)], maps)
        with ir.InsertionPoint(body := rewrite.add_body(total)):
            old, new, _ = map(Scalar, body.arguments)
            rewrite.create("linalg.yield", [(old + new).value])
    op.result.replace_all_uses_except(total.result, total)
    return total


def simplify_sum(op: ir.Operation) -> None:
    """A `sparse_tensor.reduce` that adds is a plain sum, in which an absent term is a zero."""
    if is_sparse(op.result.type):
        return
    if (reduction := reduction_of(op)) is not None and _operator_of(reduction) in SUMS:
        with rewrite.before(reduction):
            sum = rewrite.inline_block(reduction.regions[0].blocks[0], list(reduction.operands)[:2])
        rewrite.replace_op(reduction, sum)
    last = body_ops(op)[-1].operands[0].owner
    for inner in rewrite.find(op, semirings.UNARY, semirings.BINARY) if is_summed(op) else ():
        if rewrite.users(inner.result) == [last] and not len(inner.regions[0].blocks):
            zero, types = scalar(0, inner.result.type), [value.type for value in inner.operands]
            with ir.InsertionPoint(inner.regions[0].blocks.append(*types)):
                rewrite.create("sparse_tensor.yield", [zero.value])


def _operator_of(reduction: ir.Operation) -> str | None:
    """The name of the one op in its region, if its identity is that op's."""
    *body, end = body_ops(reduction)
    producer = rewrite.defining_op(reduction.operands[2], "arith.constant")
    if len(body) != 1 or producer is None:
        return None
    if set(body[0].operands) != set(body_arguments(reduction)):
        return None
    half = 1 << getattr(reduction.result.type, "width", 64) - 1
    identities = _IDENTITIES | {"maxsi": -half, "minsi": half - 1}
    identity = identities.get(body[0].name.removeprefix("arith."))
    is_neutral = identity == producer.attributes["value"].value
    return body[0].name if is_neutral and end.operands[0] == body[0].result else None


def starts_from_identity(op: ir.Operation) -> bool:
    """Whether the output does, or can be made to. In some loop orders MLIR assumes it."""
    reduction, out = reduction_of(op), op.operands[-1]
    if reduction is None or is_sparse(out.type):
        return True
    if not out.type.rank:
        reduction.operands[2] = Array(copied(out)).load().value
        return True
    producer, identity = rewrite.defining_op(out), rewrite.defining_op(reduction.operands[2])
    if producer is not None and producer.name == "linalg.fill":
        return bool(producer.operands[0] == reduction.operands[2])
    if producer is None or identity is None or {producer.name, identity.name} != {"arith.constant"}:
        return False
    value = producer.attributes["value"]
    is_splat = isinstance(value, ir.DenseElementsAttr) and value.is_splat
    return bool(is_splat and value.get_splat_value() == identity.attributes["value"])


def _rebuilt(
    op: ir.Operation, operands: Sequence[ir.Value], maps: Sequence[ir.AffineMap]
) -> ir.Operation:
    first = len(operands) - len(op.results)
    new = rewrite.create_generic(operands[:first], operands[first:], maps, reduction_loops(op))
    op.regions[0].blocks[0].append_to(new.regions[0])
    rewrite.replace_op(op, list(new.results))
    return new
