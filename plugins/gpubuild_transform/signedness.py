"""Signed and unsigned integers, which `arith` takes only as signless ones."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite


def signless(type: ir.Type) -> ir.Type:
    return ir.IntegerType.get_signless(type.width) if isinstance(type, ir.IntegerType) else type


def recast(scalar: ir.Value, type: ir.Type) -> ir.Value:
    """The same bits as an integer of another signedness."""
    if scalar.type == type:
        return scalar
    return rewrite.create("builtin.unrealized_conversion_cast", [scalar], [type]).result
