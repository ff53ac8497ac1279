"""The code that the device runs, before its registers have places. See c/core/program.h."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

FIRST_OFFSET = 1024
"""The address of the first byte of shared memory, of local memory and of the parameters."""
RANK_SHIFT = 24


class Space(enum.IntEnum):
    GENERIC, GLOBAL, SHARED, CLUSTER, LOCAL, PARAMETERS = range(6)

    @property
    def window(self) -> int:
        """What a generic address adds to one in this space."""
        return 0 if self <= Space.GLOBAL else 0x70 + (self - (self is Space.CLUSTER)) << 48


class Kind(enum.IntFlag):
    """Of an access."""

    WRITES, STRONG, NEAR, RELEASING, WHOLE_WORD = 1, 2, 4, 8, 16


@dataclass(eq=False, slots=True)
class Register:
    bits: int
    """32 or 64."""
    is_named: bool = False
    """Whether it keeps its value in lanes that a guard leaves out. Else it has one definition."""
    is_temporary: bool = False
    """Whether only one straight run of code uses it."""
    offset: int = 0


class Role(enum.Enum):
    """How an action uses a register. A bare register is an INPUT."""

    INPUT = enum.auto()
    """It must be initialized."""
    DATA = enum.auto()
    """The action passes its undefined bits on."""
    OUTPUT = enum.auto()
    """It is then initialized."""
    RESULT = enum.auto()
    """The action says which of its bits are undefined."""
    UPDATE = enum.auto()
    """Both DATA and a RESULT."""


class Use(NamedTuple):
    role: Role
    register: Register


@dataclass(eq=False, slots=True)
class Location:
    """A gb_cpu_address."""

    base: Register
    offset: int
    space: Space
    bounds: tuple[int, int] = (0, 0)


@dataclass(eq=False, slots=True)
class Block:
    ops: list[Op] = field(default_factory=list)
    """The last is a jump, or ends the thread."""
    callees: list[list[Block]] = field(default_factory=list)
    continuation: Block | None = None
    """Where its call returns to."""
    index: int = 0
    """Of its first op, in the kernel."""

    @property
    def successors(self) -> list[Block]:
        jumps = (op for op in self.ops[-2:] if op.name.startswith("jump"))
        return [target for op in jumps for target in op.operands if isinstance(target, Block)]


Word: TypeAlias = int | Register | Use | Location | Block | None


@dataclass(eq=False, slots=True)
class Op:
    name: str
    reads: list[Register]
    writes: list[Register]
    operands: list[Word]
    """Those of an action."""
    is_action: bool = False
    origin: tuple[str, str] = ("", "")
    """The instruction of PTX that it comes from, and that one's file and line."""
    guard: Register | None = None
    is_negated: bool = False
    is_movable: bool = False
    """Whether its result follows from what it reads alone."""
    may_wait: bool = False
    join: tuple[Block, list[Register]] | None = None
    """Of a branch that leads only to arithmetic: where its ways meet, and what they compute."""


def uses_in(operands: Iterable[Word]) -> list[Use]:
    found = (each.base if isinstance(each, Location) else each for each in operands)
    uses = (Use(Role.INPUT, each) if isinstance(each, Register) else each for each in found)
    return [use for use in uses if isinstance(use, Use)]


def action(name: str, *operands: Word, guard: Register | None = None) -> Op:
    op = Op(name, [guard] if guard else [], [], list(operands), True, guard=guard)
    for role, register in uses_in(operands):
        is_written = role in (Role.OUTPUT, Role.RESULT)
        if not is_written or (guard and register.is_named):
            op.reads.append(register)
        if is_written or role is Role.UPDATE:
            op.writes.append(register)
    return op


@dataclass(eq=False, slots=True)
class Program:
    """A kernel with all that it calls."""

    prologue: list[Op]
    """It computes what is the same in every block, once for each warp of a core."""
    functions: list[list[Block]]
    """The kernel comes first, and each one's entry."""
    variables: dict[Register, tuple[int, int]]
    """The address of each shared or local variable, and its bounds."""
