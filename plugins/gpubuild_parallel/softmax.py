"""`linalg.softmax` on buffers, as two reductions and an elementwise op."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import cast, compute
from gpubuild_parallel.buffers import allocate, free
from gpubuild_parallel.control import Values
from gpubuild_parallel.folds import identity_of
from gpubuild_parallel.indices import size_of


def expand_softmax(op: ir.Operation) -> list[ir.Operation]:
    """Replace the op, and return the structured ops that do its work."""
    source, result = op.operands
    rank, axis = source.type.rank, op.attributes["dimension"].value
    narrow = source.type.element_type
    # A sum in 16 bits stops growing after a few thousand elements.
    wide = narrow if narrow.width >= 32 else ir.F32Type.get()
    kept = [n for n in range(rank) if n != axis]
    whole = ir.AffineMap.get_identity(rank)
    row, rows = whole.get_submap(kept) if kept else ir.AffineMap.get(rank, 0, []), len(kept)

    def weight(element: ir.Value, top: ir.Value) -> ir.Value:
        return compute("math.exp", compute("subf", cast("extf", element, wide), top))

    def start(*_: ir.Value) -> Values:
        return [identity_of("arith.maximumf", wide), identity_of("arith.addf", wide)]

    def greatest(element: ir.Value, top: ir.Value) -> Values:
        return [compute("maximumf", cast("extf", element, wide), top)]

    def add(element: ir.Value, top: ir.Value, total: ir.Value) -> Values:
        return [compute("addf", weight(element, top), total)]

    def scale(element: ir.Value, top: ir.Value, total: ir.Value, _: ir.Value) -> Values:
        return [cast("truncf", compute("divf", weight(element, top), total), narrow)]

    with rewrite.before(op):
        sizes = [size_of(source, n) for n in kept]
        tops, totals = allocate(sizes, wide), allocate(sizes, wide)
        ops = [
            _generic([tops, totals], [ir.AffineMap.get_identity(rows)] * 2, start, outputs=2),
            _generic([source, tops], [whole, row], greatest, reduced=[axis]),
            _generic([source, tops, totals], [whole, row, row], add, reduced=[axis]),
            _generic([source, tops, totals, result], [whole, row, row, whole], scale),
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
