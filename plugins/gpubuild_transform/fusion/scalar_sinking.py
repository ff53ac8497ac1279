"""Sinking a `tensor.extract` into the linalg ops that use it, so the host need not wait for it."""

from __future__ import annotations

from functools import cmp_to_key

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_transform.fusion.op_kinds import is_contraction
from gpubuild_transform.types import is_sparse_op

_MOST_OPS = 8  # each thread repeats them
_CONSUMERS = ("linalg.generic", "linalg.fill")
_RESHAPES = ("tensor.cast", "tensor.collapse_shape", "tensor.expand_shape", "tensor.extract_slice")


def sink_extracts(function: ir.Operation) -> None:
    for extract in rewrite.find(function, "tensor.extract"):
        is_candidate = extract.parent == function and _may_be_on_device(extract.operands[0])
        if is_candidate and not is_sparse_op(extract) and (found := _consumers_of(extract)):
            chain, consumers = found
            for consumer in consumers:
                earlier = [op for op in chain if op.is_before_in_block(consumer)]
                _sink(earlier, rewrite.generalize(consumer))
            for op in reversed(chain):
                op.erase()


def _may_be_on_device(tensor: ir.Value) -> bool:
    op = rewrite.defining_op(rewrite.source_through(tensor, *_RESHAPES))
    return op is None or op.name.startswith(("linalg.", "ml_program."))


def _consumers_of(extract: ir.Operation) -> tuple[list[ir.Operation], list[ir.Operation]] | None:
    """The arithmetic on the scalar, in order, and its linalg users; None if it has other users."""
    chain, consumers = [extract], []
    for op in chain:
        if not isinstance(op.result.type, ir.IntegerType | ir.FloatType | ir.IndexType):
            return None
        for user in rewrite.users(op.result):
            outer = rewrite.op_in(extract.block, user)
            if outer is None or len(chain) > _MOST_OPS:
                return None
            if outer.name.startswith(("arith.", "math.")) and len(outer.results) == 1:
                chain += [outer] if outer not in chain else []
            elif outer.name in _CONSUMERS and len(outer.results):
                if is_sparse_op(outer) or is_contraction(outer):
                    return None
                consumers += [outer] if outer not in consumers else []
            else:
                return None
    return sorted(chain, key=cmp_to_key(_order)), consumers


def _order(one: ir.Operation, other: ir.Operation) -> int:
    return -1 if one.is_before_in_block(other) else 1


def _sink(chain: list[ir.Operation], generic: ir.Operation) -> None:
    body = generic.regions[0].blocks[0]
    inner = rewrite.find(generic)[:-1]
    with ir.InsertionPoint.at_block_begin(body), chain[0].location:
        copies = rewrite.copy_here(chain, {})
    inside = {op.result: copy.result for op, copy in zip(chain, copies, strict=True)}
    for op in inner:
        for index, value in enumerate(op.operands):
            if value in inside:
                op.operands[index] = inside[value]
    for index, value in enumerate(generic.operands):
        if value in inside:
            body.arguments[index].replace_all_uses_with(inside[value])
            with rewrite.before(generic):
                generic.operands[index] = rewrite.constant(0, value.type)
