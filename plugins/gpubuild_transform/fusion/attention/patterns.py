"""Proving that an element is `sum(softmax(score(query · key)) * value)`, with some epilogue."""

from __future__ import annotations

import math

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.analysis import Polynomial
from gpubuild_transform.fusion.attention.candidates import Candidate, is_cheap
from gpubuild_transform.fusion.attention.expressions import (
    Expressions,
    Node,
    Reduction,
    UnprovenError,
)

_HEAD_SIZES = range(16, 129)
_LOWEST = {
    "f16": -65504.0,
    "bf16": -float.fromhex("0x1.fep127"),
    "f32": -float.fromhex("0x1.fffffep127"),
}
_MAXIMA = ("arith.maximumf", "arith.maxnumf")
_MOST_RECOMPUTED = 32  # ops outside the candidate
_MOST_NODES = 160  # of a score, which a thread has many copies of


@frozen
class Product:
    """A matmul's element: `initial + sum(left * right)`."""

    node: Node
    initial: Node
    left: Node
    right: Node


@frozen
class Attention:
    candidate: Candidate
    variables: list[Node]
    """The subscripts of `result`."""
    result: Node
    key_index: Node
    channel: Node
    dot: Product
    """Of the query and the key."""
    score: Node
    weighted: Product
    """Of the weights and the values."""
    weight_type: ir.Type
    quotient: Node | None
    """The part of `result` that divides by the weights' sum, if they were not divided before."""
    is_safe: bool
    """Whether the weights of a fully masked row are 0, and not NaN."""
    has_rows: bool
    """Whether several queries are seen to share their keys and values."""


def match(candidate: Candidate) -> Attention | None:
    try:
        return _Matcher(candidate).match()
    except UnprovenError:
        return None


class _Matcher:
    def __init__(self, candidate: Candidate) -> None:
        self._candidate, self._recomputed = candidate, set[ir.Operation]()
        self._tree = tree = Expressions(self._opens)
        for op in candidate.assertions:
            tree.assume(op)
        self._key, self._channel = (
            tree.variable(tree.extent(op, *rewrite.reduction_loops(op)))
            for op in (candidate.second, candidate.first)
        )

    def match(self) -> Attention:
        candidate, tree, key = self._candidate, self._tree, self._key
        output = candidate.root.result
        variables = [tree.variable(tree.size(output, axis)) for axis in range(output.type.rank)]
        result = tree.element(output, [*map(Polynomial.of, variables)])
        weighted = self._product(self._only(result, candidate.second), key)
        if not _reductions(weighted.left):
            weighted = Product(weighted.node, weighted.initial, weighted.right, weighted.left)
        weight, guard = _unguarded(_uncast(weighted.left))
        if weight.kind == "math.exp":
            quotient = next((n for n in result.parts() if _divides(n, weighted.node)), None)
            _expect(quotient is not None and weighted.initial.number == 0 and guard is None)
            power, total = weight, _fraction(quotient or weight)[1]
        else:
            quotient, (power, total) = None, _fraction(weight)
        score = self._softmax(power, total)
        if guard is not None:
            self._expect_emptiness(*guard, score)
        dot = self._product(self._only(score, candidate.first), self._channel)
        if key in dot.left.parts():
            dot = Product(dot.node, dot.initial, dot.right, dot.left)
        _expect(_reductions(result, quotient or weighted.node) == [])
        _expect(_reductions(score) == [dot.node] and key in dot.node.operands)
        leaves = dot.initial, dot.left, dot.right, weighted.initial, weighted.right
        _expect(not any(map(_reductions, leaves)) and key not in dot.left.parts())
        self._expect_whole_reads([result, score, *leaves])

        scored = {*score.parts(), *dot.left.parts(), *dot.right.parts(), *dot.initial.parts()}
        valued = set(weighted.right.parts())
        columns = [v for v in variables if v in valued and v not in scored]
        _expect(len(columns) == 1 and len(scored) <= _MOST_NODES and key in valued)
        _expect(all(_known(v) in _HEAD_SIZES for v in (*columns, self._channel)))
        _expect(_known(key) not in (0, 1))
        has_rows = bool({*variables} & scored - valued - set(dot.right.parts()))
        parts = key, self._channel, dot, score, weighted, weighted.left.type, quotient
        return Attention(candidate, variables, result, *parts, guard is not None, has_rows)

    def _opens(self, op: ir.Operation) -> bool:
        if op in self._candidate.ops or op in self._recomputed:
            return True
        if len(self._recomputed) < _MOST_RECOMPUTED and is_cheap(op):
            self._recomputed.add(op)
        return op in self._recomputed

    @staticmethod
    def _only(node: Node, matmul: ir.Operation) -> Node:
        found = [each for each in _reductions(node) if each.data == matmul.result]
        _expect(len(found) == 1)
        return found[0]

    def _product(self, node: Node, variable: Node) -> Product:
        reduction = self._tree.open(node, variable)
        step = reduction.step
        if step.kind == "math.fma" and step.operands[2] is reduction.accumulator:
            factors = step.operands[:2]
        else:
            term = _unextended(_term(reduction, "arith.addf"))
            _expect(term.kind == "arith.mulf")
            factors = term.operands
        _expect(all(reduction.accumulator not in factor.parts() for factor in factors))
        _expect(all(map(_is_float, (node, *factors))))
        return Product(node, reduction.initial, *map(_unextended, factors))

    def _softmax(self, power: Node, total: Node) -> Node:
        """The score, if `power` is `exp(score - max(score))` and `total` is its sum."""
        _expect(power.kind == "math.exp" and _is_float(power))
        difference = _uncast(power.operands[0])
        _expect(difference.kind == "arith.subf")
        score, top = _unextended(difference.operands[0]), _uncast(difference.operands[1])
        if top.kind in _MAXIMA and -math.inf in (n.number for n in top.operands):
            top = _uncast(next((n for n in top.operands if n.number is None), top))
        sums, maxima = self._along_keys(total), self._along_keys(top)
        _expect(_is_float(score) and _is_float(total) and sums.initial.number == 0)
        _expect(_uncast(_term(sums, "arith.addf")) is power)
        _expect(_unextended(_term(maxima, *_MAXIMA)) is score)
        start = math.inf if maxima.initial.number is None else maxima.initial.number
        is_ignored = math.isnan(start) and maxima.step.kind == "arith.maxnumf"
        _expect(is_ignored or start <= _LOWEST[str(score.type)])
        return score

    def _along_keys(self, node: Node) -> Reduction:
        _expect(self._key not in node.parts())
        reduction = self._tree.open(node, self._key)
        op = node.data.owner.operation
        extent = self._tree.extent(op, *rewrite.reduction_loops(op))
        _expect(bool(extent.atoms or self._key.data.atoms) or extent == self._key.data)
        return reduction

    def _expect_emptiness(self, test: Node, when: bool, score: Node) -> None:
        """That `test` is `when` exactly if each score of the row is -inf."""
        test, when = _truth(test, when)
        reduction = self._along_keys(test)
        each, when_each = _truth(_term(reduction, "arith.andi" if when else "arith.ori"), when)
        _expect(reduction.initial.number is not None and bool(reduction.initial.number) == when)
        _expect(each.kind == "arith.cmpf" and each.operands[1].number == -math.inf)
        _expect(rewrite.predicate_of(each.data) == ("oeq" if when_each else "une"))
        _expect(_unextended(each.operands[0]) is score)

    def _expect_whole_reads(self, nodes: list[Node]) -> None:
        """That all reductions cover the same keys, and that no scores stay in memory."""
        ops = self._candidate.ops
        for tensor, subscript in self._tree.partial_reads:
            _expect(rewrite.defining_op(tensor) not in ops or self._key not in subscript.parts())
        for part in (part for node in nodes for part in node.parts()):
            _expect(part.kind != "outer" or rewrite.defining_op(part.data) not in ops)


def _expect(holds: bool) -> None:
    if not holds:
        raise UnprovenError


def _known(variable: Node) -> int | None:
    return None if variable.data.atoms else int(variable.data.constant)


def _is_float(node: Node) -> bool:
    return str(node.type) in _LOWEST


def _reductions(node: Node, without: Node | None = None) -> list[Node]:
    """Those in it, but for any that are only in its part `without`."""
    found, seen = [node], {node, without}
    for part in found if node is not without else ():
        found += [each for each in dict.fromkeys(part.operands) if each not in seen]
        seen.update(part.operands)
    return [part for part in found if part.kind == "reduction" and part is not without]


def _uncast(node: Node, *casts: str) -> Node:
    while node.kind in (casts or ("arith.extf", "arith.truncf")):
        is_rounded = "roundingmode" in node.data.attributes
        if is_rounded or not _is_float(node) or not _is_float(node.operands[0]):
            break
        node = node.operands[0]
    return node


def _unextended(node: Node) -> Node:
    return _uncast(node, "arith.extf")


def _term(reduction: Reduction, *combiners: str) -> Node:
    """What it combines with its accumulator."""
    step = reduction.step
    terms = [node for node in step.operands if reduction.accumulator not in node.parts()]
    _expect(step.kind in combiners and reduction.accumulator in step.operands and len(terms) == 1)
    return terms[0]


def _fraction(node: Node) -> tuple[Node, Node]:
    """The two sides of a division, or of a product with a reciprocal. Else the node twice."""
    if node.kind == "arith.divf":
        return _uncast(node.operands[0]), _uncast(node.operands[1])
    for one, other in (node.operands, node.operands[::-1]) if node.kind == "arith.mulf" else ():
        if (other := _uncast(other)).kind == "arith.divf" and other.operands[0].number == 1:
            return _uncast(one), _uncast(other.operands[1])
    return node, node


def _divides(node: Node, numerator: Node) -> bool:
    return node is not numerator and _fraction(node)[0] is numerator and _is_float(node)


def _unguarded(weight: Node) -> tuple[Node, tuple[Node, bool] | None]:
    """Without a `select` of 0; and that one's condition, with the truth that gives 0."""
    if weight.kind == "arith.select":
        test, chosen, otherwise = weight.operands
        if chosen.number == 0 or otherwise.number == 0:
            is_first = chosen.number == 0
            return _uncast(otherwise if is_first else chosen), (test, is_first)
    return weight, None


def _truth(test: Node, when: bool) -> tuple[Node, bool]:
    """The condition under any negations and comparisons with 0, and its truth for `when`."""
    if test.kind == "arith.xori" and test.operands[1].number and str(test.type) == "i1":
        return _truth(test.operands[0], not when)
    if test.kind in ("arith.cmpi", "arith.cmpf") and test.operands[1].number == 0:
        inner, predicate = test.operands[0], rewrite.predicate_of(test.data)
        while inner.kind in ("arith.extui", "arith.extsi", "arith.uitofp", "arith.sitofp"):
            inner = inner.operands[0]
        if str(inner.type) == "i1" and predicate.endswith(("eq", "ne")):
            return _truth(inner, when == predicate.endswith("ne"))
    return test, when
