"""An operand's tile in shared memory, and which of its elements each thread fills."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import frozen
from gpubuild.api.rewrite import Number
from gpubuild_matmul.recognition.matmul import Group, Operand


@frozen
class Tile:
    operand: Operand
    side: Group
    """The matmul's rows or its columns."""
    length: int
    """How many of those it has."""
    k_major: bool
    """Whether `buffer` is side by depth, and not depth by side."""
    buffer: ir.Value

    def at(self, side: Number, depth: Number) -> list[Number]:
        """Also the other way, from a row and a column of the buffer."""
        return [side, depth] if self.k_major else [depth, side]

    def place(self, thread: Number, threads: int, number: Number, width: int) -> list[Number]:
        """Of a thread's vector with this number. Neighbouring threads take neighbouring vectors."""
        in_row = self.buffer.type.shape[1] // width
        across = min(in_row, threads)
        row = thread // across + number // (in_row // across) * (threads // across)
        return [row, (thread % across + number % (in_row // across) * across) * width]
