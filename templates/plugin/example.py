"""Multiply instead of dividing by a constant."""

import math
from dataclasses import dataclass

from mlir import ir

from gpubuild.api import Source, Steps, hookimpl, option, rewrite

GPUBUILD_API = 1


@dataclass(frozen=True)
class Options:
    inexact_reciprocals: bool = option(False, "Also where the last bit of a result may change.")


def reciprocals(source: Source, options: Options) -> None:
    """Turn each division by a constant into a multiplication."""
    for division in rewrite.find(source.module.operation, "arith.divf"):
        dividend, divisor = division.operands
        type, number = divisor.type, _float_constant(divisor)
        if number is None or not 2**-14 <= abs(number) <= 2**14:  # or an f16 could not hold both
            continue
        is_power_of_two = abs(math.frexp(number)[0]) == 0.5
        if is_power_of_two or options.inexact_reciprocals:
            with rewrite.before(division):
                value = ir.FloatAttr.get(type, 1 / number)
                factor = rewrite.create("arith.constant", [], [type], value=value)
                product = rewrite.create("arith.mulf", [dividend, factor.result], [type])
            rewrite.replace_op(division, [product.result])


def _float_constant(value: ir.Value) -> float | None:
    op = rewrite.defining_op(value)
    if op is None or op.name != "arith.constant" or str(value.type) not in ("f16", "f32", "f64"):
        return None
    return op.attributes["value"].value


@hookimpl
def gpubuild_transform(steps: Steps[Source]) -> None:
    steps.add("reciprocals", reciprocals, options=Options, before="simplify")
