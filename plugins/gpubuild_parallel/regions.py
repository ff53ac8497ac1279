"""The ops that may become kernels."""

from __future__ import annotations

from mlir import ir

_PARALLEL = ("scf.parallel", "scf.forall", "affine.parallel", "linalg.softmax")


def is_region(op: ir.Operation) -> bool:
    return op.name in _PARALLEL or is_affine_for(op) or is_structured(op)


def is_affine_for(op: ir.Operation) -> bool:
    """One that carried tensors has become an `scf.for`, which says what it was."""
    return op.name == "affine.for" or (op.name == "scf.for" and "gpubuild.affine" in op.attributes)


def is_structured(op: ir.Operation) -> bool:
    return op.name.startswith("linalg.") and len(op.regions) == 1
