"""An entry point: how it gets its arguments and its place in the grid, for Vulkan and for OpenCL.

For OpenCL the parameters are the kernel's own, with a vector as one for each element. For Vulkan
they lie in a buffer: `vulkan/shader.h` is the driver's side of what `Shader` expects.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import IntEnum

from gpubuild.api import Kernel, codegen
from gpubuild_spirv.builder.binary import (
    BuiltIn,
    Capability,
    Decoration,
    Module,
    Op,
    Scope,
    Storage,
)
from gpubuild_spirv.builder.layouts import Unsupported, bytes_of, layout_of
from gpubuild_spirv.builder.scalars import Code, Scalar, Scalars
from gpubuild_spirv.platforms import LIMITS

_ALIGNED = 2
_PROBE_ITERATIONS = 5
_ACQUIRE_RELEASE, _UNIFORM_MEMORY, _WORKGROUP_MEMORY, _CROSS_WORKGROUP_MEMORY = 8, 64, 256, 512


class SpecConstant(IntEnum):
    """By their ids."""

    BLOCK_X, BLOCK_Y, BLOCK_Z, THREADS, DYNAMIC_SHARED, LANES, EXCHANGED, LIMITS_LOOPS = range(8)


def stored_as(type: str) -> str:
    return type if type in ("f32", "f64") else f"i{8 * bytes_of(type)}"


def from_stored(value: Scalar, type: str) -> Scalar:
    return value.cast(type) if "f" in type else value.bits.resize(int(type[1:]))


class EntryPoint(ABC):
    """Ids and sizes are of 32 bits."""

    device_memory: Storage
    ordering: int
    """The memory semantics of a barrier."""

    def __init__(self, module: Module, name: str) -> None:
        self.module, self.name, self.code = module, name, Code(module)
        self._interface: dict[int, None] = {}
        self._parameters: list[tuple[int, int]] = []
        self._id = module.new_id()

    @abstractmethod
    def arguments(self, kernel: Kernel, types: Sequence[str]) -> list[Scalars]: ...

    @abstractmethod
    def thread_id(self, axis: int) -> Scalar: ...

    @abstractmethod
    def block_dim(self, axis: int) -> Scalar: ...

    @abstractmethod
    def block_id(self, axis: int) -> Scalar: ...

    @abstractmethod
    def grid_dim(self, axis: int) -> Scalar: ...

    @abstractmethod
    def dynamic_length(self, unit: int) -> int:
        """The constant that counts the dynamic shared memory, in units of so many bytes."""

    @abstractmethod
    def exchange_length(self) -> int:
        """The constant that counts the words through which lanes exchange values."""

    def thread_index(self) -> Scalar:
        row = self.thread_id(2) * self.block_dim(1) + self.thread_id(1)
        return row * self.block_dim(0) + self.thread_id(0)

    def thread_count(self) -> Scalar:
        return self.block_dim(0) * self.block_dim(1) * self.block_dim(2)

    def built_in(self, which: BuiltIn, type: str, axis: int | None = None) -> Scalar:
        module, code = self.module, self.code
        whole = module.scalar(type)
        whole = whole if axis is None else module.type(Op.TypeVector, whole, 3)
        pointer, decoration = module.pointer(Storage.Input, whole), (Decoration.BuiltIn, which)
        variable = module.decorated(Op.Variable, pointer, Storage.Input, by=decoration)
        self._interface[variable] = None
        value = code.emit(Op.Load, whole, variable)
        if axis is None:
            return Scalar(code, value, type)
        return code.compute(Op.CompositeExtract, type, value, axis).resize(32)

    def workgroup_array(self, element: str, length: int) -> int:
        module = self.module
        array = module.type(Op.TypeArray, module.scalar(element), length)
        pointer = module.pointer(Storage.Workgroup, array)
        variable = module.define(Op.Variable, pointer, Storage.Workgroup)
        if module.is_shader:
            self._interface[variable] = None
        return variable

    def barrier(self) -> None:
        scope = self.module.constant(Scope.Workgroup)
        self.code.body.add(Op.ControlBarrier, scope, scope, self.module.constant(self.ordering))

    def pointer(self, address: Scalar, stored: str) -> int:
        """Into device memory."""
        module = self.module
        if module.is_shader and stored == "i8":
            module.capabilities.add(Capability.StorageBuffer8BitAccess)
        elif module.is_shader and stored == "i16":
            module.capabilities.add(Capability.StorageBuffer16BitAccess)
        type = module.pointer(self.device_memory, module.scalar(stored))
        return self.code.emit(Op.ConvertUToPtr, type, address.id)

    def read(self, pointer: int, stored: str, *access: int) -> Scalar:
        return self._in_container(
            self.code.emit(Op.Load, self.module.scalar(stored), pointer, *access), stored
        )

    def write(self, pointer: int, value: Scalar, *access: int) -> None:
        id = value.id
        if value.width < 32:
            id = self.code.emit(Op.UConvert, self.module.scalar(value.type), id)
        self.code.body.add(Op.Store, pointer, id, *access)

    def load(self, address: Scalar, stored: str) -> Scalar:
        return self.read(self.pointer(address, stored), stored, _ALIGNED, bytes_of(stored))

    def store(self, address: Scalar, value: Scalar) -> None:
        self.write(self.pointer(address, value.type), value, _ALIGNED, bytes_of(value.type))

    def _in_container(self, id: int, stored: str) -> Scalar:
        if bytes_of(stored) < 4:
            return self.code.compute(Op.UConvert, stored, id)
        return Scalar(self.code, id, stored)

    def finish(self) -> None:
        module, words = self.module, self.module.functions
        void = module.type(Op.TypeVoid)
        type = module.type(Op.TypeFunction, void, *(type for type, _ in self._parameters))
        words.add(Op.Function, void, self._id, 0, type)
        for parameter in self._parameters:
            words.add(Op.FunctionParameter, *parameter)
        words.add(Op.Label, module.new_id())
        words += self.code.variables + self.code.body
        words.add(Op.Return)
        words.add(Op.FunctionEnd)
        model = 5 if module.is_shader else 6  # GLCompute, Kernel
        module.entries.add(Op.EntryPoint, model, self._id, self.name, *self._interface)


class Shader(EntryPoint):
    """Its workgroup is one row of threads, so that their order is that of their lanes."""

    device_memory = Storage.PhysicalStorageBuffer
    ordering = _ACQUIRE_RELEASE | _UNIFORM_MEMORY | _WORKGROUP_MEMORY
    _PUSHED = ("i64", "i64", *["i32"] * 6)

    @staticmethod
    def begin_module() -> Module:
        module = Module(is_shader=True)
        module.capabilities |= {Capability.Shader, Capability.PhysicalStorageBufferAddresses}
        module.heading.add(Op.MemoryModel, 5348, 1)  # PhysicalStorageBuffer64, GLSL450
        block, offset = module.type(Op.TypeStruct, *map(module.scalar, Shader._PUSHED)), 0
        module.decorations.add(Op.Decorate, block, Decoration.Block)
        for member, type in enumerate(Shader._PUSHED):
            module.decorations.add(Op.MemberDecorate, block, member, Decoration.Offset, offset)
            offset += bytes_of(type)
        return module

    def spec_constant(self, which: SpecConstant) -> Scalar:
        word, decoration = self.module.scalar("i32"), (Decoration.SpecId, which)
        return Scalar(
            self.code, self.module.decorated(Op.SpecConstant, word, 1, by=decoration), "i32"
        )

    def _pushed(self, member: int) -> Scalar:
        module, type, storage = self.module, self._PUSHED[member], Storage.PushConstant
        block = module.type(Op.TypeStruct, *map(module.scalar, self._PUSHED))
        variable = module.shared(Op.Variable, module.pointer(storage, block), storage)
        self._interface[variable] = None
        pointer = module.pointer(storage, module.scalar(type))
        place = self.code.emit(Op.AccessChain, pointer, variable, module.constant(member))
        return self.read(place, type)

    def arguments(self, kernel: Kernel, types: Sequence[str]) -> list[Scalars]:
        pack, offset, values = self._pushed(0), 0, list[Scalars]()
        sizes = (t.size if t.kind == "scalar" else 8 for t in codegen.parameter_types(kernel))
        for layout in map(layout_of, types):
            leaves = layout.leaves
            values.append([self._argument(pack + (offset + at), type) for at, type in leaves])
            offset += -(-next(sizes, 8) // 8) * 8  # assertions add two words at the end
        return values

    def _argument(self, address: Scalar, type: str) -> Scalar:
        if bytes_of(type) >= 4:
            return from_stored(self.load(address, stored_as(type)), type)
        word = self.load(address & -4, "i32") >> (address.resize(32) & 3) * 8
        return from_stored(word.resize(8 * bytes_of(type)), type)

    def log(self) -> Scalar:
        """The address of the device's `gb_vk_log`."""
        return self._pushed(1)

    def thread_index(self) -> Scalar:
        return self.built_in(BuiltIn.LocalInvocationId, "i32", 0)

    def thread_id(self, axis: int) -> Scalar:
        index = self.thread_index()
        for lower in range(axis):
            index //= self.block_dim(lower)
        return index % self.block_dim(axis)

    def block_dim(self, axis: int) -> Scalar:
        return self.spec_constant(SpecConstant(SpecConstant.BLOCK_X + axis))

    def block_id(self, axis: int) -> Scalar:
        return self.built_in(BuiltIn.WorkgroupId, "i32", axis) + self._pushed(5 + axis)

    def grid_dim(self, axis: int) -> Scalar:
        return self._pushed(2 + axis)

    def dynamic_length(self, unit: int) -> int:
        module, length = self.module, self.spec_constant(SpecConstant.DYNAMIC_SHARED).id
        for op, number in ((Op.IAdd, unit - 1), (Op.UDiv, unit)):
            operands = op, length, module.constant(number)
            length = module.shared(Op.SpecConstantOp, module.scalar("i32"), *operands)
        return length

    def exchange_length(self) -> int:
        return self.spec_constant(SpecConstant.EXCHANGED).id

    def _report_truncated_loops(self) -> None:
        """Lavapipe silently ends every loop once a thread has run 65,535 iterations in all.

        So one more loop, of a few iterations that the compiler cannot count, shows whether it has.
        """
        code, log = self.code, self.log()
        count = self.load(log + 4, "i32")
        (iterations,) = code.loop([count.like(0)], lambda s: (s[0] + 1 < count, [s[0] + 1]))
        code.branch(~iterations.equals(_PROBE_ITERATIONS), lambda: self.store(log + 8, count))

    def finish(self) -> None:
        module = self.module
        if self.code.has_loops:
            self.code.branch(
                self.spec_constant(SpecConstant.LIMITS_LOOPS).equals(1),
                self._report_truncated_loops,
            )
        size = self.spec_constant(SpecConstant.THREADS).id, module.constant(1), module.constant(1)
        vector = module.type(Op.TypeVector, module.scalar("i32"), 3)
        decoration = Decoration.BuiltIn, BuiltIn.WorkgroupSize
        module.decorated(Op.SpecConstantComposite, vector, *size, by=decoration)
        module.modes.add(Op.ExecutionMode, self._id, 17, 1, 1, 1)  # LocalSize, which that overrides
        module.capabilities.add(Capability.SignedZeroInfNanPreserve)
        for width in (32, 64) if Capability.Float64 in module.capabilities else (32,):
            module.modes.add(Op.ExecutionMode, self._id, 4461, width)  # SignedZeroInfNanPreserve
        super().finish()


class ComputeKernel(EntryPoint):
    device_memory = Storage.CrossWorkgroup
    ordering = _ACQUIRE_RELEASE | _WORKGROUP_MEMORY | _CROSS_WORKGROUP_MEMORY

    @staticmethod
    def begin_module() -> Module:
        module = Module(is_shader=False)
        module.capabilities |= {Capability.Kernel, Capability.Addresses}
        module.heading.add(Op.MemoryModel, 2, 2)  # Physical64, OpenCL
        return module

    def arguments(self, kernel: Kernel, types: Sequence[str]) -> list[Scalars]:
        return [
            [self._address()] if "ptr" in text else list(map(self._scalar, layout_of(text).types))
            for text in types
        ]

    def _parameter(self, type: int) -> int:
        self._parameters.append((type, id := self.module.new_id()))
        return id

    def _address(self) -> Scalar:
        type = self.module.pointer(self.device_memory, self.module.scalar("i8"))
        return self.code.compute(Op.ConvertPtrToU, "i64", self._parameter(type))

    def _scalar(self, type: str) -> Scalar:
        stored = stored_as(type)
        return from_stored(
            self._in_container(self._parameter(self.module.scalar(stored)), stored), type
        )

    def thread_id(self, axis: int) -> Scalar:
        return self.built_in(BuiltIn.LocalInvocationId, "i64", axis)

    def block_dim(self, axis: int) -> Scalar:
        return self.built_in(BuiltIn.WorkgroupSize, "i64", axis)

    def block_id(self, axis: int) -> Scalar:
        return self.built_in(BuiltIn.WorkgroupId, "i64", axis)

    def grid_dim(self, axis: int) -> Scalar:
        return self.built_in(BuiltIn.NumWorkgroups, "i64", axis)

    def dynamic_length(self, unit: int) -> int:
        raise Unsupported("dynamic shared memory", "give the workgroup buffer a static size")

    def exchange_length(self) -> int:
        return self.module.constant(LIMITS.threads)

    def finish(self) -> None:
        self.module.modes.add(Op.ExecutionMode, self._id, 31)  # ContractionOff
        super().finish()
