"""Pipelining through registers: an iteration loads what the next one stores."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_schedule.loops import Loop, ValueMap, constant_range, unroll
from gpubuild_schedule.pipelining.phases import Phases
from gpubuild_schedule.shared_memory.effects import is_global

_LOADS = ("scf.if", "memref.load", "vector.load", "vector.maskedload", "vector.transfer_read")
_MOST_LOADS = 32


def fits_registers(phases: Phases, producer: ir.Operation) -> bool:
    """Whether it has a few loads, each nested only in conditions and loops of constant bounds."""
    count = 0
    for op in _loads(phases, [producer]):
        if op.name not in _LOADS or not all(map(_is_number, op.results.types)):
            return False
        times = len(op.results)
        for outer in phases.loop.enclosing(op):
            if outer.name == "scf.for" and (indices := constant_range(outer)) is not None:
                times *= len(indices)
            elif outer.name != "scf.if":
                return False
        count += times
    return count <= _MOST_LOADS


def unroll_copies(phases: Phases, producers: list[ir.Operation]) -> None:
    """Unroll the loops around the producers' loads, so that only conditions enclose them."""
    loops = {outer for op in _loads(phases, producers) for outer in phases.loop.enclosing(op)}
    for op in rewrite.find(phases.loop.op, "scf.for"):
        if op in loops and (indices := constant_range(op)) is not None:
            unroll(op, indices)


def prefetch(phases: Phases, producers: list[ir.Operation]) -> None:
    """The stores stay where they are, and so does whatever converts the values for them."""
    loop, loads = phases.loop, _loads(phases, producers)
    values = [result for op in loads for result in op.results]
    types = [value.type for value in values]

    def fetch(index: ir.Value, exists: ir.Value) -> list[ir.Value]:
        mapping = {loop.index: index}
        return rewrite.branch(
            exists,
            types,
            lambda: [v for op in loads for v in _load(loop, op, loop.enclosing(op)[::-1], mapping)],
            lambda: _zeros(types),
        )

    with rewrite.before(loop.op):
        first = fetch(*loop.iteration(0))
    with rewrite.after(phases.ready_barrier or phases.producers[-1]):
        following = fetch(*loop.iteration_ahead(1))
    for value, carried in zip(values, loop.add_iter_args(first, lambda _: following), strict=True):
        value.replace_all_uses_with(carried)
    for op in loads:
        op.erase()


def _load(
    loop: Loop, op: ir.Operation, guards: Sequence[ir.Operation], mapping: ValueMap
) -> list[ir.Value]:
    if not guards:
        return [loop.rematerialize(result, mapping) for result in op.results]
    (guard, *inner), types = guards, list(op.results.types)
    sides = [lambda: _load(loop, op, inner, dict(mapping)), lambda: _zeros(types)]
    if (inner[0] if inner else op).block != guard.regions[0].blocks[0]:
        sides.reverse()
    return rewrite.branch(loop.rematerialize(guard.operands[0], mapping), types, *sides)


def _zeros(types: list[ir.Type]) -> list[ir.Value]:
    return [rewrite.constant(0, type) for type in types]


def _loads(phases: Phases, producers: list[ir.Operation]) -> list[ir.Operation]:
    """An `scf.if` that only chooses among loads counts as one, so its sides share registers."""
    found = []
    for op in (access.op for access in phases.sources(producers) if is_global(access)):
        for outer in phases.loop.enclosing(op):
            if outer.name != "scf.if" or any(
                access.writes for access in phases.effects.accesses(outer)
            ):
                break
            op = outer
        found.append(op)
    return list(dict.fromkeys(found))


def _is_number(type: ir.Type) -> bool:
    element = type.element_type if isinstance(type, ir.VectorType) else type
    return isinstance(element, ir.IntegerType | ir.FloatType | ir.IndexType)
