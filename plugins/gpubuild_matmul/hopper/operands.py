"""Which matmuls TMA can load and `wgmma` can multiply, and as what."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.rewrite import Number
from gpubuild_matmul.recognition.matmul import Group, Matmul, Operand

SWIZZLE = 128
"""The bytes of each row of a box, which are swizzled together."""

_FLOATS = {"f16": "f16", "bf16": "bf16", "f8E4M3FN": "e4m3", "f8E5M2": "e5m2"}
_BYTES = {"arith.extsi": "s8", "arith.extui": "u8"}
_TMA_ALIGNMENT, _TMA_RANK = 16, 5


@frozen
class TmaOperand:
    memref: ir.Value
    axes: list[int | None]
    """The kernel's dimension along each axis of the memref, or None where the index is 0."""
    side: int
    depth: int
    """The two dimensions that are tiled."""
    type: str
    """As PTX spells it."""
    size: int

    @property
    def k_major(self) -> bool:
        return self.axes[-1] == self.depth

    @property
    def row(self) -> int:
        """The elements in a row of a box. That is also a tile's depth."""
        return SWIZZLE // self.size

    def box(self, length: int) -> list[int]:
        """A tile of this length is one box if it is K-major, and else several square ones."""
        sizes = {self.side: length if self.k_major else self.row, self.depth: self.row}
        return [1 if dimension is None else sizes.get(dimension, 1) for dimension in self.axes]


def with_single_sides(matmul: Matmul) -> Matmul:
    """A box has one axis of rows, so the outer dimensions of rows and columns join the batch."""
    batch, sides = matmul.batch, (matmul.rows, matmul.columns)
    rows, columns = (Group(side.dimensions[-1:], side.extents[-1:]) for side in sides)
    dimensions = batch.dimensions + [n for side in sides for n in side.dimensions[:-1]]
    extents = batch.extents + [size for side in sides for size in side.extents[:-1]]
    return replace(matmul, batch=Group(dimensions, extents), rows=rows, columns=columns)


def tma_operands(
    matmul: Matmul, sizes: Sequence[Number], is_structured: bool
) -> tuple[TmaOperand, TmaOperand] | None:
    """None if they are known not to suit. Whether addresses and strides do, the runtime sees."""
    left, right = (
        _read(operand, side.dimensions[-1], matmul, sizes, is_structured)
        for operand, side in ((matmul.left, matmul.rows), (matmul.right, matmul.columns))
    )
    if left is None or right is None:
        return None
    is_fp8 = {left.type, right.type} <= {"e4m3", "e5m2"}
    return (left, right) if left.type == right.type or is_fp8 else None


def _read(
    operand: Operand, side: int, matmul: Matmul, sizes: Sequence[Number], is_structured: bool
) -> TmaOperand | None:
    access, depth = operand.access, matmul.depth.dimensions[-1]
    layout, axes = rewrite.describe_type(access.memref.type), list[int | None]()
    if (type := _ptx_type(operand, matmul.accumulator)) is None:
        return None
    for written, length in zip(access.subscripts, layout.shape or (), strict=True):
        terms = [term for term in written if term.factor and term.dimension not in matmul.units]
        if len(terms) > 1 or any(t.factor != 1 or t.symbols or t.dimension is None for t in terms):
            return None
        axes.append(terms[0].dimension if terms else None)
        # Past the last term, TMA gives zeros only if the memref ends there too.
        is_whole = is_structured and len(written) == 1
        if axes[-1] == depth and not is_whole and (not length or length != sizes[depth].known):
            return None
    if len(axes) > _TMA_RANK or axes.count(side) != 1 or axes.count(depth) != 1:
        return None
    found = TmaOperand(access.memref, axes, side, depth, type, access.element_size)
    # `wgmma` transposes only 16 bits.
    is_read = found.k_major or (axes[-1] == side and found.size == 2)
    return found if is_read and _may_be_aligned(found) else None


def _ptx_type(operand: Operand, accumulator: ir.Type) -> str | None:
    element, casts = str(operand.access.element), operand.conversion.casts
    if str(accumulator) == "f32" and operand.conversion.is_exact:
        return _FLOATS.get(element)
    is_byte = (element, str(accumulator)) == ("i8", "i32") and len(casts) == 1
    return _BYTES.get(casts[0][0]) if is_byte else None


def _may_be_aligned(operand: TmaOperand) -> bool:
    strides, _ = operand.memref.type.get_strides_and_offset()
    unknown, (*outer, last) = ir.ShapedType.get_dynamic_stride_or_offset(), strides
    return last in (1, unknown) and all(
        stride == unknown or (stride >= 0 and stride * operand.size % _TMA_ALIGNMENT == 0)
        for stride in outer
    )
