"""A function's static buffers of shared memory, and the slots that multi-buffering gives them."""

from __future__ import annotations

import math

from mlir import ir

from gpubuild.api import analysis, frozen, rewrite

BANK_ROW = 128
"""The bytes that span all banks. Slots start at multiples of it, so they conflict alike."""
_FIRST_SLOT = "gpubuild.first_slot"


@frozen
class Tile:
    """An attribution, or a global with each `memref.get_global` of it."""

    values: tuple[ir.Value, ...]
    variable: ir.Operation | None = None
    is_lent: bool = False
    """Whether another function refers to it too."""

    @property
    def bytes(self) -> int:
        return bytes_of(self.values[0].type)

    @property
    def pitch(self) -> int:
        """The bytes from one slot to the next."""
        first = self._first_slot()
        size = self.bytes if first is None else bytes_of(first.result.type)
        return size + -size % BANK_ROW

    def growth(self, slots: int) -> int:
        return max(slots * self.pitch - self.bytes, 0)

    def widen(self, slots: int) -> None:
        """Make it bytes for this many slots. All its uses get the first."""
        if not self.growth(slots):
            return
        old, is_wide = self.values[0].type, self._first_slot() is not None
        byte = ir.IntegerType.get_signless(8)
        new = ir.MemRefType.get([slots * self.pitch], byte, memory_space=old.memory_space)
        if self.variable is not None:
            self.variable.attributes["type"] = ir.TypeAttr.get(new)
        for value in self.values:
            value.set_type(new)
            if not is_wide:
                with at_definition(value), value.location:
                    first = view(value, old, rewrite.constant(0))
                first.attributes[_FIRST_SLOT] = ir.UnitAttr.get()
                value.replace_all_uses_except(first.result, first)

    def _first_slot(self) -> ir.Operation | None:
        users = (user for value in self.values for user in rewrite.users(value))
        return next((user for user in users if _FIRST_SLOT in user.attributes), None)


def tiles_of(function: ir.Operation) -> list[Tile]:
    attributes, module = function.attributes, function.parent
    first = len(attributes["function_type"].value.inputs)
    key = "workgroup_attributions"
    count = attributes[key].value if key in attributes else 0
    arguments = list(function.regions[0].blocks[0].arguments)[first : first + count]
    tiles = [Tile((argument,)) for argument in arguments]
    symbols = rewrite.symbols_in(module)
    for name, users in rewrite.symbols_used(module).items():
        own = [op for op in users if op.name == "memref.get_global"]
        own = [op.result for op in own if rewrite.function_of(op) == function]
        # One with no size is the block's dynamic shared memory.
        if own and rewrite.space_of(own[0].type) == "workgroup" and bytes_of(own[0].type):
            tiles.append(Tile(tuple(own), symbols[name], is_lent=len(own) < len(users)))
    return tiles


def bytes_of(type: ir.Type) -> int:
    """0 unless the type is static, with no gaps."""
    plain = ir.MemRefType.get(type.shape, type.element_type, memory_space=type.memory_space)
    if type != plain or not type.has_static_shape:
        return 0
    return int(math.prod(type.shape)) * (rewrite.byte_size(type.element_type) or 0)


def at_definition(value: ir.Value) -> ir.InsertionPoint:
    op = rewrite.defining_op(value)
    if op is None:
        return ir.InsertionPoint.at_block_begin(value.owner)
    return ir.InsertionPoint.after(op)


def view(buffer: ir.Value, type: ir.Type, shift: ir.Value) -> ir.Operation:
    return rewrite.create("memref.view", [buffer, shift], [type])


def is_first_slot(op: ir.Operation) -> bool:
    return _FIRST_SLOT in op.attributes


def uses_of(memref: ir.Value) -> list[tuple[ir.Operation, int]]:
    """Each op and operand that takes the memref or an alias, other than to view, ask or free it."""
    idle = (analysis.Role.VIEW, analysis.Role.SHAPE, analysis.Role.FREE)
    return [(op, number) for op, number, role in analysis.Uses(memref).uses if role not in idle]
