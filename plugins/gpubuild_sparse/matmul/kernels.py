"""The `kernels` route. Each matmul adds to its output, with an accumulator of at least 32 bits."""

from __future__ import annotations

from mlir import ir

from gpubuild_sparse.builders.launches import THREADS, contiguous, for_each, launch, shuffle_xor
from gpubuild_sparse.builders.scalars import Array, Scalar, Scalars, bits, loop, scalar, when
from gpubuild_sparse.formats.matrices import Matrix
from gpubuild_sparse.matmul import load_balancing

_DOT_LANES = 8


def spmm(name: str, matrix: Matrix, dense: Array, out: Array, *, transposed: bool) -> None:
    """SpMM or SpMV: `out += matrix * dense`, with the matrix as it is stored or `transposed`."""
    with contiguous(name, out, _accumulator_type(out.element), written=True) as accumulators:
        if transposed or matrix.format == "bsr":
            _scatter(name, matrix, dense, accumulators, transposed)
        elif matrix.format == "2:4":
            _multiply_structured(name, matrix, dense, accumulators)
        elif out.rank == 1:
            load_balancing.spmv(name, matrix, dense, accumulators)
        else:
            load_balancing.spmm(name, matrix, dense, accumulators)


def sddmm(name: str, matrix: Matrix, dense: list[Array], transposed: list[bool]) -> None:
    """Add to each stored value its element of the product of the two `dense` matrices."""
    values, type = matrix.values, _accumulator_type(matrix.values.element)
    count, depth = values.size(), dense[0].size(0 if transposed[0] else 1)
    with launch(name, (count * _DOT_LANES).ceil_div(THREADS)) as thread:
        element, lane = thread.global_id // _DOT_LANES, thread.index % _DOT_LANES
        major, minor = matrix.place_of(element.at_most(count - 1))

        def step(k: Scalar, sum: Scalar) -> Scalars:
            left = dense[0].load(*((k, major) if transposed[0] else (major, k)))
            right = dense[1].load(*((minor, k) if transposed[1] else (k, minor)))
            return [sum + left.to(type, signed=True) * right.to(type, signed=True)]

        (sum,) = loop((lane, depth, _DOT_LANES), step, [scalar(0, type)])
        for bit in range(_DOT_LANES.bit_length() - 1):
            sum += shuffle_xor(sum, 1 << bit)
        with when(lane.equals(0) & (element < count)):
            values.store((values.load(element).to(type) + sum).to(values.element), element)


def _accumulator_type(element: ir.Type) -> ir.Type:
    if element.width >= 32:
        return element
    return ir.F32Type.get() if isinstance(element, ir.FloatType) else bits(32)


def _scatter(name: str, matrix: Matrix, dense: Array, out: Array, transposed: bool) -> None:
    """A thread for each line of each entry and each column of the output, which adds atomically."""
    lines, length = reversed(matrix.block) if transposed else matrix.block
    width, type = _width(out), out.element
    with for_each(name, matrix.entries * lines * width) as item:
        unit, column = item // width, [item % width][: out.rank - 1]
        entry, line = unit // lines, unit % lines
        places = [matrix.major_of(entry), matrix.minor_of(entry)]
        target, source = reversed(places) if transposed else places

        def step(k: Scalar, sum: Scalar) -> Scalars:
            inside = matrix.in_block(k, line) if transposed else matrix.in_block(line, k)
            value = matrix.values.load(entry * (lines * length) + inside).to(type, signed=True)
            return [sum + value * dense.load(source * length + k, *column).to(type, signed=True)]

        (sum,) = loop((0, length, 1), step, [scalar(0, type)])
        out.add_atomically(sum, target * lines + line, *column)


def _multiply_structured(name: str, matrix: Matrix, dense: Array, out: Array) -> None:
    """A thread for each element of the output, since all rows are equally long."""
    width, length, type = _width(out), matrix.extents[1] // 2, out.element
    inside = matrix.array(matrix.levels[2].coordinates)
    with for_each(name, out.size() * width) as item:
        row, column = item // width, [item % width][: out.rank - 1]

        def step(k: Scalar, sum: Scalar) -> Scalars:
            entry = row * length + k
            operand = dense.load(k // 2 * 4 + inside.index(entry), *column).to(type, signed=True)
            return [sum + matrix.values.load(entry).to(type, signed=True) * operand]

        (sum,) = loop((0, length, 1), step, [out.load(row, *column)])
        out.store(sum, row, *column)


def _width(out: Array) -> Scalar:
    return out.size(1) if out.rank == 2 else scalar(1)
