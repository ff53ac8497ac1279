"""The choice of a lowering for each linalg op: the fastest that is right for it.

- A matmul is a library call, or kernels of its own.
- An op that keeps the pattern of its one sparse operand is a kernel over the stored values.
- An elementwise op or a convolution with a dense result runs as kernels on dense copies.
- A sum, maximum or minimum into a dense result is a kernel with atomics, over the stored values or
  over the outermost level.
- A new pattern, or a reduction that merges outermost levels, runs on the host.
- Anything else runs on dense copies.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import is_sparse, reduction_loops
from gpubuild_sparse.analysis.semirings import has_semiring
from gpubuild_sparse.analysis.structure import is_summed, loops_in, loops_of
from gpubuild_sparse.builders.tensors import is_empty, is_zero
from gpubuild_sparse.formats.parts import empty_like, has_parts, zeros_like
from gpubuild_sparse.formats.storage import Storage
from gpubuild_sparse.formats.types import coo_type, dense_type
from gpubuild_sparse.linalg import normalization, same_pattern, scatter
from gpubuild_sparse.linalg.dense_fallback import compute_densely
from gpubuild_sparse.matmul import routing
from gpubuild_sparse.matmul.recognition import match_matmul, spgemm_types
from gpubuild_sparse.ops.convert import compute_as, converted
from gpubuild_sparse.routes import Router
from gpubuild_sparse.sparsifier import legality, passes
from gpubuild_sparse.sparsifier.bridge import bridge


def lower_computation(op: ir.Operation, router: Router) -> list[ir.Operation]:
    """Gives the ops that it has made and that are still to be lowered."""
    if (select_op := normalization.as_select(op)) is not None:
        return [select_op]
    with rewrite.before(op):
        normalization.forget_unread_outputs(op)
        if op.name == "linalg.fill" and is_zero(op.operands[0]):
            rewrite.replace_op(op, [empty_like(op.operands[1], op.result.type)])
            return []
    following = [] if router.only_loops or router.must_keep_order(op) else _as_spgemm(op, router)
    following += _sum_repeats_of_output(op, router)
    matmul = None if router.only_loops else match_matmul(op)
    if matmul is not None and routing.has_route_for(router, op, matmul):
        with rewrite.after(op):
            routing.replace_matmul(router, op, matmul)
        return following
    routing.refuse_if_library_only(router, op)
    op = rewrite.generalize(op)
    with rewrite.before(op):
        normalization.initialize_outputs(op)
        simple = normalization.without_scalars(op)
    return [*(_lower_generic(op, router) if simple is None else [simple]), *following]


def _lower_generic(op: ir.Operation, router: Router) -> list[ir.Operation]:
    if len(op.results) == 1 and (steps := _lower_by_result(op, router)) is not None:
        return steps
    if _is_as_large_as_result(op) and not (is_summed(op) and loops_of(op)):
        return _compute_densely(op, router, None)
    if _scatter(op, router, only_if_better=True):
        return []
    with rewrite.before(op):
        obstacle = legality.obstacle(op)
        if obstacle is None and not normalization.starts_from_identity(op):
            obstacle = "its output is not known to start from the identity of its reduction"
    if obstacle is None and (found := _find_loops(op, router)) is not None:
        types, place = found
        changes = {n: type for n, type in enumerate(types) if type != op.operands[n].type}
        if changes and place == "kernel":
            router.record_host(op.location, "convert", "its tensors must first be in other formats")
        following = _convert_operands(op, changes, router)
        bridge(op, on_host=place == "host")
        return following
    if _scatter(op, router, only_if_better=False):
        return []
    obstacle = obstacle or "MLIR's sparsifier cannot turn it into loops"
    return _compute_densely(op, router, None if _is_as_large_as_result(op) else obstacle)


def _lower_by_result(op: ir.Operation, router: Router) -> list[ir.Operation] | None:
    """For a sparse result with the pattern of an input, with no pattern, or that is updated."""
    with rewrite.before(op):
        normalization.simplify_sum(op)
    if not is_sparse(type := op.result.type):
        return None
    if not router.only_loops and (pattern := same_pattern.pattern_of(op)) is not None:
        router.record(op, f"entrywise {Storage.of(type).format}", "kernels")
        with rewrite.after(op):
            same_pattern.rewrite_on_values(op, pattern, router.name(op, "locate"))
        return []
    if not Storage.of(type).segments and not has_semiring(op):
        return [op, *_convert_operands(op, {len(op.operands) - 1: dense_type(type)}, router)]
    with rewrite.before(op):
        return normalization.out_of_place(op) or None


def _is_as_large_as_result(op: ir.Operation) -> bool:
    """Whether its results are dense, and dense copies of its inputs are no larger, or not much."""
    if any(map(is_sparse, op.results.types)):
        return False
    maps, reduced = rewrite.indexing_maps(op), reduction_loops(op)
    for value, map_ in zip(op.operands, maps, strict=True):
        if is_sparse(value.type):
            kept = [set(loops_in(index) or ()) - reduced for index in map_.results]
            if not all(kept) or len(set().union(*kept)) < len(kept):
                return False
    return True


def _find_loops(op: ir.Operation, router: Router) -> tuple[list[ir.Type], str] | None:
    """The types with which the sparsifier makes loops of it, and where those run."""
    reduced, loops = reduction_loops(op), loops_of(op)
    must_align = router.must_keep_order(op) and len(reduced) > 1
    pairs = list(zip(op.operands, loops or (), strict=False))
    if must_align and not any(is_sparse(v.type) and reduced <= set(own) for v, own in pairs):
        return None
    for is_aligned in (True,) if must_align else (False, True):
        types = legality.legal_types(op, is_aligned=is_aligned)
        if place := passes.try_loops(op, types, keeps_order=router.keeps_order):
            return types, place
    return None


def _scatter(op: ir.Operation, router: Router, *, only_if_better: bool) -> bool:
    iterated = scatter.iterated_operand(op, only_if_better=only_if_better)
    if iterated is None or router.only_loops or router.must_keep_order(op):
        return False
    router.record(op, "scatter", "kernels")
    others = (n for n, value in enumerate(op.operands) if is_sparse(value.type) and n != iterated)
    _convert_operands(op, {n: dense_type(op.operands[n].type) for n in others}, router)
    with rewrite.before(op):
        scatter.scatter(router.name(op, "scatter"), op, iterated)
    return True


def _compute_densely(op: ir.Operation, router: Router, obstacle: str | None) -> list[ir.Operation]:
    router.record_dense(op, obstacle)
    with rewrite.before(op):
        compute_densely(op, router)
    return []


def _convert_operands(
    op: ir.Operation, types: dict[int, ir.Type], router: Router
) -> list[ir.Operation]:
    """Gives the conversion of its result back to the type that it had, if there is one."""
    last = len(op.operands) - 1
    with rewrite.before(op):
        for index, type in types.items():
            value = op.operands[index]
            if not is_empty(value):
                op.operands[index] = converted(router, op, value, type)
            elif is_sparse(type):
                op.operands[index] = empty_like(value, type)
            else:
                op.operands[index] = zeros_like(value, type)
    return [compute_as(op.result, types[last])] if last in types else []


def _sum_repeats_of_output(op: ir.Operation, router: Router) -> list[ir.Operation]:
    """An update must not reach one place twice."""
    out = op.operands[last := len(op.operands) - 1]
    if len(op.results) != 1 or not has_parts(out) or not Storage.of(out.type).has_repeats:
        return []
    router.record_host(op.location, "convert", "the entries that repeat must first be summed")
    return _convert_operands(op, {last: coo_type(out.type)}, router)


def _as_spgemm(op: ir.Operation, router: Router) -> list[ir.Operation]:
    """The library multiplies matrices of one order into an empty one. Gives the ops to follow."""
    if (types := spgemm_types(op)) is None:
        return []
    total = [] if is_empty(op.operands[2]) else [normalization.add_afterwards(op)]
    if changes := {n: type for n, type in enumerate(types) if type != op.operands[n].type}:
        router.record_host(op.location, "convert", "its matrices must first be all CSR or all CSC")
    return [*_convert_operands(op, changes, router), *total]
