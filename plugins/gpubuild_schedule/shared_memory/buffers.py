"""A function's static buffers of shared memory, and the slots that multi-buffering gives them."""

from __future__ import annotations

import math

from mlir import ir

from gpubuild.api import analysis, frozen, rewrite
from gpubuild.api.kernel import Tag

BANK_ROW = 128
"""The bytes that span all banks. Slots start at multiples of it, so they conflict alike."""
FIRST_SLOT = Tag("first_slot", bool)
"""On the `memref.view` that stands for a buffer once that has grown into several slots."""


@frozen
class SharedBuffer:
    """An attribution, or a global with each `memref.get_global` of it."""

    values: tuple[ir.Value, ...]
    variable: ir.Operation | None = None
    is_used_elsewhere: bool = False
    """Whether another function refers to it too."""

    @property
    def bytes(self) -> int:
        return bytes_of(self.values[0].type)

    @property
    def slot_stride(self) -> int:
        """The bytes from one slot to the next."""
        first = self._first_slot()
        size = self.bytes if first is None else bytes_of(first.result.type)
        return size + -size % BANK_ROW

    def growth(self, slots: int) -> int:
        return max(slots * self.slot_stride - self.bytes, 0)

    def grow(self, slots: int) -> None:
        """Make it a buffer of bytes with this many slots. Its users get a view of the first."""
        if not self.growth(slots):
            return
        old, has_slots = self.values[0].type, self._first_slot() is not None
        byte = ir.IntegerType.get_signless(8)
        new = ir.MemRefType.get([slots * self.slot_stride], byte, memory_space=old.memory_space)
        if self.variable is not None:
            self.variable.attributes["type"] = ir.TypeAttr.get(new)
        for value in self.values:
            value.set_type(new)
            if not has_slots:
                with rewrite.after_definition(value):
                    first = view(value, old, rewrite.constant(0))
                FIRST_SLOT.set(first)
                value.replace_all_uses_except(first.result, first)

    def _first_slot(self) -> ir.Operation | None:
        users = (user for value in self.values for user in rewrite.users(value))
        return next(filter(FIRST_SLOT.is_on, users), None)


def buffers_of(function: ir.Operation) -> list[SharedBuffer]:
    buffers = [SharedBuffer((argument,)) for argument in rewrite.attributions_of(function)[0]]
    symbols = rewrite.symbols_in(function.parent)
    for name, users in rewrite.symbols_used(function.parent).items():
        own = [op for op in users if op.name == "memref.get_global"]
        own = [op.result for op in own if rewrite.function_of(op) == function]
        # One with no size is the block's dynamic shared memory.
        if own and rewrite.space_of(own[0].type) == "workgroup" and bytes_of(own[0].type):
            buffers.append(SharedBuffer(tuple(own), symbols[name], len(own) < len(users)))
    return buffers


def bytes_of(type: ir.Type) -> int:
    """0 unless the type has a static shape and the identity layout."""
    plain = ir.MemRefType.get(type.shape, type.element_type, memory_space=type.memory_space)
    if type != plain or not type.has_static_shape:
        return 0
    return int(math.prod(type.shape)) * (rewrite.byte_size(type.element_type) or 0)


def view(buffer: ir.Value, type: ir.Type, shift: ir.Value) -> ir.Operation:
    return rewrite.create("memref.view", [buffer, shift], [type])


def uses_of(memref: ir.Value) -> list[tuple[ir.Operation, int]]:
    """Each op and operand that takes the memref or an alias, but for views, shapes and frees."""
    ignored = (analysis.Role.VIEW, analysis.Role.SHAPE, analysis.Role.FREE)
    return [(op, number) for op, number, role in analysis.Uses(memref).uses if role not in ignored]
