"""Bounds checks for a `tensor.extract` in the body of a sparse linalg op.

The sparsifier would drop an assertion there, so they are added once the op has become loops.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel import Tag
from gpubuild_sparse.builders.scalars import Scalar, require
from gpubuild_sparse.formats.parts import sizes_of

_GATHER = Tag("gather", bool)


def mark(op: ir.Operation) -> None:
    for extract in rewrite.find(op, "tensor.extract"):
        _GATHER.set(extract)


def check_marked(module: ir.Operation) -> None:
    for extract in rewrite.find(module, "tensor.extract"):
        if _GATHER.is_on(extract):
            _GATHER.remove(extract)
            tensor, *indices = extract.operands
            with rewrite.before(extract):
                for index, size in zip(map(Scalar, indices), sizes_of(tensor), strict=True):
                    require(
                        index.is_below(size), f"tensor.extract is out of bounds of {tensor.type}"
                    )
