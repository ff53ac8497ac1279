"""What is known of the atoms of a subscript: the bounds of loops, and the conditions around it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from mlir import ir

from gpubuild.api.analysis.control.inductions import AffineBound, induction_of
from gpubuild.api.analysis.indices.polynomials import Forms, Polynomial, Quotient
from gpubuild.api.ir.arithmetic import predicate_of
from gpubuild.api.ir.queries import ancestors, defining_op

_MINIMA = ("arith.minsi", "index.mins", "affine.min")
_MAXIMA = ("arith.maxsi", "index.maxs", "affine.max")
_OPPOSITES = {"slt": "sge", "sle": "sgt", "sgt": "sle", "sge": "slt", "ne": "eq"}
_MAX_DEPTH = 8


class Offset:
    """An atom: any position along an axis that an access covers whole, from 0 to below `size`."""

    def __init__(self, size: Polynomial | None = None) -> None:
        self.size = size


class Bounds(NamedTuple):
    """An atom is at least each of `lower`, and at most each of `upper`."""

    lower: list[Polynomial]
    upper: list[Polynomial]
    step: Polynomial | None = None
    """Its step, if it is an induction variable with one lower bound."""


def bounds_of(atom: Any, forms: Forms) -> Bounds:
    """The bounds of an induction variable, a minimum or a maximum, wherever it is defined."""
    if isinstance(atom, Offset):
        return Bounds([Polynomial()], [] if atom.size is None else [atom.size - 1])
    if isinstance(atom, Quotient) or not isinstance(atom.type, ir.IndexType):
        return Bounds([], [])
    if (op := defining_op(atom)) is None:
        return _loop_bounds(atom, forms)
    if op.name in (*_MINIMA, *_MAXIMA):
        operands = list(op.operands)
        if op.name.startswith("affine."):
            choices = _known(forms.apply(op.attributes["map"].value, operands))
        else:
            choices = [*map(forms, operands)]
        return Bounds([], choices) if op.name in _MINIMA else Bounds(choices, [])
    return Bounds([Polynomial()] if op.name in ("memref.dim", "linalg.index") else [], [])


def _loop_bounds(variable: ir.Value, forms: Forms) -> Bounds:
    if (induction := induction_of(variable)) is None:
        return Bounds([], [])

    def choices(bound: int | ir.Value | AffineBound) -> list[Polynomial | None]:
        if not isinstance(bound, AffineBound):
            return [forms(bound)]
        map = ir.AffineMap.get(len(bound.dims), len(bound.symbols), list(bound.expressions))
        return forms.apply(map, [*bound.dims, *bound.symbols])

    lower, upper = choices(induction.lower), choices(induction.upper)
    step = forms(induction.step) if len(lower) == 1 and lower[0] is not None else None
    return Bounds(_known(lower), [n - 1 for n in _known(upper)], step)


def conditions_at(op: ir.Operation, scope: ir.Operation, forms: Forms) -> list[Polynomial]:
    """Polynomials that are at least 0 whenever `op` runs, by the conditionals up to `scope`."""
    found: list[Polynomial] = []
    for outer in ancestors(op):
        if outer == scope:
            break
        if outer.name in ("affine.if", "scf.if"):
            holds = op.block == outer.regions[0].blocks[0]
            if outer.name == "scf.if":
                found += _implied_by(outer.operands[0], holds, forms)
            else:
                found += _implied_by_set(outer, holds, forms)
        op = outer
    return found


def _implied_by(bit: ir.Value, holds: bool, forms: Forms, depth: int = 0) -> list[Polynomial]:
    if (op := defining_op(bit)) is None or depth > _MAX_DEPTH:
        return []
    if op.name == ("arith.andi" if holds else "arith.ori"):
        return [n for each in op.operands for n in _implied_by(each, holds, forms, depth + 1)]
    if op.name != "arith.cmpi" or not isinstance(op.operands[0].type, ir.IndexType):
        return []
    difference = forms(op.operands[0]) - forms(op.operands[1])
    implied = {
        "sge": [difference],
        "sgt": [difference - 1],
        "sle": [-difference],
        "slt": [-difference - 1],
    }
    predicate = predicate_of(op) if holds else _OPPOSITES.get(predicate_of(op), "")
    return [difference, -difference] if predicate == "eq" else implied.get(predicate, [])


def _implied_by_set(choice: ir.Operation, holds: bool, forms: Forms) -> list[Polynomial]:
    # The bindings cannot read an integer set from its attribute, so it is parsed as a map.
    text = str(choice.attributes["condition"])
    relations = re.findall(r" ([>=])= 0", text)
    as_map = re.sub(r" [>=]= 0", "", text).replace("affine_set", "affine_map").replace(":", "->")
    sides = forms.apply(ir.Attribute.parse(as_map).value, list(choice.operands))
    if not holds:  # Of several constraints, any one may be the one that fails.
        return [-side - 1 for side in _known(sides)] if relations == [">"] else []
    equal = [side for side, relation in zip(sides, relations, strict=True) if relation == "="]
    return _known(sides) + [-side for side in _known(equal)]


def _known(forms: Iterable[Polynomial | None]) -> list[Polynomial]:
    return [form for form in forms if form is not None]
