"""Proving that a loop is a scan: only an associative fold ties an iteration to the one before."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from mlir import ir

from gpubuild.api import analysis, frozen, rewrite
from gpubuild.api.analysis import Assumption, Dependences, Effects
from gpubuild_parallel.loops.scf import Dimension, Loop
from gpubuild_parallel.reductions.folds import Fold, fold_between

_ELEMENTS = ("i8", "i16", "i32", "i64", "index", "f16", "bf16", "f32", "f64")
_ARITHMETIC = ("arith.", "math.", "index.", "affine.apply", "memref.dim")


@frozen
class Scan:
    root: ir.Operation
    """`loop`, or the outermost of the loops over rows around it."""
    loop: ir.Operation
    rows: list[Dimension]
    along: Dimension
    prologue: list[ir.Operation]
    """What the loops over rows compute before `loop`."""
    accumulator: ir.Value
    """An argument of the body, or the load of what the last iteration has stored."""
    updated: ir.Value
    fold: Fold
    assumptions: list[Assumption]


def find_scan(loop: ir.Operation) -> Scan | None:
    """For an `scf.for` with one result or none."""
    counter, *carried = rewrite.body_arguments(loop)
    *ops, end = rewrite.body_ops(loop)
    stores = [op for op in ops if op.name == "memref.store"]
    if "unsignedCmp" in loop.attributes or not isinstance(counter.type, ir.IndexType):
        return None
    if not all(op in stores or _only_reads(op) for op in ops):
        return None
    reload = None if carried else _find_reload(loop, stores)
    if reload is not None:
        accumulator, updated = reload.result, stores[0].operands[0]
    elif carried:
        accumulator, updated = carried[0], end.operands[0]
    else:
        return None
    derived = {accumulator}
    for op in ops:
        if derived.intersection(op.operands):
            derived.update(op.results)
    if str(accumulator.type) not in _ELEMENTS or not any(s.operands[0] in derived for s in stores):
        return None
    if (fold := fold_between(accumulator, updated, derived)) is None:
        return None
    for op in ops_for(updated, loop):
        is_late = op.name == "memref.load" and stores[0].is_before_in_block(op)
        if is_late or (op.name == "cf.assert" and op.operands[0] in derived):
            return None
    nest = [loop]
    while _is_row_loop(nest[0].parent, nest):
        nest.insert(0, nest[0].parent)
    with _reading_in_place(reload, stores[0]):
        dependences = Dependences(nest[0], Effects())
        if dependences.carried_by(loop) is not None or not _is_takeable(nest[0]):
            return None
        assumptions = dependences.assumptions()
    *rows, along = (Loop(op).dimensions[0] for op in nest)
    prologue = [op for outer in nest[:-1] for op in rewrite.body_ops(outer)[:-2]]
    return Scan(nest[0], loop, rows, along, prologue, accumulator, updated, fold, assumptions)


def ops_for(value: ir.Value, loop: ir.Operation) -> list[ir.Operation]:
    """Those of the loop's body that compute it, with the assertions before them."""
    needed, found = {value}, list[ir.Operation]()
    for op in reversed(rewrite.body_ops(loop)):
        if (found and op.name == "cf.assert") or needed.intersection(op.results):
            needed.update(op.operands)
            found.insert(0, op)
    return found


def _find_reload(loop: ir.Operation, stores: list[ir.Operation]) -> ir.Operation | None:
    """The load of `sums[i - 1]` in a loop whose one store is to `sums[i]`."""
    forms, counter = analysis.Forms(), rewrite.body_arguments(loop)[0]
    if len(stores) != 1 or not (step := rewrite.constant_of(loop.operands[2])):
        return None
    _, memref, *at = stores[0].operands
    stored = [*map(forms, at)]
    atoms = {atom for form in stored for atom in form.atoms}
    if counter not in atoms or any(rewrite.is_inside(atom, loop) for atom in atoms - {counter}):
        return None
    earlier = [form - form.coefficients.get(counter, 0) * step for form in stored]
    for op in rewrite.find(loop, "memref.load"):
        if op.operands[0] == memref and [*map(forms, list(op.operands)[1:])] == earlier:
            return op
    return None


@contextmanager
def _reading_in_place(reload: ir.Operation | None, store: ir.Operation) -> Iterator[None]:
    """Hide the one dependence that the fold accounts for."""
    if reload is None:
        yield
        return
    own = list(reload.operands)
    for number, value in enumerate(list(store.operands)[1:]):
        reload.operands[number] = value
    yield
    for number, value in enumerate(own):
        reload.operands[number] = value


def _only_reads(op: ir.Operation) -> bool:
    return op.name in ("memref.load", "cf.assert") or _only_computes(op)


def _only_computes(op: ir.Operation) -> bool:
    return op.name.startswith(_ARITHMETIC) and not len(op.regions) and not analysis.own_effects(op)


def _is_row_loop(outer: ir.Operation, nest: list[ir.Operation]) -> bool:
    """Whether it only repeats the nest, with the same bounds and on other elements."""
    if outer.name != "scf.for" or len(outer.results) or "unsignedCmp" in outer.attributes:
        return False
    *before, last, _ = rewrite.body_ops(outer)
    return (
        last == nest[0]
        and isinstance(outer.operands[0].type, ir.IndexType)
        and all(map(_only_computes, before))
        and not any(rewrite.is_inside(v, outer) for op in nest for v in list(op.operands)[:3])
        and Dependences(outer, Effects()).carried_by(outer) is None
    )


def _is_takeable(root: ir.Operation) -> bool:
    """Whether a kernel can take all that it uses."""
    types = (value.type for value in rewrite.captured_by(root))
    return all(rewrite.describe_type(type).kind in ("scalar", "memref") for type in types)
