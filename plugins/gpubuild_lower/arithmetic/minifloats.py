"""Floats of 8 bits and fewer, which LLVM knows only as integers. They are computed in f32."""

from __future__ import annotations

from typing import Literal

from mlir import ir

from gpubuild.api import BuildError, frozen, rewrite
from gpubuild.api.rewrite import cast, compare, compute, select
from gpubuild_lower import values


@frozen
class _Format:
    exponent: int
    mantissa: int
    bias: int
    nan: Literal["ieee", "all ones", "minus zero", "none"]

    @property
    def sign(self) -> int:
        return 1 << self.exponent + self.mantissa

    @property
    def infinity(self) -> int:
        """The bits of what is too large. Only IEEE's formats have a true infinity."""
        if self.nan == "ieee":
            return self.sign - (1 << self.mantissa)
        return self.sign if self.nan == "minus zero" else self.sign - 1


_FORMATS = {
    "f8E5M2": _Format(5, 2, 15, "ieee"),
    "f8E4M3": _Format(4, 3, 7, "ieee"),
    "f8E3M4": _Format(3, 4, 3, "ieee"),
    "f8E4M3FN": _Format(4, 3, 7, "all ones"),
    "f8E5M2FNUZ": _Format(5, 2, 16, "minus zero"),
    "f8E4M3FNUZ": _Format(4, 3, 8, "minus zero"),
    "f8E4M3B11FNUZ": _Format(4, 3, 11, "minus zero"),
    "f6E3M2FN": _Format(3, 2, 3, "none"),
    "f6E2M3FN": _Format(2, 3, 1, "none"),
    "f4E2M1FN": _Format(2, 1, 1, "none"),
}
_SCALE = "f8E8M0FNU"  # a bare exponent, to which `arith-expand` rounds
_F32_INFINITY, _F32_NAN = 0x7F800000, 0x7FC00000


def is_minifloat(type: ir.Type) -> bool:
    element = values.element_of(type)
    return isinstance(element, ir.FloatType) and element.width <= 8


def may_compute(name: str) -> bool:
    """Whether an op of this name may do more with a float than move its bits."""
    is_float_op = name.endswith(("f", "tofp")) or name.startswith("arith.fpto")
    if name.startswith("vector."):
        return name in ("vector.contract", "vector.fma", "vector.outerproduct", "vector.reduction")
    return name.startswith("math.") or (name.startswith("arith.") and is_float_op)


def has_minifloat(op: ir.Operation) -> bool:
    return is_minifloat(op.results[0].type) or is_minifloat(op.operands[0].type)


def emulate(op: ir.Operation) -> None:
    single = ir.F32Type.get()
    if op.parent.name == "vector.mask":
        raise BuildError(f"a masked `{op.name}` needs floats of at least 16 bits", at=op)
    with rewrite.before(op):
        results = [_extend(value) if is_minifloat(value.type) else value for value in op.operands]
        types = [values.element_of(result.type) for result in op.results]
        if "roundingmode" in op.attributes and op.attributes["roundingmode"].value:
            raise BuildError(f"a {types[0]} can only be rounded to the nearest", at=op)
        if op.name not in ("arith.extf", "arith.truncf"):
            wide = op.clone(ir.InsertionPoint(op)).operation
            for index, value in enumerate(results):
                wide.operands[index] = value
            results = list(wide.results)
            for result in results:
                if is_minifloat(result.type):
                    result.set_type(rewrite.with_element(result.type, single))
        results = [_convert(value, type) for value, type in zip(results, types, strict=True)]
    rewrite.replace_op(op, results)


def _convert(value: ir.Value, element: ir.Type) -> ir.Value:
    if not is_minifloat(element):
        return cast("extf" if values.width_of(element) > 32 else "truncf", value, element)
    if values.width_of(value.type) < 32:
        value = cast("extf", value, ir.F32Type.get())
    if str(element) == _SCALE:
        return cast("truncf", value, element)
    if values.width_of(value.type) > 64:
        value = cast("truncf", value, ir.F64Type.get())
    return values.from_bits(_round(value, _FORMATS[str(element)]), element)


def _extend(value: ir.Value) -> ir.Value:
    """Exactly, to f32."""
    single, name = ir.F32Type.get(), str(values.element_of(value.type))
    bits = values.to_bits(value, 32)
    if name == _SCALE:
        wide = select(compare("eq", bits, 0), 1 << 22, compute("shli", bits, 23))
        return values.from_bits(select(compare("eq", bits, 255), _F32_NAN, wide), single)
    form = _FORMATS[name]
    magnitude = compute("andi", bits, form.sign - 1)
    normal = compute("addi", compute("shli", magnitude, 23 - form.mantissa), 127 - form.bias << 23)
    subnormal = compute(
        "mulf", cast("uitofp", magnitude, single), 2.0 ** (1 - form.bias - form.mantissa)
    )
    wide = select(
        compare("ult", magnitude, 1 << form.mantissa), values.to_bits(subnormal, 32), normal
    )
    if form.nan == "ieee":
        wide = select(compare("eq", magnitude, form.infinity), _F32_INFINITY, wide)
        wide = select(compare("ugt", magnitude, form.infinity), _F32_NAN, wide)
    wide = select(compare("uge", bits, form.sign), compute("ori", wide, 1 << 31), wide)
    if form.nan in ("all ones", "minus zero"):
        is_nan = compare("eq", magnitude if form.nan == "all ones" else bits, form.infinity)
        wide = select(is_nan, _F32_NAN, wide)
    return values.from_bits(wide, single)


def _round(value: ir.Value, form: _Format) -> ir.Value:
    """The bits of the nearest minifloat to an f32 or f64; of the even one in a tie."""
    width, real = values.width_of(value.type), values.element_of(value.type)
    mantissa, bias = (23, 127) if width == 32 else (52, 1023)
    bits, dropped = values.to_bits(value, width), mantissa - form.mantissa
    magnitude = compute("andi", bits, (1 << width - 1) - 1)
    moved = compute("subi", magnitude, bias - form.bias << mantissa)
    bump = compute(
        "addi", compute("andi", compute("shrui", moved, dropped), 1), 2**dropped // 2 - 1
    )
    normal = compute("shrui", compute("addi", moved, bump), dropped)
    # Adding this leaves a subnormal's bits, rounded, as the last ones of the sum.
    anchor = rewrite.constant(2.0 ** (mantissa + 1 - form.bias - form.mantissa), value.type)
    total = compute("addf", values.from_bits(magnitude, real), anchor)
    subnormal = compute("subi", values.to_bits(total, width), values.to_bits(anchor, width))
    code = select(compare("ult", magnitude, bias + 1 - form.bias << mantissa), subnormal, normal)
    code = compute("minui", code, form.infinity)
    if form.nan == "ieee":
        code = select(compare("uno", value, value), form.sign - 1, code)
    is_negative = compare("slt", bits, 0)
    if form.nan == "minus zero":
        is_negative = compute("andi", is_negative, compare("ne", code, 0))
    return select(is_negative, compute("ori", code, form.sign), code)
