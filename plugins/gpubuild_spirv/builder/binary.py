"""The words of a SPIR-V module. The numbers are those of Khronos's specification."""

from __future__ import annotations

import struct
from enum import IntEnum

Word = int | str | bytes


class Op(IntEnum):
    SourceExtension, ExtInstImport, ExtInst, MemoryModel = 4, 11, 12, 14
    EntryPoint, ExecutionMode, Capability = 15, 16, 17
    TypeVoid, TypeBool, TypeInt, TypeFloat, TypeVector = 19, 20, 21, 22, 23
    TypeArray, TypeStruct, TypePointer, TypeFunction = 28, 30, 32, 33
    ConstantTrue, ConstantFalse, Constant, ConstantComposite = 41, 42, 43, 44
    SpecConstant, SpecConstantComposite, SpecConstantOp = 50, 51, 52
    Function, FunctionParameter, FunctionEnd = 54, 55, 56
    Variable, Load, Store, AccessChain, Decorate, MemberDecorate = 59, 61, 62, 65, 71, 72
    VectorExtractDynamic, CompositeExtract = 77, 81
    ConvertFToU, ConvertFToS, ConvertSToF, ConvertUToF, UConvert = 109, 110, 111, 112, 113
    FConvert, ConvertPtrToU, ConvertUToPtr, Bitcast = 115, 117, 120, 124
    IAdd, FAdd, ISub, FSub, IMul, FMul = 128, 129, 130, 131, 132, 133
    UDiv, SDiv, FDiv, UMod, IsNan = 134, 135, 136, 137, 156
    LogicalNotEqual, LogicalOr, LogicalAnd, LogicalNot, Select = 165, 166, 167, 168, 169
    IEqual, ULessThan, SLessThan = 170, 176, 177
    FOrdEqual, FOrdLessThan, FOrdLessThanEqual = 180, 184, 188
    ShiftRightLogical, ShiftRightArithmetic, ShiftLeftLogical = 194, 195, 196
    BitwiseOr, BitwiseXor, BitwiseAnd, BitCount = 197, 198, 199, 205
    ControlBarrier, MemoryBarrier, AtomicExchange, AtomicCompareExchange = 224, 225, 229, 230
    AtomicIAdd, AtomicISub, AtomicSMin, AtomicUMin, AtomicSMax = 234, 235, 236, 237, 238
    AtomicUMax, AtomicAnd, AtomicOr, AtomicXor, AtomicStore = 239, 240, 241, 242, 228
    LoopMerge, SelectionMerge, Label, Branch, BranchConditional = 246, 247, 248, 249, 250
    Return, GroupNonUniformBallot, GroupNonUniformShuffle = 253, 339, 345


class Capability(IntEnum):
    Shader, Addresses, Kernel, Float64, Int64, Int64Atomics = 1, 4, 6, 10, 11, 12
    Int16, Int8, GroupNonUniform, GroupNonUniformBallot, GroupNonUniformShuffle = 22, 39, 61, 64, 65
    StorageBuffer16BitAccess, StorageBuffer8BitAccess = 4433, 4448
    SignedZeroInfNanPreserve, PhysicalStorageBufferAddresses = 4466, 5347


class Storage(IntEnum):
    UniformConstant, Input, Workgroup, CrossWorkgroup, Function = 0, 1, 4, 5, 7
    PushConstant, PhysicalStorageBuffer = 9, 5349


class Decoration(IntEnum):
    SpecId, Block, BuiltIn, Offset, NoContraction = 1, 2, 11, 35, 42


class BuiltIn(IntEnum):
    NumWorkgroups, WorkgroupSize, WorkgroupId, LocalInvocationId = 24, 25, 26, 27
    SubgroupLocalInvocationId = 41


class Scope(IntEnum):
    Device, Workgroup, Subgroup = 1, 2, 3


_MAGIC = 0x07230203
_TYPE_NEEDS = {
    "i8": Capability.Int8,
    "i16": Capability.Int16,
    "i64": Capability.Int64,
    "f64": Capability.Float64,
}


class Section(list[int]):
    def add(self, op: Op, *operands: Word) -> None:
        start = len(self)
        self.append(op)
        for operand in operands:
            if isinstance(operand, int):
                self.append(operand)
            else:
                self.extend(words_of(operand.encode() if isinstance(operand, str) else operand))
        self[start] |= len(self) - start << 16


def words_of(text: bytes) -> tuple[int, ...]:
    """With a zero at its end."""
    count = len(text) // 4 + 1
    return struct.unpack(f"<{count}I", text.ljust(4 * count, b"\0"))


class Module:
    def __init__(self, *, is_shader: bool) -> None:
        self.is_shader = is_shader
        self.capabilities: set[Capability] = set()
        self.heading, self.entries, self.modes, self.debug = (Section() for _ in range(4))
        self.decorations, self.globals, self.functions = (Section() for _ in range(3))
        self._bound = 1
        self._known: dict[tuple[int, ...], int] = {}
        self.library = self.new_id()
        library = "GLSL.std.450" if is_shader else "OpenCL.std"
        self.heading.add(Op.ExtInstImport, self.library, library)

    def new_id(self) -> int:
        self._bound += 1
        return self._bound - 1

    def type(self, op: Op, *operands: int) -> int:
        if (key := (op, *operands)) not in self._known:
            self._known[key] = self.new_id()
            self.globals.add(op, self._known[key], *operands)
        return self._known[key]

    def scalar(self, name: str) -> int:
        """`i1`, or an integer or a float of a width that SPIR-V has."""
        if name in _TYPE_NEEDS:
            self.capabilities.add(_TYPE_NEEDS[name])
        if name == "i1":
            return self.type(Op.TypeBool)
        width = int(name[1:])
        return self.type(Op.TypeFloat, width) if name[0] == "f" else self.type(Op.TypeInt, width, 0)

    def pointer(self, storage: Storage, pointee: int) -> int:
        return self.type(Op.TypePointer, storage, pointee)

    def define(self, op: Op, type: int, *operands: int) -> int:
        self.globals.add(op, type, id := self.new_id(), *operands)
        return id

    def shared(self, op: Op, type: int, *operands: int) -> int:
        """Like `define`, but only once for the same operands."""
        if (key := (op, type, *operands)) not in self._known:
            self._known[key] = self.define(op, type, *operands)
        return self._known[key]

    def constant(self, bits: int, type: str = "i32") -> int:
        if type == "i1":
            return self.shared(Op.ConstantTrue if bits else Op.ConstantFalse, self.scalar(type))
        words = (bits & 0xFFFFFFFF, bits >> 32) if type.endswith("64") else (bits,)
        return self.shared(Op.Constant, self.scalar(type), *words)

    def decorated(self, op: Op, type: int, *operands: int, by: tuple[Decoration, int]) -> int:
        """The one global with this decoration."""
        if (key := (Op.Decorate, *by)) not in self._known:
            self._known[key] = self.define(op, type, *operands)
            self.decorations.add(Op.Decorate, self._known[key], *by)
        return self._known[key]

    def serialize(self) -> bytes:
        words = Section([_MAGIC, 0x10500 if self.is_shader else 0x10200, 0, self._bound, 0])
        for capability in sorted(self.capabilities):
            words.add(Op.Capability, capability)
        words += self.heading + self.entries + self.modes + self.debug
        words += self.decorations + self.globals + self.functions
        return struct.pack(f"<{len(words)}I", *words)
