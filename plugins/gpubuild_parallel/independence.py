"""Which `affine.for` loops have independent iterations.

Upstream's dependence test decides for affine loads and stores. It takes different memref values
for different memory, so the answer comes with the pairs for which that must still be shown.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Literal

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild_parallel.control import body_of, move_here, ops_of
from gpubuild_parallel.effects import Access, Effects
from gpubuild_parallel.isolating import Isolated
from gpubuild_parallel.overlap import overlaps_itself
from gpubuild_parallel.regions import is_affine_for
from gpubuild_parallel.slices import owns_slices

Verdict = Literal["sequential", "independent", "separable"]
"""Independent holds within one pass of the enclosing loops; separable across all of them."""

_VERDICT = "gpubuild.iterations"
_DEPENDENCE = "an iteration may use memory that another one writes"
_AFFINE_ACCESSES = ("affine.load", "affine.store")


@frozen
class Pair:
    """Two memrefs that must not share memory, unless `in_step` and they are the same view."""

    first: ir.Value
    second: ir.Value
    in_step: bool = False


@frozen
class Lowered:
    ops: list[ir.Operation]
    """The loop in the `scf` dialect, last, after what computes its bounds."""
    pairs: list[Pair]
    doubt: str | None
    """Why the outermost loop is sequential, if it is."""


def verdict_of(loop: ir.Operation) -> Verdict | None:
    """None for a loop that was not affine."""
    return loop.attributes[_VERDICT].value if _VERDICT in loop.attributes else None


def lower_loops(root: ir.Operation, effects: Effects) -> Lowered:
    """Emit a copy of `root` with no affine ops, and a verdict on each loop that was affine."""
    names = rewrite.op_names(root)
    if "affine." not in names and not any(map(is_affine_for, rewrite.find(root, "scf.for"))):
        return Lowered([root.clone(ir.InsertionPoint.current).operation], [], None)
    isolated = Isolated(root)
    verdicts: list[Verdict | None] = []
    pairs, doubt = [], None
    if any(map(is_affine_for, rewrite.find(root, "affine.for", "scf.for"))):
        if names & {"memref.load", "memref.store"}:
            isolated.run("affine-raise-from-memref")
        raised = isolated.copy_back()
        verdicts, doubt = _judge(raised[-1], effects)
        pairs = _pairs(raised[-1], effects)
        for op in reversed(raised):
            op.erase()
    isolated.run("lower-affine")
    for loop, verdict in zip(rewrite.find(isolated.function, "scf.for"), verdicts, strict=False):
        if verdict is not None:
            loop.attributes[_VERDICT] = ir.StringAttr.get(verdict)
    ops = isolated.copy_back()
    judge_by_slices(ops[-1], effects)
    return Lowered(ops, pairs, doubt if verdict_of(ops[-1]) == "sequential" else None)


def judge_by_slices(root: ir.Operation, effects: Effects) -> None:
    """Give a better verdict to each sequential loop whose iterations keep to their own slices."""
    for loop in rewrite.find(root, "scf.for"):
        if verdict_of(loop) == "sequential":
            shared = [a for a in effects.accesses(loop, root) if not a.is_local_to(loop)]
            if owns_slices(loop, shared, loop):
                verdict = "separable" if owns_slices(loop, shared, root) else "independent"
                loop.attributes[_VERDICT] = ir.StringAttr.get(verdict)


def _judge(root: ir.Operation, effects: Effects) -> tuple[list[Verdict | None], str | None]:
    proved = iter(_upstream_verdicts(root))
    verdicts: list[Verdict | None] = []
    doubt = None
    for loop in rewrite.find(root, "affine.for", "scf.for"):
        if loop.name == "scf.for":
            verdicts.append("sequential" if is_affine_for(loop) else None)
            doubt = _DEPENDENCE
            continue
        shared = [a for a in effects.accesses(loop, root) if not a.is_local_to(loop)]
        doubt = _doubt(shared)
        if not next(proved) and doubt is None:
            doubt = _DEPENDENCE
        if doubt is not None:
            verdicts.append("sequential")
        else:
            verdicts.append("separable" if _owns_subscripts(loop, shared) else "independent")
    return verdicts, doubt


def _doubt(accesses: Sequence[Access]) -> str | None:
    """What hides an access from the dependence test."""
    written = [access.base for access in accesses if access.writes]
    for access in accesses if written else ():
        if access.base is None:
            return f"`{access.op.name}` in it uses memory that cannot be told apart from the rest"
        if any(base is not None and base == access.base for base in written):
            if access.op.name not in _AFFINE_ACCESSES or _memref_of(access.op) != access.base:
                return f"it writes a buffer that `{access.op.name}` uses with no affine subscript"
            if overlaps_itself(access.base.type):
                return "it writes a memref whose elements share addresses"
    return None


def _upstream_verdicts(root: ir.Operation) -> list[bool]:
    """For each `affine.for`, whether its affine accesses alone are free of dependences."""
    probe = Isolated(root)
    function = probe.function
    for op in rewrite.find(function):
        if op.name == "affine.for":
            if len(op.results):
                _drop_carried_values(op)
        elif _is_distraction(op):
            with rewrite.before(op):
                rewrite.replace_op(op, [_unknown(result.type) for result in op.results])
    loops = ("affine.for", "affine.parallel")
    kinds = [op.name for op in rewrite.find(function, *loops)]
    probe.run("affine-parallelize")
    after = zip(kinds, rewrite.find(function, *loops), strict=True)
    return [op.name != kind for kind, op in after if kind == "affine.for"]


def _is_distraction(op: ir.Operation) -> bool:
    """An op whose effects `_doubt` has weighed, and for which upstream would give up."""
    if op.name in ("func.call", "cf.assert"):
        return True
    passes_on = op.name.startswith(("scf.", "func.", "affine.yield", *_AFFINE_ACCESSES))
    makes_memref = any(rewrite.is_memref(result.type) for result in op.results)
    uses_memref = any(rewrite.is_memref(value.type) for value in op.operands)
    has_loops = len(op.regions) and rewrite.find(op, "affine.for")
    return uses_memref and not (passes_on or makes_memref or has_loops or op.name == "memref.dim")


def _unknown(type: ir.Type) -> ir.Value:
    return rewrite.create("builtin.unrealized_conversion_cast", (), [type]).result


def _drop_carried_values(loop: ir.Operation) -> None:
    """Upstream knows few reductions. What a loop carries is judged apart from its memory."""
    lower, upper, _ = rewrite.operand_groups(loop)
    kept = {key: loop.attributes[key] for key in ("lowerBoundMap", "upperBoundMap", "step")}
    position, *carried = body_of(loop).arguments
    with rewrite.before(loop):
        unknowns = [_unknown(result.type) for result in loop.results]
        sizes = [len(lower), len(upper), 0]
        bare = rewrite.create(
            "affine.for", [*lower, *upper], regions=1, operandSegmentSizes=sizes, **kept
        )
        block = bare.regions[0].blocks.append(position.type)
        for old, new in zip([position, *carried], [*block.arguments, *unknowns], strict=True):
            old.replace_all_uses_with(new)
        with ir.InsertionPoint(block):
            move_here(ops_of(body_of(loop))[:-1])
            rewrite.create("affine.yield")
    rewrite.replace_op(loop, unknowns)


def _memref_of(access: ir.Operation) -> ir.Value:
    return access.operands[access.name == "affine.store"]


def _subscript(access: ir.Operation) -> tuple[ir.AffineMap, list[ir.Value]]:
    first = 2 if access.name == "affine.store" else 1
    return access.attributes["map"].value, list(access.operands)[first:]


def _owns_subscripts(loop: ir.Operation, accesses: Sequence[Access]) -> bool:
    """Whether each buffer that is written has an axis that is always indexed by this loop."""
    position = body_of(loop).arguments[0]

    def axes(access: Access) -> set[int]:
        map, operands = _subscript(access.op)
        mine = [ir.AffineDimExpr.get(n) for n in range(map.n_dims) if operands[n] == position]
        return {axis for axis, result in enumerate(map.results) if result in mine}

    written = dict.fromkeys(access.base for access in accesses if access.writes)
    return all(set.intersection(*(axes(a) for a in accesses if a.base == b)) for b in written)


def _pairs(root: ir.Operation, effects: Effects) -> list[Pair]:
    by_base: dict[ir.Value, list[Access]] = {}
    for access in effects.accesses(root, root):
        if access.base is not None and not access.is_local_to(root):
            by_base.setdefault(access.base, []).append(access)
    pairs = []
    for first, second in itertools.combinations(by_base, 2):
        accesses = by_base[first] + by_base[second]
        if any(access.writes for access in accesses):
            pairs.append(Pair(first, second, _are_in_step(accesses)))
    return pairs


def _are_in_step(accesses: Sequence[Access]) -> bool:
    """Whether all go to the same subscript under the same conditions."""
    first = accesses[0].op
    return all(
        access.op.name in _AFFINE_ACCESSES
        and _memref_of(access.op) == access.base
        and access.op.block == first.block
        and _subscript(access.op) == _subscript(first)
        for access in accesses
    )
