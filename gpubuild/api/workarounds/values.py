"""What the workarounds ask of a value, and how they hide one from MLIR."""

from __future__ import annotations

from mlir import ir

from gpubuild.api.ir.arithmetic import compare, select
from gpubuild.api.ir.builders import create
from gpubuild.api.ir.queries import defining_op

INDEX_BITS = 64


def bits_of(type: ir.Type) -> int:
    """The width of an integer or index, or of the elements of a vector or tensor of them."""
    return int(getattr(getattr(type, "element_type", type), "width", INDEX_BITS))


def is_made_by(value: ir.Value, *names: str) -> bool:
    maker = defining_op(value)
    return maker is not None and maker.name in names


def hidden(value: ir.Value, other: ir.Value) -> ir.Value:
    """`value`, as a choice between it and `other` that only LLVM can make."""
    bits = create("index.sizeof", (), [ir.IndexType.get()]).result
    return select(compare("ne", bits, 0), value, other)
