"""Arithmetic that is done at build time where it can be, and emitted where it cannot."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Flag, Number

SMALL = 2**31
"""Positions below this leave room in 32 bits for the threads that overshoot them."""


def size_of(memref: ir.Value, dimension: int) -> Number:
    return Number(rewrite.size_of(memref, dimension))


def choose(condition: Flag, yes: Number | int, no: Number | int) -> Number:
    yes, no = Number(yes), Number(no)
    if isinstance(condition, bool):
        return yes if condition else no
    if yes.known is not None and yes.known == no.known:
        return yes
    return Number(rewrite.select(condition, yes.value, no.value))


def both(first: Flag, second: Flag) -> Flag:
    return rewrite.all_of([first, second])


def either(first: Flag, second: Flag) -> Flag:
    return rewrite.any_of([first, second])


def negated(flag: Flag) -> Flag:
    return not flag if isinstance(flag, bool) else rewrite.compute("xori", flag, 1)
