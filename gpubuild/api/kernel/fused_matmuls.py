"""A matmul or convolution with the elementwise ops around it, as the work of one kernel.

scf.execute_region no_inline {
  %accumulator = builtin.unrealized_conversion_cast to memref<?x?xf32>
  linalg.generic ins(%bias) outs(%accumulator)               // the initializer
  linalg.generic ins(%a, %b) outs(%accumulator)              // the matmul
  linalg.generic ins(%accumulator, %residual) outs(%result)  // the epilogue
}
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel.nests import Nest
from gpubuild.api.kernel.structured_ops import Point, StructuredOp, is_structured
from gpubuild.api.rewrite import Number
from gpubuild.model.diagnostics import BuildError

_REGION, _CAST = "scf.execute_region", "builtin.unrealized_conversion_cast"


def is_fused_matmul(op: ir.Operation) -> bool:
    """Whether a derived kernel's op is one."""
    return bool(op.name == _REGION)


class FusedMatmul:
    """Three structured ops that share an accumulator, which has no memory: a schedule keeps its
    elements in registers. Nothing that they read overlaps the epilogue's outputs, but in place."""

    op: ir.Operation
    initializer: StructuredOp
    matmul: StructuredOp
    """Any reduction of two inputs, such as a convolution or a pooling."""
    epilogue: StructuredOp

    def __init__(self, op: ir.Operation) -> None:
        parts = [*filter(is_structured, rewrite.body_ops(op))]
        if len(parts) != 3:
            help = "set stage.transform.fuse = false to schedule its ops by hand"
            raise BuildError("a pass has rewritten a part of this fused matmul", at=op, help=help)
        self.op = op
        self.initializer, self.matmul, self.epilogue = map(StructuredOp, parts)

    @classmethod
    def create(cls, type: ir.Type, build: Callable[[ir.Value], None]) -> FusedMatmul:
        """Emit one. `build` takes an accumulator of this type, and emits the three ops."""
        op = rewrite.create(_REGION, regions=1, no_inline=ir.UnitAttr.get())
        with ir.InsertionPoint(op.regions[0].blocks.append()):
            build(rewrite.create(_CAST, (), [type]).result)
            rewrite.create("scf.yield")
        return cls(op)

    def loops_of(self, part: StructuredOp) -> list[int]:
        """The loop of the initializer or the epilogue for each parallel loop of the matmul."""
        own = part.maps[list(part.op.operands).index(self.matmul.outputs[0])].results
        pairs = zip(self.matmul.maps[-1].results, own, strict=True)
        loops = {theirs.position: ours.position for theirs, ours in pairs}
        return [loops[n] for n in self.matmul.parallel]

    def start(self, at: Sequence[ir.Value]) -> ir.Value:
        """Emit the accumulator's first value, at a point of the matmul's parallel loops."""
        return self.initializer.body(self._point(self.initializer, at), {})[0]

    def finish(self, at: Sequence[ir.Value], total: ir.Value) -> None:
        """Emit the epilogue and its stores for the accumulator's last value at such a point."""
        epilogue, point = self.epilogue, self._point(self.epilogue, at)
        operands = enumerate(epilogue.op.operands)
        given = {n: total for n, value in operands if value == self.matmul.outputs[0]}
        epilogue.store(epilogue.body(point, given), point)

    def as_nest(self, extents: Sequence[Number], lengths: Sequence[Number]) -> Nest:
        """Emit loops that do what the three ops do, for the sizes of the matmul's loops."""
        matmul = self.matmul
        with Nest.create(extents) as nest:

            def element(inner: list[ir.Value], carried: list[ir.Value]) -> list[ir.Value]:
                point = zip(matmul.parallel + matmul.reduced, nest.parallel + inner, strict=True)
                return matmul.body(dict(point), {matmul.inputs: carried[0]})

            (total,) = Nest.reduce(lengths, [self.start(nest.parallel)], element)
            self.finish(nest.parallel, total)
        return nest

    def hoist_other_ops(self, extents: Sequence[Number]) -> None:
        """Move out what steps have put among the three ops, such as checks of their sizes."""
        accumulator, matmul = self.matmul.outputs[0], self.matmul
        for op in rewrite.body_ops(self.op)[:-1]:
            if op.name == "memref.dim" and op.operands[0] == accumulator:
                loop = matmul.maps[-1].results[rewrite.constant_of(op.operands[1])].position
                with rewrite.before(self.op):
                    rewrite.replace_op(op, [extents[matmul.parallel.index(loop)].value])
            elif not is_structured(op) and accumulator not in op.results:
                op.move_before(self.op)

    def _point(self, part: StructuredOp, at: Sequence[ir.Value]) -> Point:
        return dict(zip(self.loops_of(part), at, strict=True))
