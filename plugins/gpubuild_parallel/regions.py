"""The ops that may become kernels."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.analysis import Effect
from gpubuild.api.kernel import WAS_AFFINE, is_structured

_PARALLEL = ("scf.parallel", "scf.forall", "affine.parallel", "linalg.softmax")


def is_region(op: ir.Operation) -> bool:
    return op.name in _PARALLEL or is_affine_for(op) or is_structured(op)


def is_affine_for(op: ir.Operation) -> bool:
    """One that carried tensors has become an `scf.for`, which says what it was."""
    return op.name == "affine.for" or (op.name == "scf.for" and WAS_AFFINE.is_on(op))


def is_passable(op: ir.Operation, allowed: Effect) -> bool:
    """Whether device work can be put off until after `op`, which may have the `allowed` effects."""
    if len(op.regions) or op.name == "func.call" or analysis.is_asynchronous(op):
        return False
    return not analysis.own_effects(op) & ~allowed


def is_bulk_write(op: ir.Operation) -> bool:
    """Whether it is a linalg op, or what vectorizing one leaves of its stores."""
    return is_structured(op) or op.name == "vector.transfer_write"


def work_in(outer: ir.Operation, *names: str) -> list[ir.Operation]:
    """The outermost ops of the host in `outer` that may become kernels, or have these names."""
    found, pending = [], [outer]
    while pending:
        op = pending.pop()
        if op != outer and (is_region(op) or op.name in names):
            found.append(op)
        elif op.name != "gpu.launch":
            pending += reversed(rewrite.child_ops(op))
    return found
