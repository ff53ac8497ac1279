"""Loads and stores whose subscripts are linear in the variables of a nest."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.analysis import Forms, Polynomial
from gpubuild.api.rewrite import Flag, Number
from gpubuild_matmul.indices import divides, product_of

_FAR = 1024  # the guess for a size or a factor that is not known


@frozen
class _Term:
    factor: int
    symbols: tuple[ir.Value, ...] = ()
    """Further factors, from outside the nest."""
    variable: ir.Value | None = None


_Sum = list[_Term]


def is_plain_number(type: ir.Type) -> bool:
    """Whether every target can hold it in vectors and in shared memory."""
    if isinstance(type, ir.IntegerType):
        return bool(type.is_signless and type.width in (8, 16, 32, 64))
    return isinstance(type, ir.F16Type | ir.BF16Type | ir.F32Type | ir.F64Type)


@frozen
class Access:
    memref: ir.Value
    subscripts: list[_Sum]

    @classmethod
    def of(cls, op: ir.Operation, nest: ir.Operation, variables: list[ir.Value]) -> Access | None:
        """For a `memref.load` or a `memref.store` of plain numbers in global memory."""
        memref, *indices = list(op.operands)[op.name == "memref.store" :]
        if rewrite.is_inside(memref, nest) or rewrite.space_of(memref.type) != "global":
            return None
        forms = Forms(lambda value: not rewrite.is_inside(value, nest), products=True)
        sums = [_linear(forms(index), nest, variables) for index in indices]
        subscripts = [terms for terms in sums if terms is not None]
        is_strided = rewrite.describe_type(memref.type).kind == "memref"
        fits = is_strided and is_plain_number(memref.type.element_type)
        return cls(memref, subscripts) if fits and len(subscripts) == len(sums) else None

    @property
    def element(self) -> ir.Type:
        return self.memref.type.element_type

    @property
    def element_size(self) -> int:
        return int(self.element.width) // 8

    def uses(self, variable: ir.Value) -> bool:
        return any(_is(term, variable) for terms in self.subscripts for term in terms)

    def pace(self, variable: ir.Value) -> float:
        """About how far it moves when `variable` grows by one. Unknown strides are row-major."""
        layout = rewrite.describe_type(self.memref.type)
        stated = layout.strides or [None] * len(self.subscripts)
        behind, moved = _FAR if 1 in stated else 1, 0
        for terms, size, stride in zip(
            self.subscripts[::-1], (layout.shape or ())[::-1], stated[::-1], strict=True
        ):
            steps = (t.factor * _FAR ** len(t.symbols) for t in terms if _is(t, variable))
            moved += sum(steps) * (behind if stride is None else stride)
            behind *= size or _FAR
        return abs(moved) or math.inf


class Flat:
    """An access as one offset into a row of memory, which starts at the memref's lowest element."""

    def __init__(self, access: Access, variables: Iterable[ir.Value]) -> None:
        memref, self.element, self._size = access.memref, access.element, access.element_size
        offset, steps = rewrite.offset_and_strides(memref)
        strides, low, span = [*map(Number, steps)], Number(0), Number(1)
        is_plain = rewrite.describe_type(memref.type).strides is None
        for axis, stride in enumerate(strides):
            reach = (Number(rewrite.size_of(memref, axis)) - 1).at_least(0) * stride
            low += 0 if is_plain else reach.at_most(0)
            span += reach if is_plain else reach.at_least(0)

        def coefficient(variable: ir.Value | None) -> Number:
            total = Number(0)
            for terms, stride in zip(access.subscripts, strides, strict=True):
                for term in (term for term in terms if _is(term, variable)):
                    total += product_of([*map(Number, term.symbols), stride]) * term.factor
            return total

        self.start = coefficient(None) - low
        self.steps = {variable: coefficient(variable) for variable in variables}
        first, unknown = low + offset, ir.ShapedType.get_dynamic_stride_or_offset()
        layout = ir.StridedLayoutAttr.get(unknown, [1])
        type = rewrite.memref_like(memref.type, shape=[unknown], layout=layout)
        self.row = rewrite.reinterpret(memref, type, first.folded, [(span - low).folded], [1])
        self._address = first * self._size + rewrite.address_of(memref)

    def offset(self, at: Mapping[ir.Value, Number]) -> Number:
        """With the other variables at 0."""
        return sum((self.steps[variable] * n for variable, n in at.items()), self.start)

    def is_aligned(self, offset: Number, count: int) -> Flag:
        """Whether one access can move `count` elements there."""
        return divides(count * self._size, self._address + offset * self._size)


def load_vector(memref: ir.Value, at: Sequence[Number], count: int) -> ir.Value:
    """From an address that is aligned for it."""
    type = ir.VectorType.get([count], memref.type.element_type)
    operands = [memref, *(index.value for index in at)]
    return rewrite.create("vector.load", operands, [type], alignment=_alignment(type)).result


def store_vector(vector: ir.Value, memref: ir.Value, at: Sequence[Number]) -> None:
    operands = [vector, memref, *(index.value for index in at)]
    rewrite.create("vector.store", operands, alignment=_alignment(vector.type))


def pack(scalars: Sequence[ir.Value]) -> ir.Value:
    type = ir.VectorType.get([len(scalars)], scalars[0].type)
    return rewrite.create("vector.from_elements", scalars, [type]).result


def unpack(vector: ir.Value) -> list[ir.Value]:
    """Its scalars, or the rows of one with two dimensions."""
    count, *rest = vector.type.shape
    type = ir.VectorType.get(rest, vector.type.element_type) if rest else vector.type.element_type
    positions = (ir.DenseI64ArrayAttr.get([n]) for n in range(count))
    return [
        rewrite.create("vector.extract", [vector], [type], static_position=position).result
        for position in positions
    ]


def _alignment(vector: ir.Type) -> ir.Attribute:
    size = min(16, vector.shape[0] * vector.element_type.width // 8)
    return ir.IntegerAttr.get(ir.IntegerType.get_signless(64), size)


def _is(term: _Term, variable: ir.Value | None) -> bool:
    if term.variable is None or variable is None:
        return term.variable is variable
    return bool(term.variable == variable)


def _linear(form: Polynomial, nest: ir.Operation, variables: list[ir.Value]) -> _Sum | None:
    terms = []
    for term, factor in form.terms.items():
        own = [atom for atom in term if atom in variables]
        symbols = tuple(atom for atom in term if atom not in variables)
        if len(own) > 1 or any(rewrite.is_inside(value, nest) for value in symbols):
            return None
        terms.append(_Term(factor, symbols, *own))
    return terms
