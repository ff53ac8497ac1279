"""One instruction as it is translated: its modifiers, its operands and its guard."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from gpubuild_cpu.ptx.syntax import (
    BITS,
    Address,
    Group,
    Instruction,
    Name,
    Number,
    Operand,
    PtxError,
    Variable,
)
from gpubuild_cpu.translator.arithmetic import Emitter
from gpubuild_cpu.translator.code import (
    FIRST_OFFSET,
    Block,
    Location,
    Op,
    Register,
    Space,
    Word,
    action,
)
from gpubuild_cpu.translator.frames import Frame, KernelState, named, round_up
from gpubuild_cpu.translator.special_registers import read_special
from gpubuild_cpu.translator.variables import alignment_of, bits_of, size_of

ROUNDINGS = ("rn", "rz", "rm", "rp")
_SPACES = {"shared": Space.SHARED, "local": Space.LOCAL, "param": Space.LOCAL}


def storage(type: str) -> int:
    return 64 if BITS[type] == 64 else 32


class Builder(Emitter):
    """A handler takes each modifier that it honours. One left over refuses the instruction."""

    def __init__(self, kernel: KernelState, frame: Frame) -> None:
        super().__init__(frame.blocks[0].ops, kernel.constants)
        self.kernel, self.frame = kernel, frame
        self.modifiers: list[str] = []
        self.guard: Register | None = None
        self.is_negated = False
        self._deferred: list[tuple[Operand, Register, str]] = []

    def begin(self, instruction: Instruction, modifiers: list[str], place: str) -> None:
        self.instruction, self.modifiers = instruction, modifiers
        self.origin = instruction.opcode, place
        self._start = len(self.ops)
        guard = instruction.guard
        self.guard = guard and self.read(Name(guard.text), "pred")
        self.is_negated = bool(guard and guard.is_negated)

    def end(self) -> None:
        if self.modifiers:
            raise self.refusal()
        while self._deferred:
            self.write(*self._deferred.pop(0))

    def refusal(self) -> PtxError:
        return PtxError(f"`{self.instruction.opcode[:200]}` cannot run on the cpu device")

    def misuse(self, what: str = "operands") -> PtxError:
        """It may be wrong, or a form that is newer than the device."""
        these = "these" if what == "operands" else "this"
        return PtxError(f"{self.refusal().message} with {these} {what}")

    def take(self, *options: str) -> str:
        """The first of its modifiers that is among them, or an empty string."""
        for modifier in self.modifiers:
            if modifier in options:
                self.modifiers.remove(modifier)
                return modifier
        return ""

    def need(self, options: Collection[str]) -> str:
        if not (found := self.take(*options)):
            raise self.refusal()
        return found

    def ignore(self, *options: str) -> None:
        self.modifiers = [modifier for modifier in self.modifiers if modifier not in options]

    def operands(self, least: int, most: int = 0) -> tuple[Operand, ...]:
        if not least <= len(operands := self.instruction.operands) <= (most or least):
            raise self.misuse("number of operands")
        return operands

    def integer(self, operand: Operand, allowed: Collection[int] = range(2**31)) -> int:
        if not isinstance(operand, Number) or not isinstance(operand.value, int):
            raise self.misuse()
        if operand.value not in allowed:
            raise self.misuse()
        return operand.value

    def items(self, operand: Operand, count: int) -> Sequence[Operand]:
        """The elements of a vector."""
        items: Sequence[Operand] = operand.items if isinstance(operand, Group) else [operand]
        variable = isinstance(operand, Name) and self.instruction.scope.variable(operand.text)
        if isinstance(operand, Name) and variable and 1 < variable.vector <= 4:
            items = [Name(f"{operand.text}.{part}") for part in "xyzw"[: variable.vector]]
        if len(items) != count:
            raise self.misuse("number of elements")
        return items

    def _register(self, name: str) -> tuple[Register, int] | None:
        """With the bits that it was declared to have."""
        whole, _, part = name.partition(".")
        variable = self.instruction.scope.variable(whole)
        if variable is None or variable.space != "reg":
            return None
        if (bits := BITS[variable.type]) > 64:
            raise self.refusal()
        part = part.translate(str.maketrans("rgba", "xyzw"))
        if part not in (tuple("xyzw"[: variable.vector]) if variable.vector > 1 else ("",)):
            raise self.misuse(f"operand: `{name[:200]}`")
        key = variable, f"{whole}.{part}" if part else whole
        if (register := self.frame.registers.get(key)) is None:
            register = self.frame.registers[key] = named(storage(variable.type))
        return register, bits

    def bits(self, operand: Operand) -> int:
        """Of a register; 0 for anything else."""
        found = self._register(operand.text) if isinstance(operand, Name) else None
        return found[1] if found else 0

    def read(self, operand: Operand, type: str, may_be_wider: bool = False) -> Register:
        """With zeros above its bits."""
        if isinstance(operand, Group) and len(operand.items) == 1:
            operand = operand.items[0]
        if isinstance(operand, Number):
            return self.constant(bits_of(operand, type), storage(type))
        if not isinstance(operand, Name) or (operand.is_negated and type != "pred"):
            raise self.misuse()
        if (found := self._register(operand.text)) is None:
            value, bits = self._symbol(operand.text), 64
        else:
            value, bits = found
            is_wider = may_be_wider and bits > BITS[type] > 1
            if bits != BITS[type] and not is_wider:
                raise self.misuse("type of register")
        value = self.resize(value, storage(type))
        value = self.op("add", value, operand.offset) if operand.offset else value
        if bits > BITS[type] > 1:
            value = self.extend(value, BITS[type], False)
        return self.invert(value) if operand.is_negated else value

    def read_integer(self, operand: Operand, type: str, may_be_wider: bool = False) -> Register:
        """With its sign above its bits, if it has one."""
        value = self.read(operand, type, may_be_wider)
        return self.extend(value, BITS[type], True) if type[0] == "s" else value

    def _symbol(self, name: str) -> Register:
        if (variable := self.instruction.scope.variable(name)) is not None:
            return self.address_of(variable)[0]
        if name in self.kernel.globals.function_numbers:
            return self.constant(self.kernel.globals.function_numbers[name], 64)
        if name[0] != "%":
            raise PtxError(f"`{name[:200]}` is not declared")
        if name == "%reserved_smem_offset_1":
            return self.address_of(self.kernel.reserved)[0]
        if (special := read_special(self, name[1:])) is None:
            raise PtxError(f"the cpu device has no register `{name[:200]}`")
        return special

    def address_of(self, variable: Variable) -> tuple[Register, Space]:
        kernel, frame = self.kernel, self.frame
        if variable.space in ("global", "const"):
            return self.fetch("address_of", 64, kernel.globals.number_of(variable), 0), Space.GLOBAL
        if variable in kernel.parameters:
            return self.constant(FIRST_OFFSET + kernel.parameters[variable], 64), Space.PARAMETERS
        if variable.space not in _SPACES:
            raise self.misuse()
        if (given := frame.registers.get((variable, variable.name))) is not None:
            return given, Space.LOCAL
        if variable.space == "shared" or not frame.is_recursive:
            return kernel.addresses.setdefault(variable, Register(64)), _SPACES[variable.space]
        if variable not in frame.offsets:
            frame.offsets[variable] = round_up(frame.size, alignment_of(variable))
            frame.size = frame.offsets[variable] + size_of(variable)
        return self.op("add", frame.base, frame.offsets[variable]), Space.LOCAL

    def location(self, operand: Operand, space: Space) -> Location:
        if not isinstance(operand, Address):
            raise self.misuse()
        if isinstance(operand.base, Number):
            return Location(self.read(operand.base, "u64"), 0, space)
        name, offset, _ = operand.base
        if (found := self._register(name)) is not None:
            if found[1] < 32:
                raise self.misuse("type of register")
            base = found[0]
        elif (variable := self.instruction.scope.variable(name)) is not None:
            base, own = self.address_of(variable)
            space = own if space is not Space.CLUSTER else space
        else:
            raise PtxError(f"`{name[:200]}` is not declared")
        if not -(2**31) <= offset < 2**31:
            base, offset = self.op("add", base, offset), 0
        return Location(base, offset, space)

    def _destination(self, operand: Operand) -> tuple[Register, int] | None:
        if isinstance(operand, Group) and len(operand.items) == 1:
            operand = operand.items[0]
        if isinstance(operand, Name) and operand.text == "_":
            return None
        if not isinstance(operand, Name) or (found := self._register(operand.text)) is None:
            raise self.misuse("destination")
        return found

    def write(self, operand: Operand, value: Register, type: str) -> None:
        """`value` has zeros above the type's bits. A wider register gets it extended."""
        if (found := self._destination(operand)) is None:
            return
        register, bits = found
        if bits < BITS[type] or (bits == 1) != (type == "pred"):
            raise self.misuse("type of register")
        if bits > BITS[type]:
            is_signed = type[0] == "s"
            value = self.extend(value, BITS[type], True) if is_signed else value
            value = self.resize(value, register.bits, is_signed)
            value = self.extend(value, bits, False) if is_signed else value
        self.assign(register, value)

    def write_integer(self, operand: Operand, value: Register, type: str) -> None:
        """Whatever `value` has above the type's bits."""
        self.write(operand, self.extend(value, BITS[type], False), type)

    def assign(self, register: Register, value: Register) -> None:
        """Under the guard. If `value` is what the last op made, nothing may use it afterwards."""
        assert register.bits == value.bits
        last = self.ops[-1] if len(self.ops) > self._start else None
        if register is self.guard:  # the instruction may have a second result
            self.guard = self.op("mov", register)
        if self.guard is not None:
            pair = (register, value) if self.is_negated else (value, register)
            self.op("select", *pair, self.guard, into=register)
        elif last and not last.is_action and last.writes[0] is value and not value.is_named:
            last.writes[0] = register
        else:
            self.op("mov", value, into=register)

    def output(self, operand: Operand, type: str) -> Register:
        """For an action to write a value of this type to."""
        found = self._destination(operand)
        if found and found[1] >= BITS[type] > 1 and found[0].bits == storage(type):
            if found[1] == BITS[type] or type[0] != "s":
                return found[0]
        elif found and found[1] == BITS[type] == 1:
            return found[0]
        self._deferred.append((operand, result := Register(storage(type)), type))
        return result

    def act(self, name: str, *operands: Word, may_wait: bool = False) -> Op:
        """An action under the guard."""
        op = self.emit(action(name, *operands, guard=self.guard))
        op.is_negated, op.may_wait = self.is_negated, may_wait
        return op

    def start(self, block: Block) -> None:
        """Go on in a block, to which the present one falls through unless it has ended."""
        last = self.ops[-1] if self.ops else None
        if not last or last.guard or not last.name.startswith(("jump", "end", "trap")):
            self.emit(action("jump", block))
        self.frame.blocks.append(block)
        self.ops, self._start = block.ops, 0

    @contextmanager
    def rounding(self, mode: str) -> Iterator[None]:
        if mode in ("", "rn"):
            yield
            return
        self.emit(action("round_towards", ROUNDINGS.index(mode)))
        self.is_movable = False
        yield
        self.is_movable = True
        self.emit(action("round_towards", 0))
