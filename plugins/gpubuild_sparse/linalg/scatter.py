"""Dense results from a thread for each stored value, whatever the levels.

MLIR's sparsifier steps through repeated or merged coordinates one after another, drops entries that
repeat, and leaves the zeros that are not stored out of a maximum. None of that happens here.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_sparse.builders.launches import for_each
from gpubuild_sparse.builders.scalars import Array, Number, Numbers, bits, loop, make, number, when
from gpubuild_sparse.builders.tensors import (
    SUMS,
    accumulation_of,
    body_of,
    cast,
    empty,
    filled,
    is_arithmetic,
    loops_of,
)
from gpubuild_sparse.formats.matrices import can_visit, indices_of
from gpubuild_sparse.formats.parts import parts_of, size_of, tensor_of, writable
from gpubuild_sparse.formats.storage import Storage, is_sparse
from gpubuild_sparse.linalg.semirings import zeros_in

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


def can_densify(type: ir.Type) -> bool:
    return can_visit(type) and (_has_atomics(type) or not Storage.of(type).has_repeats)


def densified(name: str, value: ir.Value) -> ir.Value:
    type, storage, parts = value.type, Storage.of(value.type), parts_of(value)
    dense = writable(_zeros([*map(Number, parts[: type.rank])], type.element_type))
    with for_each(name, (values := Array(parts[-1])).size()) as at:
        write = dense.add_atomically if storage.has_repeats else dense.store
        write(values.load(at), *indices_of(storage, parts, at))
    return cast(tensor_of(dense), ir.RankedTensorType.get(type.shape, type.element_type))


def driver_of(op: ir.Operation, *, only_if_better: bool) -> int | None:
    """The operand whose stored values `op` can visit; or should, as the sparsifier does worse."""
    loops = loops_of(op)
    if loops is None or len(op.results) != 1 or not _has_plain_body_and_results(op):
        return None
    if (found := accumulation_of(op)) is None or not _has_atomics(op.result.type):
        return None
    (combining, term), types = found, [value.type for value in op.operands]
    sparse = [n for n, type in enumerate(types) if is_sparse(type)]
    driver, *others = sorted(sparse, key=lambda n: -types[n].rank)
    if not can_visit(types[driver]):
        return None
    if not all(types[n].rank == 1 and can_densify(types[n]) for n in others):
        return None
    levels, stored = Storage.of(types[driver]).levels, op.regions[0].blocks[0].arguments[driver]
    is_unique = not Storage.of(types[driver]).has_repeats
    if term not in zeros_in(op, [stored]):
        return None
    if combining.name in _EXTREMES:
        is_within = all(set(own) <= {*loops[driver], *loops[-1]} for own in loops)
        return driver if is_within and is_unique else None
    if combining.name not in SUMS or not (is_unique or _is_linear(op, stored)):
        return None
    is_merged = bool(others) and levels[0].format != "dense"
    is_better = is_merged or not all(v.unique and v.ordered and not v.modulus for v in levels)
    return driver if is_better or not only_if_better else None


def scatter(name: str, op: ir.Operation, driver: int) -> None:
    """Replace `op`, in which only `driver` is still sparse."""
    loops, operands, found = loops_of(op) or [], list(op.operands), accumulation_of(op)
    assert found is not None
    combining = found[0].name
    storage, parts = Storage.of(operands[driver].type), parts_of(operands[driver])
    lengths = {
        each: size_of(value, axis)
        for value, own in zip(operands, loops, strict=True)
        for axis, each in enumerate(own)
    }
    spread = {each: lengths[each] for each in loops[-1] if each not in loops[driver]}
    summed = {each: n for each, n in lengths.items() if each not in (*loops[driver], *loops[-1])}
    out, values, width = writable(operands[-1]), Array(parts[-1]), _volume(spread.values())
    shape = {each: lengths[each] for each in loops[-1]}
    counts = writable(_zeros([*shape.values()], bits(32))) if combining in _EXTREMES else None

    with for_each(name, values.size() * width) as item:
        at = item // width
        indices = dict(zip(loops[driver], indices_of(storage, parts, at), strict=True))
        indices |= _unravelled(item % width, spread)
        place, value = [indices[each] for each in loops[-1]], values.load(at)
        if counts is None:

            def step(k: Number, sum: Number) -> Numbers:
                term = _term(op, value, indices | _unravelled(k, summed))
                return [make(combining, [sum, term], sum.type)]

            (sum,) = loop((0, _volume(summed.values()), 1), step, [number(0, out.element)])
            out.add_atomically(sum, *place)
        else:
            out.update_atomically(_EXTREMES[combining], _term(op, value, indices), *place)
            counts.add_atomically(number(1, bits(32)), *place)
    if counts is not None:
        whole = _volume(lengths[each] for each in loops[driver] if each not in shape)
        with for_each(f"{name}_zeros", _volume(shape.values())) as item:
            indices = _unravelled(item, shape)
            place = [indices[each] for each in shape]
            with when(counts.load(*place).to(whole.type) < whole):
                pair = [out.load(*place), number(0, out.element)]
                out.store(make(combining, pair, out.element), *place)
    rewrite.replace_op(op, [tensor_of(out)])


def _term(op: ir.Operation, stored: Number, indices: Mapping[int, Number]) -> Number:
    """Move the body of `op` here, up to what it brings to the output."""
    found, loops, block = accumulation_of(op), loops_of(op) or [], op.regions[0].blocks[0]
    assert found is not None
    combining, term = found
    side = list(combining.operands).index(term)
    for value, own, old in list(zip(op.operands, loops, block.arguments, strict=True))[:-1]:
        if is_sparse(value.type):
            value = stored.value
        else:
            value = Array(value).load(*(indices[each] for each in own)).value
        old.replace_all_uses_with(value)
    for inner in body_of(op)[:-1]:
        if inner.name == "linalg.index":
            rewrite.replace_op(inner, [indices[inner.attributes["dim"].value].value])
        elif inner != combining:
            ir.InsertionPoint.current.insert(inner.detach_from_parent())
    return Number(combining.operands[side])


def _has_atomics(type: ir.Type) -> bool:
    return getattr(type.element_type, "width", 0) in (16, 32, 64)


def _has_plain_body_and_results(op: ir.Operation) -> bool:
    return all(map(is_arithmetic, body_of(op))) and not any(map(is_sparse, op.results.types))


def _is_linear(op: ir.Operation, stored: ir.Value) -> bool:
    """Only then may the entries at one place be taken one at a time."""
    reached = {stored}
    for inner in body_of(op)[:-1]:
        uses = [operand in reached for operand in inner.operands]
        if any(uses):
            is_power = inner.name not in SUMS and sum(uses) > 1
            if inner.name not in _LINEAR or is_power:
                return False
            reached.update(inner.results)
    return True


def _volume(lengths: Iterable[Number]) -> Number:
    return number(math.prod(lengths, start=number(1)))


def _unravelled(flat: Number, lengths: Mapping[int, Number]) -> dict[int, Number]:
    indices = {}
    for position, (each, length) in reversed(list(enumerate(lengths.items()))):
        indices[each], flat = (flat % length, flat // length) if position else (flat, flat)
    return indices


def _zeros(sizes: Numbers, element: ir.Type) -> ir.Value:
    return filled(empty(sizes, element), number(0, element))
