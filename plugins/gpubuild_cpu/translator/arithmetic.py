"""The device's arithmetic, as c/arithmetic/ has it, and what emits it."""

from __future__ import annotations

import struct

from gpubuild_cpu.translator.code import Op, Register, Role, Use, Word, action

# The result, then the operands: T is the width in the operation's name, W is 32 bits and D is 64.
_SHAPES = {
    "TT": "mov sqrt rni rzi rmi rpi",
    "TTT": "and or xor shl shru shrs add sub mul mins maxs minu maxu divs divu "
    "fadd fsub fmul fdiv fmin fmax",
    "TTTT": "fma",
    "TTTW": "select",
    "WTT": "eq ne lts les ltu leu feq flt fle",
    "WW": "flush exp log sin cos tanh from_f16_ to_f16_ to_bf16_ from_e4m3_ from_s32_ to_s32_",
    "DW": "zext sext to_f64_",
    "WD": "low high popc clz to_f32_",
    "DD": "brev from_signed from_unsigned signed_to_odd unsigned_to_odd",
    "DWW": "pack wides wideu",
    "DDD": "highs highu",
    "WWWW": "permute",
    "DWWW": "fma_to_odd",
    "DDWD": "to_integer",
    "WDW": "narrow",
}
OPERATIONS = {
    (stem, widths[1]): widths
    for shape, stems in _SHAPES.items()
    for stem in stems.split()
    for widths in (tuple({"T": t, "W": 32, "D": 64}[c] for c in shape) for t in (32, 64))
}
"""By an operation's stem and its first operand's width, those of its result and operands."""

Value = Register | int | float


def float_bits(value: float, bits: int) -> int:
    try:
        return int.from_bytes(struct.pack("<f" if bits == 32 else "<d", value), "little")
    except OverflowError:
        return 0xFF800000 if value < 0 else 0x7F800000


class Emitter:
    """Appends to `ops`. A number stands for a constant of the width that its place needs."""

    def __init__(self, ops: list[Op], constants: dict[tuple[int, int], Register]) -> None:
        self.ops, self._constants = ops, constants
        self.origin = ("", "")
        self.is_movable = True

    def constant(self, value: int | float, bits: int = 32) -> Register:
        key = float_bits(value, bits) if isinstance(value, float) else value % (1 << bits), bits
        if key not in self._constants:
            self._constants[key] = Register(bits)
        return self._constants[key]

    def op(self, stem: str, *values: Value, into: Register | None = None) -> Register:
        paired = values[:2] if stem == "select" else values
        bits = next((value.bits for value in paired if isinstance(value, Register)), 32)
        result, *widths = OPERATIONS[stem, bits]
        reads = [
            value if isinstance(value, Register) else self.constant(value, width)
            for value, width in zip(values, widths, strict=True)
        ]
        assert [register.bits for register in reads] == widths, stem
        into = into or Register(result)
        self.ops.append(
            Op(f"{stem}{bits}", reads, [into], [], False, self.origin, is_movable=self.is_movable)
        )
        return into

    def emit(self, op: Op) -> Op:
        op.origin = self.origin
        self.ops.append(op)
        return op

    def fetch(self, name: str, bits: int, *words: Word, is_movable: bool = True) -> Register:
        """The result of one of the actions in c/instructions/registers.c."""
        result = Register(bits)
        self.emit(action(name, Use(Role.OUTPUT, result), bits, *words)).is_movable = is_movable
        return result

    def resize(self, value: Register, bits: int, is_signed: bool = False) -> Register:
        """Between 32 and 64 bits."""
        if value.bits == bits:
            return value
        return self.op("low" if bits == 32 else "sext" if is_signed else "zext", value)

    def extend(self, value: Register, bits: int, is_signed: bool) -> Register:
        """The low `bits` of a value, extended through its register."""
        if bits >= value.bits:
            return value
        if not is_signed:
            return self.op("and", value, (1 << bits) - 1)
        return self.op("shrs", self.op("shl", value, value.bits - bits), value.bits - bits)

    def field(self, value: Register, start: int, bits: int, is_signed: bool = False) -> Register:
        """Some bits that lie within 32 of a value, in a register of 32."""
        if value.bits == 64:
            value, start = self.op("high" if start >= 32 else "low", value), start % 32
        if start + bits == 32:
            return self.op("shrs" if is_signed else "shru", value, start) if start else value
        return self.extend(self.op("shru", value, start) if start else value, bits, is_signed)

    def join(self, parts: list[Register], bits: int) -> Register:
        """Values of so many bits each, the first lowest."""
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            if bits == 32:
                parts = [self.op("pack", low, high) for low, high in pairs]
            else:
                parts = [self.op("or", low, self.op("shl", high, bits)) for low, high in pairs]
            bits *= 2
        return parts[0]

    def invert(self, value: Register) -> Register:
        return self.op("xor", value, -1)
