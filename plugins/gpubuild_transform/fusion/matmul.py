"""Fusion around a matmul or a convolution on tensors, which stays a structured op.

Transposes, broadcasts and extensions of its operands become part of its indexing maps and its body.
Its initializer and its epilogue stay ops of their own, side by side and in the epilogue's loops:

    %first = linalg.generic outs(%accumulator)
    %sums = linalg.generic ins(%a, %b) outs(%first)
    %result = linalg.generic ins(%sums, %residual) outs(%empty)

Each has the tag `FUSED_MATMUL`. `derive-kernels` makes one kernel of them, with no accumulator.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel import FUSED_MATMUL
from gpubuild_transform.fusion.elements import (
    apply_map,
    element_of,
    is_extended,
    is_rearranged,
    read_at_source,
    through_views,
    under_views,
    views_of,
)
from gpubuild_transform.fusion.op_kinds import is_contraction, is_elementwise, is_pure, rereads
from gpubuild_transform.fusion.operand_maps import Digit, Read, Subscript, compose, trace, unview
from gpubuild_transform.types import is_sparse_op

_SEQUENTIAL = ("func.func", "scf.for", "scf.while", "scf.if", "builtin.module")


def fuse_prologues(function: ir.Operation) -> None:
    """Fuse transposes, broadcasts and extensions of operands.

    It comes before other fusion, which would bury an extension in the op that makes its input.
    """
    for op in filter(can_fuse, rewrite.find(function)):
        if any(is_rearranged(v) or is_extended(v) for v in map(under_views, op.operands[:-1])):
            output_map = rewrite.indexing_maps(op)[-1]
            loops = [[Digit(ir.AffineDimExpr.get(n))] for n in range(output_map.n_dims)]
            with rewrite.before(op):
                reads = _reads(op, loops, output_map)
                assert reads is not None, "loops that are not split always compose"
                rewrite.replace_op(op, [_emit_matmul(op, reads, op.operands[-1], output_map)])


def fuse_epilogues(function: ir.Operation) -> None:
    """Give each matmul its fill or bias, and an elementwise op that is its only user."""
    for op in [*filter(can_fuse, rewrite.find(function))]:
        inlines_init, user = _is_cheap_init(under_views(op.operands[-1])), _epilogue_of(op)
        if (user is None or not _fuse(op, *user, inlines_init)) and inlines_init:
            _fuse(op, _add_copy(op), 0, inlines_init)


def can_fuse(op: ir.Operation) -> bool:
    if not op.name.startswith("linalg.") or len(op.results) != 1 or not len(op.regions):
        return False
    if FUSED_MATMUL.is_on(op):
        return bool(rewrite.reduction_loops(op))
    if not all(isinstance(value.type, ir.RankedTensorType) for value in op.operands):
        return False
    if not is_contraction(op) or is_sparse_op(op) or rewrite.find(op, "linalg.index"):
        return False
    if not is_pure(op):  # MLIR takes any body with the right maps for a convolution
        return False
    is_on_host = all(outer.name in _SEQUENTIAL for outer in rewrite.ancestors(op))
    parallel = rewrite.indexing_maps(op)[-1]
    return is_on_host and parallel.is_projected_permutation and len(parallel.results) > 0


def _is_cheap_init(value: ir.Value) -> bool:
    if (op := rewrite.defining_op(value)) is None:
        return False
    return op.name in ("linalg.fill", "arith.constant") or is_rearranged(value) or _has_one_user(op)


def _has_one_user(op: ir.Operation) -> bool:
    """Whether it is elementwise, and its one user may as well do its work."""
    if op.name != "linalg.generic" or len(op.results) != 1 or not is_elementwise(op):
        return False
    users = rewrite.users(op.result)
    is_plain = not rewrite.find(op, "scf.for", "cf.assert")
    return is_plain and len(users) == 1 and users[0].block == op.block


def _epilogue_of(matmul: ir.Operation) -> tuple[ir.Operation, int] | None:
    """The elementwise op that alone reads its result, each element once, and by which operand."""
    value = matmul.result
    while len(uses := rewrite.uses_of(value)) == 1:
        user, number = uses[0]
        if len(user.results) == 1 and number == 0 and views_of(user.result)[:1] == [user]:
            value = user.result
            continue
        if user.name != "linalg.generic" or user.block != matmul.block or not is_elementwise(user):
            return None
        maps = rewrite.indexing_maps(user)
        if rewrite.find(user, "scf.for") or rereads(user, number) or not maps[0].n_dims:
            return None
        plain = ir.AffineDimExpr | ir.AffineConstantExpr
        is_plain = all(isinstance(e, plain) for e in maps[number].results)
        is_output = number >= len(user.operands) - len(user.results)
        return uses[0] if is_plain and not (is_output and value != matmul.result) else None
    return None


def _add_copy(matmul: ir.Operation) -> ir.Operation:
    """An epilogue for a matmul that has none."""
    with rewrite.after(matmul):
        copy = _emit_copy(matmul.result, rewrite.empty_like(matmul.operands[-1]))
    matmul.result.replace_all_uses_except(copy.result, copy)
    return copy


def _emit_copy(source: ir.Value, target: ir.Value) -> ir.Operation:
    """As a generic, it would be folded away."""
    segments = [1, 1]
    copy = rewrite.create(
        "linalg.copy", [source, target], [target.type], regions=1, operandSegmentSizes=segments
    )
    with ir.InsertionPoint(body := rewrite.add_body(copy)):
        rewrite.create("linalg.yield", [body.arguments[0]])
    return copy


def _fuse(matmul: ir.Operation, epilogue: ir.Operation, number: int, inlines_init: bool) -> bool:
    """False if the matmul's subscripts cannot be given in the epilogue's loops."""
    operand, maps = epilogue.operands[number], rewrite.indexing_maps(epilogue)
    views, own, rank = views_of(operand), rewrite.indexing_maps(matmul)[-1], maps[0].n_dims
    at = unview(operand, [[Digit(result)] for result in maps[number].results])
    loops = {result.position: digits for result, digits in zip(own.results, at, strict=True)}
    reduced = [n for n in range(own.n_dims) if n not in loops]
    loops |= {n: [Digit(ir.AffineDimExpr.get(rank + k))] for k, n in enumerate(reduced)}
    output_map = ir.AffineMap.get(rank + len(reduced), 0, [*map(ir.AffineDimExpr.get, range(rank))])
    with ir.InsertionPoint(epilogue), matmul.location:
        if (reads := _reads(matmul, [loops[n] for n in sorted(loops)], output_map)) is None:
            return False
        first = _emit_initializer(matmul, epilogue, number, inlines_init)
        sums = _emit_matmul(matmul, reads, first, output_map)
        epilogue = _read_accumulator(epilogue, number, sums, matmul.operands[-1])
    for op in (first.owner.operation, epilogue):
        FUSED_MATMUL.put(op, name_of(matmul))
    for dead in (*views, matmul):
        dead.erase()
    return True


def _reads(
    matmul: ir.Operation, loops: Sequence[Subscript], output_map: ir.AffineMap
) -> list[Read] | None:
    """Its inputs, for new loops in which its own are `loops`, from as far back as can be."""
    direct = []
    for number, operand in enumerate(matmul.operands[:-1]):
        if (subscripts := compose(matmul, number, loops)) is None:
            return None
        direct.append(Read(operand, subscripts))
    elements = zip(direct, rewrite.body_arguments(matmul), strict=False)
    traced = [trace(read) if rewrite.users(element) else read for read, element in elements]
    # Linalg takes each loop's size from an operand, and a broadcast may have been the only one.
    used = [*output_map.results, *(e for read in traced for e in read.expressions)]
    is_sized = all(ir.AffineDimExpr.get(n) in used for n in range(output_map.n_dims))
    return traced if is_sized else direct


def _emit_matmul(
    old: ir.Operation, reads: Sequence[Read], output: ir.Value, output_map: ir.AffineMap
) -> ir.Value:
    count = output_map.n_dims
    maps = [*(ir.AffineMap.get(count, 0, read.expressions) for read in reads), output_map]
    reduced = set(range(count)) - {result.position for result in output_map.results}
    new = rewrite.create_generic([read.operand() for read in reads], [output], maps, reduced)
    FUSED_MATMUL.put(new, name_of(old))
    with ir.InsertionPoint(body := rewrite.add_body(new)):
        *elements, accumulator = body.arguments
        values = [read.extend(element) for read, element in zip(reads, elements, strict=True)]
        mapping = dict(zip(rewrite.body_arguments(old), [*values, accumulator], strict=True))
        rewrite.copy_here(rewrite.body_ops(old), mapping)
    return new.result


def _emit_initializer(
    matmul: ir.Operation, epilogue: ir.Operation, number: int, inlines_init: bool
) -> ir.Value:
    """A new accumulator in the epilogue's loops, which holds the matmul's initial values."""
    init, operand = matmul.operands[-1], epilogue.operands[number]
    maps, output = rewrite.indexing_maps(epilogue), epilogue.operands[-1]
    axes = [result.position for result in maps[-1].results]
    order = [axes.index(loop) for loop in range(len(axes))]
    sizes = [rewrite.size_of(init if output == matmul.result else output, n) for n in order]
    type = ir.RankedTensorType.get(rewrite.static_entries(sizes), init.type.element_type)
    new = rewrite.allocate("bufferization.alloc_tensor", type, rewrite.dynamic_entries(sizes))

    def element(point: list[ir.Value]) -> ir.Value:
        at = through_views(operand, apply_map(maps[number], point))
        source = rewrite.defining_op(under_views(init))
        if source is None or source.name == "arith.constant" or not inlines_init:
            return rewrite.load(init, at)
        return element_of(source, through_views(init, at), read_at_source)

    return rewrite.generate(new, element)


def _read_accumulator(
    epilogue: ir.Operation, number: int, sums: ir.Value, init: ir.Value
) -> ir.Operation:
    """Replace the epilogue with one whose first input is `sums`, in the place of that operand."""
    maps, operands = rewrite.indexing_maps(epilogue), list(epilogue.operands)
    first = len(operands) - len(epilogue.results)
    inputs = [n for n in range(first) if n != number]
    # An empty tensor that is shared could get the buffer of one of the matmul's inputs.
    outputs = [
        rewrite.empty_like(init, value.type) if n == number else _unshared(value)
        for n, value in enumerate(operands[first:], first)
    ]
    new_maps = [
        ir.AffineMap.get_identity(sums.type.rank),
        *(maps[n] for n in inputs),
        *maps[first:],
    ]
    *ops, end = rewrite.body_ops(epilogue)
    only_copies = not ops and list(end.operands) == [rewrite.body_arguments(epilogue)[number]]
    with epilogue.location:
        if only_copies and new_maps[0] == new_maps[-1]:
            new = _emit_copy(sums, outputs[0])
        else:
            new = rewrite.create_generic([sums, *(operands[n] for n in inputs)], outputs, new_maps)
            with ir.InsertionPoint(body := rewrite.add_body(new)):
                total, *rest = body.arguments
                given = dict(zip([*inputs, *range(first, len(operands))], rest, strict=True))
                arguments = [total if n == number else given[n] for n in range(len(operands))]
                yielded = rewrite.inline_block(epilogue.regions[0].blocks[0], arguments)
                rewrite.create("linalg.yield", yielded)
    rewrite.replace_op(epilogue, list(new.results))
    return new


def _unshared(output: ir.Value) -> ir.Value:
    empty = rewrite.defining_op(output, "tensor.empty")
    return output if empty is None else rewrite.copy_here([empty], {})[0].result


def name_of(matmul: ir.Operation) -> str:
    return FUSED_MATMUL.get(matmul) or matmul.name.removeprefix("linalg.")
