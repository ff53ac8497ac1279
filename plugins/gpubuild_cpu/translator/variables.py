"""The sizes of variables, and the contents of those in global memory."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpubuild_cpu.ptx.syntax import (
    BITS,
    MASK,
    Group,
    Module,
    Name,
    Number,
    Operand,
    PtxError,
    Variable,
)
from gpubuild_cpu.translator.arithmetic import float_bits

_MAX_BYTES = 1 << 31


def elements_of(initializer: Operand | None) -> Iterator[Operand]:
    if isinstance(initializer, Group):
        for item in initializer.items:
            yield from elements_of(item)
    elif initializer is not None:
        yield initializer


def size_of(variable: Variable) -> int:
    shape, initializer = variable.shape, variable.initializer
    if shape and not shape[0] and isinstance(initializer, Group):
        shape = (len(initializer.items), *shape[1:])
    if (size := math.prod(shape) * variable.vector * variable.element_bytes) >= _MAX_BYTES:
        raise PtxError(f"`{variable.name}` is larger than the limit of 2 GiB", variable.line)
    return size


def alignment_of(variable: Variable) -> int:
    return variable.alignment or variable.vector * variable.element_bytes


def bits_of(number: Number, type: str) -> int:
    """A literal as a value of a type."""
    value, bits = number
    if type == "pred":
        return -bool(value)
    if type not in ("f32", "f64") and not isinstance(value, float):
        return value % (1 << BITS[type])
    if BITS[type] not in (32, 64):
        raise PtxError(f"a float is no value of .{type}")
    if bits == BITS[type]:
        return int(value)
    if bits:
        data = int(value).to_bytes(bits // 8, "little")
        value = memoryview(data).cast("f" if bits == 32 else "d")[0]
    return float_bits(float(value), BITS[type])


def _unmasked(items: Sequence[Operand], index: int) -> tuple[Operand, int] | None:
    """Of an item with a mask: its operand, and which byte. An address must have all eight."""
    item, masks = items[index], [Number(0xFF << 8 * byte) for byte in range(8)]
    if not isinstance(item, Group) or item.opening != MASK or item.items[0] not in masks:
        return None
    byte, operand = masks.index(item.items[0]), item.items[1]
    whole = [Group(MASK, (mask, operand)) for mask in masks]
    is_whole = list(items[index - byte : index - byte + 8]) == whole
    return (operand, byte) if is_whole or isinstance(operand, Number) else None


class Global(NamedTuple):
    size: int
    is_constant: bool
    start: bytes
    """The rest is zero."""
    pointers: list[int]
    """In pairs: an offset, and the number of the variable whose address is added there."""


class Globals:
    """Those that the kernels use, in the order of their first use."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._numbers: dict[Variable, int] = {}
        self.function_numbers = {name: n for n, name in enumerate(module.functions, 1)}
        """What stands for each function's address."""

    def number_of(self, variable: Variable) -> int:
        if variable.is_extern:
            raise PtxError(f"the variable `{variable.name}` is not defined")
        return self._numbers.setdefault(variable, len(self._numbers))

    def contents(self) -> list[Global]:
        found: list[Global] = []
        while len(found) < len(self._numbers):  # one may point to another
            for variable in list(self._numbers)[len(found) :]:
                found.append(Global(size_of(variable), variable.space == "const", b"", []))
                data = bytearray()
                shape = (*variable.shape, variable.vector)[
                    : len(variable.shape) + (variable.vector > 1)
                ]
                if variable.initializer is not None:
                    self._fill(data, found[-1], variable, variable.initializer, shape)
                if len(data) > found[-1].size:
                    raise PtxError(f"`{variable.name}` has too many elements", variable.line)
                found[-1] = found[-1]._replace(start=bytes(data))
        return found

    def _fill(
        self,
        data: bytearray,
        own: Global,
        variable: Variable,
        value: Operand,
        shape: tuple[int, ...],
    ) -> None:
        size = variable.element_bytes
        if not isinstance(value, Group) or value.opening != "{" or not shape:
            data += self._bytes_of(value, variable.type, variable, own.pointers, len(data))
            return
        start, stride = len(data), math.prod(shape[1:]) * size
        for index, item in enumerate(value.items):
            if start + index * stride >= own.size:
                raise PtxError(f"`{variable.name}` has too many elements", variable.line)
            data += bytes(max(start + index * stride - len(data), 0))
            if stride == 1 and isinstance(item, Group) and (found := _unmasked(value.items, index)):
                operand, byte = found
                pointers = [] if byte else own.pointers
                data.append(self._bytes_of(operand, "u64", variable, pointers, len(data))[byte])
            else:
                self._fill(data, own, variable, item, shape[1:])

    def _bytes_of(
        self, value: Operand, type: str, variable: Variable, pointers: list[int], offset: int
    ) -> bytes:
        size = -(-BITS[type] // 8)
        bits = bits_of(value, type) if isinstance(value, Number) else None
        if isinstance(value, Name) and size == 8:
            target = self._module.scope.variable(value.text)
            if target is not None and target.space in ("global", "const"):
                pointers += offset, self.number_of(target)
                bits = value.offset
            else:
                bits = self.function_numbers.get(value.text)
        if bits is None:
            raise PtxError(f"the cpu device cannot initialize `{variable.name}`", variable.line)
        return (bits % (1 << 8 * size)).to_bytes(size, "little")
