"""The ops that may become kernels."""

from __future__ import annotations

from mlir import ir

_LOOPS = ("scf.parallel", "scf.forall", "affine.parallel", "affine.for")


def is_region(op: ir.Operation) -> bool:
    return op.name in (*_LOOPS, "linalg.softmax") or is_structured(op)


def is_structured(op: ir.Operation) -> bool:
    return op.name.startswith("linalg.") and len(op.regions) == 1
