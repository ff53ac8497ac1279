"""The width of a value, and how to make one opaque to MLIR's folds."""

from __future__ import annotations

from mlir import ir

from gpubuild.api.ir.arithmetic import compare, select
from gpubuild.api.ir.builders import create

INDEX_BITS = 64


def bits_of(type: ir.Type) -> int:
    """The width of an integer or index, or of the elements of a vector or tensor of them."""
    return int(getattr(getattr(type, "element_type", type), "width", INDEX_BITS))


def opaque(value: ir.Value, other: ir.Value) -> ir.Value:
    """`value`, as an `arith.select` between it and `other` that only LLVM can fold."""
    bits = create("index.sizeof", (), [ir.IndexType.get()]).result
    return select(compare("ne", bits, 0), value, other)
