"""Conversions between floats and integers of 65 to 128 bits, for which a GPU has no library."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_lower import values
from gpubuild_lower.values import cast, compare, compute, integer, resize, select

CONVERSIONS = ("arith.sitofp", "arith.uitofp", "arith.fptosi", "arith.fptoui")


def is_wide(op: ir.Operation) -> bool:
    whole = op.operands[0] if op.name.endswith("tofp") else op.result
    return 64 < values.width_of(whole.type) <= 128


def convert(op: ir.Operation) -> None:
    (value,), element = op.operands, values.element_of(op.result.type)
    with rewrite.before(op):
        if op.name == "arith.uitofp":
            result = _to_float(value, element)
        elif op.name == "arith.sitofp":
            size = _to_float(compute("math.absi", value), element)
            result = select(compare("slt", value, 0), compute("negf", size), size)
        else:
            size = _to_integer(compute("math.absf", value), element.width)
            result = select(compare("olt", value, 0), compute("subi", 0, size), size)
    rewrite.replace_op(op, [result])


def _to_float(value: ir.Value, element: ir.Type) -> ir.Value:
    """The top 64 bits round as the whole would, if the last of them stands for all below."""
    value, double = resize(value, 128), ir.F64Type.get()
    shift = compute("subi", 64, compute("minui", compute("math.ctlz", value), 64))
    top = compute("shrui", value, shift)
    rest = resize(compare("ne", compute("shli", top, shift), value), 64)
    real = element if element.width >= 32 else double
    rounded = cast("extf", cast("uitofp", compute("ori", resize(top, 64), rest), real), double)
    scale = values.from_bits(compute("shli", compute("addi", resize(shift, 64), 1023), 52), double)
    return cast("truncf", compute("mulf", rounded, scale), element)


def _to_integer(value: ir.Value, width: int) -> ir.Value:
    value = cast("extf", value, ir.F64Type.get())
    high = compute("math.trunc", compute("mulf", value, 2.0**-64))
    low = compute("subf", value, compute("mulf", high, 2.0**64))
    high, low = (resize(cast("fptoui", half, integer(64)), width) for half in (high, low))
    return compute("ori", compute("shli", high, 64), low)
