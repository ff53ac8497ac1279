"""The ops that work on each scalar alone."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable

from gpubuild_spirv.arithmetic import math_functions
from gpubuild_spirv.arithmetic.float_conversions import (
    convert,
    copy_sign,
    narrow,
    via_f32,
    widen,
)
from gpubuild_spirv.builder.binary import Op
from gpubuild_spirv.builder.layouts import is_float, width_of
from gpubuild_spirv.builder.scalars import Scalar

Rule = Callable[..., Scalar]


def _signed(op: Op) -> Rule:
    return lambda a, b: a.signed.apply(op, b.signed).resize(a.width)


def _divide(a: Scalar, b: Scalar) -> Scalar:
    """Lavapipe 22.3 takes a division by a constant zero for undefined."""
    if b.known in (0, 1 << b.width - 1):
        return via_f32(operator.mul)(a, b.like(-math.inf if b.known else math.inf))
    return via_f32(operator.truediv)(a, b)


def _count_ones(value: Scalar) -> Scalar:
    """Vulkan counts only in 32 bits."""
    if value.width > 32:
        return (_count_ones(value.resize(32)) + _count_ones((value >> 32).resize(32))).resize(
            value.width
        )
    return value.code.compute(Op.BitCount, "i32", value.resize(32).id).resize(value.width)


def _leading_zeros(value: Scalar) -> Scalar:
    for level in range((value.width - 1).bit_length()):
        value |= value >> (1 << level)
    return _count_ones(~value)


def _trailing_zeros(value: Scalar) -> Scalar:
    return _count_ones(~value & value - 1)


def _extreme(is_greatest: bool, keeps_nan: bool) -> Rule:
    def choose(a: Scalar, b: Scalar) -> Scalar:
        # Of two zeros, the bits say which is which.
        tie = (a.bits & b.bits if is_greatest else a.bits | b.bits).cast(a.type)
        best = a.equals(b).select(tie, (a > b if is_greatest else a < b).select(a, b))
        return a.is_nan.select(a, best) if keeps_nan else b.is_nan.select(a, best)

    return via_f32(choose)


INTRINSICS: dict[str, Rule] = {
    "smax": lambda a, b: a.signed_below(b).select(b, a),
    "smin": lambda a, b: a.signed_below(b).select(a, b),
    "umax": lambda a, b: (a < b).select(b, a),
    "umin": lambda a, b: (a < b).select(a, b),
    "maximum": _extreme(True, True),
    "minimum": _extreme(False, True),
    "maxnum": _extreme(True, False),
    "minnum": _extreme(False, False),
    "fmuladd": via_f32(lambda a, b, c: a * b + c),
    "expect": lambda value, _: value,
}
_MATH_AND_INTRINSIC: dict[tuple[str, str], Rule] = {
    ("absi", "abs"): abs,
    ("absf", "fabs"): abs,
    ("copysign", "copysign"): copy_sign,
    ("ctpop", "ctpop"): _count_ones,
    ("ctlz", "ctlz"): _leading_zeros,
    ("cttz", "cttz"): _trailing_zeros,
    **{
        (name, {"powf": "pow"}.get(name, name)): via_f32(
            functools.partial(math_functions.evaluate, name)
        )
        for name in math_functions.NAMES
    },
}

RULES: dict[str, Rule] = {
    "llvm.add": operator.add,
    "llvm.sub": operator.sub,
    "llvm.mul": operator.mul,
    "llvm.udiv": operator.floordiv,
    "llvm.urem": operator.mod,
    "llvm.sdiv": _signed(Op.SDiv),
    # Vulkan leaves the remainder of negative numbers undefined.
    "llvm.srem": lambda a, b: a - _signed(Op.SDiv)(a, b) * b,
    "llvm.and": operator.and_,
    "llvm.or": operator.or_,
    "llvm.xor": operator.xor,
    "llvm.shl": operator.lshift,
    "llvm.lshr": operator.rshift,
    "llvm.ashr": _signed(Op.ShiftRightArithmetic),
    "llvm.fadd": via_f32(operator.add),
    "llvm.fsub": via_f32(operator.sub),
    "llvm.fmul": via_f32(operator.mul),
    "llvm.fdiv": _divide,
    "llvm.frem": via_f32(functools.partial(math_functions.evaluate, "remf")),
    "llvm.fneg": operator.neg,
    "llvm.select": Scalar.select,
    **{f"llvm.intr.{name}": rule for name, rule in INTRINSICS.items()},
    **{f"math.{name}": rule for (name, _), rule in _MATH_AND_INTRINSIC.items()},
    **{f"llvm.intr.{name}": rule for (_, name), rule in _MATH_AND_INTRINSIC.items()},
}


def _to_float(op: Op, value: Scalar, type: str) -> Scalar:
    return narrow(value.code.compute(op, "f64" if type == "f64" else "f32", value.id), type)


def _to_integer(op: Op, value: Scalar, type: str) -> Scalar:
    container = "i32" if width_of(type) <= 32 else "i64"
    return value.code.compute(op, container, widen(value).id).resize(width_of(type))


def _resize(value: Scalar, type: str) -> Scalar:
    return value.resize(width_of(type))


CONVERSIONS: dict[str, Callable[[Scalar, str], Scalar]] = {
    **dict.fromkeys(("llvm.zext", "llvm.trunc", "llvm.ptrtoint", "llvm.inttoptr"), _resize),
    **dict.fromkeys(("llvm.fpext", "llvm.fptrunc"), convert),
    **dict.fromkeys(("arith.index_castui", "arith.trunci"), _resize),  # from lifting branches
    "llvm.sext": lambda value, type: value.extend(width_of(type)),
    "llvm.sitofp": lambda value, type: _to_float(Op.ConvertSToF, value.signed, type),
    "llvm.uitofp": lambda value, t: _to_float(Op.ConvertUToF, value.resize(max(value.width, 2)), t),
    "llvm.fptosi": functools.partial(_to_integer, Op.ConvertFToS),
    "llvm.fptoui": functools.partial(_to_integer, Op.ConvertFToU),
}

# In the order of LLVM::ICmpPredicate, and of the first half of LLVM::FCmpPredicate.
_INTEGER_TESTS: tuple[Rule, ...] = (
    Scalar.equals,
    lambda a, b: ~a.equals(b),
    Scalar.signed_below,
    lambda a, b: ~b.signed_below(a),
    lambda a, b: b.signed_below(a),
    lambda a, b: ~a.signed_below(b),
    *(operator.lt, operator.le, operator.gt, operator.ge),
)
_ORDERED_TESTS: tuple[Rule, ...] = (
    lambda a, b: a.code.number(0, "i1"),
    *(Scalar.equals, operator.gt, operator.ge, operator.lt, operator.le),
    lambda a, b: (a < b) | (a > b),
    lambda a, b: ~(a.is_nan | b.is_nan),
)
# Each of the second half is the opposite of one of the first.
_OPPOSITES = (6, 5, 4, 3, 2, 1, 7, 0)


def compare(predicate: int, a: Scalar, b: Scalar) -> Scalar:
    if not is_float(a.type):
        return _INTEGER_TESTS[predicate](a, b)
    if predicate < len(_ORDERED_TESTS):
        return _ORDERED_TESTS[predicate](widen(a), widen(b))
    return ~compare(_OPPOSITES[predicate - len(_ORDERED_TESTS)], a, b)
