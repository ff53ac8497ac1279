"""The traversal of a function's ops in order, each with the facts that hold where it stands."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.analysis import AffineBound, inductions_of
from gpubuild_memref.checks.facts import Facts
from gpubuild_memref.checks.shapes import define_results
from gpubuild_memref.ir import affine

# In any other region, an assertion may not stand or would be lost.
_CHECKABLE = (
    *("func.", "async.", "scf.", "affine.", "linalg.", "gpu.launch", "vector.mask"),
    *("memref.alloca_scope", "tensor.generate", "tensor.pad"),
)
_WRAPPERS = ("vector.mask", "scf.forall.in_parallel")
_COMPUTATIONS = ("arith.", "index.", "math.", "affine.", "tensor.", "memref.", "vector.")

Visit = Callable[[ir.Operation], object]


@contextmanager
def before(op: ir.Operation) -> Iterator[None]:
    """Build where the checks of `op` go."""
    with ir.InsertionPoint(op.parent if op.parent.name in _WRAPPERS else op), op.location:
        yield


def walk(op: ir.Operation, facts: Facts, visit: Visit) -> None:
    """`visit` is called for each op in `op`, outer before inner."""
    for number, region in enumerate(op.regions):
        with facts.scope():
            _enter(op, number, facts)
            for position, block in enumerate(region.blocks):
                if position:  # only the entry block is known to come before the others
                    with facts.scope():
                        _walk_block(block, facts, visit)
                else:
                    _walk_block(block, facts, visit)


def _walk_block(block: ir.Block, facts: Facts, visit: Visit) -> None:
    for op in rewrite.body_ops(block):
        if op.name == "cf.assert":
            facts.assume(op.operands[0])
            continue
        visit(op)
        if any(isinstance(t, ir.ShapedType) and not t.has_static_shape for t in op.results.types):
            with before(op):
                define_results(op, facts)
        if len(op.regions) and op.name.startswith(_CHECKABLE) and not _is_sparse_kernel(op):
            walk(op, facts, visit)


def _is_sparse_kernel(op: ir.Operation) -> bool:
    return op.name.startswith("linalg.") and any(rewrite.is_sparse(v.type) for v in op.operands)


def _enter(op: ir.Operation, region: int, facts: Facts) -> None:
    if op.name == "scf.if":
        facts.assume(op.operands[0], truth=not region)
    for induction in inductions_of(op) or ():
        upper = induction.upper
        if not isinstance(upper, AffineBound):
            facts.assume_comparison("slt", induction.variable, upper)
            continue
        for expression in upper.expressions:
            if affine.parts(expression)[0] in ("dim", "symbol"):
                limit = affine.evaluate(expression, upper.dims, upper.symbols)
                facts.assume_comparison("slt", induction.variable, limit)


@contextmanager
def erasing_dead_code(function: ir.Operation, old: list[ir.Operation]) -> Iterator[None]:
    """Afterwards, erase what was computed for checks that turned out to be needless."""
    yield
    if len(ops := rewrite.find(function)) == len(old):
        return
    kept = set(old)
    for op in reversed(ops):
        is_new = op not in kept and op.name.startswith(_COMPUTATIONS)
        if is_new and not any(map(rewrite.users, op.results)):
            op.erase()
