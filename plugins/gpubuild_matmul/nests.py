"""A kernel's work as loops: parallel ones, around those that reduce one value."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild_matmul.marks import WORK, Candidate

_REDUCTION = "gpubuild.reduction"


def ops_in(op: ir.Operation) -> list[ir.Operation]:
    return [inner.operation for inner in op.regions[0].blocks[0].operations]


def arguments_of(op: ir.Operation) -> list[ir.Value]:
    return list(op.regions[0].blocks[0].arguments)


@frozen
class Nest:
    root: ir.Operation
    loops: list[ir.Operation]
    """The reducing ones, outermost first."""

    @classmethod
    def of(cls, root: ir.Operation) -> Nest:
        loops = [op for op in ops_in(root) if _REDUCTION in op.attributes]
        while loops and len(loops) < loops[0].attributes[_REDUCTION].value:
            loops.append(ops_in(loops[-1])[0])
        return cls(root, loops)

    @property
    def variables(self) -> list[ir.Value]:
        return arguments_of(self.root) + [arguments_of(loop)[0] for loop in self.loops]


@contextmanager
def nest_of(candidate: Candidate) -> Iterator[Nest | None]:
    """For a linalg op, loops that do the same. They are erased unless they become the work."""
    op = candidate.op
    if op.name == "scf.parallel":
        yield Nest.of(op)
    elif len(ops_in(op)[-1].operands) != 1 or rewrite.find(op, "linalg.folded"):
        yield None
    else:
        with rewrite.before(op):
            root = _spell_out(candidate)
        yield None if root is None else Nest.of(root)
        if root is not None and WORK not in root.attributes:
            root.erase()


def _spell_out(candidate: Candidate) -> ir.Operation | None:
    op, extents, lengths = candidate.op, candidate.extents, candidate.lengths
    maps, index = rewrite.indexing_maps(op), ir.IndexType.get()
    results = (result.maybe_downcast() for result in maps[-1].results)
    kept = sorted({result.position for result in results if isinstance(result, ir.AffineDimExpr)})
    reduced = [n for n in range(maps[0].n_dims) if n not in kept]
    if not kept or (len(kept), len(reduced)) != (len(extents), len(lengths)):
        return None
    zero, one = rewrite.constant(0), rewrite.constant(1)
    upper, ends = (
        [rewrite.index_value(size.folded) for size in sizes] for sizes in (extents, lengths)
    )
    bounds, segments = [zero] * len(kept) + upper + [one] * len(kept), [len(kept)] * 3 + [0]
    root = rewrite.create("scf.parallel", bounds, regions=1, operandSegmentSizes=segments)
    body = root.regions[0].blocks.append(*[index] * len(kept))
    at = dict(zip(kept, body.arguments, strict=True))

    def subscripts(number: int) -> list[ir.Value]:
        point = [at.get(n, zero) for n in range(maps[0].n_dims)]
        singles = (ir.AffineMap.get(len(point), 0, [result]) for result in maps[number].results)
        return [
            rewrite.create("affine.apply", point, [index], map=ir.AffineMapAttr.get(map)).result
            for map in singles
        ]

    def level(depth: int, total: ir.Value) -> ir.Value:
        if depth < len(reduced):

            def turn(position: ir.Value, carried: list[ir.Value]) -> list[ir.Value]:
                at[reduced[depth]] = position
                return [level(depth + 1, carried[0])]

            return rewrite.loop((zero, ends[depth], one), [total], turn)[0]
        *inputs, output = arguments_of(op)
        mapping = {output: total}
        for number, (argument, operand) in enumerate(zip(inputs, op.operands, strict=False)):
            if rewrite.users(argument):
                is_memref = rewrite.is_memref(operand.type)
                mapping[argument] = (
                    rewrite.load(operand, subscripts(number)) if is_memref else operand
                )
        *ops, end = ops_in(op)
        rewrite.copy_here(ops, mapping)
        return mapping.get(end.operands[0], end.operands[0])

    with ir.InsertionPoint(body):
        place = subscripts(len(maps) - 1)
        total = level(0, rewrite.load(op.operands[-1], place))
        total.owner.attributes[_REDUCTION] = ir.IntegerAttr.get(index, len(reduced))
        rewrite.store(total, op.operands[-1], place)
        rewrite.create("scf.reduce")
    return root
