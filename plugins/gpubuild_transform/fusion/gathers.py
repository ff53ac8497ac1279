"""Fusion of a cheap elementwise producer into the one `tensor.extract` that reads it.

MLIR fuses only through a linalg op's operands, and pads, concatenations and PyTorch's dynamic
broadcasts read with `tensor.extract`.
"""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.analysis import Provenance, range_of
from gpubuild_transform.fusion.elements import element_of, through_views, under_views, views_of
from gpubuild_transform.fusion.op_kinds import DIVISIONS, is_elementwise

_MOST_OPS = 12
_CHEAP = ("arith.", "linalg.", "tensor.extract")


def fuse_into_gathers(
    function: ir.Operation, is_kept: Callable[[ir.Operation], bool] | None
) -> None:
    """But not into the ops that `is_kept` holds for."""
    for generic in reversed(rewrite.find(function, "linalg.generic")):
        if (read := _only_read(generic, is_kept)) is not None:
            tensor, *at = read.operands
            views = views_of(tensor)
            with rewrite.before(read):
                _check_bounds(generic, tensor, at)
                element = element_of(generic, through_views(tensor, at), rewrite.load)
            rewrite.replace_op(read, [element])
            for dead in (*views, generic):
                dead.erase()


def _check_bounds(generic: ir.Operation, tensor: ir.Value, at: list[ir.Value]) -> None:
    """Check subscripts that come from data: once the read is gone, `check-indices` cannot."""
    provenance, inside = Provenance(), []
    if not (axes := [axis for axis, index in enumerate(at) if provenance.comes_from_data(index)]):
        return
    shapes = {generic.result: generic.operands[-1]}
    rewrite.copy_here(reversed(views_of(tensor)), shapes)
    for axis in axes:
        size, (low, high) = rewrite.size_of(shapes[tensor], axis), range_of(at[axis])
        if low < 0 or high >= range_of(size)[0]:
            inside.append(rewrite.compare_indices("ult", at[axis], size))
    rewrite.require(rewrite.all_of(inside), f"tensor.extract is out of bounds of {tensor.type}")


def _only_read(
    generic: ir.Operation, is_kept: Callable[[ir.Operation], bool] | None
) -> ir.Operation | None:
    """The `tensor.extract` that is the one use of a cheap op, in an elementwise op beside it."""
    if len(generic.results) != 1 or not is_elementwise(generic):
        return None
    body = [op.name for op in rewrite.find(generic)[:-1]]
    is_cheap = all(name.startswith(_CHEAP) and not name.startswith(DIVISIONS) for name in body)
    if not is_cheap or len(body) > _MOST_OPS:
        return None
    value = generic.result
    while len(users := rewrite.users(value)) == 1 and len(users[0].results) == 1:
        if users[0].name == "tensor.extract":
            around = rewrite.ancestors(users[0])
            reader = next(op for op in around if op.name != "scf.if")
            is_beside = reader.name == "linalg.generic" and reader.block == generic.block
            is_plain = is_beside and is_elementwise(reader) and not (is_kept and is_kept(reader))
            return users[0] if is_plain and under_views(value) == generic.result else None
        if not users[0].name.startswith("tensor."):
            break
        value = users[0].result
    return None
