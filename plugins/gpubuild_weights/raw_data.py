"""The bytes of a weight. The bindings give none for a resource, and few kinds of `dense`."""

from __future__ import annotations

import binascii
import io
import math

from mlir import ir

from gpubuild.api import BuildError, rewrite
from gpubuild_weights.constants import Constant

_BUFFER_TYPES = ("f16", "f32", "f64", "i8", "i16", "i32", "i64")
_MAGIC_SIZE = 4
_RESOURCE_SECTION, _IS_ALIGNED = 5, 0x80


def raw_bytes(constant: Constant) -> memoryview:
    """The elements as MLIR holds them: row-major, each in as few whole bytes as it fits in."""
    at, type, value, name = constant
    if name is None:
        if value is not None and str(type.element_type) in _BUFFER_TYPES:
            return memoryview(bytes(value))
        return _from_printed_hex(at, math.prod(type.shape))
    if not type.has_static_shape or (size := raw_size(type.element_type)) is None:
        raise BuildError(f"the `dense_resource` {name} is a {type}, of no fixed size", at=at)
    if (data := _resource_blob(value)) is None:
        is_elided = name.startswith("__elided__")
        raise BuildError(
            "the data of this `dense_resource` was left out when the file was printed"
            if is_elided
            else f"the `dense_resource` {name} has no data in this file",
            at=at,
            help="print the module whole, with the `{-# dialect_resources … #-}` that ends it: "
            "with no --mlir-elide-… flag, `large_elements_limit` or `large_resource_limit`",
        )
    if len(data) != (wanted := math.prod(type.shape) * size):
        raise BuildError(
            f"the `dense_resource` {name} has {len(data):,} bytes, and a {type} needs {wanted:,}",
            at=at,
            notes=["the first four bytes of its text are its alignment, and do not count"],
        )
    return data


def raw_size(element: ir.Type) -> int | None:
    if isinstance(element, ir.IntegerType | ir.FloatType):
        return max(1, -(-int(element.width) // 8))
    if isinstance(element, ir.ComplexType):
        return 2 * -(-int(element.element_type.width) // 8)
    return rewrite.byte_size(element)


def buffer_bytes(constant: Constant) -> memoryview:
    """The elements as a buffer holds them: each padded with zeros to a power of two of bytes."""
    data, element = raw_bytes(constant), constant.type.element_type
    number = element.element_type if isinstance(element, ir.ComplexType) else element
    if not isinstance(number, ir.IntegerType | ir.FloatType):
        return data
    if number.width < 8:
        table = bytes(
            min(byte, 1) if number.width == 1 else byte % (1 << number.width) for byte in range(256)
        )
        return memoryview(bytes(data).translate(table))
    raw, stored = raw_size(number) or 0, rewrite.byte_size(number) or 0
    if raw == stored:
        return data
    padded = bytearray(len(data) // raw * stored)
    for byte in range(raw):
        padded[byte::stored] = data[byte::raw]
    return memoryview(padded)


def _from_printed_hex(op: ir.Operation, count: int) -> memoryview:
    text = op.get_asm(binary=True, assume_verified=True, use_local_scope=True)
    start = text.index(b'dense<"0x') + len(b'dense<"0x')
    data = binascii.unhexlify(memoryview(text)[start : text.index(b'"', start)])
    if len(data) >= count:
        return memoryview(data)
    import numpy

    bits = numpy.frombuffer(data, numpy.uint8)  # `i1` alone is packed
    return numpy.unpackbits(bits, count=count, bitorder="little").data


def _resource_blob(value: ir.Attribute) -> memoryview | None:
    """From bytecode with no other resource, as mlir.llvm.org/docs/BytecodeFormat lays that out."""
    module = ir.Module.create()
    module.operation.attributes["gpubuild.value"] = value
    module.operation.write_bytecode(file := io.BytesIO())
    data = file.getvalue()
    at = data.index(b"\0", _varint(data, _MAGIC_SIZE)[1]) + 1  # past the version and the producer
    while at < len(data):
        kind = data[at]
        length, at = _varint(data, at + 1)
        if kind & _IS_ALIGNED:
            alignment, at = _varint(data, at)
            at += -at % alignment
        if kind & ~_IS_ALIGNED == _RESOURCE_SECTION and length:
            size, _ = _varint(data, _varint(data, at)[1])  # after the blob's own alignment
            return memoryview(data)[at + length - size : at + length]
        at += length
    return None


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Its value and its end. The trailing zeros of its first byte count its further bytes."""
    if not (size := (data[at] & -data[at]).bit_length()):
        return int.from_bytes(data[at + 1 : at + 9], "little"), at + 9
    return int.from_bytes(data[at : at + size], "little") >> size, at + size
