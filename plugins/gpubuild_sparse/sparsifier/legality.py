"""The ops that MLIR's sparsifier may be given. It crashes on others, or skips zeros that matter."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import body_arguments, body_ops, is_sparse, reduction_loops
from gpubuild_sparse.analysis import semirings
from gpubuild_sparse.analysis.semirings import BINARY, REDUCE, SELECT, SEMIRING, UNARY
from gpubuild_sparse.analysis.structure import (
    ALL_SUMS,
    accumulation_of,
    is_arithmetic,
    is_summed,
    loops_in,
    loops_of,
    reduction_of,
)
from gpubuild_sparse.builders.tensors import is_empty
from gpubuild_sparse.formats.storage import Storage
from gpubuild_sparse.formats.types import compressed_type

_WITH_ZEROS = ("arith.mul", "arith.andi", "arith.min", "arith.max")


def obstacle(op: ir.Operation) -> str | None:
    """Why a `linalg.generic` cannot become loops over its stored entries."""
    if len(op.results) != 1:
        return "it has several results"
    out, block = op.operands[-1], op.regions[0].blocks[0]
    if is_sparse(out.type) and not is_empty(out):
        return "it updates a sparse tensor in a way that may change its pattern"
    if not _has_plain_maps(op):
        return "of the way in which it indexes its tensors"
    combines = rewrite.users(block.arguments[-1]) or reduction_loops(op)
    if combines and not (is_summed(op) or reduction_of(op) or _is_full_reduction(op)):
        return "it combines entries by an operator for which their zeros matter"
    pairs = list(zip(op.operands, block.arguments, strict=True))[:-1]
    stored = [argument for value, argument in pairs if is_sparse(value.type)]
    if not all(map(rewrite.users, stored)):
        return "it does not read one of its sparse operands"
    if _may_lose_a_loop(op, stored):
        return "one of its terms is there for the whole of some loop"
    derived = semirings.derived_from(op, stored)
    for inner in body_ops(op)[:-1]:
        if not _is_known(inner, op, stored, derived):
            return f"of what its `{inner.name}` may give where there is no entry"
    return None


def legal_types(op: ir.Operation, *, is_aligned: bool) -> list[ir.Type]:
    """The operands' types, or others in the place of those that MLIR would go wrong on.

    With `is_aligned` the levels of all follow one order of the loops.
    """
    types, loops = [value.type for value in op.operands], loops_of(op)
    is_strict = loops is None or bool(_unions(op)) or _is_full_reduction(op)
    order: list[int] = []
    if is_aligned and loops is not None:
        outer = Storage.of(types[-1]).axes if is_sparse(types[-1]) else range(len(loops[-1]))
        order = [*(loops[-1][axis] for axis in outer), *sorted(reduction_loops(op))]
    for index, type in enumerate(types):
        if not is_sparse(type):
            continue
        storage = Storage.of(type, op)
        axes = storage.axes
        if loops is not None and order and set(loops[index]) <= set(order):
            axes = [loops[index].index(loop) for loop in order if loop in loops[index]]
        if axes != storage.axes or not _fits(storage, is_strict or index == len(types) - 1):
            types[index] = compressed_type(type, axes)
    return types


def _fits(storage: Storage, is_strict: bool) -> bool:
    """MLIR crashes on many uses of blocks and of COO, and merges levels as if they were sorted."""
    levels = storage.levels
    if any(v.modulus or not v.unique or not v.ordered or v.format == "singleton" for v in levels):
        return False
    formats = [level.format for level in levels]
    return not is_strict or set(formats[formats.count("dense") :]) == {"compressed"}


def _unions(op: ir.Operation) -> list[ir.Operation]:
    """The ops of the body that may give a value where one of its sparse inputs has no entry."""
    *arguments, old = body_arguments(op)
    pairs = zip(op.operands, arguments, strict=False)
    derived = semirings.derived_from(op, [each for value, each in pairs if is_sparse(value.type)])

    def is_union(inner: ir.Operation) -> bool:
        if inner.name in (UNARY, BINARY):
            has_identity = any(f"{side}_identity" in inner.attributes for side in ("left", "right"))
            return has_identity or any(len(region.blocks) for region in list(inner.regions)[1:])
        is_sum = inner.name in ALL_SUMS and old not in inner.operands
        return is_sum or semirings.is_strict_comparison(inner)

    return [inner for inner in body_ops(op) if derived & set(inner.operands) and is_union(inner)]


def _may_lose_a_loop(op: ir.Operation, stored: Sequence[ir.Value]) -> bool:
    """Where a term of a union has no entry, MLIR may take a dense loop's bounds from that term."""
    if not (unions := _unions(op)):
        return False
    count = rewrite.indexing_maps(op)[0].n_dims
    if any(is_sparse(value.type) and value.type.rank != count for value in list(op.operands)[:-1]):
        return True
    zeros = semirings.zeros_in(op, [*stored, body_arguments(op)[-1]])
    return not all(set(union.operands) <= zeros for union in unions)


def _has_plain_maps(op: ir.Operation) -> bool:
    """A window may slide over one sparse input, if all is of a known size."""
    maps, sliding = rewrite.indexing_maps(op), 0
    if not maps[-1].is_projected_permutation or not maps[-1].n_dims:
        return False
    for value, map_ in zip(op.operands, maps, strict=True):
        terms = [loops_in(result) for result in map_.results]
        if None in terms:
            return False
        loops = [loop for own in terms for loop in own or ()]
        if is_sparse(value.type) and (not all(terms) or len(set(loops)) < len(loops)):
            return False
        sliding += is_sparse(value.type) and not map_.is_projected_permutation
    if not sliding:
        return True
    types = [value.type for value in op.operands]
    is_static = all(type.has_static_shape for type in types)
    return is_static and sum(map(is_sparse, types[:-1])) == 1 and is_sparse(types[-1])


def _is_full_reduction(op: ir.Operation) -> bool:
    """The sparsifier includes the zeros that are not stored only in a reduction to a scalar."""
    found = accumulation_of(op)
    if found is None or len(op.operands) != 2 or op.result.type.rank:
        return False
    is_direct = found[1] == body_arguments(op)[0] and len(body_ops(op)) == 2
    return is_direct and found[0].name.startswith(_WITH_ZEROS)


def _is_known(
    inner: ir.Operation, op: ir.Operation, stored: Sequence[ir.Value], derived: set[ir.Value]
) -> bool:
    if len(inner.results) != 1 or not rewrite.users(inner.result):
        return False  # it would be dropped, with its effects
    if inner.name in SEMIRING:
        return _has_legal_position(inner, op, stored) and _has_plain_regions(inner, op, stored)
    if not is_arithmetic(inner):
        return False
    if inner.result not in derived or _is_full_reduction(op):
        return True
    known = (*semirings.KNOWN_TO_MLIR, *semirings.ZERO_IF_ANY_IS, *semirings.ZERO_IF_FIRST_IS)
    is_of_stored = all(operand in stored for operand in inner.operands)
    return inner.name in known or (semirings.is_strict_comparison(inner) and is_of_stored)


def _has_legal_position(inner: ir.Operation, op: ir.Operation, stored: Sequence[ir.Value]) -> bool:
    users, end = rewrite.users(inner.result), body_ops(op)[-1]
    if inner.name == REDUCE:
        return users == [end] and reduction_of(op) is not None
    is_inserted = users == [end] and is_sparse(op.result.type)
    if inner.name == SELECT:
        return is_inserted and inner.operands[0] in stored
    inputs = body_arguments(op)[:-1] if inner.name == BINARY else stored
    if len(set(inner.operands).intersection(inputs)) < len(inner.operands):
        return False
    is_last = len(users) == 1 and list(users[0].results) == list(end.operands)
    is_term = is_last and bool(is_summed(op) or reduction_of(op))
    if len(inner.regions[0].blocks):
        return is_inserted or is_term
    return is_inserted and inner in _unions(op)


def _has_plain_regions(inner: ir.Operation, op: ir.Operation, stored: Sequence[ir.Value]) -> bool:
    """Of the body around them, they may use only indices and the elements of dense inputs."""
    dense = set(body_arguments(op)[:-1]) - set(stored)
    for nested in rewrite.find(inner)[:-1]:
        if not is_arithmetic(nested):
            return False
        is_absent = inner.name == UNARY and nested.block.region == inner.regions[1]
        for value in nested.operands:
            if not rewrite.is_inside(value, op):
                continue
            is_index = rewrite.defining_op(value, "linalg.index") is not None
            if is_absent or not (rewrite.is_inside(value, inner) or is_index or value in dense):
                return False
    return True
