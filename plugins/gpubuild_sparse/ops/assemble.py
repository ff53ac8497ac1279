"""`sparse_tensor.assemble` and `disassemble`: a sparse tensor from and to the user's arrays."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_sparse.builders.buffers import tensor_of, writable, zeros
from gpubuild_sparse.builders.scalars import (
    Array,
    Scalar,
    Scalars,
    branch,
    loop,
    require,
    scalar,
    values_of,
)
from gpubuild_sparse.builders.tensors import copied, flattened, sliced, volume
from gpubuild_sparse.formats.mlir_layout import BatchRows, fields_of
from gpubuild_sparse.formats.parts import from_parts, sizes_of
from gpubuild_sparse.formats.storage import Storage
from gpubuild_sparse.formats.tensor import SparseTensor, size_of_level
from gpubuild_sparse.formats.validation import require_whole_blocks, require_width, validate, wait

_FROM_ZERO = "the positions must start at 0"


def assembled(op: ir.Operation, name: str) -> ir.Value:
    """Kernels check the arrays, since those are on the device or on their way there."""
    storage, sizes = Storage.of(op.result.type, op), [*map(scalar, op.result.type.shape)]
    parts, arrays = values_of(*sizes), [Array(flattened(v)) for v in op.operands]
    require_whole_blocks(storage, sizes)
    if depth := op.operands[-1].type.rank - 1:
        arrays = _concatenate_batches(storage, sizes, arrays, depth)
    given, count = iter(arrays), scalar(1)
    for index, level in enumerate(storage.levels):
        if level.format in ("compressed", "loose"):
            length = count * 2 if level.format == "loose" else count + 1
            positions = _first(next(given), length, f"positions of level {index}")
            count = _last(positions)
            parts += [positions.value] if level.positions is not None else []
            if level.positions is None:
                require(_element(positions, scalar(0)).equals(0), _FROM_ZERO)
        elif level.format != "singleton":
            count *= level.kept or size_of_level(level, sizes)
        if level.coordinates is not None and not level.offset:
            what = f"coordinates of level {index}"
            parts.append(_first(next(given), count * level.stride, what).value)
    parts.append(_first(next(given), count, "values").value)
    validate(name, SparseTensor(storage, parts))
    wait()
    return from_parts(parts, op.result.type)


def disassembled(op: ir.Operation) -> list[ir.Value]:
    source, *destinations = op.operands
    tensor = SparseTensor.of(source).on_host()
    arrays, lengths, depth = [], [], destinations[-1].type.rank - 1
    types = list(op.results.types)[len(destinations) :]
    for field, destination, type in zip(
        fields_of(tensor.storage), destinations, types, strict=True
    ):
        rows, out = BatchRows(tensor, depth, *field), writable(destination)
        length, sizes = rows.width(), sizes_of(destination)
        fits = length <= volume(sizes[depth:])
        for axis in range(depth):
            fits &= sizes[axis].equals(tensor.level_size(axis))
        require(fits, "an array is too small for the sparse tensor that is disassembled into it")
        rows.write(out, sizes)
        arrays.append(tensor_of(out))
        length = length.to(getattr(type, "element_type", type))
        if length.type != type:
            length = Scalar(rewrite.create("tensor.from_elements", [length.value], [type]).result)
        lengths.append(length.value)
    return [*arrays, *lengths]


def _concatenate_batches(
    storage: Storage, sizes: Scalars, arrays: Sequence[Array], depth: int
) -> list[Array]:
    """The used part of each row of each array. Positions count on from the batch before."""
    batches = volume([size_of_level(level, sizes) for level in storage.levels[:depth]])
    given, concatenated = iter(arrays), []
    counts = zeros([batches], batches.type)  # of each batch's nodes in the current level

    def scale(factor: Scalar) -> None:
        loop((0, batches, 1), lambda batch: counts.store(counts.load(batch) * factor, batch))

    def concatenate(each: int, *, is_positions: bool = False, extra: int = 0) -> None:
        """A row has `each` elements for a node, and `extra` ones that the next row overwrites."""
        rows = Array(copied(next(given).value))
        width = rows.size() // batches.apply("maxsi", 1)
        out = zeros([rows.size() + extra], rows.element)

        def add_row(batch: Scalar, start: Scalar, base: Scalar) -> Scalars:
            length, row = counts.load(batch) * each + extra, batch * width
            require(length.is_below(width + 1), "the arrays of a batch are too short")

            def copy(k: Scalar, _: Scalar) -> Scalars:
                if not is_positions:
                    out.store(rows.load(row + k), start + k)
                    return [k]
                own = rows.index(row + k)
                if extra:
                    require(k.differs(0) | own.equals(0), _FROM_ZERO)
                out.store((own + base).to(out.element), start + k)
                return [own]

            (last,) = loop((0, length, 1), copy, [scalar(0)])
            if is_positions:
                counts.store(last, batch)
                require_width(base + last + 1, out.element, "entries for posWidth")
            return [start + length - extra, base + last]

        loop((0, batches, 1), add_row, [scalar(0)] * 2)
        concatenated.append(Array(tensor_of(out)))

    loop((0, batches, 1), lambda batch: counts.store(scalar(1), batch))
    for level in storage.levels[depth:]:
        if level.format in ("compressed", "loose"):
            is_loose = level.format == "loose"
            concatenate(1 + is_loose, is_positions=True, extra=int(not is_loose))
        elif level.format != "singleton":
            scale(scalar(level.kept or size_of_level(level, sizes)))
        if level.coordinates is not None and not level.offset:
            concatenate(level.stride)
    concatenate(1)
    return concatenated


def _first(array: Array, count: Scalar, what: str) -> Array:
    """An array may be longer than is needed."""
    require(count.is_below(array.size() + 1), f"there are too few {what}")
    return sliced(array, scalar(0), count)


def _last(array: Array) -> Scalar:
    """0 if it has no elements."""
    size = array.size()
    (last,) = branch(
        size.equals(0), lambda: [size], lambda: [_element(array, size - 1)], [size.type]
    )
    return last


def _element(array: Array, at: Scalar) -> Scalar:
    """Through a copy, which the host can read even if the array is in device memory."""
    return Array(copied(sliced(array, at, scalar(1)).value)).index(0)
