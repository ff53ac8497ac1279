"""Tensors with their sizes, and the linalg ops that make them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Index, Number, dynamic_entries, loop_index, static_entries
from gpubuild_transform.tosa.scalars import convert
from gpubuild_transform.types import cast_signedness, signless


class Tensor(NamedTuple):
    """Its elements are read and computed as signless scalars, even if it is unsigned."""

    value: ir.Value
    sizes: Sequence[Index]

    @staticmethod
    def of(value: ir.Value) -> Tensor:
        return Tensor(value, [rewrite.size_of(value, axis) for axis in range(value.type.rank)])

    @property
    def rank(self) -> int:
        return len(self.sizes)

    @property
    def element(self) -> ir.Type:
        return self.value.type.element_type

    @property
    def is_float(self) -> bool:
        return isinstance(self.element, ir.FloatType)

    @property
    def is_unsigned(self) -> bool:
        return not self.is_float and (self.element.is_unsigned or self.element.width == 1)

    @property
    def splat(self) -> float | None:
        """The value of every element, if it is such a constant."""
        op = rewrite.defining_op(self.value, "arith.constant")
        value = None if op is None else op.attributes["value"]
        is_splat = isinstance(value, ir.DenseElementsAttr) and value.is_splat
        return value.get_splat_value().value if is_splat else None  # type: ignore[union-attr]

    def at(self, subscripts: Sequence[Index]) -> ir.Value:
        if (splat := self.splat) is not None:
            return rewrite.constant(splat, signless(self.element))
        return cast_signedness(rewrite.load(self.value, subscripts), signless(self.element))

    def scalar(self) -> ir.Value:
        return self.at([0] * self.rank)

    def sized(self, sizes: Sequence[Index]) -> Tensor:
        """The same tensor, known to have these sizes."""
        return Tensor(rewrite.cast_tensor(self.value, type_of(sizes, self.element)), sizes)

    def bitcast(self, element: ir.Type) -> Tensor:
        if element == self.element:
            return self
        op = rewrite.create("tensor.bitcast", [self.value], [type_of(self.sizes, element)])
        return Tensor(op.result, self.sizes)


def type_of(sizes: Sequence[Index], element: ir.Type) -> ir.Type:
    return ir.RankedTensorType.get(static_entries(sizes), element)


def is_same(left: Index, right: Index) -> bool:
    return isinstance(left, int) == isinstance(right, int) and left == right


def empty(sizes: Sequence[Index], element: ir.Type) -> Tensor:
    type = type_of(sizes, signless(element))
    return Tensor(rewrite.create("tensor.empty", dynamic_entries(sizes), [type]).result, sizes)


def filled(sizes: Sequence[Index], value: ir.Value) -> Tensor:
    return Tensor(rewrite.filled(empty(sizes, value.type).value, value), sizes)


def loops(count: int) -> list[ir.AffineExpr]:
    return [ir.AffineDimExpr.get(loop) for loop in range(count)]


def generic(
    inputs: Sequence[tuple[Tensor, Sequence[ir.AffineExpr]]],
    output: tuple[Tensor, Sequence[ir.AffineExpr]],
    count: int,
    body: Callable[..., ir.Value],
) -> Tensor:
    """Each operand comes with its subscripts in `count` loops, and `body` gets its element."""
    maps = [ir.AffineMap.get(count, 0, list(subscripts)) for _, subscripts in (*inputs, output)]
    reduced = [number for number, loop in enumerate(loops(count)) if loop not in output[1]]
    values = [tensor.bitcast(signless(tensor.element)).value for tensor, _ in inputs]
    op = rewrite.create_generic(values, [output[0].value], maps, reduced)
    with ir.InsertionPoint(block := rewrite.add_body(op)):
        rewrite.create("linalg.yield", [body(*block.arguments)])
    return Tensor(op.result, output[0].sizes)


def generate(
    sizes: Sequence[Index], element: ir.Type, body: Callable[[list[ir.Value]], ir.Value]
) -> Tensor:
    """`body` computes the element at some subscripts."""
    return Tensor(rewrite.generate(empty(sizes, element).value, body), sizes)


def broadcast(
    name: str, tensors: Sequence[Tensor], element: ir.Type, body: Callable[..., ir.Value]
) -> Tensor:
    """`body` computes an element from one of each tensor. A dynamic size of 1 broadcasts too."""
    rank = max(tensor.rank for tensor in tensors)
    sizes = [
        _common_size(name, [t.sizes[axis] for t in tensors if t.rank >= -axis])
        for axis in range(-rank, 0)
    ]

    def axes_of(tensor: Tensor) -> list[tuple[int, Index]]:
        return list(enumerate(tensor.sizes, rank - tensor.rank))

    def subscript(axis: int, size: Index) -> ir.AffineExpr | None:
        if is_same(size, sizes[axis]):
            return ir.AffineDimExpr.get(axis)
        return ir.AffineConstantExpr.get(0) if is_same(size, 1) else None

    maps = [[subscript(*axis) for axis in axes_of(tensor)] for tensor in tensors]
    is_mapped = [t.splat is None and all(map) for t, map in zip(tensors, maps, strict=True)]

    def gathered(tensor: Tensor) -> ir.Value:
        lasts = ((loop_index(axis), Number(n) - 1) for axis, n in axes_of(tensor))
        return tensor.at([Number(index).at_most(last).folded for index, last in lasts])

    def compute(*arguments: ir.Value) -> ir.Value:
        given = iter(arguments)
        pairs = zip(tensors, is_mapped, strict=True)
        return body(*(next(given) if mapped else gathered(tensor) for tensor, mapped in pairs))

    inputs = [(t, map) for t, map, mapped in zip(tensors, maps, is_mapped, strict=True) if mapped]
    return generic(inputs, (empty(sizes, element), loops(rank)), rank, compute)


def converted(tensor: Tensor, type: ir.Type) -> Tensor:
    if tensor.element == signless(type):
        return tensor
    return broadcast("", [tensor], type, lambda value: convert(value, type))


def _common_size(name: str, sizes: list[Index]) -> Index:
    others = list(dict.fromkeys(size for size in sizes if not is_same(size, 1))) or [1]
    common = next((size for size in others if isinstance(size, int)), others[0])
    for size in others[1:] if not isinstance(common, int) else ():
        common = rewrite.select(rewrite.compare("eq", common, 1), size, common)
    for size in (size for size in others if not is_same(size, common)):
        fits = rewrite.any_of(rewrite.compare_indices("eq", size, n) for n in (1, common))
        rewrite.require(fits, f"{name} needs sizes that are equal, or 1")
    return common


def require_equal(name: str, *pairs: tuple[Index, Index]) -> None:
    tests = (rewrite.compare_indices("eq", *pair) for pair in pairs if not is_same(*pair))
    rewrite.require(rewrite.all_of(tests), f"{name} has operands whose sizes do not match")


def padded(tensor: Tensor, amounts: Sequence[Index], value: ir.Value) -> Tensor:
    """`amounts` has what goes before and after each axis."""
    if all(is_same(amount, 0) for amount in amounts):
        return tensor
    lows, highs, tensor = amounts[::2], amounts[1::2], tensor.bitcast(value.type)
    axes = zip(tensor.sizes, lows, highs, strict=True)
    sizes = [(Number(size) + low + high).folded for size, low, high in axes]
    op = rewrite.create(
        "tensor.pad",
        [tensor.value, *dynamic_entries(lows), *dynamic_entries(highs)],
        [type_of(sizes, tensor.element)],
        regions=1,
        static_low=ir.DenseI64ArrayAttr.get(static_entries(lows)),
        static_high=ir.DenseI64ArrayAttr.get(static_entries(highs)),
        operandSegmentSizes=[1, len(dynamic_entries(lows)), len(dynamic_entries(highs))],
    )
    with ir.InsertionPoint(op.regions[0].blocks.append(*[ir.IndexType.get()] * tensor.rank)):
        rewrite.create("tensor.yield", [value])
    return Tensor(op.result, sizes)


def reassociated(tensor: Tensor, sizes: Sequence[Index], groups: Sequence[Sequence[int]]) -> Tensor:
    """Each group lists the axes of the longer shape that make one axis of the shorter."""
    type, listed = type_of(sizes, tensor.element), str([list(group) for group in groups])
    if len(sizes) == tensor.rank:
        return tensor.sized(sizes)
    if len(sizes) < tensor.rank:
        op = rewrite.create("tensor.collapse_shape", [tensor.value], [type], reassociation=listed)
    else:
        op = rewrite.create(
            "tensor.expand_shape",
            [tensor.value, *dynamic_entries(sizes)],
            [type],
            reassociation=listed,
            static_output_shape=ir.DenseI64ArrayAttr.get(static_entries(sizes)),
        )
    return Tensor(op.result, sizes)


def with_unit_axis(tensor: Tensor, axis: int) -> Tensor:
    groups = [[n + (n >= axis)] for n in range(tensor.rank)]
    if groups:
        joined = min(axis, tensor.rank - 1)
        groups[joined] = sorted([*groups[joined], axis])
    return reassociated(tensor, [*tensor.sizes[:axis], 1, *tensor.sizes[axis:]], groups)
