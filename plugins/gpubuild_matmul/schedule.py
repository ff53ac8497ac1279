"""Taking a kernel from `map-threads`, or noting why it is left there."""

from __future__ import annotations

from dataclasses import replace

from mlir import ir

from gpubuild.api import DeviceCode, rewrite
from gpubuild_matmul.configuration.choice import make_plan
from gpubuild_matmul.configuration.heuristics import requirements
from gpubuild_matmul.marks import WORK, Candidate
from gpubuild_matmul.nests import arguments_of, nest_of, ops_in
from gpubuild_matmul.options import MatmulOptions
from gpubuild_matmul.recognition.matmul import Product, find_product
from gpubuild_matmul.tiling.kernel import tile


def claim(candidate: Candidate, code: DeviceCode, options: MatmulOptions) -> None:
    function = rewrite.function_of(candidate.marker)
    number = [kernel.name for kernel in code.kernels].index(rewrite.symbol_name(function))
    kernel = code.kernels[number]
    with nest_of(candidate) as nest, rewrite.before(candidate.op):
        product = find_product(candidate, nest)
        if product is None:
            return
        if isinstance(product, str):
            code.kernels[number] = replace(kernel, schedule=f"untiled: {product}")
            return
        if reason := _why_untiled(candidate, product, options):
            code.kernels[number] = replace(kernel, schedule=f"untiled: {reason}")
            spent = _sum_in_f32(candidate, product) if candidate.is_whole else []
        else:
            plan = make_plan(product, code.targets, options, candidate.sizes == "small")
            shape = tile(function, product, plan, [target.limits for target in code.targets])
            code.kernels[number] = replace(kernel, shape=shape, schedule=str(plan))
            spent = [candidate.op, candidate.marker]
    for op in spent:
        op.erase()


def _why_untiled(candidate: Candidate, product: Product, options: MatmulOptions) -> str | None:
    if not product.rows.variables or not product.columns.variables:
        return "no operand is used by both rows and columns, as in a product with a vector"
    if not candidate.is_whole or not product.depth.variables or not product.depth.least:
        return "its sums are split or have at most one term"
    if product.is_checked:
        return "it checks assertions or bounds, or calls a function, while it sums"
    if options.matmul == "untiled":
        return "as asked"
    if options.matmul_tile:
        return None
    if candidate.sizes == "thin":
        return "for the sizes that are too thin or too small to tile"
    return next((why for flag, why in requirements(product, candidate.team) if flag is False), None)


def _sum_in_f32(candidate: Candidate, product: Product) -> list[ir.Operation]:
    """So that a product of halves is as exact untiled as tiled. Returns the op that it replaces."""
    nest, wide = product.nest, product.total
    outer, inner, narrow = nest.loops[0], nest.loops[-1], nest.loops[0].result.type
    if wide == narrow:
        return []
    with rewrite.before(outer):
        outer.operands[3] = rewrite.cast("extf", outer.operands[3], wide)
    for loop in nest.loops:
        for value in (arguments_of(loop)[1], loop.result):
            value.set_type(wide)
    end = ops_in(inner)[-1]
    step = end.operands[0].owner.operation
    with rewrite.before(end):
        left, right = (f.convert(f.load.result, wide) for f in (product.left, product.right))
        end.operands[0] = rewrite.compute("math.fma", left, right, arguments_of(inner)[1])
    step.erase()
    with rewrite.after(outer):
        rounded = rewrite.cast("truncf", outer.result, narrow)
    outer.result.replace_all_uses_except(rounded, rounded.owner.operation)
    if nest.root == candidate.op:
        return []
    nest.root.attributes[WORK] = ir.UnitAttr.get()
    return [candidate.op]
