"""The effects of an op with its regions and callees, on captured values too."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mlir import ir

from gpubuild.api.analysis.control.symbols import Symbols
from gpubuild.api.analysis.memory.aliases import may_overlap, origins
from gpubuild.api.analysis.memory.op_effects import (
    Effect,
    effects_by_name,
    memref_operands,
    own_effects,
)
from gpubuild.api.analysis.memory.views import (
    is_allocation,
    is_confined,
    is_whole,
    root_of,
    view_chain,
)
from gpubuild.api.ir.operands import Role
from gpubuild.api.ir.queries import (
    body_arguments,
    defining_op,
    find,
    is_declaration,
    is_inside,
    symbol_name,
)
from gpubuild.api.ir.types import Space, describe_type, is_memref, space_of

_READS_AND_WRITES = {
    Role.READ: (True, False),
    Role.WRITE: (False, True),
    Role.UPDATE: (True, True),
    Role.FREE: (False, True),
    Role.UNKNOWN: (True, True),
}
_CHANGES = Effect.WRITE | Effect.ALLOCATE | Effect.FREE | Effect.PRINT | Effect.UNKNOWN


class Access(NamedTuple):
    """A use of memory. To free a buffer is to write it."""

    op: ir.Operation
    operand: int | None
    """The operand of `op` that it goes through. None if it may go anywhere."""
    memref: ir.Value | None
    reads: bool
    writes: bool

    @property
    def root(self) -> ir.Value | None:
        return None if self.memref is None else root_of(self.memref)

    @property
    def space(self) -> Space:
        """The memory space of its root."""
        return "unknown" if self.memref is None else space_of(root_of(self.memref).type)

    def base_in(self, scope: ir.Operation) -> ir.Value | None:
        """The memref from outside `scope`, or the allocation, that it stays within, if known."""
        if (memref := self.memref) is None:
            return None
        views = view_chain(memref, scope)
        base = views[-1].operands[0] if views else memref
        if is_inside(base, scope) and not is_allocation(base):
            return None
        return base if is_whole(base) or all(map(is_confined, views)) else None

    def is_local_to(self, scope: ir.Operation) -> bool:
        """Whether it goes to memory that `scope` allocates."""
        found = None if self.memref is None else origins(self.memref)
        return found is not None and all(is_allocation(v) and is_inside(v, scope) for v in found)

    def conflicts_with(self, other: Access) -> bool:
        """Whether the two may touch the same buffer, and one of them writes."""
        if not (self.writes or other.writes):
            return False
        one, another = self.memref, other.memref
        return one is None or another is None or may_overlap(one, another)


class _Summary(NamedTuple):
    effect: Effect
    accesses: tuple[tuple[int | None, bool, bool], ...]
    """The argument that each goes to, and whether it reads and writes."""


_ANYTHING = _Summary(Effect.UNKNOWN, ((None, True, True),))


class Effects:
    """The effects of any op. A function is summarized once, when a call of it is first seen."""

    symbols: Symbols

    def __init__(self) -> None:
        self.symbols = Symbols()
        self._summaries: dict[ir.Block, _Summary] = {}

    def of(self, *ops: ir.Operation) -> Effect:
        """The union of the effects of these ops."""
        effect = Effect.NONE
        for inner in _within(ops):
            is_call = inner.name == "func.call"
            effect |= self._summary(inner).effect if is_call else own_effects(inner)
        return effect

    def is_pure(self, *ops: ir.Operation) -> bool:
        """Whether they only compute their results from their operands."""
        return not self.of(*ops)

    def is_repeatable(self, *ops: ir.Operation) -> bool:
        """Whether running them twice is the same as running them once."""
        return not self.of(*ops) & _CHANGES

    def accesses(self, *ops: ir.Operation) -> list[Access]:
        """The accesses of these ops, except reads of constant globals, which nothing can change."""
        found = (access for inner in _within(ops) for access in self._own_accesses(inner))
        return [access for access in found if access.writes or not self._is_constant(access.memref)]

    def _own_accesses(self, op: ir.Operation) -> Iterator[Access]:
        if op.name == "func.call":
            for number, reads, writes in self._summary(op).accesses:
                yield Access(
                    op, number, None if number is None else op.operands[number], reads, writes
                )
            return
        if Effect.UNKNOWN in effects_by_name(op.name):
            yield Access(op, None, None, True, True)
        for operand, role in memref_operands(op):
            if role in _READS_AND_WRITES:
                yield Access(op, operand, op.operands[operand], *_READS_AND_WRITES[role])

    def _is_constant(self, memref: ir.Value | None) -> bool:
        found = None if memref is None else origins(memref)
        return bool(found) and all(
            (op := defining_op(origin, "memref.get_global")) is not None
            and (variable := self.symbols.target_of(op)) is not None
            and "constant" in variable.attributes
            for origin in found or ()
        )

    def _summary(self, call: ir.Operation) -> _Summary:
        if (function := self.symbols.target_of(call)) is None:
            return _ANYTHING
        if is_declaration(function):
            return _Summary(Effect.NONE, ()) if is_device_math(function) else _ANYTHING
        if (entry := function.regions[0].blocks[0]) not in self._summaries:
            self._summaries[entry] = _ANYTHING  # for a call from itself
            self._summaries[entry] = self._summarize(function)
        return self._summaries[entry]

    def _summarize(self, function: ir.Operation) -> _Summary:
        arguments = {value: n for n, value in enumerate(body_arguments(function))}
        found: dict[tuple[int | None, bool, bool], None] = {}
        for access in self.accesses(function):
            if not access.is_local_to(function):
                number = None
                if (memref := access.memref) is not None:
                    is_plain = all(map(is_confined, view_chain(memref)))
                    number = arguments.get(root_of(memref)) if is_plain else None
                found[number, access.reads, access.writes] = None
        effect = self.of(function)
        if not found and not any(
            map(is_memref, function.attributes["function_type"].value.results)
        ):
            effect &= ~(Effect.READ | Effect.WRITE | Effect.ALLOCATE | Effect.FREE)
        return _Summary(effect, tuple(found))


def is_device_math(function: ir.Operation) -> bool:
    """Whether it declares a function of libdevice that takes only numbers."""
    if not symbol_name(function).startswith("__nv_") or not is_declaration(function):
        return False
    inputs = function.attributes["function_type"].value.inputs
    return all(describe_type(type).kind == "scalar" for type in inputs)


def conflicts(some: Iterable[Access], others: Iterable[Access]) -> list[tuple[Access, Access]]:
    """The pairs that conflict; one for each two roots, and for reading and writing them."""

    def distinct(group: Iterable[Access]) -> list[Access]:
        return list({(access.root, access.writes): access for access in group}.values())

    others = distinct(others)
    return [(one, other) for one in distinct(some) for other in others if one.conflicts_with(other)]


def _within(ops: Iterable[ir.Operation]) -> Iterator[ir.Operation]:
    for op in ops:
        yield from find(op) if len(op.regions) else (op,)
