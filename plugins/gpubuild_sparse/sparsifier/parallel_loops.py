"""The outermost of the sparsifier's loops as an `scf.parallel`, which becomes a kernel.

The sparsifier's own strategies let the iterations of a sum race, and abort on some reductions.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.rewrite import body_arguments, body_ops, is_sparse, reduction_loops
from gpubuild_sparse.analysis.structure import SUMS, accumulation_of
from gpubuild_sparse.builders.scalars import Array, Scalar, scalar

LOOPS = ("scf.for", "scf.while")


@frozen
class Nest:
    """What must be known of a `linalg.generic` once it has become loops."""

    inserts: bool
    is_reduction: bool
    """Of its outermost loop."""
    only_adds: bool
    keeps_order: bool

    @classmethod
    def of(cls, op: ir.Operation, *, keeps_order: bool) -> Nest:
        out, is_reduction = op.operands[-1], 0 in reduction_loops(op)
        is_inexact = isinstance(out.type.element_type, ir.FloatType)
        return cls(is_sparse(out.type), is_reduction, _only_adds(op), keeps_order and is_inexact)

    def parallelize(self, loops: list[ir.Operation]) -> str | None:
        """Rewrite its outermost loops, or say why they must stay as they are."""
        if self.inserts:
            return "the entries of its sparse result are inserted in order"
        if any(loop.name == "scf.while" for loop in loops):
            return "its outermost loop steps through coordinates that repeat or must be merged"
        reduces = self.is_reduction or any(len(loop.results) for loop in loops)
        if reduces and self.keeps_order:
            return "its storage order makes the outermost loop a reduction, whose order must stay"
        if reduces and not self.only_adds:
            return "its storage order makes the outermost loop a reduction, which is not a sum"
        for loop in loops:
            if self.is_reduction and not len(loop.results):
                _add_atomically(loop)
            _make_parallel(loop)
        return None


def _only_adds(op: ir.Operation) -> bool:
    if (found := accumulation_of(op)) is None:
        return False
    return found[0].name in SUMS and getattr(found[1].type, "width", 64) >= 16


def _add_atomically(loop: ir.Operation) -> None:
    """Each iteration starts its accumulators from zero, and adds them to the output."""
    stores = rewrite.find(loop, "memref.store")
    outputs = [store.operands[1] for store in stores]
    for load in rewrite.find(loop, "memref.load"):
        if load.operands[0] in outputs:
            with rewrite.before(load):
                rewrite.replace_op(load, [scalar(0, load.result.type).value])
    for store in stores:
        value, output, *indices = store.operands
        with rewrite.before(store):
            Array(output).add_atomically(Scalar(value), *map(Scalar, indices))
        store.erase()


def _make_parallel(loop: ir.Operation) -> None:
    types, (*body, end) = list(loop.results.types), body_ops(loop)
    index, *accumulators = body_arguments(loop)
    with rewrite.before(loop):
        segments = [1, 1, 1, len(types)]
        parallel = rewrite.create(
            "scf.parallel", list(loop.operands), types, regions=1, operandSegmentSizes=segments
        )
        with ir.InsertionPoint(block := parallel.regions[0].blocks.append(index.type)):
            index.replace_all_uses_with(block.arguments[0])
            for accumulator in accumulators:
                accumulator.replace_all_uses_with(scalar(0, accumulator.type).value)
            for op in body:
                block.append(op)
            reduce = rewrite.create("scf.reduce", list(end.operands), regions=len(types))
        for region, type in zip(reduce.regions, types, strict=True):
            with ir.InsertionPoint(pair := region.blocks.append(type, type)):
                total = Scalar(pair.arguments[0]) + Scalar(pair.arguments[1])
                rewrite.create("scf.reduce.return", [total.value])
    rewrite.replace_op(loop, list(parallel.results))
