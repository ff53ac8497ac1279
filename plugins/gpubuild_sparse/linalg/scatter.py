"""Reductions into a dense result as an atomic scatter, with a thread for each stored value.

MLIR's sparsifier steps through repeated or merged coordinates one after another, drops entries that
repeat, and leaves the zeros that are not stored out of a maximum. None of that happens here.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import body_arguments, body_ops, is_sparse
from gpubuild_sparse.analysis.semirings import zeros_in
from gpubuild_sparse.analysis.structure import (
    SUMS,
    accumulation_of,
    is_arithmetic,
    loops_of,
    trip_counts,
)
from gpubuild_sparse.builders.buffers import tensor_of, writable
from gpubuild_sparse.builders.launches import for_each
from gpubuild_sparse.builders.scalars import Array, Scalar, Scalars, bits, emit, loop, scalar, when
from gpubuild_sparse.builders.tensors import delinearize, empty, zeroed
from gpubuild_sparse.formats.storage import Storage
from gpubuild_sparse.formats.tensor import SparseTensor, stores_only_entries
from gpubuild_sparse.ops.convert import can_densify, has_atomics

# The `kind` of the `memref.atomic_rmw` that does the same.
_EXTREMES = {
    "arith.maximumf": 4,
    "arith.maxnumf": 5,
    "arith.maxsi": 6,
    "arith.maxui": 7,
    "arith.minimumf": 8,
    "arith.minnumf": 9,
    "arith.minsi": 10,
    "arith.minui": 11,
}
_LINEAR = (*SUMS, *(f"arith.{name}" for name in ("mulf", "muli", "divf", "negf", "extf", "extsi")))


def iterated_operand(op: ir.Operation, *, only_if_better: bool) -> int | None:
    """The operand whose stored values `op` can iterate; or should, as the sparsifier does worse."""
    loops = loops_of(op)
    if loops is None or len(op.results) != 1 or not _has_plain_body_and_results(op):
        return None
    if (found := accumulation_of(op)) is None or not has_atomics(op.result.type):
        return None
    (combiner, term), types = found, [value.type for value in op.operands]
    sparse = [n for n, type in enumerate(types) if is_sparse(type)]
    iterated, *others = sorted(sparse, key=lambda n: -types[n].rank)
    if not stores_only_entries(types[iterated]):
        return None
    if not all(types[n].rank == 1 and can_densify(types[n]) for n in others):
        return None
    levels, stored = Storage.of(types[iterated]).levels, body_arguments(op)[iterated]
    is_unique = not Storage.of(types[iterated]).has_repeats
    if term not in zeros_in(op, [stored]):
        return None
    if combiner.name in _EXTREMES:
        is_within = all(set(own) <= {*loops[iterated], *loops[-1]} for own in loops)
        return iterated if is_within and is_unique else None
    if combiner.name not in SUMS or not (is_unique or _is_linear(op, stored)):
        return None
    is_merged = bool(others) and levels[0].format != "dense"
    is_better = is_merged or not all(v.unique and v.ordered and not v.modulus for v in levels)
    return iterated if is_better or not only_if_better else None


def scatter(name: str, op: ir.Operation, iterated: int) -> None:
    """Replace `op`, in which only `iterated` is still sparse."""
    loops, operands, found = loops_of(op) or [], list(op.operands), accumulation_of(op)
    assert found is not None
    combiner = found[0].name
    tensor = SparseTensor.of(operands[iterated])
    lengths = trip_counts(op)
    parallel = {each: lengths[each] for each in loops[-1] if each not in loops[iterated]}
    reduced = {each: n for each, n in lengths.items() if each not in (*loops[iterated], *loops[-1])}
    out, values, width = writable(operands[-1]), tensor.values, _volume(parallel.values())
    shape = {each: lengths[each] for each in loops[-1]}
    counts = writable(zeroed(empty([*shape.values()], bits(32)))) if combiner in _EXTREMES else None

    with for_each(name, values.size() * width) as item:
        at = item // width
        indices = dict(zip(loops[iterated], tensor.indices_of(at), strict=True))
        indices |= _loop_indices(item % width, parallel)
        place, value = [indices[each] for each in loops[-1]], values.load(at)
        if counts is None:

            def step(k: Scalar, accumulator: Scalar) -> Scalars:
                term = _term(op, value, indices | _loop_indices(k, reduced))
                return [emit(combiner, [accumulator, term], accumulator.type)]

            (accumulator,) = loop((0, _volume(reduced.values()), 1), step, [scalar(0, out.element)])
            out.add_atomically(accumulator, *place)
        else:
            out.update_atomically(_EXTREMES[combiner], _term(op, value, indices), *place)
            counts.add_atomically(scalar(1, bits(32)), *place)
    if counts is not None:
        whole = _volume(lengths[each] for each in loops[iterated] if each not in shape)
        with for_each(f"{name}_zeros", _volume(shape.values())) as item:
            indices = _loop_indices(item, shape)
            place = [indices[each] for each in shape]
            with when(counts.load(*place).to(whole.type) < whole):
                pair = [out.load(*place), scalar(0, out.element)]
                out.store(emit(combiner, pair, out.element), *place)
    rewrite.replace_op(op, [tensor_of(out)])


def _term(op: ir.Operation, stored: Scalar, indices: Mapping[int, Scalar]) -> Scalar:
    """Move the body of `op` here, and give the term that it accumulates."""
    found, loops, block = accumulation_of(op), loops_of(op) or [], op.regions[0].blocks[0]
    assert found is not None
    combiner, term = found
    side = list(combiner.operands).index(term)
    for value, own, old in list(zip(op.operands, loops, block.arguments, strict=True))[:-1]:
        if is_sparse(value.type):
            value = stored.value
        else:
            value = Array(value).load(*(indices[each] for each in own)).value
        old.replace_all_uses_with(value)
    for inner in body_ops(op)[:-1]:
        if inner.name == "linalg.index":
            rewrite.replace_op(inner, [indices[inner.attributes["dim"].value].value])
        elif inner != combiner:
            rewrite.move_here([inner])
    return Scalar(combiner.operands[side])


def _has_plain_body_and_results(op: ir.Operation) -> bool:
    return all(map(is_arithmetic, body_ops(op))) and not any(map(is_sparse, op.results.types))


def _is_linear(op: ir.Operation, stored: ir.Value) -> bool:
    """Only then may entries that repeat be taken one at a time, and not as their sum."""
    reached = {stored}
    for inner in body_ops(op)[:-1]:
        uses = [operand in reached for operand in inner.operands]
        if any(uses):
            is_power = inner.name not in SUMS and sum(uses) > 1
            if inner.name not in _LINEAR or is_power:
                return False
            reached.update(inner.results)
    return True


def _volume(lengths: Iterable[Scalar]) -> Scalar:
    return scalar(math.prod(lengths, start=scalar(1)))


def _loop_indices(flat: Scalar, lengths: Mapping[int, Scalar]) -> dict[int, Scalar]:
    return dict(zip(lengths, delinearize(flat, [*lengths.values()]), strict=True))
