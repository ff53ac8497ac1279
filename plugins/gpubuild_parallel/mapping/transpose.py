"""A kernel that reads along one dimension and writes along another, through shared memory.

A block copies a square tile of each transposed input with its threads along the input's rows. Then
it runs the body with its threads along the output's rows, and takes those loads from the copies.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from mlir import ir

from gpubuild.api import Limits, Shape, analysis, frozen, rewrite
from gpubuild.api.kernel import Configuration, DerivedKernel, Nest, gpu_index
from gpubuild.api.rewrite import Number, copy_here, product, when
from gpubuild_parallel.builders import Mapping, Values, coordinates, load, loop, store
from gpubuild_parallel.indices import SMALL, both
from gpubuild_parallel.strides import Strides

_TILE = 32
_SHORT = 16  # elements along either dimension, below which most of a tile would be empty
_MOST_BYTES = 12  # of the transposed inputs' elements together, so that tiles fit in 16 KiB
_MOST_OPS = 128  # since a thread has a copy of the body for each of its elements
_UNROLLED = 4


@frozen
class Transpose:
    nest: Nest
    read: int
    """The parallel dimension along which `loads` are contiguous."""
    written: int
    """That along which the stores are."""
    loads: dict[ir.Operation, list[ir.Operation]]
    """Each with the ops that compute its subscripts."""


def find_transpose(nest: Nest, extents: Sequence[Number]) -> Transpose | None:
    long = [n for n, extent in enumerate(extents) if extent.below(_SHORT) is not True]
    stores = [op for op in nest.ops if op.name == "memref.store"]
    if len(long) < 2 or not stores or nest.loops or len(rewrite.find(nest.root)) > _MOST_OPS:
        return None
    if rewrite.find(nest.root, "scf.for", "scf.while", "memref.alloca", "memref.alloc"):
        return None

    def steps(access: ir.Operation) -> dict[int, float]:
        return {n: Strides.step(access, nest.parallel[n]) for n in long}

    along = [n for n in long if all(steps(op)[n] == 1 for op in stores)]
    found: dict[int, dict[ir.Operation, list[ir.Operation]]] = {}
    for op, subscripts in _early_loads(nest) if along else ():
        own = steps(op)
        read = next((n for n in long if own[n] == 1), None)
        if read is not None and own[along[-1]] >= _SHORT:
            loads = found.setdefault(read, {})
            if sum(_bytes(each.result.type) for each in (*loads, op)) <= _MOST_BYTES:
                loads[op] = subscripts
    if not found:
        return None
    read = max(found, key=lambda n: len(found[n]))
    return Transpose(nest, read, along[-1], found[read])


def _bytes(element: ir.Type) -> int:
    """0 for a type that not every target can keep in shared memory."""
    is_plain = str(element) in ("i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64")
    return element.width // 8 if is_plain else 0


def _early_loads(nest: Nest) -> Iterator[tuple[ir.Operation, list[ir.Operation]]]:
    """Those that another thread may make: no write or check precedes them in their iteration."""
    arithmetic: list[ir.Operation] = []
    known = set(nest.parallel)
    for op in nest.ops:
        is_known = all(v in known or not rewrite.is_inside(v, nest.root) for v in op.operands)
        if op.name == "memref.load":
            if is_known and _bytes(op.result.type):
                yield op, list(arithmetic)
        elif len(op.regions) or op.name == "func.call" or analysis.own_effects(op):
            return
        elif is_known:
            arithmetic.append(op)
            known.update(op.results)


def map_transpose(
    kernel: DerivedKernel, transpose: Transpose, size: int, limits: Sequence[Limits], most: int
) -> None:
    """Claim the kernel, for blocks of at most `size` threads and `most` blocks along an axis."""
    extents, size = kernel.work.extents, min(max(size, _TILE), _TILE * _TILE // _UNROLLED)
    others = [n for n in range(len(extents)) if n not in (transpose.read, transpose.written)]
    sides = [
        ([extents[transpose.written]], _TILE),
        ([extents[transpose.read]], _TILE),
        ([extents[n] for n in others], 1),
    ]
    x, y, z = axes = [
        kernel.axis(sizes, each, min(most, *(limit.grid[n] for limit in limits)))
        for n, (sizes, each) in enumerate(sides)
    ]
    tiles = {
        # With an odd pitch, a column's elements lie in different banks.
        op: kernel.add_shared_buffer([_TILE, _TILE + 1], op.result.type)
        for op in transpose.loads
    }
    with rewrite.before(transpose.nest.root):
        across, down, batch = (product(sizes).ceil_div(each) for sizes, each in sides)
        count = across * down * batch

        def emit(number: Number) -> None:
            counts = [*(extents[n] for n in others), down, across]
            *at, row, column = coordinates(number, counts, count.below(SMALL))
            point = {transpose.nest.parallel[n]: i.value for n, i in zip(others, at, strict=True)}
            _Tile(transpose, extents, size, point, row * _TILE, column * _TILE).emit(tiles)

        def iteration(number: Number, _: Values) -> Values:
            emit(number)
            rewrite.create("gpu.barrier")
            return []

        first, blocks = Number(0), Number(1)
        for name in "xyz":
            first += gpu_index("block_id", name) * blocks
            blocks *= gpu_index("grid_dim", name)
        if all(kernel.covers(axis, sizes) for axis, (sizes, _) in zip(axes, sides, strict=True)):
            emit(first)
        else:
            loop(first, count, blocks, (), iteration)
    configuration = Configuration("transpose", size, (_TILE, _TILE), (_TILE * _TILE // size,))
    kernel.explain(f"transposed in {_TILE}x{_TILE} tiles of shared memory")
    kernel.claim(Shape((x, y, z), (size, 1, 1)), configuration)


@frozen
class _Tile:
    transpose: Transpose
    extents: Sequence[Number]
    threads: int
    point: Mapping
    """The dimensions that are not tiled."""
    first_read: Number
    first_written: Number

    def emit(self, tiles: dict[ir.Operation, ir.Value]) -> None:
        thread, transpose = gpu_index("thread_id", "x"), self.transpose
        lane, first = thread % _TILE, thread // _TILE
        rows = [first + row for row in range(0, _TILE, self.threads // _TILE)]
        for op, subscripts in transpose.loads.items():
            # Past an edge the last element is read again, so that no load waits behind a branch.
            copies = [copy_here([*subscripts, op], self._at(lane, row, True))[-1] for row in rows]
            for row, copy in zip(rows, copies, strict=True):
                store(copy.result, tiles[op], [row, lane])
        rewrite.create("gpu.barrier")
        is_inside = (self.first_written + lane).below(self.extents[transpose.written])
        for row in rows:
            with when(both(is_inside, (self.first_read + row).below(self.extents[transpose.read]))):
                mapping = self._at(row, lane, False)
                mapping |= {op.result: load(tile, [lane, row]) for op, tile in tiles.items()}
                copy_here([op for op in transpose.nest.ops if op not in tiles], mapping)

    def _at(self, read: Number, written: Number, clamps: bool) -> Mapping:
        transpose, point = self.transpose, dict(self.point)
        for n, index in (
            (transpose.read, self.first_read + read),
            (transpose.written, self.first_written + written),
        ):
            is_clamped = clamps and (self.extents[n].known or 1) % _TILE
            index = index.at_most(self.extents[n] - 1) if is_clamped else index
            point[transpose.nest.parallel[n]] = index.value
        return point
