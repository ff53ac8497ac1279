"""Which matmuls TMA can load and `wgmma` can multiply, and as what."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace

from mlir import ir

from gpubuild.api import frozen
from gpubuild.api.rewrite import Number
from gpubuild_matmul.recognition.accesses import Access
from gpubuild_matmul.recognition.matmul import Group, Matmul, Operand

SWIZZLE = 128
"""The bytes of each row of a box, which are swizzled together."""

_FLOATS = {"f16": "f16", "bf16": "bf16", "f8E4M3FN": "e4m3", "f8E5M2": "e5m2"}
_BYTES = {"arith.extsi": "s8", "arith.extui": "u8"}
_TMA_ALIGNMENT, _TMA_RANK = 16, 5


@frozen
class TmaOperand:
    memref: ir.Value
    groups: list[list[int]]
    """The memref's axes that make up each of the tensor map's."""
    axes: list[int | None]
    """The kernel's dimension along each of the map's, or None where the index is 0."""
    side: int
    depth: int
    """The two dimensions that are tiled. `side` also stands for those that are joined to it."""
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

    @property
    def is_joined(self) -> bool:
        return any(len(group) > 1 for group in self.groups)

    def box(self, length: int) -> list[int]:
        """A tile of this length is one box if it is K-major, and else several square ones."""
        sizes = {self.side: length if self.k_major else self.row, self.depth: self.row}
        return [1 if dimension is None else sizes.get(dimension, 1) for dimension in self.axes]


def as_tiled(matmul: Matmul, operands: Sequence[TmaOperand]) -> Matmul:
    """A box has one axis of rows, so outer dimensions that are not joined to it go to the batch."""
    batch, sides = matmul.batch, []
    for side, operand in zip((matmul.rows, matmul.columns), operands, strict=True):
        cut = 0 if operand.is_joined else -1
        batch = Group(batch.dimensions + side.dimensions[:cut], batch.extents + side.extents[:cut])
        sides.append(Group(side.dimensions[cut:], side.extents[cut:]))
    return replace(matmul, batch=batch, rows=sides[0], columns=sides[1])


def tma_operands(
    matmul: Matmul, sizes: Sequence[Number], has_maps: bool
) -> tuple[TmaOperand, TmaOperand] | None:
    """None if they are known not to suit. Whether addresses and strides do, the runtime sees."""
    left, right = (
        _read(operand, side, matmul, sizes, has_maps)
        for operand, side in ((matmul.left, matmul.rows), (matmul.right, matmul.columns))
    )
    if left is None or right is None:
        return None
    is_fp8 = {left.type, right.type} <= {"e4m3", "e5m2"}
    return (left, right) if left.type == right.type or is_fp8 else None


def _read(
    operand: Operand, side: Group, matmul: Matmul, sizes: Sequence[Number], has_maps: bool
) -> TmaOperand | None:
    access, depth = operand.access, matmul.depth.dimensions[-1]
    if not isinstance(access, Access) or (type := _ptx_type(operand, matmul.accumulator)) is None:
        return None
    along: list[int | None] = []
    whole = set()  # the dimensions that run over all of their axis
    for written, length in zip(access.subscripts, access.memref.type.shape, strict=True):
        terms = [term for term in written if term.factor and term.dimension not in matmul.units]
        if len(terms) > 1 or any(t.factor != 1 or t.symbols or t.dimension is None for t in terms):
            return None
        along.append(dimension := terms[0].dimension if terms else None)
        if dimension is not None and (
            (has_maps and len(written) == 1) or length == sizes[dimension].known
        ):
            whole.add(dimension)
    # Past the last term, TMA gives zeros only if the memref ends there too.
    is_once = all(along.count(dimension) == 1 for dimension in (*side.dimensions, depth))
    if len(along) > _TMA_RANK or not is_once or depth not in whole:
        return None
    strides = _strides(access)
    order = sorted(range(len(along)), key=lambda axis: strides[axis] == 1 and strides[-1] != 1)
    groups = [[axis] for axis in order]
    own = [along.index(dimension) for dimension in side.dimensions]
    first = order.index(own[0])
    is_adjacent = order[first : first + len(own)] == own and whole.issuperset(side.dimensions)
    if is_adjacent and _may_follow(own, access):
        groups[first : first + len(own)] = [own]
    elif len(own) > 1 and side.extents[-1].known is None:  # it may be too short to tile
        return None
    axes, size = [along[group[-1]] for group in groups], access.element_size
    found = TmaOperand(access.memref, groups, axes, side.dimensions[-1], depth, type, size)
    # `wgmma` transposes only 16 bits.
    is_read = found.k_major or (axes[-1] == found.side and size == 2)
    *outer, last = (strides[group[-1]] for group in groups)
    may_be_aligned = all(n is None or (n > 0 and n * size % _TMA_ALIGNMENT == 0) for n in outer)
    return found if is_read and may_be_aligned and last in (1, None) else None


def _ptx_type(operand: Operand, accumulator: ir.Type) -> str | None:
    element, casts = str(operand.access.element), operand.conversion.casts
    if str(accumulator) == "f32" and operand.conversion.is_exact:
        return _FLOATS.get(element)
    is_byte = (element, str(accumulator)) == ("i8", "i32") and len(casts) == 1
    return _BYTES.get(casts[0][0]) if is_byte else None


def _strides(access: Access) -> list[int | None]:
    strides, _ = access.memref.type.get_strides_and_offset()
    return [None if n == ir.ShapedType.get_dynamic_stride_or_offset() else n for n in strides]


def _may_follow(axes: Sequence[int], access: Access) -> bool:
    """Whether each of these axes may step over exactly the whole of the next."""
    strides, shape = _strides(access), access.memref.type.shape
    return all(
        (step := strides[inner]) is None
        or shape[inner] < 0
        or strides[outer] in (None, step * shape[inner])
        for outer, inner in itertools.pairwise(axes)
    )
