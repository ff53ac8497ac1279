"""Packs, gathers, scatters and other ops that only move elements, as generics and slices."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import compute, create_slice, empty_tensor, generate, load, size_of
from gpubuild_transform.types import cast_signedness, signless


def _pack(op: ir.Operation) -> ir.Value:
    (source,), (destination,), padding, dynamic_tiles = rewrite.operand_groups(op)
    tiles, order = _tiling(op, dynamic_tiles, source.type.rank)

    def element(at: list[ir.Value]) -> ir.Value:
        index = [at[order.index(axis)] for axis in range(len(order))]
        for within, (axis, tile) in zip(at[len(order) :], tiles.items(), strict=True):
            index[axis] = compute("addi", compute("muli", index[axis], tile), within)
        if not padding:
            return load(source, index)
        tests = [rewrite.compare("ult", index[axis], size_of(source, axis)) for axis in tiles]
        inside, types = rewrite.all_of(tests), [padding[0].type]
        return rewrite.branch(inside, types, lambda: [load(source, index)], lambda: padding)[0]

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
    sizes = map(rewrite.index_value, rewrite.mixed_operands(op, "static_inner_tiles", dynamic))
    tiles = dict(zip(op.attributes["inner_dims_pos"], sizes, strict=True))
    order = list(op.attributes["outer_dims_perm"]) if "outer_dims_perm" in op.attributes else []
    return tiles, order or list(range(rank))


def _gather(op: ir.Operation) -> ir.Value:
    source, indices = op.operands
    type, gathered = op.result.type, list(op.attributes["gather_dims"])
    batch = indices.type.rank - 1
    keeps_unit_axes = type.rank == batch + source.type.rank
    axes = [axis for axis in range(source.type.rank) if keeps_unit_axes or axis not in gathered]
    origins = [*((indices, axis) for axis in range(batch)), *((source, axis) for axis in axes)]

    def element(at: list[ir.Value]) -> ir.Value:
        index = dict(zip(axes, at[batch:], strict=True))
        for number, axis in enumerate(gathered):
            index[axis] = _subscript(indices, at[:batch], number)
        return load(source, [index[axis] for axis in range(source.type.rank)])

    return generate(empty_tensor(type, lambda axis: size_of(*origins[axis])), element)


def _scatter(op: ir.Operation) -> ir.Value:
    """A parallel loop over the source. The indices are `unique`, so no two writes conflict."""
    source, destination, indices = op.operands
    type, scattered = op.result.type, list(op.attributes["scatter_dims"])
    batch, rank = indices.type.rank - 1, source.type.rank
    keeps_unit_axes = rank == batch + type.rank
    axes = [axis for axis in range(type.rank) if keeps_unit_axes or axis not in scattered]
    sizes = [*map(rewrite.index_value, [size_of(source, axis) for axis in range(rank)] or [1])]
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
        index = dict(zip(axes, at[batch:rank], strict=True))
        for number, axis in enumerate(scattered):
            index[axis] = _subscript(indices, at[:batch], number)
        single = ir.RankedTensorType.get([], type.element_type)
        element = create_slice("tensor.extract_slice", [source], [single], at[:rank], [1] * rank)
        end = rewrite.create("scf.forall.in_parallel", regions=1)
    with ir.InsertionPoint(end.regions[0].blocks.append()):
        offsets, ones = [index[axis] for axis in range(type.rank)], [1] * type.rank
        create_slice("tensor.parallel_insert_slice", [element.result, shared], [], offsets, ones)
    return loop.result


def _subscript(indices: ir.Value, batch: Sequence[ir.Value], number: int) -> ir.Value:
    index = load(indices, [*batch, number])
    return rewrite.cast("index_cast", index, ir.IndexType.get())


def _bitcast(op: ir.Operation) -> ir.Value:
    source, type = op.operands[0], op.result.type

    def element(at: list[ir.Value]) -> ir.Value:
        bits = cast_signedness(load(source, at), signless(source.type.element_type))
        bits = rewrite.cast("bitcast", bits, signless(type.element_type))
        return cast_signedness(bits, type.element_type)

    return generate(rewrite.empty_like(source, type), element)


def _splat(op: ir.Operation) -> ir.Value:
    value, *sizes = op.operands
    given = iter(sizes)
    return generate(empty_tensor(op.result.type, lambda _: next(given)), lambda _: value)


REWRITES: dict[str, Callable[[ir.Operation], ir.Value]] = {
    "linalg.pack": _pack,
    "linalg.unpack": _unpack,
    "tensor.bitcast": _bitcast,
    "tensor.gather": _gather,
    "tensor.scatter": _scatter,
    "tensor.splat": _splat,
}
"""Each builds an op's result at the current insertion point."""
