"""Which `affine.for` loops have independent iterations, noted on the loops that they become."""

from __future__ import annotations

from typing import Literal

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.analysis import Assumption, Dependences, Effects
from gpubuild_parallel.isolation import Isolated
from gpubuild_parallel.regions import is_affine_for

Verdict = Literal["sequential", "independent", "separable"]
"""Independent holds within one pass of the enclosing loops; separable across all of them."""

_VERDICT = "gpubuild.iterations"
_FOR = ("affine.for", "scf.for")


@frozen
class Lowered:
    ops: list[ir.Operation]
    """The loop in the `scf` dialect, last, after what computes its bounds."""
    assumptions: list[Assumption]
    """What the verdicts rest on."""
    doubt: str | None
    """Why the outermost loop is sequential, if it is."""


def verdict_of(loop: ir.Operation) -> Verdict | None:
    """None for a loop that was not affine."""
    return loop.attributes[_VERDICT].value if _VERDICT in loop.attributes else None


def lower_loops(root: ir.Operation, effects: Effects) -> Lowered:
    """Emit a copy of `root` with no affine ops, and a verdict on each loop that was affine."""
    loops = rewrite.find(root, *_FOR)
    has_verdicts = any(map(is_affine_for, loops))
    if not has_verdicts and "affine." not in rewrite.op_names(root):
        return Lowered([root.clone(ir.InsertionPoint.current).operation], [], None)
    isolated, dependences, doubt = Isolated(root), Dependences(root, effects), None
    for loop, copy in zip(loops, rewrite.find(isolated.function, *_FOR), strict=True):
        doubt = _judge(loop, copy, root, dependences) if is_affine_for(loop) else None
    rewrite.lower_affine(isolated.function)
    assumptions = dependences.assumptions() if has_verdicts else []
    return Lowered(isolated.copy_back(), assumptions, doubt if is_affine_for(root) else None)


def judge_again(loops: list[ir.Operation], root: ir.Operation, effects: Effects) -> None:
    """For the sequential ones among these loops of `root`, after some accesses have left them."""
    dependences = Dependences(root, effects)
    for loop in loops:
        if verdict_of(loop) == "sequential":
            _judge(loop, loop, root, dependences)


def _judge(
    loop: ir.Operation, copy: ir.Operation, root: ir.Operation, dependences: Dependences
) -> str | None:
    """Note the verdict on `copy`, and return why it is "sequential", if it is."""
    verdict: Verdict = "sequential"
    if (doubt := dependences.carried_by(loop)) is None:
        is_separable = loop == root or dependences.carried_by(loop, anywhere=True) is None
        verdict = "separable" if is_separable else "independent"
    copy.attributes[_VERDICT] = ir.StringAttr.get(verdict)
    return doubt
