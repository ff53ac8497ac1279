"""Pipelining through registers: a turn loads what the next one stores."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_schedule.loops import Loop, Mapping, constant_turns, unroll
from gpubuild_schedule.pipelining.phases import Phases
from gpubuild_schedule.shared_memory.effects import is_global

_LOADS = ("scf.if", "memref.load", "vector.load", "vector.maskedload", "vector.transfer_read")
_MOST_LOADS = 32


def fits_registers(phases: Phases, writer: ir.Operation) -> bool:
    """Whether it has a few loads, each under nothing but conditions and loops of a known length."""
    count = 0
    for op in _loads(phases, [writer]):
        if op.name not in _LOADS or not all(map(_is_number, op.results.types)):
            return False
        times = len(op.results)
        for outer in phases.loop.around(op):
            if outer.name == "scf.for" and (turns := constant_turns(outer)) is not None:
                times *= len(turns)
            elif outer.name != "scf.if":
                return False
        count += times
    return count <= _MOST_LOADS


def unroll_copies(phases: Phases, writers: list[ir.Operation]) -> None:
    """Leave each load of the writers under conditions alone."""
    loops = {outer for op in _loads(phases, writers) for outer in phases.loop.around(op)}
    for op in rewrite.find(phases.loop.op, "scf.for"):
        if op in loops and (turns := constant_turns(op)) is not None:
            unroll(op, turns)


def prefetch(phases: Phases, writers: list[ir.Operation]) -> None:
    """The stores stay where they are, and so does whatever converts the values for them."""
    loop, loads = phases.loop, _loads(phases, writers)
    values = [result for op in loads for result in op.results]
    types = [value.type for value in values]

    def fetch(index: ir.Value, exists: ir.Value) -> list[ir.Value]:
        mapping = {loop.index: index}
        return rewrite.branch(
            exists,
            types,
            lambda: [v for op in loads for v in _load(loop, op, loop.around(op)[::-1], mapping)],
            lambda: _zeros(types),
        )

    with rewrite.before(loop.op):
        first = fetch(*loop.first_turn(0))
    with rewrite.after(phases.middle_barrier or phases.writers[-1]):
        following = fetch(*loop.later_turn(1))
    for value, carried in zip(values, loop.carry(first, lambda _: following), strict=True):
        value.replace_all_uses_with(carried)
    for op in loads:
        op.erase()


def _load(
    loop: Loop, op: ir.Operation, guards: Sequence[ir.Operation], mapping: Mapping
) -> list[ir.Value]:
    if not guards:
        return [loop.redo(result, mapping) for result in op.results]
    (guard, *inner), types = guards, list(op.results.types)
    sides = [lambda: _load(loop, op, inner, dict(mapping)), lambda: _zeros(types)]
    if (inner[0] if inner else op).block != guard.regions[0].blocks[0]:
        sides.reverse()
    return rewrite.branch(loop.redo(guard.operands[0], mapping), types, *sides)


def _zeros(types: list[ir.Type]) -> list[ir.Value]:
    return [rewrite.constant(0, type) for type in types]


def _loads(phases: Phases, writers: list[ir.Operation]) -> list[ir.Operation]:
    """An `scf.if` that only chooses among loads counts as one, so its sides share registers."""
    found = []
    for op in (access.op for access in phases.sources(writers) if is_global(access)):
        for outer in phases.loop.around(op):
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
