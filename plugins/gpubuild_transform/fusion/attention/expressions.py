"""An element of a tensor as an expression of its subscripts, through the ops that compute it.

Equal expressions are one object, so ops are compared by what they compute, however an exporter has
split, reshaped or transposed them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.analysis import Polynomial, Term
from gpubuild.api.kernel import dimension_of

RESHAPES = ("tensor.expand_shape", "tensor.collapse_shape", "tensor.cast")
Point = tuple[Polynomial, ...]
_ZERO, _ONE = Polynomial.of(0), Polynomial.of(1)


class UnprovenError(Exception):
    """The ops are not known to be attention."""


@dataclass(frozen=True, eq=False)
class Node:
    kind: str
    """The name of a scalar op, which is `data`. Or else, with what `data` is:

    `variable` (its extent), `constant` (an attribute), `outer` (a value), `size` (a tensor and an
    axis), `index` (a polynomial of its operands), `quotient`, `element` (a tensor), or `reduction`
    (the result of a linalg op, whose subscripts are its operands).
    """
    type: ir.Type
    operands: tuple[Node, ...] = ()
    data: Any = None

    @property
    def number(self) -> float | None:
        return self.data.value if self.kind == "constant" else None

    def parts(self) -> list[Node]:
        """Itself and all that it is computed from."""
        found, seen = [self], {self}
        for node in found:
            found += [each for each in dict.fromkeys(node.operands) if each not in seen]
            seen.update(node.operands)
        return found


@dataclass(frozen=True)
class Reduction:
    initial: Node
    accumulator: Node
    step: Node
    """The next accumulator."""


class Expressions:
    """It looks through the ops for which `opens` holds, and reads the other tensors."""

    def __init__(self, opens: Callable[[ir.Operation], bool]) -> None:
        self._opens = opens
        self._nodes: dict[Any, Node] = {}
        self._elements: dict[tuple[ir.Value, Point], Node] = {}
        self._leaders: dict[Polynomial, Polynomial] = {}
        self.partial_reads: list[tuple[ir.Value, Node]] = []
        """Each tensor with a subscript that may not cover its axis."""

    def variable(self, extent: Polynomial) -> Node:
        return Node("variable", ir.IndexType.get(), (), extent)

    def size(self, tensor: ir.Value, axis: int) -> Polynomial:
        if not tensor.type.is_dynamic_dim(axis):
            return Polynomial.of(tensor.type.shape[axis])
        op = rewrite.defining_op(tensor)
        name = "" if op is None else op.name
        if op is not None and rewrite.is_linalg_on_tensors(op):
            return self.size(op.operands[tensor.result_number - len(op.results)], axis)
        if op is not None and name in ("tensor.empty", "tensor.expand_shape"):
            sizes = list(op.operands)[name == "tensor.expand_shape" :]
            if len(sizes) == sum(map(tensor.type.is_dynamic_dim, range(tensor.type.rank))):
                return _form(self._outer(sizes[sum(map(tensor.type.is_dynamic_dim, range(axis)))]))
        if op is not None and name == "tensor.collapse_shape":
            group = op.attributes["reassociation"][axis]
            return math.prod((self.size(op.operands[0], n.value) for n in group), start=_ONE)
        return Polynomial.of(self._node("size", ir.IndexType.get(), (), (tensor, axis)))

    def extent(self, op: ir.Operation, loop: int) -> Polynomial:
        """That of a linalg op's loop: a number if any operand has one."""
        sizes = [
            self.size(value, axis)
            for value, map in zip(op.operands, rewrite.indexing_maps(op), strict=True)
            for axis, result in enumerate(map.results)
            if dimension_of(result) == loop
        ]
        return min(reversed(sizes), key=lambda size: bool(size.atoms))

    def element(self, tensor: ir.Value, at: Sequence[Polynomial]) -> Node:
        point = tuple(_ZERO if n == 1 else i for n, i in zip(tensor.type.shape, at, strict=True))
        if (tensor, point) not in self._elements:
            self._elements[tensor, point] = self._element(tensor, point)
        return self._elements[tensor, point]

    def open(self, node: Node, variable: Node) -> Reduction:
        """A reduction's body, with `variable` for its one reduced loop."""
        if node.kind != "reduction":
            raise UnprovenError
        op, at = node.data.owner.operation, tuple(map(_form, node.operands))
        number = len(op.operands) - len(op.results) + node.data.result_number
        accumulator = Node("variable", node.type)
        others = {
            n: Node("reduction", node.type) for n in range(len(op.operands))[-len(op.results) :]
        }
        point = _loops(op, number, at, Polynomial.of(variable))
        step = self._body(op, node.data.result_number, point, others | {number: accumulator})
        return Reduction(self.element(op.operands[number], at), accumulator, step)

    def _element(self, tensor: ir.Value, at: Point) -> Node:
        op, type = rewrite.defining_op(tensor), tensor.type.element_type
        if op is not None and op.name == "arith.constant":
            value = op.attributes["value"]
            if isinstance(value, ir.DenseElementsAttr) and value.is_splat and _is_number(type):
                return self._node("constant", type, (), value.get_splat_value())
        elif op is not None and self._opens(op):
            if op.name.startswith("tensor."):
                return self.element(op.operands[0], self._in_source(op, at))
            if rewrite.reduction_loops(op):
                return self._node("reduction", type, tuple(map(self._index, at)), tensor)
            return self._body(op, 0, _loops(op, len(op.operands) - 1, at, _ZERO), {})
        return self._node("element", type, tuple(map(self._index, at)), tensor)

    def _in_source(self, view: ir.Operation, at: Point) -> list[Polynomial]:
        source, found = view.operands[0], []
        if view.name == "tensor.cast":
            return list(at)
        if view.name == "tensor.extract_slice":
            offsets = rewrite.mixed_operands(
                view, "static_offsets", rewrite.operand_groups(view)[1]
            )
            starts = (n if isinstance(n, int) else _form(self._outer(n)) for n in offsets)
            # It may drop axes of size 1, whose subscript is 0 whether they stay or not.
            moving = (i for i, size in zip(at, view.result.type.shape, strict=True) if size != 1)
            own = (_ZERO if size == 1 else next(moving) for size in view.attributes["static_sizes"])
            parts = zip(own, view.attributes["static_strides"], starts, strict=True)
            return [index * stride + start for index, stride, start in parts]
        groups = [[axis.value for axis in group] for group in view.attributes["reassociation"]]
        for number, group in enumerate(groups):
            if view.name == "tensor.expand_shape":
                position = _ZERO
                for axis in group:
                    position = position * self.size(view.result, axis) + at[axis]
                found.append(position)
                continue
            rest, digits = at[number], list[Polynomial]()
            for axis in reversed(group[1:]):
                quotient = self._divide(rest, size := self.size(source, axis))
                digits.insert(0, rest - quotient * size)
                rest = quotient
            found += [rest, *digits]
        return found if groups else [_ZERO] * source.type.rank

    def _divide(self, dividend: Polynomial, divisor: Polynomial) -> Polynomial:
        """Rounded down. It undoes a reshape's `outer * size + inner`."""
        if divisor == _ONE:
            return dividend
        if len(divisor.terms) == 1:
            ((factors, scale),) = divisor.terms.items()
            whole = []
            for term, number in dividend.terms.items():
                left = [atom for atom in term if atom not in factors]
                if number % scale == 0 and sorted(map(id, term)) == sorted(
                    map(id, [*left, *factors])
                ):
                    whole.append((Term(left), number // scale))
            if _is_below(dividend - (quotient := Polynomial(whole)) * divisor, divisor):
                return quotient
        operands = self._index(dividend), self._index(divisor)
        return Polynomial.of(self._node("quotient", ir.IndexType.get(), operands))

    def _body(self, op: ir.Operation, result: int, point: Point, given: dict[int, Node]) -> Node:
        arguments, maps = rewrite.body_arguments(op), rewrite.indexing_maps(op)
        known: dict[ir.Value, Node] = {}

        def node(value: ir.Value) -> Node:
            if value not in known:
                known[value] = find(value) if rewrite.is_inside(value, op) else self._outer(value)
            return known[value]

        def find(value: ir.Value) -> Node:
            if (inner := rewrite.defining_op(value)) is None:
                operand = op.operands[number := arguments.index(value)]
                if number in given or not isinstance(operand.type, ir.RankedTensorType):
                    return given.get(number) or self._outer(operand)
                return self.element(
                    operand, [self._subscript(operand, e, point) for e in maps[number].results]
                )
            if inner.name == "arith.constant":
                return self._outer(value)
            if inner.name == "linalg.index":
                return self._index(point[inner.attributes["dim"].value])
            if is_plain_gather(inner) and (element := self._gather(op, inner, node)):
                return element
            return self._operation(inner, tuple(map(node, inner.operands)))

        return node(rewrite.body_ops(op)[-1].operands[result])

    def _subscript(self, tensor: ir.Value, expression: ir.AffineExpr, point: Point) -> Polynomial:
        expression = expression.maybe_downcast()
        if (loop := dimension_of(expression)) is not None:
            return point[loop]
        if isinstance(expression, ir.AffineConstantExpr):
            return Polynomial.of(expression.value)
        dividend, divisor = (
            self._subscript(tensor, e, point) for e in (expression.lhs, expression.rhs)
        )
        self.partial_reads.append((tensor, self._index(dividend)))
        quotient = self._divide(dividend, divisor)
        return (
            dividend - quotient * divisor if isinstance(expression, ir.AffineModExpr) else quotient
        )

    def _gather(
        self, op: ir.Operation, extract: ir.Operation, node: Callable[[ir.Value], Node]
    ) -> Node | None:
        """None if the read has a tag, as one that awaits a check does, and may be out of bounds."""
        tensor, *subscripts = extract.operands
        at, partial = [], []
        for axis, subscript in enumerate(subscripts):
            # PyTorch broadcasts a dynamic size with `size == 1 ? 0 : index`.
            if (select := rewrite.defining_op(subscript, "arith.select")) is not None:
                test, first, second = select.operands
                is_zero = rewrite.constant_of(first) == 0
                if is_zero and self._are_equal(_tested(node(test)), self._extent_of(op, second)):
                    subscript = second
            at.append(node(subscript))
            size, is_first = self.size(tensor, axis), rewrite.constant_of(subscript) == 0
            if not self._are_equal(size, _ONE if is_first else self._extent_of(op, subscript)):
                partial.append((tensor, at[-1]))
        if partial and len(extract.attributes):
            return None
        self.partial_reads += partial
        return self.element(tensor, [*map(_form, at)])

    def assume(self, assertion: ir.Operation) -> None:
        """Note the sizes that a `cf.assert` has found equal."""
        test = rewrite.defining_op(assertion.operands[0], "arith.cmpi")
        if test is None or rewrite.predicate_of(test) != "eq":
            return
        if isinstance(test.operands[0].type, ir.IndexType):
            one, other = (self._leader(_form(self._outer(side))) for side in test.operands)
            self._leaders |= {} if one == other else {one: other}

    def _leader(self, size: Polynomial) -> Polynomial:
        while size in self._leaders:
            size = self._leaders[size]
        return size

    def _are_equal(self, one: Polynomial | None, other: Polynomial | None) -> bool:
        return one is not None and other is not None and self._leader(one) == self._leader(other)

    def _extent_of(self, op: ir.Operation, index: ir.Value) -> Polynomial | None:
        loop = rewrite.defining_op(index, "linalg.index")
        return None if loop is None else self.extent(op, loop.attributes["dim"].value)

    def _outer(self, value: ir.Value) -> Node:
        op = rewrite.defining_op(value)
        if op is not None and op.name == "arith.constant" and _is_number(value.type):
            return self._node("constant", value.type, (), op.attributes["value"])
        if op is not None and op.name == "tensor.dim":
            axis, is_ranked = (
                rewrite.constant_of(op.operands[1]),
                hasattr(op.operands[0].type, "rank"),
            )
            if axis is not None and is_ranked and 0 <= axis < op.operands[0].type.rank:
                return self._index(self.size(op.operands[0], axis))
        if op is not None and op.name == "arith.cmpi" and rewrite.predicate_of(op) == "eq":
            return self._operation(op, tuple(map(self._outer, op.operands)))
        return self._node("outer", value.type, (), value)

    def _index(self, form: Polynomial) -> Node:
        if len(form.atoms) == 1 and form == Polynomial.of(form.atoms[0]):
            atom: Node = form.atoms[0]
            return atom
        return self._node("index", ir.IndexType.get(), tuple(form.atoms), form, key=form)

    def _operation(self, op: ir.Operation, operands: tuple[Node, ...]) -> Node:
        attributes = tuple((name, op.attributes[name]) for name in op.attributes)
        return self._node(op.name, op.result.type, operands, op, key=(operands, attributes))

    def _node(
        self,
        kind: str,
        type: ir.Type,
        operands: tuple[Node, ...],
        data: Any = None,
        key: Any = None,
    ) -> Node:
        key = kind, type, (operands, data) if key is None else key
        return self._nodes.setdefault(key, Node(kind, type, operands, data))


def is_plain_gather(op: ir.Operation) -> bool:
    """Whether it is a `tensor.extract` whose element is yielded, at no computed subscript."""
    if op.name != "tensor.extract":
        return False

    def is_plain(index: ir.Value) -> bool:
        if (select := rewrite.defining_op(index, "arith.select")) is None:
            return rewrite.defining_op(index, "arith.constant", "linalg.index") is not None
        test = rewrite.defining_op(select.operands[0], "arith.cmpi")
        tested = select.operands[:1] if test is None else test.operands
        is_fixed = not any(rewrite.is_inside(value, op.parent) for value in tested)
        return is_fixed and all(map(is_plain, list(select.operands)[1:]))

    is_yielded = all(user.name == "linalg.yield" for user in rewrite.users(op.result))
    return is_yielded and all(map(is_plain, list(op.operands)[1:]))


def emit(node: Node, values: dict[Node, ir.Value]) -> ir.Value:
    """Compute it here. `values` has its variables and reductions, and gains what is computed."""
    if node not in values:
        operands = [emit(each, values) for each in node.operands]
        values[node] = _emit(node, operands, values)
    return values[node]


def emit_form(form: Polynomial, values: dict[Node, ir.Value]) -> rewrite.Index:
    terms = ((Term(emit(atom, values) for atom in term), n) for term, n in form.terms.items())
    return Polynomial(terms).emit()


def _emit(node: Node, operands: list[ir.Value], values: dict[Node, ir.Value]) -> ir.Value:
    match node.kind:
        case "constant":
            return rewrite.create("arith.constant", (), [node.type], value=node.data).result
        case "outer":
            return node.data
        case "size":
            return rewrite.index_value(rewrite.size_of(*node.data))
        case "index":
            return rewrite.index_value(emit_form(node.data, values))
        case "quotient":
            return rewrite.compute("divui", *operands)
        case "element":
            return rewrite.load(node.data, operands)
    (copy,) = rewrite.copy_here([node.data], dict(zip(node.data.operands, operands, strict=True)))
    return copy.result


def _is_number(type: ir.Type) -> bool:
    return isinstance(type, ir.FloatType | ir.IntegerType | ir.IndexType)


def _form(node: Node) -> Polynomial:
    if node.kind == "constant":
        return Polynomial.of(int(node.data.value))
    form: Polynomial = node.data if node.kind == "index" else Polynomial.of(node)
    return form


def _tested(test: Node) -> Polynomial | None:
    """The size, if it is `size == 1`."""
    if test.kind != "arith.cmpi" or rewrite.predicate_of(test.data) != "eq":
        return None
    size, number = test.operands
    return _form(size) if size.type == ir.IndexType.get() and _form(number) == _ONE else None


def _is_below(form: Polynomial, limit: Polynomial) -> bool:
    """Whether it is a sum of variables that lies in `[0, limit)`."""
    greatest = _ZERO
    for term, number in form.terms.items():
        if number < 0 or len(term) > 1 or any(atom.kind != "variable" for atom in term):
            return False
        greatest += (term[0].data - 1) * number if term else number
    gap = limit - greatest
    return not gap.atoms and gap.constant > 0


def _loops(op: ir.Operation, output: int, at: Point, reduced: Polynomial) -> Point:
    """The point of a linalg op's loops that gives this element of an output."""
    map = rewrite.indexing_maps(op)[output]
    kept = {dimension_of(result): index for result, index in zip(map.results, at, strict=True)}
    others = rewrite.reduction_loops(op)
    return tuple(kept.get(n, reduced if n in others else _ZERO) for n in range(map.n_dims))
