"""Buffers of integers that do not fill their bytes, such as `i1`, `i4` and `i24`.

LLVM would pack a vector of them, and some builds of MLIR pack or refuse single ones. A load takes
the low bits. A store extends the sign, so that C and NumPy read the same number.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, ModuleUnit, rewrite
from gpubuild_memref.ir.literals import Elements

# For each op that accesses memory: its operands that hold elements.
_DATA = {
    **dict.fromkeys(("memref.load", "vector.load"), ()),
    **dict.fromkeys(("memref.store", "vector.store", "vector.transfer_write"), (0,)),
    **dict.fromkeys(("vector.maskedload", "vector.gather", "vector.expandload"), (-1,)),
    **dict.fromkeys(("vector.maskedstore", "vector.scatter", "vector.compressstore"), (-1,)),
}
# By arith::AtomicRMWKind. These would carry into the upper bits, or look at them.
_INEXACT = {1: "addi", 6: "maxsi", 7: "maxui", 10: "minsi", 11: "minui", 13: "muli"}
_BOOLEANS = {"false": "0", "true": "1"}


def _is_narrow(type: ir.Type) -> bool:
    if not rewrite.is_memref(type):
        return False
    element = type.element_type
    return isinstance(element, ir.IntegerType) and element.width != _stored_width(element)


def _element(type: ir.Type) -> ir.Type:
    return type.element_type if isinstance(type, ir.VectorType) else type


def _stored_width(type: ir.Type) -> int:
    return 8 * (rewrite.byte_size(_element(type)) or 0)


def _has_sign(type: ir.Type) -> bool:
    return not _element(type).is_unsigned and _width(type) > 1


def _with_bits(type: ir.Type, width: int) -> ir.Type:
    return rewrite.with_element(type, ir.IntegerType.get_signless(width))


def _width(type: ir.Type) -> int:
    return int(_element(type).width)


def _convert(name: str, value: ir.Value, type: ir.Type) -> ir.Value:
    return value if value.type == type else rewrite.create(name, [value], [type]).result


def _widened(value: ir.Value) -> ir.Value:
    type = value.type
    value = _convert("builtin.unrealized_conversion_cast", value, _with_bits(type, _width(type)))
    extension = "arith.extsi" if _has_sign(type) else "arith.extui"
    return _convert(extension, value, _with_bits(type, _stored_width(type)))


def _narrow_in_place(value: ir.Value) -> None:
    """Make `value` whole bytes, and give its users its low bits."""
    type, uses = value.type, rewrite.uses_of(value)
    value.set_type(_with_bits(type, _stored_width(type)))
    low = _convert("arith.trunci", value, _with_bits(type, _width(type)))
    low = _convert("builtin.unrealized_conversion_cast", low, type)
    for user, number in uses:
        user.operands[number] = low


def widen_narrow_buffers(unit: ModuleUnit) -> None:
    """Keep each `i1`, `i4` or other narrow integer of a buffer in bytes of its own."""
    module = unit.module.operation
    if not any(map(_is_narrow, rewrite.memref_types(module))):
        return
    for op in rewrite.find(module):
        if op.name == "memref.global" and _is_narrow(op.attributes["type"].value):
            _widen_initial_value(op)
        elif any(_is_narrow(value.type) for value in op.operands):
            _widen_access(op)
    rewrite.retype(module, _stored)


def _stored(type: ir.Type) -> ir.Type:
    if not _is_narrow(type):
        return type
    return _with_bits(type, _stored_width(type.element_type))


def _widen_access(op: ir.Operation) -> None:
    name, operands = op.name, list(op.operands)
    if name == "memref.atomic_rmw" and op.attributes["kind"].value in _INEXACT:
        op, name = _as_loop(op), "memref.generic_atomic_rmw"
    if name == "memref.generic_atomic_rmw":
        body = op.regions[0].blocks[0]
        with rewrite.before(body.operations[0].operation):
            _narrow_in_place(body.arguments[0])
        with rewrite.before(end := body.operations[-1].operation):
            end.operands[0] = _widened(end.operands[0])
        data: tuple[int, ...] = ()
    elif name == "vector.transfer_read":
        data = (1 + operands[0].type.rank,)
    elif name == "memref.atomic_rmw":
        data = (0,)
    elif name in _DATA and not (name == "memref.store" and _is_narrow(operands[0].type)):
        data = _DATA[name]
    elif name.startswith(("vector.", "nvgpu.", "gpu.subgroup_mma")):
        message = f"`{name}` cannot take a buffer of integers that do not fill their bytes"
        raise BuildError(message, at=op, help="pack them in a buffer of i8")
    else:
        return
    with rewrite.before(op):
        for index in data:
            op.operands[index % len(operands)] = _widened(operands[index])
    for result in op.results:
        with rewrite.after(op):
            _narrow_in_place(result)


def _as_loop(op: ir.Operation) -> ir.Operation:
    value, *place = op.operands
    with rewrite.before(op):
        loop = rewrite.create("memref.generic_atomic_rmw", place, [value.type], regions=1)
        with ir.InsertionPoint(body := loop.regions[0].blocks.append(value.type)):
            name = f"arith.{_INEXACT[op.attributes['kind'].value]}"
            new = rewrite.create(name, [body.arguments[0], value], [value.type])
            rewrite.create("memref.atomic_yield", new.results)
    rewrite.replace_op(op, loop.results)
    return loop


def _widen_initial_value(op: ir.Operation) -> None:
    value, type = op.attributes.get("initial_value"), op.attributes["type"].value
    if isinstance(value, ir.UnitAttr | None):
        return
    if not isinstance(value, ir.DenseElementsAttr) and not str(value).startswith("sparse<"):
        raise BuildError(f"the initial value of a {type} must be `dense` or `sparse`", at=op)
    old, element = Elements.of(value), type.element_type
    count, size = 1 << _width(element), _stored_width(element) // 8
    low = -count // 2 if _has_sign(element) else 0

    def extended(literal: str) -> str:
        if old.in_hex:
            number = int.from_bytes(bytes.fromhex(literal), "little")
        else:
            number = int(_BOOLEANS.get(literal, literal))
        return ((number - low) % count + low).to_bytes(size, "little", signed=bool(low)).hex()

    new = Elements(list(map(extended, old.literals)), in_hex=True)
    op.attributes["initial_value"] = new.attribute(type.shape, _stored(type).element_type)
