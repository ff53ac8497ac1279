"""Fusion of a prologue and an epilogue into a matmul or a convolution on tensors.

Linalg has no op for work before and after a reduction. So a matmul becomes a parallel generic that
sums in loops of its own, with `FUSED_MATMUL` for `derive-kernels` to know it by:

    linalg.generic ins(%bias) outs(%result) {
      %sum = scf.for %k … iter_args(%acc = %zero) { … tensor.extract %a[%i, %k] … }
      epilogue
    }
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel import FUSED_MATMUL
from gpubuild_transform.fusion.elements import (
    apply_map,
    element_of,
    inline_body,
    is_extended,
    is_rearranged,
    read_at_source,
    through_views,
    under_views,
    views_of,
)
from gpubuild_transform.fusion.op_kinds import is_contraction, is_elementwise, rereads
from gpubuild_transform.types import is_sparse_op

_SEQUENTIAL = ("func.func", "scf.for", "scf.while", "scf.if", "builtin.module")


def fuse_prologues(function: ir.Operation) -> None:
    """Fuse transposes, broadcasts and extensions of operands, and an accumulator's fill or bias.

    It comes before other fusion, which would bury an extension in the op that makes its input.
    """
    for op in rewrite.find(function):
        if _can_fuse(op):
            *operands, init = map(under_views, op.operands)
            if any(is_rearranged(f) or is_extended(f) for f in operands) or _is_cheap_init(init):
                _as_loops(op)


def fuse_epilogues(function: ir.Operation) -> None:
    """Fuse an elementwise op that is a matmul's only user, and reads each element once."""
    for epilogue in rewrite.find(function, "linalg.generic"):
        if is_elementwise(epilogue) and not rewrite.find(epilogue, "scf.for"):
            for number, operand in enumerate(epilogue.operands):
                if (matmul := _matmul_for(epilogue, number)) is not None:
                    views = views_of(operand)
                    matmul = matmul if FUSED_MATMUL.is_on(matmul) else _as_loops(matmul)
                    _fuse_epilogue(matmul, epilogue, number)
                    for dead in (*views, matmul):
                        dead.erase()
                    break


def _can_fuse(op: ir.Operation) -> bool:
    if not op.name.startswith("linalg.") or len(op.results) != 1 or not len(op.regions):
        return False
    if not all(isinstance(value.type, ir.RankedTensorType) for value in op.operands):
        return False
    if not is_contraction(op) or is_sparse_op(op) or rewrite.find(op, "linalg.index"):
        return False
    is_on_host = all(outer.name in _SEQUENTIAL for outer in rewrite.ancestors(op))
    parallel = rewrite.indexing_maps(op)[-1]
    return is_on_host and parallel.is_projected_permutation and len(parallel.results) > 0


def _is_cheap_init(value: ir.Value) -> bool:
    op = rewrite.defining_op(value)
    if op is None:
        return False
    return op.name in ("linalg.fill", "arith.constant") or is_rearranged(value) or _has_one_user(op)


def _has_one_user(op: ir.Operation) -> bool:
    """Whether it is elementwise, and its one user may as well do its work."""
    if op.name != "linalg.generic" or len(op.results) != 1 or not is_elementwise(op):
        return False
    users = rewrite.users(op.result)
    is_plain = not rewrite.find(op, "scf.for", "cf.assert")
    return is_plain and len(users) == 1 and users[0].block == op.block


def _matmul_for(epilogue: ir.Operation, number: int) -> ir.Operation | None:
    operand = epilogue.operands[number]
    op = rewrite.defining_op(under_views(operand))
    if op is None or op.block != epilogue.block or len(op.results) != 1:
        return None
    if any(len(rewrite.users(each.result)) > 1 for each in (op, *views_of(operand))):
        return None
    if not (FUSED_MATMUL.is_on(op) or _can_fuse(op)) or rereads(epilogue, number):
        return None
    results = rewrite.indexing_maps(epilogue)[number].results
    is_plain = all(isinstance(e, ir.AffineDimExpr | ir.AffineConstantExpr) for e in results)
    is_output = number >= len(epilogue.operands) - len(epilogue.results)
    return op if is_plain and not (is_output and views_of(operand)) else None


def _as_loops(op: ir.Operation) -> ir.Operation:
    """Replace a contraction by the generic that sums in loops."""
    maps, init = rewrite.indexing_maps(op), op.operands[-1]
    parallel = [result.position for result in maps[-1].results]
    inlines_init = _is_cheap_init(under_views(init))
    source = rewrite.defining_op(under_views(init))
    with rewrite.before(op):
        lengths = {n: _trip_count(op, n) for n in range(maps[0].n_dims) if n not in parallel}
        zero, one = rewrite.constant(0), rewrite.constant(1)
        ends = [(n, rewrite.index_value(length)) for n, length in lengths.items() if length != 1]
        identity = ir.AffineMap.get_identity(len(parallel))
        new = rewrite.create_generic(
            [], [rewrite.empty_like(init) if inlines_init else init], [identity]
        )
    FUSED_MATMUL.put(new, op.name.removeprefix("linalg."))

    def nest(depth: int, accumulator: ir.Value) -> ir.Value:
        if depth == len(ends):
            return inline_body(op, [point[n] for n in sorted(point)], read_at_source, accumulator)

        def iteration(position: ir.Value, carried: list[ir.Value]) -> list[ir.Value]:
            point[ends[depth][0]] = position
            return [nest(depth + 1, carried[0])]

        return rewrite.loop((zero, ends[depth][1], one), [accumulator], iteration)[0]

    with ir.InsertionPoint(body := rewrite.add_body(new)), op.location:
        here, accumulator = [*map(rewrite.loop_index, range(len(parallel)))], body.arguments[0]
        point = dict.fromkeys(lengths, zero) | dict(zip(parallel, here, strict=True))
        if source is not None and source.name == "arith.constant":
            accumulator = rewrite.load(init, here)
        elif inlines_init and source is not None:
            accumulator = element_of(source, through_views(init, here), read_at_source)
        rewrite.create("linalg.yield", [nest(0, accumulator)])
    rewrite.replace_op(op, [new.result])
    return new


def _fuse_epilogue(matmul: ir.Operation, epilogue: ir.Operation, number: int) -> None:
    """Compute the operand `number` of `epilogue` inside it."""
    maps, operands = rewrite.indexing_maps(epilogue), list(epilogue.operands)
    first, body = len(operands) - len(epilogue.results), epilogue.regions[0].blocks[0]
    with ir.InsertionPoint.at_block_begin(body), matmul.location:
        point = [*map(rewrite.loop_index, range(maps[0].n_dims))]
        at = through_views(operands[number], apply_map(maps[number], point))
        body.arguments[number].replace_all_uses_with(element_of(matmul, at, rewrite.load))
    with ir.InsertionPoint(epilogue), matmul.location:
        if number < first:
            del operands[number], maps[number]
            body.erase_argument(number)
            first -= 1
        else:
            operands[number] = rewrite.empty_like(matmul.operands[-1], matmul.result.type)
        new = rewrite.create_generic(operands[:first], operands[first:], maps)
    FUSED_MATMUL.put(new, FUSED_MATMUL.get(matmul) or "")
    body.append_to(new.regions[0])
    rewrite.replace_op(epilogue, list(new.results))


def _trip_count(op: ir.Operation, loop: int) -> rewrite.Index:
    places = [
        (operand.type.is_dynamic_dim(axis), number, axis)
        for number, (operand, map) in enumerate(
            zip(op.operands, rewrite.indexing_maps(op), strict=True)
        )
        for axis, result in enumerate(map.results)
        if isinstance(result, ir.AffineDimExpr) and result.position == loop
    ]
    _, number, axis = min(places)
    return rewrite.size_of(op.operands[number], axis)
