"""Types: their sizes and memory spaces, and converting them throughout a module."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal

from mlir import ir

from gpubuild.api.ir.queries import defined_by, find
from gpubuild.model.interface import ValueType

Space = Literal["global", "workgroup", "private", "constant", "unknown"]
"""A kind of memory."""

_SPACE_NUMBERS: dict[int, Space] = {
    0: "global",
    1: "global",
    3: "workgroup",
    4: "constant",
    5: "private",
}
_SPACE_NAMES: dict[str, Space] = {
    "#gpu.address_space<global>": "global",
    "#gpu.address_space<workgroup>": "workgroup",
    "#gpu.address_space<private>": "private",
    "#nvvm.memory_space<generic>": "global",
    "#nvvm.memory_space<global>": "global",
    "#nvvm.memory_space<shared>": "workgroup",
    "#nvvm.memory_space<constant>": "constant",
    "#nvvm.memory_space<local>": "private",
}

_NO_NEW_MEMREFS = ("arith.", "math.", "index.", "complex.", "llvm.", "nvvm.", "memref.store")


def is_memref(type: ir.Type) -> bool:
    """Whether it is a memref, ranked or not."""
    return isinstance(type, ir.MemRefType | ir.UnrankedMemRefType)


def is_sparse(type: ir.Type) -> bool:
    """Whether it is a tensor with an encoding of `sparse_tensor`."""
    if not isinstance(type, ir.RankedTensorType) or (encoding := type.encoding) is None:
        return False
    return str(encoding).startswith("#sparse_tensor.encoding")


def with_element(type: ir.Type, element: ir.Type) -> ir.Type:
    """A tensor, vector or memref like `type` that holds `element`; for a scalar, `element`."""
    if isinstance(type, ir.VectorType):
        return ir.VectorType.get(type.shape, element, scalable=type.scalable_dims)
    if isinstance(type, ir.RankedTensorType):
        return ir.RankedTensorType.get(type.shape, element, type.encoding)
    if isinstance(type, ir.UnrankedTensorType):
        return ir.UnrankedTensorType.get(element)
    return memref_like(type, element_type=element) if is_memref(type) else element


def space_of(type: ir.Type) -> Space:
    """A memref's memory space, whether it is given by name or by number."""
    space = type.memory_space
    if space is None:
        return "global"
    if isinstance(space, ir.IntegerAttr):
        return _SPACE_NUMBERS.get(space.value, "unknown")
    return _SPACE_NAMES.get(str(space), "unknown")


def byte_size(type: ir.Type) -> int | None:
    """The distance between two values of this type in an array; None if it has no fixed one."""
    if isinstance(type, ir.IndexType) or str(type).startswith("!llvm.ptr"):
        return 8
    if isinstance(type, ir.IntegerType | ir.FloatType):
        return _padded_bytes(type.width)
    if isinstance(type, ir.ComplexType):
        return 2 * _padded_bytes(type.element_type.width)
    if isinstance(type, ir.VectorType) and not type.scalable:
        *rows, length = type.shape or [1]
        return math.prod(rows) * _padded_bytes(length * getattr(type.element_type, "width", 64))
    return None


def _padded_bytes(bits: int) -> int:
    return max(1, 1 << (bits - 1).bit_length() >> 3)


def describe_type(type: ir.Type) -> ValueType:
    """How a value of this type is passed to a function or a kernel."""
    text = str(type)
    if text.startswith("!llvm.ptr"):
        return ValueType(text, "pointer", text, 8)
    element = type.element_type if is_memref(type) else type
    size = byte_size(element)
    if size is None:
        return ValueType(text, "opaque")
    if not is_memref(type):
        return ValueType(text, "scalar", text, size)
    if isinstance(type, ir.UnrankedMemRefType):
        return ValueType(text, "memref", str(element), size, shape=None)

    def known(number: int) -> int | None:
        return None if number == ir.ShapedType.get_dynamic_size() else number

    shape = tuple(map(known, type.shape))
    if type == ir.MemRefType.get(type.shape, element, memory_space=type.memory_space):
        return ValueType(text, "memref", str(element), size, shape)
    try:
        strides, offset = type.get_strides_and_offset()
    except RuntimeError:  # a layout map that is not strided
        return ValueType(text, "opaque")
    return ValueType(
        text, "memref", str(element), size, shape, tuple(map(known, strides)), known(offset)
    )


def memref_types(root: ir.Operation) -> dict[ir.Type, ir.Operation]:
    """Each memref type in `root`, also inside another type, and the first op that brings it in."""
    seen: dict[ir.Type, ir.Operation] = {}

    def visit(op: ir.Operation) -> ir.WalkResult:
        if not op.name.startswith(_NO_NEW_MEMREFS):
            for value in defined_by(op):
                seen.setdefault(value.type, op)
            for key in _type_keys(op):
                seen.setdefault(op.attributes[key].value, op)
        return ir.WalkResult.ADVANCE

    root.walk(visit, ir.WalkOrder.PRE_ORDER)
    found: dict[ir.Type, ir.Operation] = {}
    pending = list(seen.items())
    for type, op in pending:
        if isinstance(type, ir.FunctionType):
            pending += [(part, op) for part in (*type.inputs, *type.results)]
        elif is_memref(type):
            found.setdefault(type, op)
            pending.append((type.element_type, op))
    return found


def memref_like(type: ir.Type, **changes: Any) -> ir.Type:
    """The memref type with another `element_type`, `memory_space`, `shape` or `layout`."""
    ranked = isinstance(type, ir.MemRefType)
    keys = ("element_type", "memory_space", *(("shape", "layout") if ranked else ()))
    parts = {key: getattr(type, key) for key in keys} | changes
    return (ir.MemRefType if ranked else ir.UnrankedMemRefType).get(**parts)


def retype(root: ir.Operation, convert: Callable[[ir.Type], ir.Type]) -> None:
    """Convert the type of every value, function and global in `root`. Ops are left as they are."""
    converted: dict[ir.Type, ir.Type] = {}

    def new_type(type: ir.Type) -> ir.Type:
        if type not in converted:
            if isinstance(type, ir.FunctionType):
                sides = ([new_type(t) for t in side] for side in (type.inputs, type.results))
                converted[type] = ir.FunctionType.get(*sides)
            elif (text := str(type)).startswith("!async.value<"):
                inner = new_type(ir.Type.parse(text.removeprefix("!async.value<")[:-1]))
                converted[type] = ir.Type.parse(f"!async.value<{inner}>")
            elif is_memref(type) and is_memref(type.element_type):
                converted[type] = convert(with_element(type, new_type(type.element_type)))
            else:
                converted[type] = convert(type)
        return converted[type]

    for op in find(root):
        for value in defined_by(op):
            if (new := new_type(old := value.type)) != old:
                value.set_type(new)
        for key in _type_keys(op):
            op.attributes[key] = ir.TypeAttr.get(new_type(op.attributes[key].value))


def drop_idle_casts(root: ir.Operation) -> None:
    """Remove the casts between memory spaces that `retype` has made the same."""
    for op in find(root, "memref.memory_space_cast"):
        if op.result.type == op.operands[0].type:
            op.result.replace_all_uses_with(op.operands[0])
            op.erase()


def _type_keys(op: ir.Operation) -> list[str]:
    attributes = op.attributes
    keys = ("function_type", "type") if "sym_name" in attributes else ()
    return [key for key in keys if key in attributes and isinstance(attributes[key], ir.TypeAttr)]
