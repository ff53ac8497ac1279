"""Rewrites of a `linalg.generic` that keep its meaning, and bring it nearer to what MLIR takes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_sparse.builders.scalars import Array, Number, number
from gpubuild_sparse.builders.tensors import (
    SUMS,
    added,
    body_of,
    copied,
    filled,
    inlined,
    is_empty,
    reduction_loops,
)
from gpubuild_sparse.formats.parts import empty_like, is_joined
from gpubuild_sparse.formats.storage import is_sparse
from gpubuild_sparse.linalg import semirings
from gpubuild_sparse.sparsifier.legality import is_summed, reduction_of

_IDENTITIES = {
    **dict.fromkeys(("addf", "addi", "ori", "xori", "maxui"), 0),
    **dict.fromkeys(("mulf", "muli"), 1),
    **dict.fromkeys(("andi", "minui"), -1),
    **dict.fromkeys(("maximumf", "maxnumf"), -math.inf),
    **dict.fromkeys(("minimumf", "minnumf"), math.inf),
}


def as_choice(op: ir.Operation) -> ir.Operation | None:
    """Undo the conversion to linalg of an `arith.select` between whole tensors."""
    *body, end = body_of(op)
    if [inner.name for inner in body] != ["arith.select"] or list(end.operands) != [body[0].result]:
        return None
    whole = dict(zip(op.regions[0].blocks[0].arguments, list(op.operands)[:-1], strict=False))
    condition, *sides = (whole.get(value, value) for value in body[0].operands)
    is_scalar = not rewrite.is_inside(condition, op) and isinstance(condition.type, ir.IntegerType)
    maps = {str(each) for each in rewrite.indexing_maps(op) if len(each.results)}
    if not is_scalar or len(maps) != 1 or not _writes_everywhere(op, len(op.operands) - 1):
        return None
    if any(side.type != op.result.type for side in sides):
        return None
    with rewrite.before(op):
        choice = rewrite.create("arith.select", [condition, *sides], [op.result.type])
    rewrite.replace_op(op, [choice.result])
    return choice


def forget_unread_outputs(op: ir.Operation) -> None:
    """An elementwise op may name any tensor for its shape; the sparsifier needs an empty one."""
    for index, old in _outputs(op):
        is_unread = is_joined(out := op.operands[index]) and not rewrite.users(old)
        if is_unread and _writes_everywhere(op, index):
            op.operands[index] = empty_like(out, out.type)


def _writes_everywhere(op: ir.Operation, index: int) -> bool:
    """Not so along a diagonal or in one row, nor under a reduction, which may have no steps."""
    if op.name == "linalg.generic":
        return bool(rewrite.indexing_maps(op)[index].is_permutation)
    return bool(op.name != "linalg.reduce")


def start_outputs(op: ir.Operation) -> None:
    """An empty dense output starts from zero, or from the identity of `sparse_tensor.reduce`.

    MLIR also lets an "identity" that is none take the place of an output of one number.
    """
    reduction = reduction_of(op)
    for index, old in _outputs(op):
        out = op.operands[index]
        if is_sparse(out.type):
            continue
        if reduction is not None and old in reduction.operands:
            if is_empty(out) or not (out.type.rank or _operator_of(reduction)):
                op.operands[index] = filled(out, Number(reduction.operands[2]))
        elif is_empty(out) and (rewrite.users(old) or semirings.has_semiring(op)):
            op.operands[index] = filled(out, number(0, old.type))


def _outputs(op: ir.Operation) -> list[tuple[int, ir.Value]]:
    """The index of each, and its element in the body."""
    return list(enumerate(op.regions[0].blocks[0].arguments))[len(op.operands) - len(op.results) :]


def without_scalars(op: ir.Operation) -> ir.Operation | None:
    """If it has any operands that are not tensors, one whose body uses those from outside."""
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
    out, maps = op.operands[len(op.operands) - 1], rewrite.indexing_maps(op)
    if not is_joined(out) or not maps[-1].is_projected_permutation:
        return []
    if not reduction_loops(op):
        op.regions[0].blocks[0].add_argument(out.type.element_type, op.location)
        return [_rebuilt(op, [*op.operands, empty_like(out, out.type)], [*maps, maps[-1]])]
    if not is_summed(op) or rewrite.find(op, "arith.ori", "arith.xori"):
        return []
    return [op, add_afterwards(op)]


def add_afterwards(op: ir.Operation) -> ir.Operation:
    """Make a sum start from an empty tensor, and give the op that then adds the old output."""
    out = op.operands[len(op.operands) - 1]
    with rewrite.before(op):
        op.operands[len(op.operands) - 1] = empty_like(out, out.type)
    with rewrite.after(op):
        total = added(out, op.result, empty_like(out, out.type))
    op.result.replace_all_uses_except(total.result, total)
    return total


def simplify_sum(op: ir.Operation) -> None:
    """A `sparse_tensor.reduce` that adds is a plain sum, and to a sum no term is a zero term."""
    if is_sparse(op.result.type):
        return
    if (reduction := reduction_of(op)) is not None and _operator_of(reduction) in SUMS:
        with rewrite.before(reduction):
            sum = inlined(reduction.regions[0], list(reduction.operands)[:2])
        rewrite.replace_op(reduction, sum)
    last = body_of(op)[-1].operands[0].owner
    for inner in rewrite.find(op, semirings.UNARY, semirings.BINARY) if is_summed(op) else ():
        if rewrite.users(inner.result) == [last] and not len(inner.regions[0].blocks):
            zero, types = number(0, inner.result.type), [value.type for value in inner.operands]
            with ir.InsertionPoint(inner.regions[0].blocks.append(*types)):
                rewrite.create("sparse_tensor.yield", [zero.value])


def _operator_of(reduction: ir.Operation) -> str | None:
    """The op that is all of its region, if its identity is that op's."""
    *body, end = body_of(reduction)
    maker = rewrite.defining_op(reduction.operands[2])
    if len(body) != 1 or maker is None or maker.name != "arith.constant":
        return None
    if set(body[0].operands) != set(reduction.regions[0].blocks[0].arguments):
        return None
    half = 1 << getattr(reduction.result.type, "width", 64) - 1
    identities = _IDENTITIES | {"maxsi": -half, "minsi": half - 1}
    is_neutral = (
        identities.get(body[0].name.removeprefix("arith.")) == maker.attributes["value"].value
    )
    return body[0].name if is_neutral and end.operands[0] == body[0].result else None


def starts_from_identity(op: ir.Operation) -> bool:
    """Make it so if it can be. In some loop orders MLIR puts the identity in the output's place."""
    reduction, out = reduction_of(op), op.operands[len(op.operands) - 1]
    if reduction is None or is_sparse(out.type):
        return True
    if not out.type.rank:
        reduction.operands[2] = Array(copied(out)).load().value
        return True
    maker, identity = rewrite.defining_op(out), rewrite.defining_op(reduction.operands[2])
    if maker is not None and maker.name == "linalg.fill":
        return bool(maker.operands[0] == reduction.operands[2])
    if maker is None or identity is None or {maker.name, identity.name} != {"arith.constant"}:
        return False
    value = maker.attributes["value"]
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
