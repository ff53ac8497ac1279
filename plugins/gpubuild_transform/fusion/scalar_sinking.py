"""A scalar that only kernels want is read in them, so the host neither waits nor copies."""

from __future__ import annotations

from functools import cmp_to_key

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_transform.fusion.op_kinds import is_product, is_sparse

_MOST_OPS = 8  # each thread repeats them
_READERS = ("linalg.generic", "linalg.fill")
_RESHAPES = ("tensor.cast", "tensor.collapse_shape", "tensor.expand_shape", "tensor.extract_slice")


def sink_extracts(function: ir.Operation) -> None:
    for extract in rewrite.find(function, "tensor.extract"):
        is_candidate = extract.parent == function and _may_be_on_device(extract.operands[0])
        if is_candidate and not is_sparse(extract) and (found := _readers_of(extract)):
            chain, readers = found
            for reader in readers:
                earlier = [op for op in chain if op.is_before_in_block(reader)]
                _sink(earlier, rewrite.generalize(reader))
            for op in reversed(chain):
                op.erase()


def _may_be_on_device(tensor: ir.Value) -> bool:
    while (op := rewrite.defining_op(tensor)) is not None and op.name in _RESHAPES:
        tensor = op.operands[0]
    return op is None or op.name.startswith(("linalg.", "ml_program."))


def _readers_of(extract: ir.Operation) -> tuple[list[ir.Operation], list[ir.Operation]] | None:
    """The arithmetic on it, in order, and the linalg ops that use that; None if others do."""
    chain, readers = [extract], []
    for op in chain:
        if not isinstance(op.result.type, ir.IntegerType | ir.FloatType | ir.IndexType):
            return None
        for user in rewrite.users(op.result):
            outer = rewrite.op_in(extract.block, user)
            if outer is None or len(chain) > _MOST_OPS:
                return None
            if outer.name.startswith(("arith.", "math.")) and len(outer.results) == 1:
                chain += [outer] if outer not in chain else []
            elif outer.name in _READERS and len(outer.results):
                if is_sparse(outer) or is_product(outer):
                    return None
                readers += [outer] if outer not in readers else []
            else:
                return None
    return sorted(chain, key=cmp_to_key(_order)), readers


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
