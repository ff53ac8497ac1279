"""A `linalg.softmax` that one thread computes, as in a kernel written by hand."""

from __future__ import annotations

import math
from collections.abc import Callable

from mlir import ir

from gpubuild.api import rewrite


def expand(op: ir.Operation) -> None:
    """It accumulates in at least f32."""
    (source, result), axis = op.operands, op.attributes["dimension"].value
    narrow = source.type.element_type
    wide = narrow if narrow.width >= 32 else ir.F32Type.get()

    def row(at: list[ir.Value]) -> list[ir.Value]:
        if (depth := len(at) + (len(at) >= axis)) < source.type.rank:
            bounds = (0, rewrite.size_of(source, depth), 1)
            return rewrite.loop(bounds, [], lambda index, _: row([*at, index]))

        def element(index: ir.Value) -> ir.Value:
            return rewrite.cast("extf", rewrite.load(source, [*at[:axis], index, *at[axis:]]), wide)

        def exponential(index: ir.Value) -> ir.Value:
            return rewrite.compute("math.exp", rewrite.compute("subf", element(index), maximum))

        def reduce(name: str, start: float, term: Callable[[ir.Value], ir.Value]) -> ir.Value:
            initial = [rewrite.constant(start, wide)]
            return rewrite.loop(
                axis_range, initial, lambda i, x: [rewrite.compute(name, x[0], term(i))]
            )[0]

        def scale(index: ir.Value, _: list[ir.Value]) -> list[ir.Value]:
            value = rewrite.cast(
                "truncf", rewrite.compute("divf", exponential(index), total), narrow
            )
            rewrite.store(value, result, [*at[:axis], index, *at[axis:]])
            return []

        axis_range = (0, rewrite.size_of(source, axis), 1)
        maximum = reduce("maximumf", -math.inf, element)
        total = reduce("addf", 0, exponential)
        return rewrite.loop(axis_range, [], scale)

    with rewrite.before(op):
        row([])
    op.erase()
