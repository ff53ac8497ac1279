"""Ops that only move elements, as loops that read each element of the result from its source."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import compute, load
from gpubuild_transform.signedness import recast, signless


def _pack(op: ir.Operation) -> ir.Value:
    (source,), (destination,), padding, dynamic_tiles = rewrite.operand_groups(op)
    tiles, order = _tiling(op, dynamic_tiles, source.type.rank)

    def element(at: list[ir.Value]) -> ir.Value:
        place = [at[order.index(axis)] for axis in range(len(order))]
        for within, (axis, tile) in zip(at[len(order) :], tiles.items(), strict=True):
            place[axis] = compute("addi", compute("muli", place[axis], tile), within)
        if not padding:
            return load(source, place)
        tests = [rewrite.compare("ult", place[axis], _size(source, axis)) for axis in tiles]
        inside, types = rewrite.all_of(tests), [padding[0].type]
        return rewrite.branch(inside, types, lambda: [load(source, place)], lambda: padding)[0]

    return generate(destination, element)


def _unpack(op: ir.Operation) -> ir.Value:
    source, destination, *dynamic_tiles = op.operands
    tiles, order = _tiling(op, dynamic_tiles, destination.type.rank)

    def element(at: list[ir.Value]) -> ir.Value:
        outer = [compute("divui", at[a], tiles[a]) if a in tiles else at[a] for a in order]
        inner = [compute("remui", at[axis], tile) for axis, tile in tiles.items()]
        return load(source, [*outer, *inner])

    return generate(destination, element)


def _tiling(
    op: ir.Operation, dynamic: Sequence[ir.Value], rank: int
) -> tuple[dict[int, ir.Value], list[int]]:
    """The tile of each tiled axis, and the order of the outer axes."""
    given, unknown = iter(dynamic), ir.ShapedType.get_dynamic_size()
    tiles = {
        axis: next(given) if size == unknown else rewrite.constant(size)
        for axis, size in zip(
            op.attributes["inner_dims_pos"], op.attributes["static_inner_tiles"], strict=True
        )
    }
    order = list(op.attributes["outer_dims_perm"]) if "outer_dims_perm" in op.attributes else []
    return tiles, order or list(range(rank))


def _gather(op: ir.Operation) -> ir.Value:
    source, indices = op.operands
    type, gathered = op.result.type, list(op.attributes["gather_dims"])
    batch = indices.type.rank - 1
    keeps_units = type.rank == batch + source.type.rank
    axes = [axis for axis in range(source.type.rank) if keeps_units or axis not in gathered]
    origins = [*((indices, axis) for axis in range(batch)), *((source, axis) for axis in axes)]

    def element(at: list[ir.Value]) -> ir.Value:
        place = dict(zip(axes, at[batch:], strict=True))
        for number, axis in enumerate(gathered):
            place[axis] = _subscript(indices, at[:batch], number)
        return load(source, [place[axis] for axis in range(source.type.rank)])

    return generate(empty(type, lambda axis: _size(*origins[axis])), element)


def _scatter(op: ir.Operation) -> ir.Value:
    """The one op here that goes by its source. Its indices are `unique`, so no two writes meet."""
    source, destination, indices = op.operands
    type, scattered = op.result.type, list(op.attributes["scatter_dims"])
    batch, rank = indices.type.rank - 1, source.type.rank
    keeps_units = rank == batch + type.rank
    axes = [axis for axis in range(type.rank) if keeps_units or axis not in scattered]
    sizes = [_size(source, axis) for axis in range(rank)] or [rewrite.constant(1)]
    unknown, array = ir.ShapedType.get_dynamic_size(), ir.DenseI64ArrayAttr.get
    loop = rewrite.create(
        "scf.forall",
        [*sizes, destination],
        [type],
        regions=1,
        staticLowerBound=array([0] * len(sizes)),
        staticUpperBound=array([unknown] * len(sizes)),
        staticStep=array([1] * len(sizes)),
        operandSegmentSizes=[0, len(sizes), 0, 1],
    )
    block = loop.regions[0].blocks.append(*(size.type for size in sizes), type)
    *at, shared = block.arguments
    with ir.InsertionPoint(block):
        place = dict(zip(axes, at[batch:rank], strict=True))
        for number, axis in enumerate(scattered):
            place[axis] = _subscript(indices, at[:batch], number)
        single = ir.RankedTensorType.get([], type.element_type)
        element = rewrite.create(
            "tensor.extract_slice", [source, *at[:rank]], [single], **_one_element(rank, 1)
        )
        end = rewrite.create("scf.forall.in_parallel", regions=1)
    with ir.InsertionPoint(end.regions[0].blocks.append()):
        operands = [element.result, shared, *(place[axis] for axis in range(type.rank))]
        rewrite.create("tensor.parallel_insert_slice", operands, **_one_element(type.rank, 2))
    return loop.result


def _one_element(rank: int, tensors: int) -> dict[str, Any]:
    """The attributes of a slice op whose offsets follow that many tensors."""
    return {
        "static_offsets": ir.DenseI64ArrayAttr.get([ir.ShapedType.get_dynamic_size()] * rank),
        "static_sizes": ir.DenseI64ArrayAttr.get([1] * rank),
        "static_strides": ir.DenseI64ArrayAttr.get([1] * rank),
        "operandSegmentSizes": [*[1] * tensors, rank, 0, 0],
    }


def _subscript(indices: ir.Value, batch: Sequence[ir.Value], number: int) -> ir.Value:
    index = load(indices, [*batch, rewrite.constant(number)])
    return rewrite.cast("index_cast", index, ir.IndexType.get())


def _bitcast(op: ir.Operation) -> ir.Value:
    source, type = op.operands[0], op.result.type

    def element(at: list[ir.Value]) -> ir.Value:
        bits = recast(load(source, at), signless(source.type.element_type))
        return recast(rewrite.cast("bitcast", bits, signless(type.element_type)), type.element_type)

    return generate(empty(type, lambda axis: _size(source, axis)), element)


def _splat(op: ir.Operation) -> ir.Value:
    value, *sizes = op.operands
    given = iter(sizes)
    return generate(empty(op.result.type, lambda _: next(given)), lambda _: value)


def _concat(op: ir.Operation) -> ir.Value:
    """Slices of one tensor, so that each part can be computed where it belongs."""
    type, joined = op.result.type, op.attributes["dim"].value
    starts = [rewrite.constant(0)]
    for part in op.operands:
        starts.append(compute("addi", starts[-1], _size(part, joined)))
    whole = empty(type, lambda a: starts[-1] if a == joined else _size(op.operands[0], a))
    unknown = ir.ShapedType.get_dynamic_size()
    for part, start in zip(op.operands, starts, strict=False):
        sizes = [_size(part, axis) for axis in range(type.rank) if part.type.is_dynamic_dim(axis)]
        offsets = [unknown if axis == joined else 0 for axis in range(type.rank)]
        whole = rewrite.create(
            "tensor.insert_slice",
            [part, whole, start, *sizes],
            [type],
            static_offsets=ir.DenseI64ArrayAttr.get(offsets),
            static_sizes=ir.DenseI64ArrayAttr.get(part.type.shape),
            static_strides=ir.DenseI64ArrayAttr.get([1] * type.rank),
            operandSegmentSizes=[1, 1, 1, len(sizes), 0],
        ).result
    return whole


def generate(destination: ir.Value, element: Callable[[list[ir.Value]], ir.Value]) -> ir.Value:
    type, index = destination.type, ir.IndexType.get()
    generic = rewrite.create_generic([], [destination], [ir.AffineMap.get_identity(type.rank)])
    with ir.InsertionPoint(rewrite.add_body(generic)):
        at = [rewrite.create("linalg.index", (), [index], dim=f"{a}") for a in range(type.rank)]
        rewrite.create("linalg.yield", [element([op.result for op in at])])
    return generic.result


def empty(type: ir.Type, size: Callable[[int], ir.Value]) -> ir.Value:
    sizes = [size(axis) for axis in range(type.rank) if type.is_dynamic_dim(axis)]
    return rewrite.create("tensor.empty", sizes, [type]).result


def _size(tensor: ir.Value, axis: int) -> ir.Value:
    return rewrite.index_value(rewrite.size_of(tensor, axis))


REWRITES: dict[str, Callable[[ir.Operation], ir.Value]] = {
    "linalg.pack": _pack,
    "linalg.unpack": _unpack,
    "tensor.bitcast": _bitcast,
    "tensor.concat": _concat,
    "tensor.gather": _gather,
    "tensor.scatter": _scatter,
    "tensor.splat": _splat,
}
"""Each builds an op's result at the current insertion point."""
