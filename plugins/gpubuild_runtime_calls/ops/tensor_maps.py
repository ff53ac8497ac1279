"""`nvgpu.tma.create.descriptor` as a plain value, the `gb_tensor_map` of gpubuild/program.h.

Only a launch knows where the device will find the memref, so each launch has the driver encode it.
"""

from __future__ import annotations

import re

from mlir import ir

from gpubuild.api import BuildError, rewrite

CREATE = "nvgpu.tma.create.descriptor"

_WORDS = 32
_MAX_RANK = 5
# The numbers of CUtensorMapDataType. A copy ignores signs, and takes an 8-bit float for a byte.
_INTEGERS = {"i8": 0, "i16": 1, "i32": 3, "i64": 5, "index": 5}
_FLOATS = {"f16": 6, "f32": 7, "f64": 8, "bf16": 9}
_MODES = {
    "interleave": ("none", "interleave_16b", "interleave_32b"),
    "swizzle": ("none", "swizzle_32b", "swizzle_64b", "swizzle_128b"),
    "l2promo": ("none", "l2promo_64b", "l2promo_128b", "l2promo_256b"),
    "oob": ("zero", "nan"),
}


def is_tensor_map(type: ir.Type) -> bool:
    return str(type).startswith("!nvgpu.tensormap.descriptor<")


def host_type() -> ir.Type:
    return ir.VectorType.get([_WORDS], ir.IntegerType.get_signless(64), loc=ir.Location.unknown())


def create(op: ir.Operation) -> list[ir.Value]:
    memref, *box = op.operands
    element, rank, index = memref.type.element_type, len(box), ir.IndexType.get()
    data_type, size = _data_type_of(op), rewrite.byte_size(element) or 0
    found = rewrite.create("memref.rank", [memref], [index]).result
    rewrite.require(
        rewrite.compare_indices("eq", found, rank),
        f"{CREATE}: the box has {rank} dimensions, and the memref has another number",
    )
    unknown = ir.ShapedType.get_dynamic_size()
    layout = ir.StridedLayoutAttr.get(unknown, [unknown] * rank)
    space = memref.type.memory_space
    type = ir.MemRefType.get([unknown] * rank, element, layout, space)
    ranked = rewrite.create("memref.cast", [memref], [type]).result
    parts = [ir.MemRefType.get([], element, memory_space=space), *[index] * (1 + 2 * rank)]
    _, offset, *shape = rewrite.create("memref.extract_strided_metadata", [ranked], parts).results
    address = rewrite.create("memref.extract_aligned_pointer_as_index", [ranked], [index]).result
    words = [address, offset, *map(rewrite.constant, (size, rank, data_type, *_modes_of(op)))]
    zero = rewrite.constant(0)
    for numbers in (shape[:rank], shape[rank:], box):
        words += [*numbers, *[zero] * (_MAX_RANK - rank)]
    words += [zero] * (_WORDS - len(words))
    word = ir.IntegerType.get_signless(64)
    words = [rewrite.cast("index_cast", value, word) for value in words]
    return [rewrite.create("vector.from_elements", words, [host_type()]).result]


def _data_type_of(op: ir.Operation) -> int:
    name = re.sub(r"^[su]i", "i", str(op.operands[0].type.element_type))
    name = "i8" if name.startswith("f8") else name
    if name not in _INTEGERS | _FLOATS:
        message = f"TMA cannot copy elements of {name}"
        raise BuildError(message, at=op, help="it takes integers and floats of 8 to 64 bits")
    if name not in _FLOATS and "oob = nan" in str(op.result.type):
        message = "`oob = nan` needs elements of f16, bf16, f32 or f64"
        raise BuildError(message, at=op, help="use `oob = zero`")
    return (_INTEGERS | _FLOATS)[name]


def _modes_of(op: ir.Operation) -> list[int]:
    """The bindings cannot look inside the type, which prints each mode as `name = case`."""
    given = dict(re.findall(r"(\w+) = (\w+)", str(op.result.type)))
    return [cases.index(given[name]) for name, cases in _MODES.items()]
