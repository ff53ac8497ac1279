"""Reduce, then scan: the launches that replace a scan, in an order that no run changes.

A row is cut into segments. One kernel folds each segment. In the other, a block folds the totals
of the segments before its own, and goes through that a tile at a time. It finds the accumulator
with which each iteration starts, and then runs the loop's own body.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mlir import ir

from gpubuild.api import Source, rewrite
from gpubuild.api.rewrite import Number, branch, copy_here, product, when
from gpubuild_parallel import buffers, overlap
from gpubuild_parallel.builders import (
    Mapping,
    Values,
    body_of,
    coordinates,
    load,
    loop,
    open_loop,
    store,
)
from gpubuild_parallel.indices import negated
from gpubuild_parallel.regions import is_region, work_in
from gpubuild_parallel.scans.recognition import Scan, find_scan, ops_for

_THREADS, _EACH = 128, 8
_TILE = _THREADS * _EACH
_BLOCKS = 2048  # that keep a large GPU busy
_MOST_BLOCKS = 65535
_SHORT_ROW, _FEW = 32, 1024  # iterations, below which the host is left to do them


def derive_scans(source: Source, loops: list[ir.Operation]) -> None:
    """Launch those of `loops` that are scans of the host."""
    symbols = rewrite.symbols_in(source.module.operation)
    regions = [op for f in symbols.values() for op in work_in(f, "gpu.launch")]
    regions += [op for op in symbols.values() if op.name == "gpu.module"]
    called = (name for op in regions for name in rewrite.symbols_used(op))
    in_kernels, names = set(rewrite.symbols_reached(symbols, called)), set(symbols)
    for op in loops:
        function = rewrite.symbol_name(rewrite.function_of(op))
        around = rewrite.ancestors(op)
        if function in in_kernels or any(is_region(o) or o.name.startswith("gpu.") for o in around):
            continue
        scan = find_scan(op)
        if scan is None or (source.keeps_order and not scan.fold.is_exact):
            continue
        numbered = (f"{function}_scan{f'_{n}' if n else ''}" for n in range(len(names) + 1))
        names.add(name := next(each for each in numbered if each not in names))
        _replace(scan, name)


def _replace(scan: Scan, name: str) -> None:
    root = scan.root
    with rewrite.before(root):
        extents, length = [row.count for row in scan.rows], scan.along.count
        is_long = [
            length.compare("sge", _SHORT_ROW),
            (product(extents) * length).compare("sge", _FEW),
        ]
        if rewrite.all_of(is_long) is False:
            return
        is_fit = rewrite.all_of([*is_long, negated(overlap.may_fail(scan.assumptions))])
        results = branch(
            is_fit,
            list(root.results.types),
            _Launches(scan, name, extents, length).emit,
            lambda: list(root.clone(ir.InsertionPoint.current).results),
        )
    rewrite.replace_op(root, results)


class _Launches:
    def __init__(self, scan: Scan, name: str, extents: list[Number], length: Number) -> None:
        self._scan, self._fold, self._name = scan, scan.fold, name
        self._extents, self._length = extents, length
        (self._type,) = scan.fold.types

    def emit(self) -> Values:
        scan, rows = self._scan, product(self._extents)
        tiles = self._length.ceil_div(_TILE)
        self._span = tiles.ceil_div((Number(_BLOCKS) // rows).at_least(1)) * _TILE
        self._segments = self._length.ceil_div(self._span)
        self._count = rows * self._segments
        totals = None
        if self._segments.known != 1:
            totals = buffers.allocate([self._count], self._type)
            with when(Number(1).below(self._segments)), self._kernel(f"{self._name}_totals") as at:
                self._total(totals, *at)
        is_used = any(map(rewrite.users, scan.root.results))
        result = buffers.allocate([], scan.fold.type) if is_used else None
        with self._kernel(self._name) as at:
            self._rescan(totals, result, *at)
        if totals is not None:
            buffers.free(totals)
        return list(scan.root.operands)[3:] if result is None else [buffers.take(result)]

    @contextmanager
    def _kernel(self, name: str) -> Iterator[tuple[Number, Mapping]]:
        """Build what a block does for the segment with some number, in the row of a mapping."""
        space = ir.Attribute.parse("#gpu.address_space<workgroup>")
        shapes = [2, _THREADS], [_THREADS, _EACH + 1]  # an odd pitch avoids bank conflicts
        shared = [ir.MemRefType.get(shape, self._type, memory_space=space) for shape in shapes]
        sizes = [self._count.at_most(_MOST_BLOCKS).folded, 1, 1, _THREADS, 1, 1]
        with rewrite.launch(sizes, shared=shared) as launch:
            for key in ("module", "function"):
                launch.attributes[key] = ir.FlatSymbolRefAttr.get(name)
            arguments = rewrite.body_arguments(launch)
            self._thread, (self._partials, self._tile) = Number(arguments[3]), arguments[12:]
            body = body_of(open_loop([arguments[0], self._count.value, arguments[6]]))
            with ir.InsertionPoint(body):
                number, row = Number(body.arguments[0]), Mapping()
                at = coordinates(number // self._segments, self._extents, False)
                for each, index in zip(self._scan.rows, at, strict=True):
                    row[each.variable] = (each.lower + index * each.step).value
                copy_here(self._scan.prologue, row)
                yield number, row
                rewrite.create("scf.yield")

    def _bounds(self, number: Number) -> tuple[Number, Number]:
        start = number % self._segments * self._span
        return start, (start + self._span).at_most(self._length)

    def _total(self, totals: ir.Value, number: Number, row: Mapping) -> None:
        total = self._fold_range(*self._bounds(number), lambda at: self._term(row, at))
        with when(self._thread.equals(0)):
            store(total, totals, [number])

    def _rescan(
        self, totals: ir.Value | None, result: ir.Value | None, number: Number, row: Mapping
    ) -> None:
        scan, thread, (start, end) = self._scan, self._thread, self._bounds(number)
        body, initial = rewrite.body_ops(scan.loop)[:-1], self._initial(row)
        (before,) = self._fold.identity()
        if totals is not None:
            first = number - number % self._segments
            before = self._fold_range(first, number, lambda at: load(totals, [at]))

        def tile(origin: Number, carried: Values) -> Values:
            places = [thread + n * _THREADS for n in range(_EACH)]
            # A term past the end is the last again. Only prefixes that nothing uses include it.
            terms = [self._term(row, (origin + at).at_most(end - 1)) for at in places]
            for at, term in zip(places, terms, strict=True):
                store(term, self._tile, [at // _EACH, at % _EACH])
            _barrier()
            prefixes = self._fold.identity()
            for n in range(_EACH):
                prefixes.append(self._combine(prefixes[-1], load(self._tile, [thread, Number(n)])))
            earlier, total = self._scan_block(prefixes.pop())
            earlier = self._combine(carried[0], earlier)
            for n, prefix in enumerate(prefixes):
                store(self._combine(earlier, prefix), self._tile, [thread, Number(n)])
            _barrier()

            def iteration(at: Number, _: Values) -> Values:
                prefix = load(self._tile, [at // _EACH, at % _EACH])
                updated = self._run(body, row, origin + at, self._fold.finish(initial, [prefix]))
                if result is not None:
                    with when((origin + at + 1).equals(self._length)):
                        store(updated, result)
                return []

            loop(thread, (end - origin).at_most(_TILE), Number(_THREADS), (), iteration)
            _barrier()
            return [self._combine(carried[0], total)]

        loop(start, end, Number(_TILE), [before], tile)

    def _at(self, row: Mapping, iteration: Number) -> Mapping:
        along = self._scan.along
        return row | {along.variable: (along.lower + iteration * along.step).value}

    def _initial(self, row: Mapping) -> ir.Value:
        scan = self._scan
        if len(scan.loop.results):
            return row.get(scan.loop.operands[3], scan.loop.operands[3])
        first = self._at(row, Number(0))
        return copy_here(ops_for(scan.accumulator, scan.loop), first)[-1].result

    def _run(
        self, ops: list[ir.Operation], row: Mapping, iteration: Number, accumulator: ir.Value
    ) -> ir.Value:
        """Emit these ops of an iteration, and give the next accumulator."""
        scan = self._scan
        mapping = self._at(row, iteration) | {scan.accumulator: accumulator}
        for copy in copy_here([op for op in ops if scan.accumulator not in op.results], mapping):
            if "overflowFlags" in copy.attributes:  # they hold only of the real accumulator
                copy.attributes["overflowFlags"] = ir.Attribute.parse("#arith.overflow<none>")
        return mapping[scan.updated]

    def _term(self, row: Mapping, iteration: Number) -> ir.Value:
        """What one iteration folds in."""
        identity, ops = self._fold.identity(), ops_for(self._scan.updated, self._scan.loop)
        updated = self._run(ops, row, iteration, self._fold.enter(identity))
        return self._fold.leave(identity, updated)[0]

    def _combine(self, one: ir.Value, other: ir.Value) -> ir.Value:
        return self._fold.combine([one], [other])[0]

    def _fold_range(
        self, start: Number, end: Number, term: Callable[[Number], ir.Value]
    ) -> ir.Value:
        """The whole block folds these terms, and each thread gets the total."""

        def add(at: Number, total: Values) -> Values:
            return [self._combine(total[0], term(at))]

        (own,) = loop(start + self._thread, end, Number(_THREADS), self._fold.identity(), add)
        total = self._scan_block(own)[1]
        _barrier()
        return total

    def _scan_block(self, value: ir.Value) -> tuple[ir.Value, ir.Value]:
        """The fold of the earlier threads' values, and that of all (Hillis and Steele)."""
        thread, side = self._thread, Number(0)

        def behind(distance: int) -> ir.Value:
            other = load(self._partials, [side, (thread - distance).at_least(0)])
            return rewrite.select(thread.below(distance), self._fold.identity()[0], other)

        for level in range(_THREADS.bit_length()):
            value = self._combine(behind(1 << level - 1), value) if level else value
            side = Number(level % 2)
            store(value, self._partials, [side, thread])
            _barrier()
        return behind(1), load(self._partials, [side, Number(_THREADS - 1)])


def _barrier() -> None:
    rewrite.create("gpu.barrier")
