"""Flat addressing of an operand, and vectorized loads and stores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Flag, Number, product
from gpubuild_matmul.recognition.accesses import Access


class FlatAccess:
    """An access as one offset into a view of rank 1 that starts at the memref's lowest element."""

    def __init__(self, access: Access, dimensions: int) -> None:
        memref, self.element, self._size = access.memref, access.element, access.element_size
        offset, steps = rewrite.offset_and_strides(memref)
        strides, low, span = [*map(Number, steps)], Number(0), Number(1)
        is_plain = rewrite.describe_type(memref.type).strides is None
        for axis, stride in enumerate(strides):
            reach = (Number(rewrite.size_of(memref, axis)) - 1).at_least(0) * stride
            low += 0 if is_plain else reach.at_most(0)
            span += reach if is_plain else reach.at_least(0)

        def coefficient(dimension: int | None) -> Number:
            total = Number(0)
            for terms, stride in zip(access.subscripts, strides, strict=True):
                for term in (term for term in terms if term.dimension == dimension):
                    total += product([*map(Number, term.symbols), stride]) * term.factor
            return total

        self.start = coefficient(None) - low
        self.strides = [coefficient(dimension) for dimension in range(dimensions)]
        first, unknown = low + offset, ir.ShapedType.get_dynamic_stride_or_offset()
        layout = ir.StridedLayoutAttr.get(unknown, [1])
        type = rewrite.memref_like(memref.type, shape=[unknown], layout=layout)
        self.view = rewrite.reinterpret(memref, type, first.folded, [(span - low).folded], [1])
        self._address = first * self._size + rewrite.address_of(memref)

    def offset(self, at: Mapping[int, Number]) -> Number:
        """With the other dimensions at 0."""
        return sum((self.strides[dimension] * n for dimension, n in at.items()), self.start)

    def is_aligned(self, offset: Number, count: int) -> Flag:
        """Whether one access can move `count` elements there."""
        return (self._address + offset * self._size).is_multiple_of(count * self._size)


def load_vector(memref: ir.Value, at: Sequence[Number], count: int) -> ir.Value:
    """From an address that is aligned for it."""
    type = ir.VectorType.get([count], memref.type.element_type)
    operands = [memref, *(index.value for index in at)]
    return rewrite.create("vector.load", operands, [type], alignment=_alignment(type)).result


def store_vector(vector: ir.Value, memref: ir.Value, at: Sequence[Number]) -> None:
    operands = [vector, memref, *(index.value for index in at)]
    rewrite.create("vector.store", operands, alignment=_alignment(vector.type))


def to_vector(scalars: Sequence[ir.Value]) -> ir.Value:
    type = ir.VectorType.get([len(scalars)], scalars[0].type)
    return rewrite.create("vector.from_elements", scalars, [type]).result


def elements_of(vector: ir.Value) -> list[ir.Value]:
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
