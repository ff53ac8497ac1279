"""What follows a check that always fails is dropped.

Folding carries static sizes into it, and where they contradict each other its ops are not valid.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import Source, rewrite
from gpubuild_memref.checks import sizes
from gpubuild_memref.checks.facts import CHECK, Facts
from gpubuild_memref.checks.traversal import before


def drop_unreachable(source: Source) -> None:
    """Drop what follows a check that is known to fail."""
    module = source.module.operation
    for op in () if _is_valid(module) else rewrite.find(module):
        # Its check is with the host, or it is part of an op that has just been decomposed.
        if (rule := sizes.rule_for(op)) is not None and not _is_valid(op):
            with before(op):
                rule(op, Facts())
    checks = (op for op in rewrite.find(module, "cf.assert") if CHECK.is_on(op))
    first: dict[ir.Block, ir.Operation] = {}
    for check in filter(_always_fails, checks):
        first.setdefault(check.block, check)
    # Inner blocks come first, since they may be dropped with an outer one.
    for check in sorted(first.values(), key=lambda op: -len(list(rewrite.ancestors(op)))):
        *ops, end = rewrite.body_ops(check.block)
        if end.name == "scf.forall.in_parallel":
            ops += rewrite.body_ops(end)
        for op in reversed(ops[ops.index(check) + 1 :]):
            for result in filter(rewrite.users, op.results):
                with rewrite.after(check):
                    result.replace_all_uses_with(_placeholder(result.type))
            op.erase()


def _is_valid(op: ir.Operation) -> bool:
    context = op.context
    silencer = context.attach_diagnostic_handler(lambda _: True)
    try:
        return bool(op.verify())
    except ir.MLIRError:
        return False
    finally:
        silencer.detach()


def _always_fails(check: ir.Operation) -> bool:
    if (op := rewrite.defining_op(check.operands[0], "arith.cmpi")) is None:
        return rewrite.constant_of(check.operands[0]) == 0
    left, right = map(_known, op.operands)
    return rewrite.predicate_of(op) == "eq" and None not in (left, right) and left != right


def _known(value: ir.Value) -> int | None:
    """MLIR does not fold the rank of a cast."""
    op = rewrite.defining_op(value)
    if op is None or not op.name.endswith(".rank"):
        return rewrite.constant_of(value)
    while not (shaped := op.operands[0]).type.has_rank:
        if (op := rewrite.defining_op(shaped)) is None or not op.name.endswith(".cast"):
            return None
    return int(shaped.type.rank)


def _placeholder(type: ir.Type) -> ir.Value:
    if isinstance(type, ir.UnrankedTensorType):
        ranked = _placeholder(ir.RankedTensorType.get([], type.element_type))
        return rewrite.create("tensor.cast", [ranked], [type]).result
    if isinstance(type, ir.RankedTensorType):
        return rewrite.empty_tensor(type, lambda axis: 0)
    if isinstance(type, ir.IndexType) or (isinstance(type, ir.IntegerType) and type.is_signless):
        return rewrite.constant(0, type)
    return rewrite.create("ub.poison", (), [type]).result
