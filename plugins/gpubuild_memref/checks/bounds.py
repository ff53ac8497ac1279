"""Bounds checks: the conditions that keep an access inside its memref or tensor."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.analysis import is_whole, range_of, root_of
from gpubuild.api.rewrite import Flag
from gpubuild_memref.checks.facts import Facts
from gpubuild_memref.checks.shapes import slice_of
from gpubuild_memref.ir import accesses, buffers, indices, loops
from gpubuild_memref.ir.accesses import Lanes
from gpubuild_memref.ir.indices import Index

_REINTERPRET = "memref.reinterpret_cast"


def require_inside(op: ir.Operation, shaped: ir.Value, condition: Flag, facts: Facts) -> None:
    if condition is True:
        return
    type = shaped.type
    if rewrite.is_memref(type) and rewrite.space_of(type) == "workgroup" and type.rank == 1:
        # Dynamic shared memory gives its size as 0.
        condition = facts.any_of([condition, facts.compare("eq", facts.sizes(shaped)[0], 0)])
    facts.require(condition, f"{op.name} is out of bounds of {type}")


def fits(facts: Facts, start: Index, count: Index, size: Index, step: Index = 1) -> Flag:
    """Whether so many elements, of which there is at least one, lie along an axis."""
    if isinstance(count, int) and count == 1:
        return facts.compare("ult", start, size)
    starts, counts, steps = map(range_of, (start, count, step))
    rises = min(starts[0], counts[0], steps[0]) >= 0
    if rises and starts[1] + (counts[1] - 1) * steps[1] < range_of(size)[0]:
        return True
    if isinstance(step, int) and step == 1:
        remaining = facts.compute("subi", size, start)
        return facts.all_of(
            [facts.compare("ule", start, size), facts.compare("ule", count, remaining)]
        )
    last = facts.total([start, facts.product([facts.compute("subi", count, 1), step])])
    ends = [facts.compare("ult", index, size) for index in (start, last)]
    return facts.all_of([facts.compare("sle", 0, count), *ends])


def _inside(position: Sequence[Index], sizes: Sequence[Index], facts: Facts) -> Flag:
    pairs = zip(position, sizes, strict=True)
    return facts.all_of(facts.compare("ult", index, size) for index, size in pairs)


def _fits_flat(memref: ir.Value, position: Sequence[Index], count: Index, facts: Facts) -> Flag:
    """Like `fits`, for an access that may cross from one row to the next."""
    sizes = facts.sizes(memref)
    if buffers.has_layout(memref.type):
        return _inside(position, sizes, facts)
    start = indices.total(map(indices.multiply, position, indices.row_major(sizes)))
    return fits(facts, start, count, facts.product(sizes))


def _element(op: ir.Operation, facts: Facts) -> None:
    whole = op.operands[at := accesses.ELEMENTS[op.name]]
    position, view = accesses.start_of(op, at), rewrite.defining_op(whole, _REINTERPRET)
    inside = [_inside(position, facts.sizes(whole), facts)]
    inside += [] if view is None else [is_in_buffer(view, position, facts)]
    require_inside(op, whole, facts.all_of(inside), facts)


def _vector(op: ir.Operation, facts: Facts) -> None:
    lanes = Lanes.of(op)
    memref, shape = lanes.memref, lanes.vector.type.shape
    if lanes.is_scalar and lanes.mask is not None:
        rewrite.loop((0, indices.product(shape), 1), [], lambda n, _: _lane(op, lanes, n, facts))
        return
    conditions = []
    for axis, (start, size) in enumerate(zip(lanes.start, facts.sizes(memref), strict=True)):
        along = lanes.axes.index(axis) if axis in lanes.axes and lanes.is_scalar else None
        if along is not None and lanes.clipped[along]:
            conditions.append(facts.compare("sle", 0, start))
        else:
            conditions.append(fits(facts, start, 1 if along is None else shape[along], size))
    require_inside(op, memref, facts.all_of(conditions), facts)


def _lane(op: ir.Operation, lanes: Lanes, number: ir.Value, facts: Facts) -> list[ir.Value]:
    lane = loops.delinearize(number, lanes.vector.type.shape)
    position, memref = lanes.position(lane), lanes.memref
    with rewrite.when(lanes.is_active(lane, position)), facts.scope():
        if lanes.offsets is None:
            require_inside(op, memref, _inside(position, facts.sizes(memref), facts), facts)
        else:
            require_inside(op, memref, _fits_flat(memref, position, 1, facts), facts)
    return []


def _compressed(op: ir.Operation, facts: Facts) -> None:
    memref, mask, word = op.operands[0], op.operands[-2], ir.IntegerType.get_signless(32)
    ones = rewrite.create("arith.extui", [mask], [ir.VectorType.get(mask.type.shape, word)]).result
    ones = accesses.reshaped(ones, ir.VectorType.get([indices.product(mask.type.shape)], word))
    total = rewrite.create("vector.reduction", [ones], [word], kind="#vector.kind<add>").result
    count = rewrite.create("arith.index_cast", [total], [ir.IndexType.get()]).result
    inside = _fits_flat(memref, accesses.start_of(op, 0), count, facts)
    require_inside(op, memref, unless_empty(facts, inside, [count]), facts)


def _matrix(op: ir.Operation, facts: Facts) -> None:
    at = int(not len(op.results))
    matrix = op.operands[0] if at else op.result
    rows, columns = map(int, re.findall(r"(\d+)x", str(matrix.type)))
    if "transpose" in op.attributes:
        rows, columns = columns, rows
    memref, count = op.operands[at], (rows - 1) * op.attributes["leadDimension"].value + columns
    count = 1 if isinstance(memref.type.element_type, ir.VectorType) else count
    require_inside(op, memref, _fits_flat(memref, accesses.start_of(op, at), count, facts), facts)


def _component(op: ir.Operation, facts: Facts) -> None:
    at = int(op.name == "vector.insert")
    vector, *dynamic = list(op.operands)[at:]
    if dynamic and not vector.type.scalable:
        position = facts.mixed(op.attributes["static_position"], dynamic)
        inside = _inside(position, vector.type.shape[: len(position)], facts)
        require_inside(op, vector, inside, facts)


def is_in_buffer(view: ir.Operation, position: Sequence[Index], facts: Facts) -> Flag:
    """Whether an element of a `memref.reinterpret_cast` is in its buffer, if that can be told."""
    whole = root_of(view.operands[0])
    type = whole.type
    if not (is_whole(whole) or whole in facts.given) or not type.has_rank or not type.rank:
        return True
    if buffers.has_layout(type) or type.element_type != view.result.type.element_type:
        return True
    (start,), _, steps = slice_of(view, facts)
    place = facts.total([start, *map(facts.product, zip(position, steps, strict=True))])
    return facts.compare("ult", place, facts.product(facts.sizes(whole)))


def unless_empty(facts: Facts, condition: Flag, sizes: Sequence[Index]) -> Flag:
    if condition is True:
        return True
    return facts.any_of([condition, *(facts.compare("eq", size, 0) for size in sizes)])


RULES: dict[str, Callable[[ir.Operation, Facts], None]] = {
    **dict.fromkeys(accesses.ELEMENTS, _element),
    **dict.fromkeys(accesses.VECTORS, _vector),
    **dict.fromkeys(("vector.expandload", "vector.compressstore"), _compressed),
    **dict.fromkeys(("gpu.subgroup_mma_load_matrix", "gpu.subgroup_mma_store_matrix"), _matrix),
    **dict.fromkeys(("vector.extract", "vector.insert"), _component),
}


def subscripts_of(op: ir.Operation) -> list[ir.Value]:
    """For an op in `RULES`: what it accesses, and all that decides where."""
    name, operands = op.name, list(op.operands)
    if name in ("vector.extract", "vector.insert"):
        return operands[1 + (name == "vector.insert") :]
    if name in accesses.ELEMENTS:
        view = rewrite.defining_op(operands[accesses.ELEMENTS[name]], _REINTERPRET)
        return [*operands[accesses.ELEMENTS[name] :], *(() if view is None else view.operands)]
    if name not in accesses.VECTORS:
        return operands[1:] if name == "gpu.subgroup_mma_store_matrix" else operands
    at = accesses.VECTORS[name]
    if name.startswith("affine."):
        return operands[at:]
    lanes = Lanes.of(op)
    others = (value for value in (lanes.offsets, lanes.mask) if value is not None)
    return [*operands[at : at + 1 + len(lanes.start)], *others]
