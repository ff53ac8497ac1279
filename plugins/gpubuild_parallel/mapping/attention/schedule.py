"""The kernel, after FlashAttention-2: the scores of a tile never leave the block.

The values of a tile are copied while its scores are computed, and the next keys while the values
are added up.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from mlir import ir

from gpubuild.api import Axis, Shape, Target, frozen, rewrite
from gpubuild.api.kernel import Configuration, DerivedKernel, Feature, gpu_index
from gpubuild.api.rewrite import Flag, Number, all_of, branch, compute, select, when
from gpubuild_parallel.builders import Mapping, Values, loop
from gpubuild_parallel.indices import both
from gpubuild_parallel.mapping.attention.copies import VECTOR_BYTES, TileCopy, wait
from gpubuild_parallel.mapping.attention.masks import TileMask
from gpubuild_parallel.mapping.attention.matmuls import (
    ROW_LANES,
    WARP,
    WARP_ROWS,
    Fma,
    Fragment,
    Mma,
    Tiles,
    halves,
)
from gpubuild_parallel.mapping.attention.problem import Problem, read_problem
from gpubuild_parallel.mapping.attention.slices import Copier
from gpubuild_parallel.mapping.reduction_groups import shuffle

_WARPS = 4
_BUDGET = 52 * 1024  # of shared memory, so that several blocks fit a multiprocessor


@frozen
class _Tiling:
    element: ir.Type
    """Of the tiles. Tensor cores take the halves."""
    warps: int
    keys: int
    depth: int
    columns: int

    @property
    def uses_mma(self) -> bool:
        return bool(self.element.width == 16)

    @property
    def rows(self) -> int:
        return self.warps * WARP_ROWS

    def shapes(self) -> list[list[int]]:
        """Of the queries, the keys, the values and any weights. The padding spreads the banks."""
        sizes = [(self.rows, self.depth), (self.keys, self.depth), (self.keys, self.columns)]
        sizes += [] if self.uses_mma else [(self.rows, self.keys)]
        return [[rows, length + VECTOR_BYTES * 8 // self.element.width] for rows, length in sizes]


def map_attention(kernel: DerivedKernel, targets: Sequence[Target], most: int) -> bool:
    """Claim the kernel, with at most so many blocks along an axis. False if it cannot be tiled."""
    nest, limits = kernel.lower(), [target.limits for target in targets]
    with rewrite.before(nest.root):
        problem = read_problem(nest, kernel.work.extents)
        if problem is None or (tiling := _choose_tiling(problem, targets)) is None:
            kernel.explain("untiled: a pass has rewritten this attention, or no tile fits")
            return False
        sides = (problem.rows.extents, tiling.rows), (problem.batch.extents, 1)
        x, y = axes = [
            kernel.axis(sizes, each, min(most, *(limit.grid[n] for limit in limits)))
            for n, (sizes, each) in enumerate(sides)
        ]
        block = _Block(kernel, problem, tiling, targets)
        across = gpu_index("grid_dim", "x")
        first = gpu_index("block_id", "y") * across + gpu_index("block_id", "x")
        if all(kernel.covers(axis, sizes) for axis, (sizes, _) in zip(axes, sides, strict=True)):
            block.emit(first)
        else:
            step = across * gpu_index("grid_dim", "y")
            loop(first, block.count(), step, (), lambda number, _: block.emit(number))
    threads, instruction = tiling.warps * WARP, "mma" if tiling.uses_mma else "fma"
    skips = ", skipping masked tiles" if block.skips else ""
    kernel.explain(f"attention in {tiling.rows}x{tiling.keys} tiles with {instruction}{skips}")
    tile, subtile = (tiling.rows, tiling.keys), (WARP_ROWS, tiling.keys)
    configuration = Configuration("attention", threads, tile, subtile, 1, instruction)
    kernel.claim(Shape((x, y, Axis()), (threads, 1, 1)), configuration)
    return True


def _choose_tiling(problem: Problem, targets: Sequence[Target]) -> _Tiling | None:
    parts, limits = problem.loop, [target.limits for target in targets]
    element, *others = {parts.query.type, parts.key.type, parts.value.type, parts.weight_type}
    if others or not all(Feature.MMA in target.features for target in targets):
        element = ir.F32Type.get()
    depth, columns = (
        -(-(g.size().known or 0) // 16) * 16 for g in (problem.channels, problem.columns)
    )
    fewest = max(-(-limit.subgroup // WARP) for limit in limits)
    warps, rows = _WARPS, problem.rows.size().known
    while warps > fewest and rows is not None and rows <= warps // 2 * WARP_ROWS:
        warps //= 2
    budget = min(_BUDGET, *(limit.shared for limit in limits))
    for count in (n for n in (4, 2, 1) if fewest <= n <= warps):
        for keys in (64, 32) if element.width == 16 else (32, 16):
            tiling = _Tiling(element, count, keys, depth, columns)
            if sum(map(math.prod, tiling.shapes())) * element.width // 8 <= budget:
                return tiling
    return None


class _Block:
    def __init__(
        self, kernel: DerivedKernel, problem: Problem, tiling: _Tiling, targets: Sequence[Target]
    ) -> None:
        self._problem, self._tiling, self._thread = problem, tiling, gpu_index("thread_id", "x")
        self._subgroup = min(target.limits.subgroup for target in targets)
        self._rows, self.skips = problem.rows.size(), False
        buffers = [kernel.add_shared_buffer(shape, tiling.element) for shape in tiling.shapes()]
        self._buffers = buffers[:3]
        self._is_async = all(Feature.ASYNC_COPY in target.features for target in targets)
        tiles = Tiles(buffers[0], buffers[1], buffers[2], tiling.depth)
        self._warp = (
            Mma(tiles, self._thread) if tiling.uses_mma else Fma(tiles, self._thread, buffers[3])
        )

    def count(self) -> Number:
        return self._problem.batch.size() * self._rows.ceil_div(self._tiling.rows)

    def emit(self, number: Number) -> Values:
        """The work for one tile of queries. The last come first: a causal mask gives them most."""
        tiling, thread, down = self._tiling, self._thread, self._rows.ceil_div(self._tiling.rows)
        self._batch = batch = self._problem.batch.at(number // down)
        self._problem = problem = self._problem.for_batch(batch)
        self._keys, self._copies = problem.keys.size(), self._plan_copies()
        queries, keys, values = self._copies
        self._row = (down - 1 - number % down) * tiling.rows
        rows = [self._row + row for row in self._warp.rows]
        self._own_rows = [problem.rows.at(row.at_most(self._rows - 1)) for row in rows]
        start, end = self._unmasked()
        with when(start.below(end)):
            queries.emit(batch, self._row, thread)
            keys.emit(batch, start, thread)

        def iteration(key: Number, state: Values) -> Values:
            self._synchronize()
            values.emit(batch, key, thread)
            scores = self._scores(key, self._warp.dots())
            updates = map(self._update, halves(state), scores)
            states, weights = zip(*updates, strict=True)
            self._warp.keep(list(weights))
            self._synchronize()
            with when((key + tiling.keys).below(end)):
                keys.emit(batch, key + tiling.keys, thread)
            totals = self._warp.accumulate([each[2:] for each in states])
            return [v for own, sums in zip(states, totals, strict=True) for v in (*own[:2], *sums)]

        zero, lowest = (rewrite.constant(n, ir.F32Type.get()) for n in (0, -math.inf))
        initial = [lowest, zero, *[zero] * (tiling.columns // ROW_LANES)] * 2
        states = halves(loop(start, end, Number(tiling.keys), initial, iteration))
        for row, at, (top, weights, *totals) in zip(rows, self._own_rows, states, strict=True):
            weights = self._across_row("addf", weights)
            with when(row.below(self._rows)):
                self._finish(at, top, weights, totals)
        # The next tile's first copies go to buffers that were last read before a barrier.
        return []

    def _plan_copies(self) -> list[TileCopy]:
        problem, threads = self._problem, self._tiling.warps * WARP
        sources = (
            (problem.loop.query, (problem.rows, problem.channels)),
            (problem.loop.key, (problem.keys, problem.channels)),
            (problem.loop.value, (problem.keys, problem.columns)),
        )
        return [
            TileCopy(problem.slices, value, groups, buffer, threads, self._is_async)
            for (value, groups), buffer in zip(sources, self._buffers, strict=True)
        ]

    def _synchronize(self) -> None:
        if any(copy.is_async for copy in self._copies):
            wait()
        rewrite.create("gpu.barrier")

    def _mask(self, key: Number) -> TileMask:
        rows = self._row, (self._row + self._tiling.rows).at_most(self._rows) - 1
        keys = key, (key + self._tiling.keys).at_most(self._keys) - 1
        return TileMask(self._problem, self._batch, rows, keys)

    def _unmasked(self) -> tuple[Number, Number]:
        """The keys from the first tile that the mask may not hide, to the last."""
        step, bit = self._tiling.keys, ir.IntegerType.get_signless(1)
        with when(False):  # to see whether the answer can vary, and to keep no op of that
            self.skips = not isinstance(self._mask(Number(0)).hides_all(), bool)
        if not self.skips:
            return Number(0), self._keys

        def is_hidden(key: Number, exists: Flag) -> ir.Value:
            no = rewrite.constant(0, bit)
            return branch(exists, [bit], lambda: [self._mask(key).hides_all()], lambda: [no])[0]

        (end,) = rewrite.repeat(
            [(self._keys.ceil_div(step) * step).value],
            lambda end: is_hidden(Number(end) - step, Number(0).below(end)),
            lambda end: [(Number(end) - step).value],
        )
        (start,) = rewrite.repeat(
            [rewrite.constant(0)],
            lambda start: is_hidden(Number(start), Number(start).below(end)),
            lambda start: [(Number(start) + step).value],
        )
        return Number(start), Number(end)

    def _scores(self, first: Number, dots: Fragment) -> Fragment:
        """A tile that has all its keys, and that no mask touches, takes a shorter way."""
        problem, step = self._problem, self._tiling.keys
        has_tail = bool((self._keys.known or 1) % step)
        conditions = self._mask(first).conditions()

        def scores(is_whole: bool) -> Values:
            known: Mapping = {
                test: rewrite.constant(truth, test.type)
                for test, (truth, _) in (conditions.items() if is_whole else ())
            }
            copier, found = Copier(problem.slices, self._batch | known), list[Values]()
            for number, column in enumerate(zip(*dots, strict=True)):
                key, exists = first + self._warp.key(number), None
                if has_tail and not is_whole:
                    key, exists = key.at_most(self._keys - 1), key.below(self._keys)
                at, found = problem.keys.at(key), [*found, []]
                for row, dot in zip(self._own_rows, column, strict=True):
                    given = row | at | {problem.loop.channels.result: dot}
                    score = copier.value(problem.loop.score, given)
                    found[-1].append(score if exists is None else select(exists, score, -math.inf))
            return [score for row in zip(*found, strict=True) for score in row]

        is_inside = not has_tail or (first + step).compare("sle", self._keys)
        is_whole = both(is_inside, all_of(holds for _, holds in conditions.values()))
        types = [ir.F32Type.get()] * (2 * len(dots[0]))
        return halves(branch(is_whole, types, lambda: scores(True), lambda: scores(False)))

    def _update(self, state: Values, scores: Values) -> tuple[Values, Values]:
        """One step of a row's online softmax: the state before the values are added, and weights.

        `maxnumf` passes over a NaN, which still reaches the result through its own weight.
        """
        old, weights, *totals = state
        top = old
        for score in scores:
            top = compute("maxnumf", top, score)
        top = self._across_row("maxnumf", top)
        shift = select(rewrite.compare("oeq", top, -math.inf), 0, top)
        decay, *powers = (self._exp(compute("subf", each, shift)) for each in (old, *scores))
        weights = compute("mulf", weights, decay)
        for power in powers:
            weights = compute("addf", weights, power)
        return [top, weights, *(compute("mulf", total, decay) for total in totals)], powers

    def _exp(self, value: ir.Value) -> ir.Value:
        if self._tiling.uses_mma:  # its error is far below that of rounding the weight
            return compute("math.exp2", compute("mulf", value, math.log2(math.e)))
        return compute("math.exp", value)

    def _across_row(self, combiner: str, value: ir.Value) -> ir.Value:
        for distance in (1, 2):
            value = compute(combiner, value, shuffle(value, distance, self._subgroup))
        return value

    def _finish(self, row: Mapping, top: ir.Value, weights: ir.Value, totals: Values) -> None:
        problem, length = self._problem, self._problem.columns.size()
        results = problem.loop.keys.results
        given = self._batch | row | {results[0]: top, results[1]: weights}
        run, shared = self._warp.run, Copier(problem.slices, given)
        for number, total in enumerate(totals):
            column, last = self._warp.column(number), (number // run + 1) * run * ROW_LANES
            is_inside = length.compare("sge", last) or column.below(length)
            with when(is_inside):
                copier = shared if is_inside is True else Copier(problem.slices, given)
                at = problem.columns.at(column) | {results[2]: total}
                for op in problem.slices.stores:
                    copier.op(op, at)
