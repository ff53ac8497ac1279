"""2:4 structured sparsity: the kernels that compress a dense matrix, and expand it again."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_sparse.builders.launches import for_each
from gpubuild_sparse.builders.scalars import Array, Scalar, bits, emit, require, scalar, select
from gpubuild_sparse.formats.matrices import Matrix
from gpubuild_sparse.formats.storage import Storage

_TOO_DENSE = (
    "a group of four elements has more than two that are not zero, so the matrix is not 2:4;"
    " set stage.sparse.prune = true to keep the two largest"
)


def compress(
    name: str, storage: Storage, dense: Array, coordinates: Array, values: Array, *, prunes: bool
) -> None:
    """Keep the two largest of each group, and of equal ones the earlier."""
    axis = storage.levels[2].dimension
    groups = dense.size(axis) // 4
    with for_each(name, values.size() // 2) as group:
        line, first = group // groups, group % groups * 4
        four = [dense.load(*((line, first + k) if axis else (first + k, line))) for k in range(4)]
        keys, entry = [*map(_magnitude, four)], group * 2
        is_kept = []
        for k, key in enumerate(keys):
            losses = [key <= other for other in keys[:k]] + [key < other for other in keys[k + 1 :]]
            is_kept.append(sum((loss.to(bits(32)) for loss in losses), scalar(0, bits(32))) < 2)
            if not prunes:
                require(is_kept[k] | key.equals(0), _TOO_DENSE)
        for slot, (fallback, *better) in enumerate([(2, 1, 0), (1, 2, 3)]):
            inside, value = scalar(fallback), four[fallback]
            for k in better:
                inside = select(is_kept[k], scalar(k), inside)
                value = select(is_kept[k], four[k], value)
            coordinates.store(inside.to(coordinates.element), entry + slot)
            values.store(value, entry + slot)


def expand(name: str, matrix: Matrix, dense: Array) -> None:
    """Write the matrix as it is stored to `dense`, zeros and all."""
    inside, columns = matrix.array(matrix.levels[2].coordinates), dense.size(1)
    with for_each(name, dense.size() * columns) as item:
        value = scalar(0, dense.element)
        for slot in range(2):
            entry = item // 4 * 2 + slot
            value = select(inside.index(entry).equals(item % 4), matrix.values.load(entry), value)
        dense.store(value, item // columns, item % columns)


def _magnitude(value: Scalar) -> Scalar:
    """An integer that orders as the absolute value does, with NaN above all."""
    if not isinstance(value.type, ir.FloatType):
        return emit("math.absi", [value.to(bits(64), signed=True)], bits(64))
    width = int(value.type.width)
    pattern = Scalar(rewrite.create("arith.bitcast", [value.value], [bits(width)]).result)
    return pattern & (1 << width - 1) - 1
