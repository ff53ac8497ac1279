"""Loads, stores and atomics.

A pointer is an integer. Device memory takes it as it is. Vulkan has no addresses for any other
memory, so each variable is an array, and a pointer into it is the variable's tag above an offset.
Where a pointer's origin is known, as it nearly always is, its tag is never looked at.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild_spirv.arithmetic.scalar_ops import INTRINSICS, RULES
from gpubuild_spirv.builder.binary import Capability, Op, Scope, Storage
from gpubuild_spirv.builder.layouts import Unsupported, bytes_of, constant_bits, is_float, layout_of
from gpubuild_spirv.builder.scalars import Scalar, Scalars, repack
from gpubuild_spirv.emitter.dataflow import DEVICE, Dataflow, Node
from gpubuild_spirv.emitter.entry_points import EntryPoint, from_stored, stored_as
from gpubuild_spirv.structurizer import WORKGROUP

# No device has addresses whose top 16 bits are like these.
_FIRST_TAG, _TAG_SHIFT = 0x7000, 48
_DYNAMIC = "@gpubuild.dynamic"

MASKED_LOADS = [f"llvm.intr.masked.{name}" for name in ("load", "gather", "expandload")]
MASKED_STORES = [f"llvm.intr.masked.{name}" for name in ("store", "scatter", "compressstore")]
# For each op that accesses memory: the operand with the address, and the one with the value.
_ACCESSES = {
    **dict.fromkeys(("llvm.load", *MASKED_LOADS), (0, None)),
    **dict.fromkeys(("llvm.store", *MASKED_STORES), (1, 0)),
    **dict.fromkeys(("llvm.atomicrmw", "llvm.cmpxchg"), (0, 1)),
}

# In the order of LLVM::AtomicBinOp: what it computes, and SPIR-V's instruction for integers.
_UPDATES: tuple[tuple[Callable[..., Scalar], Op | None], ...] = (
    (lambda _, new: new, Op.AtomicExchange),
    (RULES["llvm.add"], Op.AtomicIAdd),
    (RULES["llvm.sub"], Op.AtomicISub),
    (RULES["llvm.and"], Op.AtomicAnd),
    (lambda old, new: ~(old & new), None),
    (RULES["llvm.or"], Op.AtomicOr),
    (RULES["llvm.xor"], Op.AtomicXor),
    (INTRINSICS["smax"], Op.AtomicSMax),
    (INTRINSICS["smin"], Op.AtomicSMin),
    (INTRINSICS["umax"], Op.AtomicUMax),
    (INTRINSICS["umin"], Op.AtomicUMin),
    (RULES["llvm.fadd"], None),
    (RULES["llvm.fsub"], None),
    (INTRINSICS["maxnum"], None),
    (INTRINSICS["minnum"], None),
    (lambda old, most: (old >= most).select(0, old + 1), None),
    (lambda old, most: (old.equals(0) | (old > most)).select(most, old - 1), None),
    (lambda old, less: (old >= less).select(old - less, old), None),
    (lambda old, less: (old >= less).select(old - less, 0), None),
    (INTRINSICS["maximum"], None),
    (INTRINSICS["minimum"], None),
)


@frozen
class _Variable:
    id: int
    storage: Storage
    unit: int
    """The bytes of an element: those of the narrowest access."""
    tag: int


class Memory:
    def __init__(self, entry: EntryPoint, flow: Dataflow, symbols: dict[str, ir.Operation]) -> None:
        self._entry, self._code, self._flow, self._symbols = entry, entry.code, flow, symbols
        self._variables: dict[str, _Variable] = {}
        self._units: dict[str, int] = {}
        self._definitions = {name: node for node, name in flow.variables.items()}

    def record_access(self, node: Node) -> None:
        """Every node must come here before any variable is made."""
        if node.name in _ACCESSES:
            address, value = _ACCESSES[node.name]
            type = self._flow.types[node.results[0] if value is None else node.operands[value]]
            origins = self._flow.origins(node.operands[address])
            loads_pointer = value is None and "ptr" in type
            if loads_pointer and DEVICE in origins and self._code.module.is_shader:
                what = "a pointer or an unranked memref in device memory"
                raise Unsupported(what, "pass the kernel a ranked memref")
            for name in map(self._canonical, origins):
                sizes = map(bytes_of, layout_of(type).types)
                self._units[name] = min(self._units.get(name, 8), *sizes)

    def _canonical(self, name: str) -> str:
        """All workgroup globals with no size are the same memory."""
        symbol = self._symbols.get(name[1:]) if name[0] == "@" else None
        if symbol is not None and WORKGROUP.is_on(symbol):
            return name if layout_of(str(symbol.attributes["global_type"])).size else _DYNAMIC
        return name

    def address_of(self, node: Node) -> Scalar:
        tag = self._variable(self._flow.variables[node]).tag
        return self._code.number(tag << _TAG_SHIFT, "i64")

    def _variable(self, origin: str) -> _Variable:
        if (name := self._canonical(origin)) not in self._variables:
            unit = self._units.get(name, 4)
            id, storage = self._declare(name, self._definitions[origin].op, unit)
            self._variables[name] = _Variable(id, storage, unit, _FIRST_TAG + len(self._variables))
        return self._variables[name]

    def _declare(self, name: str, definition: ir.Operation, unit: int) -> tuple[int, Storage]:
        module, entry, element = self._code.module, self._entry, f"i{8 * unit}"
        if name == _DYNAMIC:
            return entry.workgroup_array(element, entry.dynamic_length(unit)), Storage.Workgroup
        if name[0] == "%":
            if (count := rewrite.constant_of(definition.operands[0])) is None:
                help = "bound its size with arith.minsi or affine.min; a thread has no stack here"
                raise Unsupported("a stack buffer whose size has no known bound", help)
            symbol, size = None, count * layout_of(str(definition.attributes["elem_type"])).size
        elif (symbol := self._symbols[name[1:]]).name == "llvm.mlir.global":
            size = layout_of(str(symbol.attributes["global_type"])).size
        else:
            raise Unsupported("the address of a function", "call it directly")
        length = max(-(-size // unit), 1)
        if symbol is not None and WORKGROUP.is_on(symbol):
            return entry.workgroup_array(element, module.constant(length)), Storage.Workgroup
        array = module.type(Op.TypeArray, module.scalar(element), module.constant(length))
        if symbol is None:
            return self._code.variable(array), Storage.Function
        if "constant" not in symbol.attributes or "value" not in symbol.attributes:
            raise Unsupported(
                "a global of the device that is not constant", "pass it as an argument"
            )
        data = _contents(symbol).ljust(length * unit, b"\0")
        numbers = (int.from_bytes(data[n * unit : (n + 1) * unit], "little") for n in range(length))
        parts = [module.constant(number, element) for number in numbers]
        initial = module.shared(Op.ConstantComposite, array, *parts)
        return self._code.variable(array, initial), Storage.Function

    def _each(
        self,
        origins: Sequence[str],
        address: Scalar,
        types: Sequence[str],
        access: Callable[[_Variable | None], Scalars],
    ) -> Scalars:
        """`DEVICE` sorts last, so it is what is left when no tag matches."""
        variable = None if origins[0] == DEVICE else self._variable(origins[0])
        if len(origins) == 1 or variable is None:
            return access(variable)
        others = partial(self._each, origins[1:], address, types, access)
        matches = (address >> _TAG_SHIFT).equals(variable.tag)
        return self._code.branch(matches, partial(access, variable), others, types)

    def _elements(self, variable: _Variable, address: Scalar, size: int) -> list[int]:
        module, first = self._code.module, address.resize(32) // variable.unit
        type = module.pointer(variable.storage, module.scalar(f"i{8 * variable.unit}"))
        indices = (first + n if n else first for n in range(size // variable.unit))
        return [self._code.emit(Op.AccessChain, type, variable.id, at.id) for at in indices]

    def _load(self, address: Scalar, type: str, variable: _Variable | None) -> Scalars:
        if variable is None:
            return [from_stored(self._entry.load(address, stored_as(type)), type)]
        places = self._elements(variable, address, bytes_of(type))
        return repack([self._entry.read(at, f"i{8 * variable.unit}") for at in places], [type])

    def _store(self, address: Scalar, value: Scalar, variable: _Variable | None) -> Scalars:
        if (stored := stored_as(value.type)) != value.type:
            value = value.bits.resize(int(stored[1:]))
        if variable is None:
            self._entry.store(address, value)
            return []
        places = self._elements(variable, address, bytes_of(stored))
        parts = repack([value], [f"i{8 * variable.unit}"] * len(places))
        for place, part in zip(places, parts, strict=True):
            self._entry.write(place, part)
        return []

    def load(self, origins: Sequence[str], address: Scalar, type: str) -> Scalar:
        return self._each(origins, address, [type], partial(self._load, address, type))[0]

    def store(self, origins: Sequence[str], address: Scalar, value: Scalar) -> None:
        self._each(origins, address, [], partial(self._store, address, value))

    def update(self, origins: Sequence[str], address: Scalar, kind: int, value: Scalar) -> Scalar:
        """`llvm.atomicrmw`."""
        rule, op = _UPDATES[kind]
        direct = None if op is None or is_float(value.type) else (op, [value])
        change = partial(self._atomic, address, value.type, lambda old: rule(old, value), direct)
        return self._each(origins, address, [value.type], change)[0]

    def swap(
        self, origins: Sequence[str], address: Scalar, expected: Scalar, new: Scalar
    ) -> Scalars:
        """`llvm.cmpxchg`."""

        def rule(old: Scalar) -> Scalar:
            return old.equals(expected).select(new, old)

        direct = Op.AtomicCompareExchange, [new, expected]
        change = partial(self._atomic, address, new.type, rule, direct)
        (old,) = self._each(origins, address, [new.type], change)
        return [old, old.equals(expected)]

    def _atomic(
        self,
        address: Scalar,
        type: str,
        rule: Callable[[Scalar], Scalar],
        direct: tuple[Op, list[Scalar]] | None,
        variable: _Variable | None,
    ) -> Scalars:
        if variable is not None and variable.storage == Storage.Function:
            (old,) = self._load(address, type, variable)
            self._store(address, rule(old), variable)
            return [old]
        code, size = self._code, max(bytes_of(type), 4)
        word = f"i{8 * size}"
        if variable is None:
            pointer = self._entry.pointer(address & -size, word)
        elif variable.unit == size:
            (pointer,) = self._elements(variable, address, size)
        else:
            what = "an atomic update of workgroup memory that is accessed in narrower parts"
            raise Unsupported(what, "access that buffer as one type, of 32 or 64 bits")
        if size == 8 and not code.module.is_shader:
            raise Unsupported("an atomic update of 64 bits", "update a value of 32 bits")
        if size == 8:
            code.module.capabilities.add(Capability.Int64Atomics)
        scope = code.module.constant(Scope.Device if variable is None else Scope.Workgroup)

        def emit(op: Op, operands: Scalars) -> Scalar:
            # Relaxed: some releases of lavapipe take any other order for a barrier of the block.
            orders = [0, 0] if op == Op.AtomicCompareExchange else [0]
            ids = [*map(code.module.constant, orders), *(operand.id for operand in operands)]
            return code.compute(op, word, pointer, scope, *ids)

        if direct is not None and type == word:
            return [emit(*direct)]
        shift = (address & size - 1).resize(8 * size) * 8

        def attempt(state: Scalars) -> tuple[Scalar, Scalars]:
            old = repack([state[0] >> shift], [type])[0]
            changed = (rule(old).bits ^ old.bits).resize(8 * size) << shift
            found = emit(Op.AtomicCompareExchange, [state[0] ^ changed, state[0]])
            return ~found.equals(state[0]), [found, old]

        first = emit(Op.AtomicOr, [code.number(0, word)])
        return code.loop([first], attempt, lambda passed: passed[:1])[1:]


def _contents(symbol: ir.Operation) -> bytes:
    value, layout = symbol.attributes["value"], layout_of(str(symbol.attributes["global_type"]))
    if isinstance(value, ir.StringAttr):
        return bytes(value.value_bytes)
    data = bytearray(layout.size)
    numbers = constant_bits(str(value), layout.types)
    for (at, type), bits in zip(layout.leaves, numbers, strict=True):
        data[at : at + bytes_of(type)] = bits.to_bytes(bytes_of(type), "little")
    return bytes(data)
