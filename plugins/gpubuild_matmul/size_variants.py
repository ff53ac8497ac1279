"""A matmul of dynamic size gets several kernels, of which the host launches one."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel import DerivedLaunch
from gpubuild_matmul.configuration.heuristics import is_large, tiling_conditions
from gpubuild_matmul.recognition.matmul import Matmul, read_matmul


def add_variants(derived: DerivedLaunch) -> None:
    matmul = read_matmul(derived.op, derived.work)
    if not isinstance(matmul, Matmul) or matmul.is_checked:
        return

    def variant(name: str) -> list[ir.Value]:
        derived.copy(name, "" if name == "large" else f"_{name}")
        return []

    def tiled() -> list[ir.Value]:
        return rewrite.branch(fills, [], lambda: variant("large"), lambda: variant("small"))

    with rewrite.before(derived.launch):
        conditions = tiling_conditions(matmul, derived.work.group_size)
        if (is_worth_tiling := rewrite.all_of(flag for flag, _ in conditions)) is False:
            return
        fills = is_large(matmul)
        rewrite.branch(is_worth_tiling, [], tiled, lambda: variant("thin"))
    derived.launch.erase()
