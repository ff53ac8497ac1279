"""Checks that stop an access which is out of bounds. They are assertions, on host and device."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from mlir import ir

from gpubuild.api import Source, rewrite
from gpubuild_memref import accesses, buffers, indices, loops, maps
from gpubuild_memref.accesses import Lanes
from gpubuild_memref.indices import Index


def add_checks(source: Source) -> None:
    for symbol in rewrite.symbols_in(source.module.operation).values():
        if symbol.name == "gpu.module" and (taken := rewrite.find(symbol, "func.constant")):
            message = "bounds are not checked in a kernel that takes a function's address"
            source.warn(message, at=taken[0])
            continue
        for op in rewrite.find(symbol):
            name = "linalg" if op.name.startswith("linalg.") else op.name
            if name in _CHECKS and any(isinstance(v.type, ir.MemRefType) for v in op.operands):
                anchor = op.parent if op.parent.name == "vector.mask" else op
                with ir.InsertionPoint(anchor), op.location:
                    _CHECKS[name](op)


def _require(op: ir.Operation, memref: ir.Value, condition: Index) -> None:
    type = memref.type
    if rewrite.space_of(type) == "workgroup" and type.rank == 1:
        # Dynamic shared memory gives its size as 0.
        condition = rewrite.any_of(
            [condition, rewrite.compare_indices("eq", rewrite.size_of(memref, 0), 0)]
        )
    rewrite.require(condition, f"{op.name} is out of bounds of {type}")


def _inside(position: Sequence[Index], memref: ir.Value) -> Index:
    pairs = zip(position, indices.sizes_of(memref), strict=True)
    return rewrite.all_of(rewrite.compare_indices("ult", index, size) for index, size in pairs)


def _fits(start: Index, count: Index, size: Index, step: Index = 1) -> Index:
    last = indices.add(start, indices.multiply(indices.subtract(count, 1), step))
    ends = [rewrite.compare_indices("ult", index, size) for index in (start, last)]
    return rewrite.all_of([rewrite.compare_indices("sle", 0, count), *ends])


def _fits_flat(memref: ir.Value, position: Sequence[Index], count: Index) -> Index:
    """For an op that runs on from one row to the next."""
    sizes = indices.sizes_of(memref)
    if buffers.has_layout(memref.type):
        return _inside(position, memref)
    start = indices.total(map(indices.multiply, position, indices.row_major(sizes)))
    return _fits(start, count, indices.product(sizes))


def _element(op: ir.Operation) -> None:
    memref = op.operands[at := accesses.ELEMENTS[op.name]]
    _require(op, memref, _inside(accesses.start_of(op, at), memref))


def _vector(op: ir.Operation) -> None:
    lanes = Lanes.of(op)
    memref, shape = lanes.memref, lanes.vector.type.shape
    if lanes.is_scalar and lanes.mask is not None:
        rewrite.loop((0, indices.product(shape), 1), [], lambda lane, _: _lane(op, lanes, lane))
        return
    conditions = []
    for axis, (start, size) in enumerate(zip(lanes.start, indices.sizes_of(memref), strict=True)):
        along = lanes.axes.index(axis) if axis in lanes.axes and lanes.is_scalar else None
        if along is not None and lanes.clipped[along]:
            conditions.append(rewrite.compare_indices("sle", 0, start))
        else:
            conditions.append(_fits(start, 1 if along is None else shape[along], size))
    _require(op, memref, rewrite.all_of(conditions))


def _lane(op: ir.Operation, lanes: Lanes, number: ir.Value) -> list[ir.Value]:
    lane = loops.delinearize(number, lanes.vector.type.shape)
    position = lanes.position(lane)

    def check() -> list[ir.Value]:
        if lanes.offsets is None:
            _require(op, lanes.memref, _inside(position, lanes.memref))
        else:
            _require(op, lanes.memref, _fits_flat(lanes.memref, position, 1))
        return []

    return rewrite.branch(lanes.is_active(lane, position), [], check, list)


def _compressed(op: ir.Operation) -> None:
    memref, mask, word = op.operands[0], op.operands[-2], ir.IntegerType.get_signless(32)
    ones = rewrite.create("arith.extui", [mask], [ir.VectorType.get(mask.type.shape, word)]).result
    ones = accesses.reshaped(ones, ir.VectorType.get([indices.product(mask.type.shape)], word))
    total = rewrite.create("vector.reduction", [ones], [word], kind="#vector.kind<add>").result
    count = rewrite.create("arith.index_cast", [total], [ir.IndexType.get()]).result
    fits = _fits_flat(memref, accesses.start_of(op, 0), count)
    _require(op, memref, rewrite.any_of([rewrite.compare_indices("eq", count, 0), fits]))


def _matrix(op: ir.Operation) -> None:
    at = int(not len(op.results))
    matrix = op.operands[0] if at else op.result
    rows, columns = map(int, re.findall(r"(\d+)x", str(matrix.type)))
    if "transpose" in op.attributes:
        rows, columns = columns, rows
    memref, count = op.operands[at], (rows - 1) * op.attributes["leadDimension"].value + columns
    count = 1 if isinstance(memref.type.element_type, ir.VectorType) else count
    _require(op, memref, _fits_flat(memref, accesses.start_of(op, at), count))


def _subview(op: ir.Operation) -> None:
    (memref,), *groups = rewrite.operand_groups(op)
    keys = ("static_offsets", "static_sizes", "static_strides")
    starts, counts, steps = map(indices.mixed, (op.attributes[key] for key in keys), groups)
    fits = rewrite.all_of(map(_fits, starts, counts, indices.sizes_of(memref), steps))
    _require(
        op, memref, rewrite.any_of([fits, *(rewrite.compare_indices("eq", n, 0) for n in counts)])
    )


def _view(op: ir.Operation) -> None:
    memref, start, *dynamic = op.operands
    size = rewrite.byte_size(op.result.type.element_type) or 1
    count = indices.product([size, *indices.mixed(op.result.type.shape, dynamic)])
    fits = _fits(indices.folded(start), count, rewrite.size_of(memref, 0))
    _require(op, memref, rewrite.any_of([fits, rewrite.compare_indices("eq", count, 0)]))


def _expanded(op: ir.Operation) -> None:
    memref, *dynamic = op.operands
    sizes = indices.mixed(op.attributes["static_output_shape"], dynamic)
    groups = ([sizes[axis.value] for axis in group] for group in op.attributes["reassociation"])
    _require_equal(op, list(map(indices.product, groups)), indices.sizes_of(memref))


def _cast(op: ir.Operation) -> None:
    if isinstance(op.result.type, ir.MemRefType):
        shape = indices.static(op.result.type.shape)
        axes = [axis for axis, size in enumerate(shape) if size is not None]
        _require_equal(
            op, [shape[a] for a in axes], [rewrite.size_of(op.operands[0], a) for a in axes]
        )


def _copy(op: ir.Operation) -> None:
    # On the host, the runtime checks in every profile.
    if buffers.is_on_device(op) and all(isinstance(v.type, ir.MemRefType) for v in op.operands):
        _require_equal(op, *map(indices.sizes_of, op.operands))


def _require_equal(op: ir.Operation, left: Sequence[Index], right: Sequence[Index]) -> None:
    equal = rewrite.all_of(
        rewrite.compare_indices("eq", a, b) for a, b in zip(left, right, strict=True)
    )
    rewrite.require(equal, f"{op.name} is out of bounds: its sizes do not agree")


def _linalg(op: ir.Operation) -> None:
    if not (found := rewrite.indexing_maps(op)):
        return
    pairs = list(zip(op.operands, found, strict=True))
    axes = [
        (result, size)
        for value, map in pairs
        if isinstance(value.type, ir.MemRefType)
        for result, size in zip(map.results, indices.sizes_of(value), strict=True)
    ]
    turns: dict[int, Index] = {}
    for result, size in axes:
        if isinstance(result, ir.AffineDimExpr):
            turns.setdefault(result.position, size)
    if len(turns) == pairs[0][1].n_dims and not pairs[0][1].n_symbols:
        sizes = [turns[loop] for loop in range(len(turns))]
        fits = rewrite.all_of(_covered(axes, sizes))
        rewrite.require(fits, f"{op.name} is out of bounds: its operands' sizes do not agree")


def _covered(axes: list[tuple[ir.AffineExpr, Index]], turns: list[Index]) -> Iterator[Index]:
    is_idle = rewrite.any_of(rewrite.compare_indices("eq", count, 0) for count in turns)
    for result, size in axes:
        if isinstance(result, ir.AffineDimExpr):
            yield rewrite.compare_indices("eq", turns[result.position], size)
        elif maps.is_linear(result):
            ends = (
                rewrite.compare_indices("ult", end, size) for end in maps.span(result, turns, ())
            )
            yield rewrite.any_of([is_idle, rewrite.all_of(ends)])


_CHECKS: dict[str, Callable[[ir.Operation], None]] = {
    **dict.fromkeys(accesses.ELEMENTS, _element),
    **dict.fromkeys(accesses.VECTORS, _vector),
    **dict.fromkeys(("vector.expandload", "vector.compressstore"), _compressed),
    **dict.fromkeys(("gpu.subgroup_mma_load_matrix", "gpu.subgroup_mma_store_matrix"), _matrix),
    "memref.subview": _subview,
    "memref.view": _view,
    "memref.expand_shape": _expanded,
    "memref.cast": _cast,
    "memref.copy": _copy,
    "linalg": _linalg,
}
