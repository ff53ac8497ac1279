"""Attention as the scalar code of one output element: a loop over the keys with an online softmax.

The step `fuse` puts it in a `linalg.generic`. That is right under any schedule, but each element
computes its row's scores anew, so a schedule reads the loop's parts back and tiles them.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Index, cast, compute
from gpubuild.model.values import frozen


class _MismatchError(Exception):
    pass


@frozen
class AttentionLoop:
    """The parts of such a loop. Its results are the greatest score, the sum of the weights, and
    the sum of the weighted values, all in f32. The weights are not normalized."""

    keys: ir.Operation
    """The `scf.for` over the keys."""
    channels: ir.Operation
    """The one in it, whose result is the dot product of `query` and `key`."""
    query: ir.Value
    key: ir.Value
    score: ir.Value
    """The dot product, scaled and masked."""
    value: ir.Value
    weight_type: ir.Type
    """What a weight may be rounded to."""

    @staticmethod
    def create(
        keys: Index,
        channels: int,
        operands: Callable[[ir.Value, ir.Value], tuple[ir.Value, ir.Value]],
        entry: Callable[[ir.Value, ir.Value], tuple[ir.Value, ir.Value]],
        weight_type: ir.Type,
    ) -> list[ir.Value]:
        """Emit one, and give its results. `operands` emits the query's and the key's element for
        a key and a channel. `entry` emits the score and the value for a key and its dot product."""
        wide = ir.F32Type.get()
        zero, lowest = (rewrite.constant(number, wide) for number in (0, -math.inf))

        def attend(key: ir.Value, state: list[ir.Value]) -> list[ir.Value]:
            def multiply(channel: ir.Value, dot: list[ir.Value]) -> list[ir.Value]:
                left, right = (cast("extf", each, wide) for each in operands(key, channel))
                return [compute("math.fma", left, right, dot[0])]

            (dot,) = rewrite.loop((0, channels, 1), [zero], multiply)
            score, value = (cast("extf", each, wide) for each in entry(key, dot))
            top = compute("maxnumf", state[0], score)
            shift = rewrite.select(rewrite.compare("oeq", top, lowest), zero, top)
            decay, weight = (
                compute("math.exp", compute("subf", x, shift)) for x in (state[0], score)
            )
            rounded = cast("extf", cast("truncf", weight, weight_type), wide)
            total = compute("math.fma", rounded, value, compute("mulf", state[2], decay))
            return [top, compute("math.fma", state[1], decay, weight), total]

        return rewrite.loop((0, keys, 1), [lowest, zero, zero], attend)

    @classmethod
    def read(cls, op: ir.Operation) -> AttentionLoop | None:
        """None unless the op is exactly what `create` emits."""
        if op.name != "scf.for" or len(op.results) != 3:
            return None
        try:
            return cls._read(op)
        except _MismatchError:
            return None

    @classmethod
    def _read(cls, keys: ir.Operation) -> AttentionLoop:
        inner = [op for op in rewrite.body_ops(keys) if op.name == "scf.for"]
        _expect(len(inner) == 1 and keys.results[0].type == ir.F32Type.get())
        _expect(_starts(keys) == [0, 1, -math.inf, 0, 0] and _starts(inner[0]) == [0, 1, 0])
        query, key, dot = _operands(rewrite.body_ops(inner[0])[-1].operands[0], "math.fma")
        _, old_top, old_sum, old_total = rewrite.body_arguments(keys)
        top, sum, total = rewrite.body_ops(keys)[-1].operands
        first, score = _operands(top, "arith.maxnumf")
        second, decay, weight = _operands(sum, "math.fma")
        rounded, value, decayed = _operands(total, "math.fma")
        _expect([first, second, dot] == [old_top, old_sum, rewrite.body_arguments(inner[0])[1]])
        _expect(_operands(decayed, "arith.mulf") == [old_total, decay])
        powers = [_operands(_operands(x, "math.exp")[0], "arith.subf") for x in (decay, weight)]
        shift = powers[0][1]
        is_empty, zero, otherwise = _operands(shift, "arith.select")
        tested, lowest = _operands(is_empty, "arith.cmpf")
        _expect(powers == [[old_top, shift], [score, shift]] and tested == otherwise == top)
        _expect([_number(zero), _number(lowest)] == [0, -math.inf])
        _expect(rewrite.predicate_of(is_empty.owner.operation) == "oeq")
        narrow = _unextended(rounded)
        _expect(narrow == weight or _operands(narrow, "arith.truncf") == [weight])
        query, key, value = map(_unextended, (query, key, value))
        return cls(keys, inner[0], query, key, score, value, narrow.type)


def _expect(holds: bool) -> None:
    if not holds:
        raise _MismatchError


def _operands(value: ir.Value, name: str) -> list[ir.Value]:
    if (op := rewrite.defining_op(value, name)) is None:
        raise _MismatchError
    return list(op.operands)


def _number(value: ir.Value) -> float | None:
    op = rewrite.defining_op(value, "arith.constant")
    return None if op is None else getattr(op.attributes["value"], "value", None)


def _starts(loop: ir.Operation) -> list[float | None]:
    """Its lower bound, its step and its initial values."""
    return [_number(value) for n, value in enumerate(loop.operands) if n != 1]


def _unextended(value: ir.Value) -> ir.Value:
    op = rewrite.defining_op(value, "arith.extf")
    is_half = op is not None and isinstance(op.operands[0].type, ir.F16Type | ir.BF16Type)
    return op.operands[0] if op is not None and is_half else value
