"""Workarounds for the folds of `arith`, `index` and `complex`."""

from __future__ import annotations

import math

from mlir import ir

from gpubuild.api.ir.arithmetic import compare, compute, predicate_of
from gpubuild.api.ir.builders import before, constant, create, replace_op
from gpubuild.api.ir.queries import ancestors, defining_op
from gpubuild.api.ir.types import with_element
from gpubuild.api.workarounds.values import INDEX_BITS, bits_of, opaque

REGROUPED = ("arith.addi", "arith.subi", "arith.muli")
_LAUNCH_INDICES = ("gpu.thread_id", "gpu.block_id", "gpu.block_dim", "gpu.grid_dim")
_WRITTEN_BODIES = ("linalg.generic", "linalg.map", "linalg.reduce")


def keep_truncation(cast: ir.Operation) -> bool:
    """Cancel a lossless round trip, and write the truncation of any other as `arith.trunci`."""
    middle, type = cast.operands[0], cast.result.type
    inner = defining_op(middle, cast.name)
    if inner is None or inner.operands[0].type != type:
        return bits_of(type) < bits_of(middle.type)
    source = inner.operands[0]
    if bits_of(middle.type) >= bits_of(type) or _fits(source, bits_of(middle.type)):
        cast.result.replace_all_uses_with(source)
        return False
    with before(cast):
        cast.operands[0] = _truncated(inner)
    return True


def expand_truncation(cast: ir.Operation) -> None:
    if bits_of(cast.result.type) < bits_of(cast.operands[0].type):
        with before(cast):
            cast.result.replace_all_uses_with(_truncated(cast))


def _truncated(cast: ir.Operation) -> ir.Value:
    """What a narrowing cast from or to `index` gives, by way of 64 bits."""
    source, type = cast.operands[0], cast.result.type
    word = with_element(type, ir.IntegerType.get_signless(INDEX_BITS))
    first, second = (cast.name, "arith.trunci")[:: 1 if bits_of(type) < INDEX_BITS else -1]
    return create(second, [create(first, [source], [word]).result], [type]).result


def _fits(index: ir.Value, bits: int) -> bool:
    """Whether it is a thread index or an induction variable that fits in `bits` signed bits."""
    from gpubuild.api.analysis import Forms, Polynomial
    from gpubuild.api.analysis.indices.bounds import bounds_of

    def is_small(limit: Polynomial) -> bool:
        if not limit.atoms:
            return limit.constant < 1 << bits - 1
        atom = limit.atoms[0]
        if not isinstance(atom, ir.Value) or not (cast := defining_op(atom, "arith.index_cast")):
            return False
        return limit == Polynomial.of(atom) - 1 and bits_of(cast.operands[0].type) <= bits

    if defining_op(index, *_LAUNCH_INDICES):
        return bits >= 32
    if op := defining_op(index, "linalg.index"):
        return _largest_size(op) < 1 << bits - 1
    lower, upper, _ = bounds_of(index, Forms())
    return any(not low.atoms and low.constant >= 0 for low in lower) and any(map(is_small, upper))


def _largest_size(op: ir.Operation) -> float:
    """The largest size among the operands of the linalg op around `op`."""
    outer = next(each for each in ancestors(op) if each.name.startswith("linalg."))
    sizes = [size for value in outer.operands for size in getattr(value.type, "shape", ())]
    return max((math.inf if size < 0 else size for size in sizes), default=1)


def drop_overflow_flags(op: ir.Operation) -> None:
    """Drop the flags of the second of two ops that a pattern may reassociate."""
    promises = "<none>" not in str(op.attributes["overflowFlags"])
    if promises and any(defining_op(operand, *REGROUPED) for operand in op.operands):
        op.attributes["overflowFlags"] = ir.Attribute.parse("#arith.overflow<none>")


def divide_in_arith(op: ir.Operation) -> None:
    with before(op):
        replace_op(op, [compute("ceildivsi", *op.operands)])


def compare_in_arith(op: ir.Operation) -> None:
    predicate = str(op.attributes["pred"]).rstrip(">").split()[-1]
    with before(op):
        replace_op(op, [compare(predicate, *op.operands)])


def expand_log(op: ir.Operation) -> None:
    part, flags = op.result.type.element_type, op.attributes["fastmath"]
    with before(op):
        size, angle = (
            create(name, list(op.operands), [part], fastmath=flags).result
            for name in ("complex.abs", "complex.angle")
        )
        real = create("math.log", [size], [part], fastmath=flags).result
        replace_op(op, [create("complex.create", [real, angle], [op.result.type]).result])


def add_negation(op: ir.Operation) -> None:
    if _is_in_named_op(op):
        return
    (left, right), flags = op.operands, op.attributes["fastmath"]
    with before(op):
        negation = compute("complex.neg", right)
        total = create("complex.add", [left, negation], [left.type], fastmath=flags)
        replace_op(op, [total.result])


def hide_identity(op: ir.Operation) -> None:
    """Make the constant from its parts, outside any linalg op, where the sparsifier takes it."""
    if (identity := defining_op(op.operands[1], "complex.constant")) is None:
        return
    parts = list(identity.attributes["value"])
    if [part.value for part in parts] == [float(op.name == "complex.mul"), 0]:
        outer = [each for each in ancestors(identity) if each.name in _WRITTEN_BODIES]
        with before(outer[0] if outer else identity):
            values = [create("arith.constant", (), [p.type], value=p).result for p in parts]
            op.operands[1] = create("complex.create", values, [op.result.type]).result


def _is_in_named_op(op: ir.Operation) -> bool:
    """The body of a named linalg op follows from its name."""
    return op.parent.name.startswith("linalg.") and op.parent.name not in _WRITTEN_BODIES


def rounds_twice(truncation: ir.Operation) -> bool:
    """An integer of at most half a float's width is exact in it."""
    real = truncation.operands[0]
    conversion = defining_op(real, "arith.sitofp", "arith.uitofp")
    return conversion is not None and 2 * bits_of(conversion.operands[0].type) > bits_of(real.type)


def hide_operand(op: ir.Operation) -> None:
    with before(op):
        op.operands[0] = opaque(op.operands[0], compute("negf", op.operands[0]))


def expand_bit_power(op: ir.Operation) -> None:
    """An `i1` is 0 or -1, so each of its powers is the base, except for the exponent 0."""
    if bits_of(op.result.type) == 1 and not isinstance(op.result.type, ir.RankedTensorType):
        base, exponent = op.operands
        with before(op):
            replace_op(op, [compute("ori", base, compute("xori", exponent, 1))])


def fold_comparison(op: ir.Operation) -> None:
    is_scalar = isinstance(op.result.type, ir.IntegerType)
    if is_scalar and (predicate := predicate_of(op)) in ("false", "true"):
        with before(op):
            replace_op(op, [constant(predicate == "true", op.result.type)])
