"""`linalg.softmax` on buffers, as two reductions and an elementwise op, or as loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel import Nest
from gpubuild.api.rewrite import cast, compute
from gpubuild_parallel.buffers import allocate, free
from gpubuild_parallel.builders import Values
from gpubuild_parallel.indices import size_of
from gpubuild_parallel.reductions.folds import identity_of

_PARALLEL = ("gpu.launch", "gpu.module", "scf.forall", "scf.parallel", "affine.parallel")


class _Steps:
    """What is done with one element, in each pass over a row."""

    def __init__(self, op: ir.Operation) -> None:
        self._narrow = op.operands[0].type.element_type
        # A sum in 16 bits stops growing after a few thousand elements.
        self.wide = self._narrow if self._narrow.width >= 32 else ir.F32Type.get()

    def start(self, *_: ir.Value) -> Values:
        return [identity_of("arith.maximumf", self.wide), identity_of("arith.addf", self.wide)]

    def greatest(self, element: ir.Value, top: ir.Value) -> Values:
        return [compute("maximumf", cast("extf", element, self.wide), top)]

    def add(self, element: ir.Value, top: ir.Value, total: ir.Value) -> Values:
        return [compute("addf", self._weight(element, top), total)]

    def scale(self, element: ir.Value, top: ir.Value, total: ir.Value, *_: ir.Value) -> Values:
        return [cast("truncf", compute("divf", self._weight(element, top), total), self._narrow)]

    def _weight(self, element: ir.Value, top: ir.Value) -> ir.Value:
        return compute("math.exp", compute("subf", cast("extf", element, self.wide), top))


def is_in_parallel_code(op: ir.Operation) -> bool:
    return any(outer.name in _PARALLEL for outer in rewrite.ancestors(op))


def softmax_as_loops(op: ir.Operation) -> None:
    """Replace the op with a parallel loop over its rows, which needs no buffers."""
    (source, result), axis, steps = op.operands, op.attributes["dimension"].value, _Steps(op)
    kept = [n for n in range(source.type.rank) if n != axis]
    with rewrite.before(op), Nest.create([size_of(source, n) for n in kept]) as nest:
        row, bounds = nest.parallel[: len(kept)], (0, rewrite.size_of(source, axis), 1)

        def element(position: ir.Value) -> ir.Value:
            return rewrite.load(source, [*row[:axis], position, *row[axis:]])

        def finish(position: ir.Value, _: Values) -> Values:
            (value,) = steps.scale(element(position), top, total)
            rewrite.store(value, result, [*row[:axis], position, *row[axis:]])
            return []

        least, zero = steps.start()
        (top,) = rewrite.loop(bounds, [least], lambda n, old: steps.greatest(element(n), *old))
        (total,) = rewrite.loop(bounds, [zero], lambda n, old: steps.add(element(n), top, *old))
        rewrite.loop(bounds, [], finish)
    op.erase()


def expand_softmax(op: ir.Operation) -> list[ir.Operation]:
    """Replace the op, and return the structured ops that do its work."""
    (source, result), steps = op.operands, _Steps(op)
    rank, axis = source.type.rank, op.attributes["dimension"].value
    kept = [n for n in range(rank) if n != axis]
    whole = ir.AffineMap.get_identity(rank)
    row, rows = whole.get_submap(kept) if kept else ir.AffineMap.get(rank, 0, []), len(kept)
    with rewrite.before(op):
        sizes = [size_of(source, n) for n in kept]
        tops, totals = allocate(sizes, steps.wide), allocate(sizes, steps.wide)
        ops = [
            _generic([tops, totals], [ir.AffineMap.get_identity(rows)] * 2, steps.start, outputs=2),
            _generic([source, tops], [whole, row], steps.greatest, reduced=[axis]),
            _generic([source, tops, totals], [whole, row, row], steps.add, reduced=[axis]),
            _generic([source, tops, totals, result], [whole, row, row, whole], steps.scale),
        ]
        free(tops)
        free(totals)
    op.erase()
    return ops


def _generic(
    operands: Values,
    maps: Sequence[ir.AffineMap],
    body: Callable[..., Values],
    outputs: int = 1,
    reduced: Sequence[int] = (),
) -> ir.Operation:
    op = rewrite.create_generic(operands[:-outputs], operands[-outputs:], maps, reduced)
    with ir.InsertionPoint(block := rewrite.add_body(op)):
        rewrite.create("linalg.yield", body(*block.arguments))
    return op
