"""The conversions between numbers that MLIR lowers wrongly, or not at all."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import cast, compare, compute, select
from gpubuild_lower import values

_MODES = ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away")


def has_rounding_mode(op: ir.Operation) -> bool:
    return "roundingmode" in op.attributes


def truncate_with_mode(op: ir.Operation) -> None:
    """LLVM would take the mode of an `arith.truncf` as a promise, and round to the nearest.

    So that is done first, and the result's magnitude then goes up or down by one ulp.
    """
    (exact,), mode = op.operands, _MODES[op.attributes["roundingmode"].value]
    wide, narrow = values.element_of(exact.type), values.element_of(op.result.type)

    def magnitude_of(bits: ir.Value) -> ir.Value:
        return compute("math.absf", cast("extf", values.from_bits(bits, narrow), wide))

    with rewrite.before(op):
        bits = values.to_bits(cast("truncf", exact, narrow), narrow.width)
        magnitude, rounded, next = (
            compute("math.absf", exact),
            magnitude_of(bits),
            compute("addi", bits, 1),
        )
        outward = select(compare("olt", rounded, magnitude), next, bits)
        inward = select(compare("olt", magnitude, rounded), compute("subi", bits, 1), bits)
        if mode == "toward_zero":
            bits = inward
        elif mode == "to_nearest_away":
            gaps = (
                compute("subf", magnitude, rounded),
                compute("subf", magnitude_of(next), magnitude),
            )
            bits = select(compare("oeq", *gaps), outward, bits)
        elif mode != "to_nearest_even":
            choices = (outward, inward) if mode == "downward" else (inward, outward)
            bits = select(compare("olt", exact, 0), *choices)
        result = values.from_bits(bits, narrow)
    rewrite.replace_op(op, [result])


def bitcast_complex(op: ir.Operation) -> None:
    """The real part is the low half, as in memory."""
    (value,), type = op.operands, op.result.type
    with rewrite.before(op):
        if isinstance(value.type, ir.ComplexType):
            part = value.type.element_type
            real, imaginary = (
                values.to_bits(rewrite.create(name, [value], [part]).result, 2 * part.width)
                for name in ("complex.re", "complex.im")
            )
            bits = compute("ori", real, compute("shli", imaginary, part.width))
        else:
            bits = values.to_bits(value, value.type.width)
        if isinstance(type, ir.ComplexType):
            halves = bits, compute("shrui", bits, type.element_type.width)
            parts = [values.from_bits(half, type.element_type) for half in halves]
            result = rewrite.create("complex.create", parts, [type]).result
        else:
            result = values.from_bits(bits, type)
    rewrite.replace_op(op, [result])
