"""From loops as they were written to one nest, with as many parallel dimensions as is safe."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.analysis import Disjoint, Effects
from gpubuild.api.kernel import Nest
from gpubuild.api.rewrite import Number, inline_block, move_here
from gpubuild_parallel.builders import Values, body_of, open_loop
from gpubuild_parallel.loops.independence import verdict_of
from gpubuild_parallel.loops.scf import Dimension, Loop, loop_of

_Use = Literal["distributed", "ragged", "sequential"]
"""A thread for each iteration; a few threads that stride through it; or a loop in each thread."""

# The threads that share a dimension whose bounds vary: the last such one, and any before it.
_LANES, _OUTER_LANES = 32, 4
_COSTLY = ("scf.for", "scf.while", "scf.parallel", "scf.forall", "func.call")


@dataclass
class Band:
    """Loops that each end with the next, and the reduction in the last of them, if any."""

    root: ir.Operation
    levels: list[tuple[Loop, list[_Use]]] = field(default_factory=list)
    reduction: list[Loop] = field(default_factory=list)
    pairs: list[Disjoint] = field(default_factory=list)
    """The memrefs that must be apart for reads between the levels to be repeated."""

    @property
    def rests_on_analysis(self) -> bool:
        loops = [*(loop for loop, _ in self.levels), *self.reduction]
        return any(loop.op.name == "scf.for" for loop in loops)


def find_band(root: Loop, effects: Effects) -> Band | None:
    """None if nothing of `root` can be distributed over threads."""
    band = Band(root.op)
    if root.initial:
        band.reduction = _reducing_loops(root, root.op, effects)
        return band if root.is_independent else None
    # Each pass of a loop that only repeats its body is better off as a launch.
    if not root.is_independent and not rewrite.users(root.dimensions[0].variable):
        return None
    pairs: list[Disjoint] = []
    loop, depth, is_ordered = root, 0, False
    while True:
        uses = _uses(loop, root.op, is_ordered)
        band.levels.append((loop, uses))
        is_ordered |= "sequential" in uses
        if "sequential" not in uses:
            depth, band.pairs = len(band.levels), list(pairs)
        inner = loop_of(loop.ops[-1]) if loop.ops else None
        if inner is None or inner.initial or (is_ordered and inner.op.name != "scf.for"):
            break
        if (needed := _repeatable(loop.ops[:-1], root.op, effects)) is None:
            break
        loop, pairs = inner, pairs + needed
    del band.levels[depth:]
    if not band.levels:
        return None
    if all(use == "distributed" for _, uses in band.levels for use in uses):
        band.reduction = _inner_reduction(band.levels[-1][0], root.op, effects)
    return band


def _uses(loop: Loop, root: ir.Operation, is_ordered: bool) -> list[_Use]:
    if is_ordered:
        can_leave = verdict_of(loop.op) == "separable" and loop.is_fixed_in(root)
        return ["distributed" if can_leave else "sequential"]
    if not loop.is_independent:
        return ["sequential"]
    return ["distributed" if d.is_fixed_in(root) else "ragged" for d in loop.dimensions]


def _repeatable(
    ops: Sequence[ir.Operation], root: ir.Operation, effects: Effects
) -> list[Disjoint] | None:
    """What must be apart for every thread to run `ops` itself. None if that can never do."""
    if not effects.is_repeatable(*ops) or any(rewrite.find(op, *_COSTLY) for op in ops):
        return None
    read = dict.fromkeys(access.base_in(root) for access in effects.accesses(*ops))
    if not read:
        return []
    writes = (a for a in effects.accesses(root) if a.writes and not a.is_local_to(root))
    written = dict.fromkeys(access.base_in(root) for access in writes)
    if None in read or None in written or read.keys() & written.keys():
        return None
    return [Disjoint(one, other) for one in read for other in written]


def _inner_reduction(outer: Loop, root: ir.Operation, effects: Effects) -> list[Loop]:
    """The one reduction in `outer`, if threads can share it and leave the rest to one of them."""
    found = [loop for op in outer.ops if (loop := loop_of(op)) is not None and loop.initial]
    if len(found) != 1 or not found[0].is_independent or not found[0].is_fixed_in(root):
        return []
    shared = outer.ops[: outer.ops.index(found[0].op) + 1]
    return _reducing_loops(found[0], root, effects) if effects.is_repeatable(*shared) else []


def _reducing_loops(first: Loop, root: ir.Operation, effects: Effects) -> list[Loop]:
    """`first`, and the loops in it that only hand its accumulators on."""
    loops = [first]
    while (outer := loops[-1]).op.name == "scf.for" and outer.ops:
        inner, (_, *carried) = loop_of(outer.ops[-1]), body_of(outer.op).arguments
        yielded = list(rewrite.body_ops(outer.op)[-1].operands)
        if not (
            inner is not None
            and inner.is_independent
            and inner.is_fixed_in(root)
            and inner.initial == carried
            and list(inner.op.results) == yielded
            and all(len(rewrite.users(value)) == 1 for value in carried)
            and _repeatable(outer.ops[:-1], root, effects) == []
        ):
            break
        loops.append(inner)
    return loops


def build_nest(band: Band, finish: Callable[[Values], None]) -> Nest:
    """Emit the band as a nest, which hands the loop's results to `finish`, and erase the loop."""
    dimensions = [
        pair for loop, uses in band.levels for pair in zip(loop.dimensions, uses, strict=True)
    ]
    ragged = [dimension for dimension, use in dimensions if use == "ragged"]
    with rewrite.before(band.root):
        extents = [
            dimension.extent(band.root)
            if use == "distributed"
            else Number(_LANES if dimension is ragged[-1] else _OUTER_LANES)
            for dimension, use in dimensions
            if use != "sequential"
        ]
        lengths = [d.extent(band.root) for loop in band.reduction for d in loop.dimensions]
        with Nest.create(extents) as nest:
            if band.levels:
                _enter_levels(band, nest.parallel, extents)
            else:
                finish(_reduce(band.reduction, lengths))
    if band.levels and band.reduction:
        with rewrite.before(band.reduction[0].op):
            rewrite.replace_op(band.reduction[0].op, _reduce(band.reduction, lengths))
    band.root.erase()
    return nest


def _enter_levels(band: Band, outputs: Values, extents: Sequence[Number]) -> None:
    threads = iter(zip(outputs, extents, strict=False))
    point = ir.InsertionPoint.current
    for loop, uses in band.levels:
        for dimension, use in zip(loop.dimensions, uses, strict=True):
            with point:
                if use == "distributed":
                    dimension.enter(next(threads)[0])
                else:
                    lane, lanes = next(threads) if use == "ragged" else (0, Number(1))
                    point = _stride_through(dimension, Number(lane), lanes)
        with point:
            move_here(loop.ops if loop is band.levels[-1][0] else loop.ops[:-1])


def _stride_through(dimension: Dimension, lane: Number, lanes: Number) -> ir.InsertionPoint:
    bounds = dimension.lower + lane * dimension.step, dimension.upper, dimension.step * lanes
    block = body_of(open_loop([bound.value for bound in bounds]))
    dimension.variable.replace_all_uses_with(block.arguments[0])
    with ir.InsertionPoint(block):
        return ir.InsertionPoint(rewrite.create("scf.yield"))


def _reduce(loops: Sequence[Loop], lengths: Sequence[Number]) -> Values:
    def element(positions: Values, carried: Values) -> Values:
        remaining = iter(positions)
        for loop in loops:
            for dimension in loop.dimensions:
                dimension.enter(next(remaining))
            move_here(loop.ops if loop is loops[-1] else loop.ops[:-1])
        block = body_of(loops[-1].op)
        end = rewrite.body_ops(block)[-1]
        if end.name == "scf.reduce":
            steps = zip(end.regions, carried, end.operands, strict=True)
            return [inline_block(region.blocks[0], [old, new])[0] for region, old, new in steps]
        return inline_block(block, [block.arguments[0], *carried])

    return Nest.reduce(lengths, loops[0].initial, element)
