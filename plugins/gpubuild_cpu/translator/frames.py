"""What the functions of one kernel share, and what each has to itself.

They share one register file. A call puts its arguments in registers, and for each `.param` that is
the address of the caller's variable. A function that may call itself saves its own registers on the
stack; any other has a fixed frame.
"""

from __future__ import annotations

import enum
from collections import defaultdict
from dataclasses import dataclass, field

from gpubuild_cpu.ptx.syntax import Function, Label, Module, PtxError, Variable
from gpubuild_cpu.target import LIMITS
from gpubuild_cpu.translator.arithmetic import Emitter
from gpubuild_cpu.translator.code import (
    FIRST_OFFSET,
    RANK_SHIFT,
    Block,
    Op,
    Register,
    Role,
    Use,
    action,
)
from gpubuild_cpu.translator.special_registers import read_special
from gpubuild_cpu.translator.variables import Globals, alignment_of, size_of

STACK_ALIGNMENT = 32
_SPILLS = 16 * 1024  # for the buffers of printf and the like, which no limit counts


class Flags(enum.IntFlag):
    COUNTED, DERIVED, RELEASES, FOREIGN = 1, 2, 4, 8


def round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit


def named(bits: int) -> Register:
    return Register(bits, is_named=True)


@dataclass(eq=False)
class Frame:
    function: Function
    is_recursive: bool
    blocks: list[Block] = field(default_factory=lambda: [Block()])
    exit: Block = field(default_factory=Block)
    returns: list[tuple[int, Block]] = field(default_factory=list)
    """The key of each call of it, and where that returns to."""
    labels: defaultdict[Label, Block] = field(default_factory=lambda: defaultdict(Block))
    registers: dict[tuple[Variable, str], Register] = field(default_factory=dict)
    """Those that it declares; and for a `.param` of its own, the address."""
    base: Register = field(default_factory=lambda: named(64))
    """The stack pointer at its entry."""
    offsets: dict[Variable, int] = field(default_factory=dict)
    size: int = 0
    """Of its local variables, if it is recursive."""
    moves_stack: bool = False


class KernelState:
    def __init__(self, module: Module, variables: Globals, is_foreign: bool) -> None:
        self.module, self.globals = module, variables
        self.is_foreign = is_foreign
        """Whether another compiler made it, by CUDA's rules and not the `gpu` dialect's."""
        self.flags = Flags(0)
        self.constants: dict[tuple[int, int], Register] = {}
        self.frames: dict[str, Frame] = {}
        self.indirect: list[Frame] = []
        """Those that a call through a pointer may reach."""
        self.arguments: defaultdict[int, Register] = defaultdict(lambda: named(64))
        self.link, self.carry, self.stack_pointer = named(32), named(32), named(64)
        self.calls = 0
        self.parameters: dict[Variable, int] = {}
        self.parameter_bytes = 0
        self.addresses: dict[Variable, Register] = {}
        """Of its shared variables, and of the local ones in fixed frames."""
        self.reserved = Variable("reserved", "shared", "b64", 0, shape=(36,), alignment=16)
        """What a GPU's driver sets aside for cooperative groups' tiles of several warps."""
        self.static_shared = self.local_bytes = 0
        self.bounds: dict[Register, tuple[int, int]] = {}

    def lay_out(self, kernel: Function) -> list[Op]:
        """Place the variables. Returns what defines their addresses and the constants."""
        out = Emitter([], self.constants)
        rank = read_special(out, "cluster_ctarank")
        assert rank is not None
        block = out.op("zext", out.op("shl", rank, RANK_SHIFT))
        ends = {"shared": 0, "local": 0}
        dynamic = [v for v in self.addresses if v.space == "shared" and not size_of(v)]
        fixed = [variable for variable in self.addresses if variable not in dynamic]
        # The largest come first, where ptxas too happens to align them for TMA.
        for variable in sorted(fixed, key=size_of, reverse=True):
            space = "shared" if variable.space == "shared" else "local"
            start = round_up(ends[space], alignment_of(variable))
            ends[space] = start + size_of(variable)
            self.bounds[self.addresses[variable]] = start, ends[space]
        alignment = max(16, *map(alignment_of, dynamic)) if dynamic else 1
        self.static_shared = round_up(ends["shared"], alignment)
        self.bounds |= {self.addresses[v]: (self.static_shared, 2**32 - 1) for v in dynamic}
        self.local_bytes = round_up(ends["local"], STACK_ALIGNMENT)
        for what, size, limit in (
            ("shared", self.static_shared, LIMITS.shared),
            ("private", self.local_bytes, LIMITS.private + _SPILLS),
        ):
            if size > limit:
                message = f"kernel {kernel.name} needs {size:,} bytes of {what} memory"
                raise PtxError(f"{message}; the cpu device allows {limit:,}", kernel.line)
        for variable, register in self.addresses.items():
            base = block if variable.space == "shared" else out.constant(0, 64)
            out.op("add", base, FIRST_OFFSET + self.bounds[register][0], into=register)
        if any(frame.moves_stack for frame in self.frames.values()):
            entry = Emitter([], self.constants)
            top = entry.constant(FIRST_OFFSET + self.local_bytes, 64)
            entry.op("mov", top, into=self.stack_pointer)
            self.frames[kernel.name].blocks[0].ops[:0] = entry.ops
            self.local_bytes += LIMITS.private
        constants = (
            action("constant", Use(Role.OUTPUT, register), bits, value % 2**32, value >> 32)
            for (value, bits), register in self.constants.items()
        )
        return [*constants, *out.ops]
