"""A matmul's kernels: a deep one is split, and of dynamic size the host launches one of several."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel import DerivedLaunch, Work
from gpubuild_matmul.configuration.heuristics import is_large, split_count, tiling_conditions
from gpubuild_matmul.recognition.matmul import Matmul, read_matmul
from gpubuild_matmul.split_k import split_depth


def add_variants(derived: DerivedLaunch) -> None:
    matmul = read_matmul(derived.op, derived.work)
    if not isinstance(matmul, Matmul) or matmul.is_checked:
        return
    if not matmul.rows.dimensions or not matmul.columns.dimensions:
        return
    work = derived.work
    with rewrite.before(derived.launch):
        conditions = tiling_conditions(matmul, work.group_size)
        is_worth_tiling = rewrite.all_of(flag for flag, _ in conditions)
        splits = split_count(matmul, work.group_size, is_worth_tiling)
    is_static = all(size.known is not None for size in work.extents + work.lengths)
    is_single = is_static or is_worth_tiling is False
    if is_single and splits.known == 1:
        return

    def launch(variant: str, parts: Work | None = None) -> list[ir.Value]:
        derived.copy(variant, "" if variant in ("", "large") else f"_{variant}", parts)
        return []

    def whole() -> list[ir.Value]:
        return rewrite.branch(
            is_large(matmul), [], lambda: launch("large"), lambda: launch("small")
        )

    def in_parts() -> list[ir.Value]:
        with split_depth(derived, splits, matmul.accumulator) as parts:
            if is_single:
                return launch("", parts)
            is_tiled = splits.known != 1 and is_worth_tiling
            return rewrite.branch(
                is_tiled, [], lambda: launch("split", parts), lambda: launch("thin", parts)
            )

    with rewrite.before(derived.launch):
        is_whole = not is_single and rewrite.all_of([is_worth_tiling, splits.equals(1)])
        rewrite.branch(is_whole, [], whole, in_parts)
    derived.launch.erase()
