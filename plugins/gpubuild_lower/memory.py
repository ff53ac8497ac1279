"""The `memref` ops that MLIR does not lower as they stand."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_lower.minifloats import is_mini
from gpubuild_lower.values import compute

# By arith::AtomicRMWKind.
_PRODUCTS = {12: "mulf", 13: "muli"}
_ON_FLOATS = {0: "addf", 4: "maximumf", 5: "maxnumf", 8: "minimumf", 9: "minnumf", 12: "mulf"}


def expand_atomic(op: ir.Operation) -> None:
    """No chip multiplies atomically, or works on minifloats. A loop of compare and swap does."""
    lacking = _ON_FLOATS if is_mini(op.result.type) else _PRODUCTS
    if (name := lacking.get(op.attributes["kind"].value)) is None:
        return
    value, *place = op.operands
    with rewrite.before(op):
        loop = rewrite.create("memref.generic_atomic_rmw", place, [value.type], regions=1)
        with ir.InsertionPoint(body := loop.regions[0].blocks.append(value.type)):
            rewrite.create("memref.atomic_yield", [compute(name, body.arguments[0], value)])
    rewrite.replace_op(op, loop.results)


def open_scope(scope: ir.Operation) -> None:
    """Spell out a `memref.alloca_scope`, whose body must be one block and so can hold no loop."""
    with rewrite.before(scope):
        stack = rewrite.create("llvm.intr.stacksave", (), [ir.Type.parse("!llvm.ptr")]).result
        *body, end = (op.operation for op in scope.regions[0].blocks[0].operations)
        for op in body:
            op.move_before(scope)
        rewrite.create("llvm.intr.stackrestore", [stack])
    rewrite.replace_op(scope, list(end.operands))
