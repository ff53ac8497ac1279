"""A product of dynamic size gets several kernels, of which the host launches one."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_matmul.configuration.heuristics import is_large, requirements
from gpubuild_matmul.marks import Candidate, find_candidates
from gpubuild_matmul.nests import nest_of
from gpubuild_matmul.recognition.matmul import Product, find_product


def split(candidate: Candidate) -> None:
    launch = candidate.marker.parent
    with nest_of(candidate) as nest, rewrite.before(launch):
        if not isinstance(product := find_product(candidate, nest), Product) or product.is_checked:
            return
        is_worth = rewrite.all_of(flag for flag, _ in requirements(product, candidate.team))
        if is_worth is False:
            return
        fills = is_large(product)

    def copy(sizes: str) -> list[ir.Value]:
        new = launch.clone(ir.InsertionPoint.current).operation
        find_candidates(new)[0].mark_sizes(sizes)
        for key in ("module", "function") if sizes != "large" else ():
            new.attributes[key] = ir.FlatSymbolRefAttr.get(f"{new.attributes[key].value}_{sizes}")
        return []

    def tiled() -> list[ir.Value]:
        return rewrite.branch(fills, [], lambda: copy("large"), lambda: copy("small"))

    with rewrite.before(launch):
        rewrite.branch(is_worth, [], tiled, lambda: copy("thin"))
    launch.erase()
